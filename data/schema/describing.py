"""Measures a column of the matrix: its blanks, precision, bounds and point masses."""

import dataclasses
import math

import numpy as np

from seqwgan.data.schema.column import Column
from seqwgan.data.sharing import MIN_ROWS, is_shared
from seqwgan.data.spans import Floats, Indices, Mask, Rows

MAX_DISCRETE = 20  # distinct values, up to which every shared one is a point mass
MAX_MASSES = 8  # in a column with more distinct values than that
MIN_MASS_SHARE = 0.02  # of the rows; a point mass is also three times as common as its neighbours
MIN_BOUND_SHARE = 0.01  # of the rows, which must equal an extreme for it to be a bound
MAX_DECIMALS = 12
_FULL_TURN = 360.0
MIN_EVIDENCE = 10  # values or steps, below which a pattern may well be chance


def describe(column: Column, cells: Floats, rows: Rows) -> Column:
    """Completes a column that has its kind, its levels and any known `high`, from its cells."""
    if column.withheld:
        return column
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
        period=None if masses else _period(cells, values, rows),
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


def _period(cells: Floats, values: Floats, rows: Rows) -> float | None:
    """A direction in degrees: it often leaps between its two ends, and hardly ever halfway."""
    if values[0] < 0 or values[-1] > _FULL_TURN:
        return None
    turns = np.abs(rows.changes(cells)[1]) / _FULL_TURN
    leaps, halves = (turns > 0.75).sum(), (np.abs(turns - 0.5) < 0.125).sum()
    return (
        _FULL_TURN if leaps >= max(MIN_EVIDENCE, 5 * halves) and np.median(turns) < 0.125 else None
    )


def _masses(cells: Floats, values: Floats, counts: Indices, rows: Rows) -> list[float]:
    if len(values) <= min(MAX_DISCRETE, max(counts.sum() // MIN_ROWS, 1)):
        return [float(value) for value in values if is_shared(cells == value, rows)]
    neighbours = np.maximum(np.append(counts[1:], 0), np.append(0, counts[:-1]))
    peaks = np.flatnonzero((counts >= MIN_MASS_SHARE * counts.sum()) & (counts > 3 * neighbours))
    peaks = peaks[np.argsort(-counts[peaks], kind="stable")][:MAX_MASSES]
    return sorted(float(value) for value in values[peaks] if _recurs(cells == value, rows))


def _recurs(chosen: Mask, rows: Rows) -> bool:
    """A value that a sensor was once stuck at is one event, however many rows have it."""
    arrivals = chosen & ((rows.step == 0) | ~np.roll(chosen, 1))
    return is_shared(arrivals, rows)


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
