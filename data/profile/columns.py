"""Measures a column of the matrix: its blanks, precision, bounds, point masses and moments."""

import math
from dataclasses import replace

import numpy as np

from seqwgan.data.profile.policy import MIN_ROWS, Policy, blurred
from seqwgan.data.rules.search import MIN_EVIDENCE
from seqwgan.data.schema.column import Column, decimals_of
from seqwgan.data.spans import Floats, Indices, Mask, Rows

MAX_DISCRETE = 20  # distinct values, up to which every shared one is a point mass
MAX_MASSES = 8  # in a column with more distinct values than that
MIN_MASS_SHARE = 0.02  # of the rows; a point mass is also three times as common as its neighbours
MIN_BOUND_SHARE = 0.01  # of the rows, which must equal an extreme for it to be a bound
_FULL_TURN = 360.0
_MAX_MEASURED = 32_768


def describe(column: Column, cells: Floats, policy: Policy) -> Column:
    """Completes a column that has its kind, its levels and any known `high`, from its cells."""
    if column.withheld:
        return column
    given, rows = ~np.isnan(cells), policy.rows
    values, counts = np.unique(cells[given], return_counts=True)
    may_be_static = len(values) <= len(rows.starts) < len(cells)
    static = may_be_static and not rows.differs_from_first(cells).any()
    column = replace(column, static=static, blanks=not given.all())
    if column.blanks:
        follows = rows.step > 0
        cases = (~follows, follows & np.roll(given, 1), follows & ~np.roll(given, 1))
        chances = [float((case & ~given).sum() / max(case.sum(), 1)) for case in cases]
        column = replace(column, blank_chances=chances)
    if column.is_category or not given.any():
        return column
    if static:
        values, counts = np.unique(cells[given & (rows.step == 0)], return_counts=True)
    values += 0.0  # turns -0.0 into 0.0
    decimals = decimals_of(values)
    step, offset = grid_of(values, decimals)
    masses = _masses(cells, values, counts, policy)
    discrete = len(masses) == len(values)
    low = _bound(cells, values, counts, policy)
    high = _bound(-cells, -values[::-1], counts[::-1], policy)
    if discrete:
        low, high = float(values[0]), -float(values[-1])
    return replace(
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


def grid_of(values: Floats, decimals: int | None) -> tuple[float | None, float]:
    """The step and offset of sorted distinct values: 50 ml, say, unless that could be chance."""
    if decimals is None:
        return None, 0.0
    scale = 10**decimals
    if len(values) >= 4 and np.abs(values[[0, -1]]).max() * scale < 2**53:
        for part in (values[:64], values):  # the first few rule most steps out
            units = (part * scale).round().astype(np.int64)
            if (step := int(np.gcd.reduce(np.diff(units)))) == 1:
                break
        if (len(values) - 2) * math.log(step or 1) > math.log(1000):
            return step / scale, int(units[0] % step) / scale
    return 1 / scale, 0.0


def _period(cells: Floats, values: Floats, rows: Rows) -> float | None:
    """A direction in degrees: it often leaps between its two ends, and hardly ever halfway."""
    if values[0] < 0 or values[-1] > _FULL_TURN:
        return None
    turns = np.abs(rows.changes(cells)[1]) / _FULL_TURN
    leaps, halves = (turns > 0.75).sum(), (np.abs(turns - 0.5) < 0.125).sum()
    is_angle = leaps >= max(MIN_EVIDENCE, 5 * halves) and np.median(turns) < 0.125
    return _FULL_TURN if is_angle else None


def _masses(cells: Floats, values: Floats, counts: Indices, policy: Policy) -> list[float]:
    if len(values) <= min(MAX_DISCRETE, max(counts.sum() // MIN_ROWS, 1)):
        return [float(value) for value in values if policy.is_shared(cells == value)]
    peaks, padded = np.flatnonzero(counts >= MIN_MASS_SHARE * counts.sum()), np.pad(counts, 1)
    peaks = peaks[counts[peaks] > 3 * np.maximum(padded[peaks], padded[peaks + 2])]
    peaks = peaks[np.argsort(-counts[peaks], kind="stable")][:MAX_MASSES]
    return sorted(float(value) for value in values[peaks] if _recurs(cells == value, policy))


def _recurs(chosen: Mask, policy: Policy) -> bool:
    """A value that a sensor was once stuck at is one event, however many rows have it."""
    return policy.is_shared(chosen & policy.rows.arrivals(chosen))


def _bound(cells: Floats, values: Floats, counts: Indices, policy: Policy) -> float | None:
    """A lower bound: a value that rows pile up at, a round limit that they come near, or a sign."""
    total, least = int(counts.sum()), float(values[0])
    is_piled = counts[0] >= MIN_BOUND_SHARE * total and counts[0] >= 0.4 * counts[:2].sum()
    if is_piled and _recurs(cells == least, policy):
        return least
    if total < MIN_EVIDENCE:
        return None
    if least >= 0:
        return 0.0
    tenth_least = values[np.searchsorted(counts[:MIN_EVIDENCE].cumsum(), MIN_EVIDENCE)]
    for limit in (-1.0, -100.0):  # negated, these are the tops of shares and percentages
        if 0 <= least - limit <= tenth_least - least:
            near = counts[values <= limit + 0.03 * (values[-1] - limit)].sum()
            if near >= max(MIN_EVIDENCE, MIN_BOUND_SHARE * total):
                return limit
    return None


def with_moments(column: Column, cells: Floats, policy: Policy) -> Column:
    """And with its ends, which are blurred unless they are natural ones."""
    if not len(given := cells[~np.isnan(cells)]):
        return replace(column, mean=0.0, deviation=0.0, least=0.0, greatest=0.0)
    extremes = policy.extremes(cells)
    least, span = float(extremes[0, 0]), float(np.ptp(extremes))
    unit = (given - least) / (span or 1)  # whose squares cannot underflow
    mean, deviation = least + span * float(unit.mean()), span * float(unit.std())
    natural = 0, column.low, column.high, *column.masses
    least, greatest = sorted(
        float(own[0])
        if column.is_category or own[0] in natural
        else blurred(policy.shared_end(own), mean)
        for own in extremes
    )
    return replace(column, mean=mean, deviation=deviation, least=least, greatest=greatest)


def thinned(x: np.ndarray) -> np.ndarray:
    """Evenly spaced entries, the first and the last among them. Enough for a smooth statistic."""
    return x[np.linspace(0, len(x) - 1, min(len(x), _MAX_MEASURED)).round().astype(np.intp)]


def typical(sizes: Floats) -> float:
    """A mean in which the largest twentieth has no more say than the rest."""
    if not len(sizes):
        return 1.0
    return float(np.minimum(sizes, np.quantile(sizes, 0.95, method="lower")).mean())
