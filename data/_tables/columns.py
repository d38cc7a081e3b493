"""What kind of values each column of a matrix holds.

A matrix is (R, F) in float64 and in the data's units, with NaN for a blank and a level's position
for a category. A `Column` goes into checkpoints and exported models, so every value in it is a
round number or is shared by several entities.
"""

import dataclasses
import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from seqwgan.data._series import Indices, Spans

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

MIN_SHARED = 5  # rows, and in a large table entities, that must have a value before it is kept
MAX_DISCRETE = 20  # distinct values, up to which every shared one is a point mass
MAX_MASSES = 8  # in a column with more distinct values than that
MIN_MASS_SHARE = 0.02
MIN_BOUND_SHARE = 0.01
MAX_DECIMALS = 12
MIN_EVIDENCE = 10  # values or steps, below which a pattern may well be chance


@dataclass(frozen=True)
class Column:
    """The defaults describe a number about which nothing is known."""

    name: str
    levels: list[str] = field(default_factory=list)  # of a category; empty for a number
    role: str = "value"  # or "gap", the time since the row before, or "start", the first time
    static: bool = False  # one value, or one blank, for a whole sequence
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

    @property
    def is_category(self) -> bool:
        return bool(self.levels)


class Rows:
    """The rows that some spans cover, span after span. Windows may repeat a row."""

    def __init__(self, spans: Spans) -> None:
        self.starts: Indices = spans.length.cumsum() - spans.length
        self.span: Indices = np.repeat(np.arange(len(spans.start)), spans.length)
        self.step: Indices = np.arange(len(self.span)) - self.starts[self.span]
        self.index: Indices = spans.start[self.span] + self.step
        owners, codes = np.unique(spans.owner, return_inverse=True)
        self.entity: Indices = codes[self.span]
        self.entities = len(owners)

    @property
    def min_entities(self) -> int:
        """How many must share a value: a tenth of them, but from 2 to `MIN_SHARED`."""
        return min(max(math.ceil(self.entities / 10), 2), MIN_SHARED, self.entities)

    def is_shared(self, chosen: Mask) -> bool:
        """Whether these rows are enough, and of enough entities, to belong to no one record."""
        entities = self.entity[chosen]
        return bool(
            len(entities) >= MIN_SHARED
            and np.count_nonzero(np.bincount(entities)) >= self.min_entities
        )

    def changes(self, cells: Floats) -> tuple[Indices, Floats]:
        """The rows that follow an earlier value of their span, and the change since that value."""
        given = np.flatnonzero(~np.isnan(cells))
        follows = np.diff(self.span[given]) == 0
        return given[1:][follows], np.diff(cells[given])[follows]

    def differs_from_first(self, cells: Floats) -> Mask:
        first = cells[self.starts][self.span]
        return (cells != first) & ~(np.isnan(cells) & np.isnan(first))

    def elapsed(self, gaps: Floats) -> Floats:
        """The time since each span's first row, whose own gap does not count."""
        total = gaps.cumsum()
        return total - total[self.starts][self.span]


def describe(column: Column, cells: Floats, rows: Rows) -> Column:
    """Completes a column that has its name, levels, role and any known `high`, from its cells."""
    given = ~np.isnan(cells)
    static = bool(rows.step.any()) and not rows.differs_from_first(cells).any()
    column = dataclasses.replace(column, static=static, blanks=not given.all())
    if column.blanks:
        follows = rows.step > 0
        cases = (~follows, follows & np.roll(given, 1), follows & ~np.roll(given, 1))
        chances = [float((case & ~given).sum() / max(case.sum(), 1)) for case in cases]
        column = dataclasses.replace(column, blank_chances=chances)
    if column.is_category or not given.any():
        return column
    counted = given & (rows.step == 0) if static else given
    values, counts = np.unique(cells[counted], return_counts=True)
    values += 0.0  # turns -0.0 into 0.0
    decimals = decimals_of(values)
    step, offset = grid_of(values, decimals)
    masses = _masses(cells, values, counts, rows)
    discrete = len(masses) == len(values)
    low = _bound(cells, values, counts, rows)
    high = _bound(-cells, -values[::-1], counts[::-1], rows)
    if discrete:
        low, high = float(values[0]), -float(values[-1])
    return dataclasses.replace(
        column,
        decimals=decimals,
        step=step,
        offset=offset,
        low=low,
        high=column.high if high is None else 0.0 - high,
        positive=bool(low == 0 and values[0] > 0),
        masses=masses,
        discrete=discrete,
    )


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


def grid_of(values: Floats, decimals: int | None) -> tuple[float | None, float]:
    """The step and offset of distinct values: 50 ml, say, unless that could be chance."""
    if decimals is None:
        return None, 0.0
    scale = 10**decimals
    if len(values) >= 4 and np.abs(values).max() * scale < 2**53:
        units = (values * scale).round().astype(np.int64)
        step = max(int(np.gcd.reduce(np.diff(units))), 1)
        if (len(values) - 2) * math.log(step) > math.log(1000):
            return step / scale, int(units[0] % step) / scale
    return 1 / scale, 0.0


def _masses(cells: Floats, values: Floats, counts: Indices, rows: Rows) -> list[float]:
    if len(values) <= min(MAX_DISCRETE, max(counts.sum() // MIN_SHARED, 1)):
        return [float(value) for value in values if rows.is_shared(cells == value)]
    neighbours = np.maximum(np.append(counts[1:], 0), np.append(0, counts[:-1]))
    peaks = np.flatnonzero((counts >= MIN_MASS_SHARE * counts.sum()) & (counts > 3 * neighbours))
    peaks = peaks[np.argsort(-counts[peaks], kind="stable")][:MAX_MASSES]
    return sorted(float(value) for value in values[peaks] if _recurs(cells == value, rows))


def _recurs(chosen: Mask, rows: Rows) -> bool:
    """A value that a sensor was once stuck at is one event, however many rows have it."""
    arrivals = chosen & ((rows.step == 0) | ~np.roll(chosen, 1))
    return rows.is_shared(arrivals)


def _bound(cells: Floats, values: Floats, counts: Indices, rows: Rows) -> float | None:
    """A lower bound: a value that rows pile up at, a round limit that they crowd, or a sign."""
    total, least = int(counts.sum()), float(values[0])
    is_piled = counts[0] >= MIN_BOUND_SHARE * total and counts[0] >= 0.4 * counts[:2].sum()
    if is_piled and _recurs(cells == least, rows):
        return least
    if total < MIN_EVIDENCE:
        return None
    if least >= 0:
        return 0.0
    tenth_least = values[np.searchsorted(counts.cumsum(), MIN_EVIDENCE)]
    for limit in (-1.0, -100.0):  # negated, these are the tops of shares and percentages
        near = counts[values <= limit + 0.03 * (values[-1] - limit)].sum()
        is_crowded = near >= max(MIN_EVIDENCE, MIN_BOUND_SHARE * total)
        if is_crowded and 0 <= least - limit <= tenth_least - least:
            return limit
    return None
