"""Varies the real signals that the critic sees, so that a few dozen are not learned by heart.

Each gets a smooth change of pace, and a little of how the others of its class differ from their
mean. Both are sized by the distance to the nearest other signal, and fade as a class grows.
"""

import math

import torch
from torch import Tensor, nn

from seqwgan import _signals
from seqwgan.data.profile import SignalSet

_WAVES, _MAX_PACE = 4, 0.04  # the latter is a share of the length
_PACE_DISTANCE, _BLEND_DISTANCE = 0.8, 0.6  # shares of that to the nearest other signal
_SCARCE, _TRIED = 50, 256  # signals in a class; that the pace is sized on


class Augmentation(nn.Module):
    def __init__(self, real: SignalSet, means: Tensor, counts: list[int]) -> None:
        """`counts` are those of the classes in all the training data."""
        super().__init__()
        x = _signals.stretched(real.x, real.lengths, steps := means.shape[2])
        tried = torch.linspace(0, len(x) - 1, min(len(x), _TRIED)).long()
        nearest = torch.cdist(x[tried].flatten(1), x.flatten(1)).kthvalue(2, 1).values.median()
        self._pace, rng, some = _MAX_PACE, torch.Generator().manual_seed(0), real.select(tried)
        waves = torch.randn(len(tried), _WAVES, generator=rng)
        while self._pace > 1e-4:
            moved = _signals.stretched(_paced(some, self._pace * waves), some.lengths, steps)
            if (moved - x[tried]).flatten(1).norm(dim=1).median() <= _PACE_DISTANCE * nearest:
                break
            self._pace *= 0.85
        rest, whole = x - means[real.labels], torch.full((len(x),), steps)
        size = _BLEND_DISTANCE * nearest / rest.flatten(1).norm(dim=1).median().clamp(min=1e-9)
        self.rests = nn.Buffer(size * _signals.smoothed(_signals.smoothed(rest, whole), whole))
        self.labels = nn.Buffer(real.labels)
        self.strengths = nn.Buffer((_SCARCE / torch.tensor(counts)).clamp(max=1))
        self.noise_size = _WAVES + len(x)

    def forward(self, signals: SignalSet, noise: Tensor) -> Tensor:
        """`noise` is standard normal, (B, noise_size)."""
        noise, steps = noise * self.strengths[signals.labels, None], self.rests.shape[2]
        is_alike = signals.labels[:, None] == self.labels
        weights = noise[:, _WAVES:] * is_alike / is_alike.sum(1, keepdim=True).clamp(min=1).sqrt()
        blend = (weights @ self.rests.flatten(1)).view(len(noise), -1, steps)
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
