"""The cheap score that training logs, and by which checkpoints and trials are ranked.

Fixed random convolutions turn each sequence into a few hundred features. The score is the
Wasserstein distance between real and generated values of a feature, within each class, averaged
over the features. Nothing in it is trained or depends on the run's seed.
"""

import torch
from torch import Tensor
from torch.nn import functional

from seqwgan._evaluation.sets import Set, affordable, joined
from seqwgan.data._sequences import Sequences
from seqwgan.models._generator import Generator

_SEQUENCES = 2000
_KERNELS, _DILATIONS = 32, (1, 2, 4)
_STEPS_AT_ONCE = 1 << 13


class Scorer:
    def __init__(self, data: Sequences) -> None:
        self._data, rng = data.spec, torch.Generator().manual_seed(0)
        shape = (1, 5, 5) if self._data.image_shape else (self._data.features, 3)
        kernels = torch.randn(len(_DILATIONS), _KERNELS, *shape, generator=rng)
        kernels[:, ::2] -= kernels[:, ::2].mean(-1, keepdim=True)  # these see only changes
        self._kernels = kernels / kernels[0, 0].numel() ** 0.5
        self._biases = 0.5 * torch.randn(len(_DILATIONS), _KERNELS, generator=rng)
        self._biases[:, ::2] = 0

        real, self._magnifier = _reference(data), data.magnifier
        self._labels, self._lengths = real.labels, real.lengths.clamp(max=self._data.steps)
        x = real.x[:, : self._data.steps]
        self._steps = x.shape[1]
        x = data.magnifier.apply(x, self._lengths)
        features = torch.cat([self._features(x[rows], rows) for rows in self._chunks()])
        self._scale = features.std(0) + 0.05 * features.std(0).mean() + 1e-6
        self._real = self._sorted(features)

    @torch.no_grad()
    def __call__(self, generator: Generator) -> float:
        """Of samples with the real ones' labels and lengths. Lower is better."""
        rng, features = torch.Generator().manual_seed(0), []
        for rows in self._chunks():
            noise = generator.draw_noise(len(rows), self._steps, rng)
            labels = None if self._labels is None else self._labels[rows].to(noise.device)
            lengths = self._lengths[rows].to(noise.device) if self._data.has_lengths else None
            x = generator(noise, labels, lengths).cpu()
            features.append(self._features(self._magnifier.clipped(x, self._lengths[rows]), rows))
        return float(((self._sorted(torch.cat(features)) - self._real).abs() / self._scale).mean())

    def _chunks(self) -> tuple[Tensor, ...]:
        steps = self._steps if not self._data.image_shape else max(self._steps, 128)
        return torch.arange(len(self._lengths)).split(max(1, _STEPS_AT_ONCE // steps))

    def _features(self, x: Tensor, rows: Tensor) -> Tensor:
        if self._data.image_shape:
            images = x.reshape(len(x), 1, *self._data.image_shape)
            found = functional.conv2d(images, self._kernels[0], self._biases[0], stride=2).relu_()
            return functional.adaptive_avg_pool2d(found, 3).flatten(1)
        lengths = self._lengths[rows, None]
        past = (torch.arange(self._steps) + 0.5) / lengths
        x = torch.where((past < 1)[..., None], x, 0).transpose(1, 2)
        pools = torch.stack((1 - past, past), -1) * ((past < 1) / lengths)[..., None]  # early, late
        maps = [
            functional.conv1d(x, kernels, biases, padding="same", dilation=dilation).relu_()
            for kernels, biases, dilation in zip(
                self._kernels, self._biases, _DILATIONS, strict=True
            )
        ]
        return (torch.cat(maps, 1) @ pools).flatten(1)

    def _sorted(self, features: Tensor) -> Tensor:
        labels = torch.zeros(len(features)) if self._labels is None else self._labels
        return torch.cat([features[labels == label].sort(0).values for label in labels.unique()])


def _reference(data: Sequences) -> Set:
    """The held-out part, topped up with training sequences.

    The end of a series may have drifted beyond all that came before. Matching that alone would
    reward a generator for being wrong, so it makes up a quarter at most.
    """
    count = affordable(data, _SEQUENCES)
    held_out = data.held_out
    if held_out is None:
        real = Set.drawn_from(data, count)
    else:
        real = Set.drawn_from(held_out, count // 4 if data.is_split_by_time else count)
        if len(real) < count:
            real = joined(real, Set.drawn_from(data, count - len(real)))
    return real[torch.arange(len(real) * (count // len(real))) % len(real)]
