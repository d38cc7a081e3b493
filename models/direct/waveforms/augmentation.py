"""Varies the real signals that the critic sees, so that a few dozen are not learned by heart.

Where sums of signals look like signals, each is blended with the others of its class. Each also
gets a smooth change of pace, sized by its distance to the nearest other signal. That size adapts
for each class (as in Karras et al. 2020), until samples lie as far from the real signals as those
do from one another.
"""

import math

import torch
from torch import Tensor, nn

from seqwgan import _signals
from seqwgan.data.profile import SignalSet, by_class

_WAVES, _MAX_PACE, _TRIED = 4, 0.04, 256  # a share of the length; the signals that it is sized on
_BLEND = 0.55  # the others' weight, which keeps the variance
_HARMLESS_GROWTH = 0.075  # on a log scale
_SCARCE = 50  # signals in a class, beyond which it begins with less
_TARGET, _RATE, _MAX_FALL, _MAX_STRENGTH = 1.1, 0.3, 0.03, 2.0


class Augmentation(nn.Module):
    """Its state is the strengths alone, since the rest is real signals."""

    def __init__(self, real: SignalSet, means: Tensor, counts: list[int]) -> None:
        """`counts` are those of the classes in all the training data."""
        super().__init__()
        x = _signals.stretched(real.x, real.lengths, steps := means.shape[2])
        self.points, self.labels, self.lengths = (
            nn.Buffer(each, persistent=False) for each in (x.flatten(1), real.labels, real.lengths)
        )
        self.usual = nn.Buffer(self._distances(real, 2), persistent=False)
        self.typical = nn.Buffer(
            by_class(self.usual.log(), real.labels, len(counts)).exp(), persistent=False
        )
        nearest, rest = float(self.usual.median()), x - means[real.labels]
        rng, tried = torch.Generator().manual_seed(0), torch.linspace(0, len(x) - 1, _TRIED).long()
        blend, some = _BLEND * _linearity(x, rest, real.labels, rng), real.select(tried)
        self._pace, waves = _MAX_PACE, torch.randn(_TRIED, _WAVES, generator=rng)
        while self._pace > 1e-4:
            moved = _signals.stretched(_paced(some, self._pace * waves), some.lengths, steps)
            distance = (moved - x[tried]).flatten(1).norm(dim=1).median()
            if distance <= (1 - blend**2).sqrt() * nearest:
                break
            self._pace *= 0.85
        self.strengths = nn.Buffer((_SCARCE / torch.tensor(counts)).clamp(max=1))
        self.means, self.rests, self.blends = (
            nn.Buffer(each, persistent=False) for each in (means, rest, blend * self.strengths)
        )
        self.noise_size = _WAVES + len(x)

    def forward(self, signals: SignalSet, noise: Tensor) -> Tensor:
        """`noise` is standard normal, (B, noise_size)."""
        own = (self._distances(signals, 2) / self.typical[signals.labels]).clamp(0.5, _MAX_STRENGTH)
        _, labels, lengths = signals
        paced = _paced(
            signals, self._pace * noise[:, :_WAVES] * (own * self.strengths[labels])[:, None]
        )
        weights, steps = self.blends[labels, None, None], self.rests.shape[2]
        kept = (1 - weights**2).sqrt()
        others = _mixed(self.rests, self.labels, labels, noise[:, _WAVES:])
        added = (1 - kept) * self.means[labels] + weights * others
        places = _signals.progress(lengths, steps) * (steps - 1)
        return kept * paced + _signals.cubic(added, places, steps - 1)

    def adapt(self, generated: SignalSet, like: Tensor) -> None:
        """They have the labels and lengths of the real signals at `like`."""
        errors = (_TARGET * self.usual[like] / self._distances(generated, 1)).log()
        is_own = generated.labels == torch.arange(len(self.strengths), device=like.device)[:, None]
        means = (is_own * errors.clamp(-1, 1)).sum(1) / is_own.sum(1).clamp(min=1)
        # A new generator is far from everything, which says nothing of what it will learn.
        self.strengths.mul_((_RATE * means.clamp(min=-_MAX_FALL)).exp()).clamp_(0.01, _MAX_STRENGTH)

    def _distances(self, signals: SignalSet, nth: int) -> Tensor:
        steps = self.points.shape[1] // signals.x.shape[1]
        x = _signals.stretched(signals.x, signals.lengths, steps).flatten(1)
        return torch.cdist(x, self.points).kthvalue(nth, 1).values + 1e-6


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
