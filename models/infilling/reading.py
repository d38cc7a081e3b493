"""What the networks read of a sequence that has gaps."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from seqwgan.data.schema import calendar
from seqwgan.data.spans import Floats
from seqwgan.data.spec import DatasetSpec
from seqwgan.models.gaps import Anchors

_MAX_LEVELS, _HARMONICS = 128, 8


class Known(NamedTuple):
    """Windows of (B, T, channels). Their anchors may lie outside, and then have no weight here."""

    line: Tensor  # the known values, and straight lines between them
    anchors: Anchors
    clock: Tensor  # (B, T, some width): the calendar, and the place in a whole sequence
    labels: Tensor  # (B,); one past the last class, where it is not known
    lengths: Tensor | None

    @classmethod
    def cut(cls, line: Tensor, anchors: Anchors, rows: Tensor, *rest: Tensor | None) -> "Known":
        """Windows at consecutive `rows`, (B, T), of B sequences or of one."""
        whose = torch.arange(len(line), device=rows.device)[:, None]
        places, distances, weights = (each[:, whose, rows] for each in anchors)
        places = places - rows[:, :1, None]
        inside = places.clamp(0, rows.shape[1] - 1)
        own = Anchors(inside, distances, weights * (inside == places))
        return cls(line[whose, rows], own, *rest)  # type: ignore[arg-type]

    @property
    def is_blank(self) -> Tensor:
        return self.anchors.distances[0] > 0

    def bridged(self, x: Tensor) -> Tensor:
        """It comes to zero at the anchors."""
        return x - self.anchors.line(x)


def squashed(x: Tensor) -> Tensor:
    """Like asinh, which is far slower."""
    return x * (1 + x.abs()).rsqrt()


class Channels(nn.Module):
    """A number is one standardised channel, and a category has one for each level.

    A category with very many levels has none, and its gaps take the nearest known level.
    """

    def __init__(self, spec: DatasetSpec, changes: list[float], *, is_whole: bool) -> None:
        """`changes` are the columns' typical ones from row to row, in standard deviations."""
        super().__init__()
        self._spec, self._is_whole, rows = spec, is_whole, list[tuple[float, ...]]()
        self.is_image = bool(spec.image_shape)
        self._widths = [
            len(c.levels) * (len(c.levels) <= _MAX_LEVELS) if c.is_category else 1
            for c in spec.columns
        ]
        for f, (column, width) in enumerate(zip(spec.columns, self._widths, strict=True)):
            ends = (0, 1) if spec.image_shape else (column.lowest, column.highest)
            units = (0.5, 0.5) if spec.image_shape else (column.mean, column.deviation or 1)
            if column.is_category:
                rows += [(f, level, 0, 1, 0, 1, 1) for level in range(width)]
            else:
                rows.append((f, -1, *units, *((x - units[0]) / units[1] for x in ends), changes[f]))
        table = torch.tensor(rows, dtype=torch.float64).reshape(-1, 7).T
        self._units = table[1:4]
        self.columns = nn.Buffer(table[0].long(), persistent=False)
        self.is_level = nn.Buffer(table[1] >= 0, persistent=False)
        self.low, self.high, self.change = (
            nn.Buffer(x.float(), persistent=False) for x in table[4:]
        )
        self.clock_width = calendar.width_of(spec.schema.cycles) + 2 * _HARMONICS * is_whole

    def encode(self, x: Tensor) -> Tensor:
        """(..., F) on the CPU, from the data's units. A blank stays NaN."""
        (level, mean, deviation), x = self._units, x[..., self.columns.cpu()]
        coded = torch.where(level < 0, (x - mean) / deviation, (x == level).to(x.dtype))
        return coded.float().masked_fill(x.isnan(), math.nan)

    def decode(self, x: Tensor) -> Tensor:
        """To float64 in the data's units, with NaN in a column that has no channel."""
        parts = (x.double() * self._units[2] + self._units[1]).split(self._widths, -1)
        blank = torch.full((*x.shape[:-1], 1), math.nan, dtype=torch.float64)
        return torch.cat(
            [
                (part.argmax(-1, keepdim=True) if column.is_category else part) if width else blank
                for column, part, width in zip(self._spec.columns, parts, self._widths, strict=True)
            ],
            -1,
        )

    def line(self, x: Tensor, anchors: Anchors) -> Tensor:
        """A line down a picture's column would be a streak, so its gaps begin grey."""
        return x.nan_to_num(0) if self.is_image else anchors.line(x.nan_to_num(0))

    def calendar_of(self, ticks: Floats | None, rows: int) -> Tensor:
        """(R, width). It is zero without times."""
        timeline = self._spec.schema.timeline
        if ticks is None or timeline is None or not timeline.cycles:
            return torch.zeros(rows, calendar.width_of(self._spec.schema.cycles))
        return torch.from_numpy(timeline.calendar_of(ticks)).float()

    def clock(self, times: Tensor, steps: Tensor) -> Tensor:
        """From the calendar of some rows, (B, T, width), and their steps in their series."""
        turns = torch.arange(1, 1 + _HARMONICS * self._is_whole, device=steps.device)
        angles = math.pi * (steps / self._spec.steps).clamp(max=1)[..., None] * turns
        return torch.cat((times, angles.sin(), angles.cos()), -1)

    def doubt(self, known: Known) -> Tensor:
        """How far a random walk with each channel's changes strays from the line, up to 1."""
        return (self.change * known.anchors.distances.reciprocal().sum(0).rsqrt()).clamp(1e-3, 1)

    def changes(self, x: Tensor) -> Tensor:
        return squashed(x.diff(dim=1, prepend=x[:, :1]) / self.change)

    def bounded(self, x: Tensor) -> Tensor:
        """Its gradient passes unchanged, so that the share of values at a bound is learned too."""
        return x + (x.clamp(self.low, self.high) - x).detach()
