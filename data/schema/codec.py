"""Takes a column to the autoregressive networks' units and back."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from seqwgan.data.schema.column import Column
from seqwgan.data.schema.schema import Schema
from seqwgan.data.spans import Floats, Rows

_ROWS_AT_ONCE = 1 << 14  # so that a column's values stay in the cache


@dataclass(frozen=True)
class Codec:
    """The networks see a category or a discrete number as its code, and a blank as NaN.

    They see any other number x as (asinh((x - center) / width) - mean) / scale. That is linear
    where the width is large and logarithmic where it is small, and in between it pulls in heavy
    tails. All values from `step` on are in those units.
    """

    # What the networks learn. It has only the precision and the bounds that matter to them.
    column: Column
    center: float = 0.0
    width: float = 1.0
    mean: float = 0.0
    scale: float = 1.0
    step: float = 1.0  # the typical size of a change
    usual_range: list[float] = field(default_factory=lambda: [-4.0, 4.0])
    limits: list[float] = field(default_factory=list)  # that a new sequence stays within
    repeats: bool = True  # it keeps its last value more often than rounding explains
    has_ramps: bool = False  # it often repeats its last change exactly
    lattice: list[float] = field(default_factory=list)  # the common values, if few others occur
    borders: list[float] = field(default_factory=list)  # of what rounds to each; one more than them
    direction: int = 0  # 1 if it never falls, and -1 if it never rises
    at_least: list[int] = field(default_factory=list)  # earlier columns, in the same units
    at_most: list[int] = field(default_factory=list)
    # Of a process: the steps that too few entities take, as the tables of rules of these kinds.
    rare_steps: dict[str, list[list[float]]] = field(default_factory=dict)
    # By another category's position: the pairs of its level and this one's that too few have.
    rare_pairs: dict[str, list[list[float]]] = field(default_factory=dict)
    leads: bool = False  # it is a process, and is drawn before the categories that go with it
    counts_by: float = 0.0  # at each step. Only its first value is learned, as a static one.
    is_windowed: bool = False  # that first value is a window's, and not its series'
    after_end: bool = False  # a time that no row passes. What is learned is the time that remains.

    @property
    def levels(self) -> int:
        """0 for a number."""
        return len(self.column.masses if self.column.discrete else self.column.levels)

    @property
    def masses(self) -> list[float]:
        return [self._to_units(mass) for mass in self.column.masses]

    @property
    def bounds(self) -> list[float | None]:
        return [x if x is None else self._to_units(x) for x in (self.column.low, self.column.high)]

    def _to_units(self, value: float) -> float:
        return (math.asinh((value - self.center) / self.width) - self.mean) / self.scale

    def encode(self, x: Tensor) -> Tensor:
        """From the data's units, in float64."""
        if self.column.discrete:
            values = x.new_tensor(self.column.masses)
            codes = torch.bucketize(x.contiguous(), (values[1:] + values[:-1]) / 2)
            return codes.to(x.dtype).masked_fill(x.isnan(), math.nan)
        if self.levels:
            return x
        plain = (x - self.center) / self.width
        # numpy's is vectorised, and ten times as fast.
        warped = (
            torch.from_numpy(np.asarray(np.arcsinh(plain.numpy())))
            if plain.is_cpu
            else plain.asinh()
        )
        return (warped - self.mean) / self.scale

    def encoded(self, values: Floats | list[float]) -> Floats:
        return self.encode(torch.as_tensor(values, dtype=torch.float64)).numpy()

    def decode(self, x: Tensor) -> Tensor:
        """To the data's units, in float64. Point masses and natural bounds come out exactly."""
        if self.column.discrete:
            values = x.new_tensor(self.column.masses)[x.nan_to_num(0).long()]
            return values.masked_fill(x.isnan(), math.nan)
        if self.levels:
            return x
        plain = (x * self.scale + self.mean).sinh() * self.width + self.center
        step = self.column.step
        if period := self.column.period:
            plain = (plain / step).round() * step if step else plain
            return plain - period * (plain / period).floor()
        for exact in (*self.column.masses, self.column.low, self.column.high):
            if exact is not None:
                encoded = self._to_units(exact)
                plain = torch.where((x - encoded).abs() <= 2e-7 * abs(encoded), exact, plain)
        return plain


def as_learned(
    values: Floats, rows: Rows, schema: Schema, ends: Sequence[int], counters: Sequence[int]
) -> Floats:
    """The matrix with one static value for two kinds of column. `rows` are of whole series.

    Each of the `ends`, such as that of a follow-up, becomes the time that remains after the last
    row. By itself, it would often have to be raised to that row's time, and samples would pile up
    there. A counter becomes its first value, since its steps would only confuse the regressions.
    """
    values = values.copy("K") if ends or counters else values
    for end in ends:
        assert schema.gap is not None
        gaps = np.where(rows.step > 0, values[rows.index, schema.gap], 0)
        left = values[rows.index, end] - np.add.reduceat(gaps, rows.starts)[rows.span]
        decimals = [schema.columns[f].decimals for f in (schema.gap, end)]
        values[rows.index, end] = (
            left if None in decimals else left.round(max(filter(None, decimals), default=0))
        )
    for f in counters:
        values[rows.index, f] = values[rows.index[rows.starts], f][rows.span]
    return values


def drawing_order(codecs: Sequence[Codec]) -> list[int]:
    """Categories, and then numbers. Of each the known ones come first, so the others follow."""
    ranks = [(not codec.levels, not codec.column.known, not codec.leads) for codec in codecs]
    return sorted(range(len(codecs)), key=ranks.__getitem__)


def encode(codecs: Sequence[Codec], x: Tensor) -> Tensor:
    """(..., F) in the data's units to float32 in the networks'."""
    rows = x.reshape(-1, x.shape[-1])
    found = x.new_empty(len(rows), min(len(codecs), x.shape[-1]), dtype=torch.float32)
    for some, out in zip(rows.split(_ROWS_AT_ONCE), found.split(_ROWS_AT_ONCE), strict=True):
        columns = zip(codecs, some.T.double().contiguous(), strict=False)
        out.copy_(torch.stack([codec.encode(own) for codec, own in columns]).T)
    return found.view(*x.shape[:-1], found.shape[1])


def decode(codecs: Sequence[Codec], x: Tensor) -> Tensor:
    """(..., F) in the networks' units to float64 in the data's."""
    return torch.stack([f.decode(x[..., n].double()) for n, f in enumerate(codecs)], -1)
