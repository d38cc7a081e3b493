"""The one description of a column, in plain values that a checkpoint can hold.

A column goes into checkpoints and exports, so every value in it keeps to data/profile/policy.py.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from seqwgan.data.spans import Floats

MAX_DECIMALS = 12
OTHER, UNKNOWN = "other", "<unk>"  # the level that stands for rare ones, and the word
_TINY = 2.0**-126  # the least normal float32


@dataclass(frozen=True)
class TimeScale:
    """How times are counted as numbers, which we call ticks."""

    kind: str  # "number", "duration" or "date"
    unit: str = "second"  # dates count from 1970, also in "day", "business_day" or "month"
    decimals: int | None = 0  # of the ticks
    zone: str | None = None
    is_local: bool = False  # ticks follow the zone's wall clock, as daily dates do
    time_of_day: float = 0.0  # in seconds, for a unit of a day or more
    day_of_month: int = 1  # for months; 0 is the last day

    @property
    def tick_in_days(self) -> float:
        """0 if ticks differ in length, or are plain numbers."""
        days = {"second": 1 / 86_400, "day": 1.0}
        return 0.0 if self.kind == "number" else days.get(self.unit, 0)


@dataclass(frozen=True)
class Spelling:
    """How numbers are written as text."""

    plain: str  # with {} for the digits, such as ${} or {} %
    negative: str
    mark: str  # the decimal mark
    group: str  # between thousands
    in_lakhs: bool  # as 12,34,567
    width: int  # of the whole part, which is padded with zeros
    places: list[int]  # the numbers of decimals that are written, ascending


@dataclass(frozen=True)
class Marker:
    """A date that stands for no date, such as 9999-12-31."""

    text: str
    second: float  # since 1970


@dataclass(frozen=True)
class Column:
    """The defaults describe a number about which nothing is known."""

    name: str
    kind: str = "number"  # kinds/__init__.py lists them

    # How the user's table holds it. Values of unknown type are kept as Python literals.
    dtype: str = "float64"  # as pandas writes it
    literal_name: str | None = None  # if the caller's name for it is not text
    literals: list[str] = field(default_factory=list)  # of each level or class
    categories: list[str] | None = None  # the literals of a categorical dtype
    ordered: bool = False
    format: str | None = None  # of times in text or whole numbers; or the type of objects
    spelling: Spelling | None = None  # of numbers in text, and of Decimals
    shift: float = 0  # hours by which a part of the date is ahead of the time column

    # How it becomes a number in the matrix.
    levels: list[str] = field(default_factory=list)  # of a category, which becomes their position
    pooled: int = 0  # the level that stands in for rare and unknown ones
    scale: TimeScale | None = None  # of dates and durations
    since: str | None = None  # dates count from the "row"'s time, the "first" one, or else 1970
    markers: list[Marker] = field(default_factory=list)  # these dates become blanks
    ends_in_marker: bool = False  # the first of them is in each last row, and in no other

    # What those numbers are like.
    static: bool = False  # one value, or one blank, for a whole sequence
    known: bool = False  # its future may be given, so it is drawn before the others
    blanks: bool = False
    # If it has blanks: their chance in a first row, after a value, and after a blank.
    blank_chances: list[float] = field(default_factory=list)
    decimals: int | None = None  # 0 for whole numbers; None if every digit is used
    step: float | None = None  # with `decimals`: every value is offset + a multiple of this
    offset: float = 0.0
    low: float | None = None  # natural bounds, which values may equal
    high: float | None = None
    positive: bool = False  # `low` is 0, and no value equals it
    masses: list[float] = field(default_factory=list)  # values that many rows equal; ascending
    discrete: bool = False  # there are no values but the masses
    period: float | None = None  # of an angle, which goes on from there at 0
    withheld: bool = False  # too few entities vary in it, so samples have its one mass, or blanks

    # Their statistics in the training part.
    mean: float = 0.0
    deviation: float = 1.0  # 0 for a constant
    least: float = 0.0  # about; they are no one's values
    greatest: float = 0.0

    @property
    def is_category(self) -> bool:
        return self.kind == "category"

    @property
    def has_level_for_rare(self) -> bool:
        return self.is_category and self.levels[self.pooled].casefold() in (OTHER, UNKNOWN)

    @property
    def is_flag(self) -> bool:
        return self.discrete and self.masses == [0, 1]

    @property
    def level_values(self) -> list[float]:
        """All that a category or a discrete number can be in the matrix, apart from blank."""
        return self.masses if self.discrete else [float(k) for k in range(len(self.levels))]

    @property
    def units(self) -> tuple[float, float, float]:
        """A power of ten, and the step and offset times it, which are whole and therefore exact."""
        scale = 10.0 ** (self.decimals or 0)
        return scale, float(round((self.step or 0) * scale) or 1), float(round(self.offset * scale))

    @property
    def lowest(self) -> float:
        """The least value that keeps both the bound and the precision."""
        if self.low is None:
            return 0.0 if self.is_category else -math.inf
        if self.decimals is None:
            return _TINY if self.positive else self.low
        scale, step, offset = self.units
        least = round(self.low * scale) + self.positive
        return (math.ceil((least - offset) / step) * step + offset) / scale

    @property
    def highest(self) -> float:
        if self.high is None:
            return len(self.levels) - 1 if self.is_category else math.inf
        if self.decimals is None:
            return self.high
        scale, step, offset = self.units
        return (math.floor((round(self.high * scale) - offset) / step) * step + offset) / scale

    @property
    def stand_in(self) -> float:
        """What samples hold for the values of a withheld column."""
        return self.masses[0] if self.masses else math.nan

    @property
    def tick_in_days(self) -> float:
        return self.scale.tick_in_days if self.scale else 0.0

    @property
    def is_timing(self) -> bool:
        """It is no column of the table, but the gap since the row before, or the first time."""
        return self.kind in ("gap", "start")


def decimals_of(values: Floats) -> int | None:
    """The fewest decimals that write all of these, apart from a float's own rounding error."""
    if (values == values.round()).all():
        return 0
    largest = float(np.abs(values).max())
    is_single = largest < 1e6 and bool((values.astype(np.float32) == values).all())
    for decimals in range(MAX_DECIMALS + 1):
        if largest * 10**decimals >= 1e14:
            break
        tolerance = 2.0**-23 if is_single and largest * 10**decimals < 1e6 else 2.0**-50
        if all(
            (np.abs(part.round(decimals) - part) <= tolerance * np.abs(part)).all()
            for part in (values[:64], values)  # the first few rule most precisions out
        ):
            return decimals
    return None
