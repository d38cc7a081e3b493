"""When sequences start, and what their values are like in each period and each slot of a cycle."""

import math

import numpy as np

from seqwgan.data.profile.columns import grid_of
from seqwgan.data.profile.policy import Policy
from seqwgan.data.rules.search import MIN_EVIDENCE
from seqwgan.data.schema import Schema
from seqwgan.data.schema.column import TimeScale
from seqwgan.data.schema.time.start_times import Cycle, StartTimes
from seqwgan.data.spans import Floats, Indices, Rows

_MAX_COLUMNS, _MAX_PERIODS, _MIN_PERIOD_ROWS = 16, 24, 30
_CYCLES = {"second": (3600.0, 24), "day": (1.0, 7), "business_day": (1.0, 5), "month": (1.0, 12)}


def measure_start_times(
    schema: Schema, values: Floats, ticks: Floats, policy: Policy, starts: Indices
) -> StartTimes:
    """`starts` are the sequences' first rows."""
    assert schema.timeline is not None
    numbers = [f for f, c in enumerate(schema.columns) if not (c.is_category or c.is_timing)]
    numbers, scale, rows = numbers[:_MAX_COLUMNS], schema.timeline.scale, policy.rows
    count = min(max(len(starts) // _MIN_PERIOD_ROWS, 1), _MAX_PERIODS)
    ends = policy.extremes(np.where(np.bincount(starts, minlength=len(ticks)), ticks, np.nan))
    first, last = (own[n] for own, n in zip(ends, policy.standing_apart(ends), strict=True))
    starts = starts[(ticks[starts] >= first) & (ticks[starts] <= last)]
    edges = np.linspace(*_rounded_range(ticks[starts]), count + 1)
    period, columns = np.searchsorted(edges[1:-1], ticks), [values[:, f] for f in numbers]
    moments = np.reshape([_by_period(x, period, count, policy) for x in columns], (-1, 2, count))
    means, spreads = moments.transpose(1, 2, 0).tolist()
    weights = np.bincount(period[starts], minlength=count)
    if policy.has_enough_entities and (shared := weights * policy.are_shared(period, count)).any():
        weights = shared
    step, offset = grid_of(np.unique(ticks), scale.decimals)
    cycle, slots = None, _slots(scale, step, np.diff(ticks, prepend=0)[rows.step > 0], len(ticks))
    if slots and edges[-1] - edges[0] >= 3 * math.prod(slots):
        cycle = _cycle(*slots, columns, ticks, rows, starts)
    shares = (weights / weights.sum()).tolist()
    return StartTimes(numbers, edges.tolist(), shares, means, spreads, step, offset, cycle)


def _by_period(cells: Floats, period: Indices, count: int, policy: Policy) -> list[Floats]:
    """A period with too few rows or entities gets the moments of all."""
    codes, overall = np.where(np.isnan(cells), -1, period), _moments(cells, 0 * period, 1)
    is_enough = np.bincount(codes[codes >= 0], minlength=count) >= _MIN_PERIOD_ROWS
    is_enough &= policy.are_shared(codes, count)
    means, spreads = np.where(is_enough, _moments(cells, period, count), overall)
    return [means, np.maximum(spreads, 0.05 * overall[1])]


def _slots(
    scale: TimeScale, grid: float | None, gaps: Floats, rows: int
) -> tuple[float, int] | None:
    """The calendar's cycle that suits these steps: the ticks in a slot, and the number of slots."""
    if scale.kind != "date" or grid is None or not len(gaps):
        return None
    slot, count = _CYCLES[scale.unit]
    if scale.unit == "second" and rows >= _MIN_PERIOD_ROWS * 7 * count * max(slot / gaps.mean(), 1):
        count *= 7  # there are enough weeks to tell their days apart
    length, slot = slot * count, max(slot, grid)
    fits_grid = math.isclose(slot / grid, round(slot / grid)) and length % slot == 0
    return (slot, int(length // slot)) if fits_grid and np.median(gaps) < length / 2 else None


def _cycle(
    slot: float, count: int, columns: list[Floats], ticks: Floats, rows: Rows, starts: Indices
) -> Cycle:
    slots, later = (ticks // slot % count).astype(np.intp), np.flatnonzero(rows.step > 0)
    means, spreads = np.zeros((count, len(columns))), []
    for f, cells in enumerate(columns):
        changes = cells[later] - cells[later - 1]
        spreads.append(float(_moments(changes, 0 * later, 1)[1, 0]))
        means[:, f] = _moments(changes, slots[later], count)[0] / spreads[f]
    means[np.bincount(slots[later], minlength=count) < MIN_EVIDENCE] = 0
    weights = np.bincount(slots[starts], minlength=count) / len(starts)
    return Cycle(slot, weights.tolist(), means.tolist(), spreads)


def _moments(cells: Floats, groups: Indices, count: int) -> Floats:
    """Each group's mean, leaving out blanks, and its spread, which is 1 for a constant."""
    cells, groups = cells[~np.isnan(cells)], groups[~np.isnan(cells)]
    sizes = np.bincount(groups, minlength=count).clip(1)
    means = np.bincount(groups, cells, count) / sizes
    spreads = np.sqrt(np.bincount(groups, (cells - means[groups]) ** 2, count) / sizes)
    return np.stack((means, np.where(spreads > 1e-9 * np.abs(means), spreads, 1.0)))


def _rounded_range(ticks: Floats) -> tuple[float, float]:
    """Rounded inwards, so that neither end is a real record's first time."""
    low, high = float(ticks.min()), float(ticks.max())
    if low == high:
        return low, high
    unit = 10.0 ** math.floor(math.log10((high - low) / 10))
    return (math.floor(low / unit) + 1) * unit, (math.ceil(high / unit) - 1) * unit
