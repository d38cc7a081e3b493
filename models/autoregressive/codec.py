"""Takes a column to the networks' units and back. Nothing in it is one record's value."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from seqwgan.data.spans import Floats


@dataclass(frozen=True)
class Codec:
    """The networks see a category as its code, and a blank as NaN.

    They see a number x as (asinh((x - center) / width) - mean) / scale. That is linear where the
    width is large and logarithmic where it is small, and in between it pulls in heavy tails. All
    values from `step` on are in those units.
    """

    levels: int = 0  # 0 for a number
    level_values: list[float] = field(default_factory=list)  # where numbers serve as the levels
    static: bool = False
    known: bool = False
    has_blanks: bool = False
    center: float = 0.0
    width: float = 1.0
    mean: float = 0.0
    scale: float = 1.0
    precision: float = 0.0  # in the data's units; 0 where it is too fine to matter
    offset: float = 0.0  # values are this plus a multiple of the precision
    step: float = 1.0  # the typical size of a change
    lower: float | None = None  # natural bounds
    upper: float | None = None
    usual_range: list[float] = field(default_factory=lambda: [-4.0, 4.0])
    limits: list[float] = field(default_factory=list)  # of a new sequence: see limits.py
    has_ramps: bool = False  # it often repeats its last change exactly
    masses: list[float] = field(default_factory=list)
    lattice: list[float] = field(default_factory=list)  # the common values, if few others occur
    borders: list[float] = field(default_factory=list)  # of what rounds to each; one more than them
    period: float = 0.0  # of an angle, in the data's units. Its scale is linear, with no bounds.
    direction: int = 0  # 1 if it never falls, and -1 if it never rises
    at_least: list[int] = field(default_factory=list)  # earlier columns, in the same units
    at_most: list[int] = field(default_factory=list)
    # Of a process: the steps that too few entities take, as the tables of rules of these kinds.
    rare_steps: dict[str, list[list[float]]] = field(default_factory=dict)
    counts_by: float = 0.0  # at each step. Only its first value is learned, as a static one.
    after_end: bool = False  # a time that no row passes. What is learned is its lead over the last.
    exact: list[list[float]] = field(default_factory=list)  # masses and bounds, in both units

    def encode(self, x: Tensor) -> Tensor:
        """From the data's units, in float64."""
        if self.level_values:
            values = x.new_tensor(self.level_values)
            codes = torch.bucketize(x.contiguous(), (values[1:] + values[:-1]) / 2)
            return codes.to(x.dtype).masked_fill(x.isnan(), math.nan)
        if self.levels:
            return x
        return (((x - self.center) / self.width).asinh() - self.mean) / self.scale

    def encoded(self, values: Floats | list[float]) -> Floats:
        return self.encode(torch.as_tensor(values, dtype=torch.float64)).numpy()

    def decode(self, x: Tensor) -> Tensor:
        """To the data's units, in float64. Point masses and natural bounds come out exactly."""
        if self.level_values:
            values = x.new_tensor(self.level_values)[x.nan_to_num(0).long()]
            return values.masked_fill(x.isnan(), math.nan)
        if self.levels:
            return x
        plain = (x * self.scale + self.mean).sinh() * self.width + self.center
        if self.period:
            plain = (plain / self.precision).round() * self.precision if self.precision else plain
            return plain - self.period * (plain / self.period).floor()
        for encoded, exact in self.exact:
            plain = torch.where((x - encoded).abs() <= 2e-7 * abs(encoded), exact, plain)
        return plain


def drawing_order(codecs: Sequence[Codec]) -> list[int]:
    """Categories, and then numbers. Of each the known ones come first, so the others follow."""
    return sorted(range(len(codecs)), key=lambda f: (not codecs[f].levels, not codecs[f].known))


def encode(codecs: Sequence[Codec], x: Tensor) -> Tensor:
    """(..., F) in the data's units to float32 in the networks'."""
    return torch.stack([f.encode(x[..., n].double()).float() for n, f in enumerate(codecs)], -1)


def decode(codecs: Sequence[Codec], x: Tensor) -> Tensor:
    """(..., F) in the networks' units to float64 in the data's."""
    return torch.stack([f.decode(x[..., n].double()) for n, f in enumerate(codecs)], -1)
