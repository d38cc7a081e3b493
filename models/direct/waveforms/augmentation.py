"""Varies the real signals that the critic sees, so that a few dozen are not learned by heart.

Each gets a smooth change of pace and, where sums of signals look like signals, a little of the
others of its class. Both are sized by the distance to the nearest other signal, and fade as a class
grows.
"""

import math

import torch
from torch import Tensor, nn

from seqwgan import _signals
from seqwgan.data.profile import SignalSet

_WAVES, _MAX_PACE = 4, 0.04  # the latter is a share of the length
_DISTANCE, _BLEND_DISTANCE = 1.05, 0.6  # in all, and by blending, over that to the nearest signal
_HARMLESS_GROWTH = 0.075  # on a log scale
_SCARCE, _TRIED = 50, 256  # signals in a class; that the pace is sized on


class Augmentation(nn.Module):
    def __init__(self, real: SignalSet, means: Tensor, counts: list[int]) -> None:
        """`counts` are those of the classes in all the training data."""
        super().__init__()
        x = _signals.stretched(real.x, real.lengths, steps := means.shape[2])
        tried = torch.linspace(0, len(x) - 1, min(len(x), _TRIED)).long()
        nearest = torch.cdist(x[tried].flatten(1), x.flatten(1)).kthvalue(2, 1).values.median()
        rest, rng = x - means[real.labels], torch.Generator().manual_seed(0)
        blend = _BLEND_DISTANCE * _linearity(x, rest, real.labels, rng)
        self._pace, some = _MAX_PACE, real.select(tried)
        waves = torch.randn(len(tried), _WAVES, generator=rng)
        while self._pace > 1e-4:
            moved = _signals.stretched(_paced(some, self._pace * waves), some.lengths, steps)
            if (moved - x[tried]).flatten(1).norm(dim=1).median() <= (
                1 - blend**2
            ).sqrt() * _DISTANCE * nearest:
                break
            self._pace *= 0.85
        whole = torch.full((len(x),), steps)
        size = blend * nearest / rest.flatten(1).norm(dim=1).median().clamp(min=1e-9)
        self.rests = nn.Buffer(size * _signals.smoothed(_signals.smoothed(rest, whole), whole))
        self.labels = nn.Buffer(real.labels)
        self.strengths = nn.Buffer((_SCARCE / torch.tensor(counts)).clamp(max=1))
        self.noise_size = _WAVES + len(x)

    def forward(self, signals: SignalSet, noise: Tensor) -> Tensor:
        """`noise` is standard normal, (B, noise_size)."""
        noise, steps = noise * self.strengths[signals.labels, None], self.rests.shape[2]
        blend = _mixed(self.rests, self.labels, signals.labels, noise[:, _WAVES:])
        blend = _signals.linear(blend, _signals.progress(signals.lengths, steps) * (steps - 1))
        return _paced(signals, self._pace * noise[:, :_WAVES]) + blend


def _paced(signals: SignalSet, waves: Tensor) -> Tensor:
    """The ends stay. Only the smooth part is interpolated, since that would blur the noise."""
    x, _, lengths = signals
    shares, last = _signals.progress(lengths, x.shape[2]), lengths[:, None] - 1
    turns = torch.arange(1, _WAVES + 1, device=x.device)[:, None]
    shifts = (waves[..., None] / turns * (math.pi * turns * shares[:, None]).sin()).sum(1)
    places, smooth = (shares + shifts).clamp(0, 1) * last, _signals.smoothed(x, lengths)
    return _signals.cubic(smooth, places, last) + _signals.at(x - smooth, places.round().long())


def _linearity(x: Tensor, rest: Tensor, labels: Tensor, rng: torch.Generator) -> Tensor:
    """From 0 to 1: whether sums of the signals look like signals. Edges and spikes leave ghosts in
    a sum, which make its typical step larger."""
    sums = x - rest + _mixed(rest, labels, labels, torch.randn(len(x), len(x), generator=rng))
    lag = max(x.shape[2] // 50, 1)
    real, mixed = ((z[..., lag:] - z[..., :-lag]).abs().median(2).values for z in (x, sums))
    growth = ((mixed + 1e-4).log() - (real + 1e-4).log()).mean()
    return (2 - growth / _HARMLESS_GROWTH).clamp(0, 1)


def _mixed(x: Tensor, classes: Tensor, labels: Tensor, noise: Tensor) -> Tensor:
    """For each of the labels, a random sum of the signals of its class, as large as one of them."""
    is_alike = labels[:, None] == classes
    weights = noise * is_alike / is_alike.sum(1, keepdim=True).clamp(min=1).sqrt()
    return torch.tensordot(weights, x, 1)
