"""What the critic reads of a signal, in cells. The gradient penalty is in these units too.

A fine texture is far too small to move a Wasserstein distance between the values themselves, though
anyone sees it. So each cell also has its slopes, the size of its changes at several scales,
and the spectrum and the moments of the whole signal.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from seqwgan import _signals
from seqwgan.data.profile import SignalSet, by_class
from seqwgan.models.direct.waveforms.generator import CELLS, MAX_RELATED_COLUMNS, WaveformGenerator

_BANDS, _MAX_LAGS, _GAIN = 8, 7, 2.0
_FLOOR, _MIN_SPREAD = 0.03, 0.02


def _sizes(steps: int) -> tuple[int, int, list[int]]:
    """The cells, the steps in each, and the lags of the second differences."""
    width = math.ceil(steps / (cells := min(CELLS, steps)))
    return cells, width, [1 << k for k in range(_MAX_LAGS) if 1 << k <= max(width // 2, 1)]


def shape_of_features(steps: int, columns: int) -> tuple[int, int]:
    cells, width, lags = _sizes(steps)
    pairs = columns * (columns - 1) // 2
    more = columns * (width + 7 * (len(lags) + 1) + 5 + _BANDS) + pairs
    return cells, 1 + columns * width + more * (columns <= MAX_RELATED_COLUMNS)


class Features(nn.Module):
    """Each is in units of its class's real signals."""

    def __init__(self, generator: WaveformGenerator, real: SignalSet) -> None:
        super().__init__()
        (classes, columns, steps), labels = generator.means.shape, real.labels
        self._cells, self._width, self._lags = _sizes(steps)
        self._size_of, self._varies = generator.size_of, generator.varies
        self._has_texture = columns <= MAX_RELATED_COLUMNS
        self.means = nn.Buffer(generator.means.cpu())
        self.places = nn.Buffer(torch.linspace(0, 1, self._cells * self._width))
        self.bands = nn.Buffer(functional.normalize(_signals.bands(steps, _BANDS), p=1).T)
        rest = _signals.stretched(real.x, real.lengths, steps) - self.means[labels]
        spreads = by_class(rest.square().mean(2, keepdim=True), labels, classes).sqrt()
        self.spreads = nn.Buffer(spreads.clamp(min=1e-3))
        if self._has_texture:
            self.pairs = nn.Buffer(torch.ones(columns, columns).triu(1).flatten().nonzero()[:, 0])
            sizes = (changes := self._changes(real)).abs().mean(2, keepdim=True)
            self.change_sizes = nn.Buffer(by_class(sizes, labels, classes).clamp(min=1e-5))
            local, whole = self._texture(
                changes / self.change_sizes[labels], self._even(real), labels
            )
            self.local_means = nn.Buffer(by_class(local.mean(2, keepdim=True), labels, classes))
            self.whole_means = nn.Buffer(by_class(whole, labels, classes))
            spreads = (whole - self.whole_means[labels]).square().mean(0).sqrt()
            self.whole_spreads = nn.Buffer(spreads.clamp(min=_MIN_SPREAD))

    def forward(self, signals: SignalSet) -> Tensor:
        """(B, cells, width). Each group of features has about unit length."""
        x, labels, count = self._even(signals), signals.labels, len(signals.x)
        values = (x - self.means[labels]) / self.spreads[labels]
        values = _signals.at(values, (self.places * (x.shape[2] - 1)).round().long()[None])
        groups = [values.view(count, -1, self._cells, self._width).mT.flatten(1, 2)]
        if self._has_texture:
            changes = self._changes(signals) / self.change_sizes[labels]
            slopes = changes[:, : x.shape[1]].asinh().view(count, -1, self._cells, self._width)
            groups.append(slopes.mT.flatten(1, 2))
            local, whole = self._texture(changes, x, labels)
            whole = (whole - self.whole_means[labels]) / self.whole_spreads
            groups += [local - self.local_means[labels], whole[..., None]]
        groups.append(self._size_of(signals.lengths)[:, None, None] / _GAIN)
        scaled = [(x * (_GAIN / x.shape[1] ** 0.5)).expand(-1, -1, self._cells) for x in groups]
        return torch.cat(scaled, 1).mT

    def _even(self, signals: SignalSet) -> Tensor:
        x, _, lengths = signals
        return _signals.stretched(x, lengths, self.means.shape[2]) if self._varies else x

    def _changes(self, signals: SignalSet) -> Tensor:
        """(B, (1 + lags) x F, cells x width): first differences, and then second ones."""
        x, last, reach = signals.x, signals.lengths[:, None] - 1, self._lags[-1]
        steps = torch.arange(-reach, x.shape[2] + reach, device=x.device).abs()
        wide = _signals.at(x, steps.minimum(2 * last - steps).clamp(min=0))  # mirrored at the ends
        end, now = reach + x.shape[2], wide[..., reach:-reach]
        before = [wide[..., reach - k : end - k] for k in self._lags]
        after = [wide[..., reach + k : end + k] for k in self._lags]
        bends = [a + b - 2 * now for a, b in zip(before, after, strict=True)]
        changes = torch.cat((after[0] - now, *bends), 1)
        inner = (self.places * (last - 2).clamp(min=0)).round().long() + last.clamp(max=1)
        return _signals.at(changes, inner)

    def _texture(self, changes: Tensor, x: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Of each cell, (B, some, cells), and of the whole signal, (B, some)."""
        cut = changes.view(len(x), -1, self._cells, self._width)
        sizes, highs, lows = cut.abs().mean(3), cut.amax(3), cut.amin(3)
        local = torch.cat(((sizes + _FLOOR).log(), highs.asinh(), lows.asinh()), 1)

        size, x = sizes.mean(2) + _FLOOR / 3, x / self.spreads[labels]
        moves = x - (level := x.mean(2, keepdim=True))
        spread = (moves.square().mean(2) + 1e-6).sqrt()
        whole = [
            *(size.log(), (highs.amax(2) / size).asinh(), (lows.amin(2) / size).asinh()),
            (changes.square().mean(2) + 1e-4).log() / 2 - size.log(),
            *(level[..., 0], spread.log(), moves.amax(2) / spread, moves.amin(2) / spread),
            x[..., -1] - x[..., 0],
            (_signals.power(moves) @ self.bands + 1e-8).log().flatten(1) / 2,
        ]
        if len(self.pairs):
            steps = changes[:, : x.shape[1]]
            steps = steps - steps.mean(2, keepdim=True)  # only rounding, in a line or in 3 steps
            steps = steps / (steps.square() + 1e-4).sum(2, keepdim=True).sqrt()
            whole.append((steps @ steps.mT).flatten(1)[:, self.pairs])
        return local, torch.cat(whole, 1)
