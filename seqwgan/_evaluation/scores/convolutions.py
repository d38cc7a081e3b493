"""The training score of images, and with eval.score=features of series too.

Fixed random convolutions turn each sequence into a few hundred features. The score is the
Wasserstein distance between real and generated values of a feature, within each class, averaged
over the features. Nothing in it is trained or depends on the run's seed.
"""

import torch
from torch import Tensor
from torch.nn import functional

from seqwgan._evaluation.sets import SequenceSet, affordable, joined
from seqwgan._padding import means_and_movement, movement_spread
from seqwgan.data.sequences import Sequences
from seqwgan.data.standardising import standardised
from seqwgan.models.synthesizer import Synthesizer

_SEQUENCES, _MAX_VALUES = 2000, 1 << 26
_KERNELS, _DILATIONS = 32, (1, 2, 4)
_STEPS_AT_ONCE = 1 << 13


class ConvolutionScorer:
    _MIN_STEPS = 1  # that a sequence counts as, in the size of a chunk

    def __init__(self, data: Sequences) -> None:
        self._spec, rng = data.spec, torch.Generator().manual_seed(0)
        kernels = torch.randn(len(_DILATIONS), _KERNELS, *self._kernel_shape(), generator=rng)
        kernels[:, ::2] -= kernels[:, ::2].mean(-1, keepdim=True)  # these see only changes
        self._kernels = kernels / kernels[0, 0].numel() ** 0.5
        self._biases = 0.5 * torch.randn(len(_DILATIONS), _KERNELS, generator=rng)
        self._biases[:, ::2] = 0

        real = _reference(data)
        self._labels, self._lengths = real.labels, real.lengths.clamp(max=data.spec.steps)
        x = real.x[:, : data.spec.steps]
        self._steps = x.shape[1]
        self._spread = movement_spread(standardised(data.spec.columns, x), self._lengths).float()
        features = torch.cat([self._features(x[rows], rows) for rows in self._chunks()])
        self._scale = features.std(0) + 0.05 * features.std(0).mean() + 1e-6
        self._real = self._sorted(features)

    def __call__(self, synthesizer: Synthesizer, seed: int = 0) -> float:
        """Of samples with the real ones' labels and lengths. Lower is better."""
        rng, features = torch.Generator().manual_seed(seed), []
        for rows in self._chunks():
            noise = synthesizer.noise.draw(len(rows), self._steps, rng)
            labels = None if self._labels is None else self._labels[rows]
            lengths = self._lengths[rows] if self._spec.has_lengths else None
            features.append(self._features(synthesizer(noise, labels, lengths), rows))
        return float(((self._sorted(torch.cat(features)) - self._real).abs() / self._scale).mean())

    def _chunks(self) -> tuple[Tensor, ...]:
        steps = max(self._steps, self._MIN_STEPS)
        return torch.arange(len(self._lengths)).split(max(1, _STEPS_AT_ONCE // steps))

    def _kernel_shape(self) -> tuple[int, ...]:
        return self._spec.features, 3

    def _features(self, x: Tensor, rows: Tensor) -> Tensor:
        """Of sequences in the data's units."""
        x = standardised(self._spec.columns, x)
        means, movement = means_and_movement(x, self._lengths[rows])
        x, lengths = means + movement / self._spread, self._lengths[rows, None]
        past = (torch.arange(self._steps) + 0.5) / lengths
        x = torch.where((past < 1)[..., None], x, 0).transpose(1, 2)
        pools = torch.stack((1 - past, past), -1) * ((past < 1) / lengths)[..., None]  # early, late
        layers = zip(self._kernels, self._biases, _DILATIONS, strict=True)
        maps = [
            functional.conv1d(x, w, b, padding="same", dilation=d).relu_() for w, b, d in layers
        ]
        return (torch.cat(maps, 1) @ pools).flatten(1)

    def _sorted(self, features: Tensor) -> Tensor:
        labels = torch.zeros(len(features)) if self._labels is None else self._labels
        return torch.cat([features[labels == label].sort(0).values for label in labels.unique()])


class ImageScorer(ConvolutionScorer):
    _MIN_STEPS = 128

    def _kernel_shape(self) -> tuple[int, ...]:
        return [*self._spec.image_shape, 1][2], 5, 5

    def _features(self, x: Tensor, rows: Tensor) -> Tensor:
        images = self._spec.as_images(standardised(self._spec.columns, x))
        found = functional.conv2d(images, self._kernels[0], self._biases[0], stride=2).relu_()
        return functional.adaptive_avg_pool2d(found, 3).flatten(1)


def _reference(data: Sequences) -> SequenceSet:
    """The held-out part, topped up with training sequences.

    The end of a series may have drifted beyond all that came before. Matching that alone would
    reward a generator for being wrong, so it makes up a quarter at most.
    """
    count = affordable(data, _SEQUENCES, _MAX_VALUES)
    held_out = data.held_out
    if held_out is None:
        real = SequenceSet.drawn_from(data, count, _MAX_VALUES)
    else:
        most = count // 4 if data.is_split_by_time else count
        real = SequenceSet.drawn_from(held_out, most, _MAX_VALUES)
        if len(real) < count:
            real = joined(real, SequenceSet.drawn_from(data, count - len(real), _MAX_VALUES))
    return real[torch.arange(len(real) * (count // len(real))) % len(real)]
