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
    values, count = values[:, numbers], min(max(len(starts) // _MIN_PERIOD_ROWS, 1), _MAX_PERIODS)
    ends = policy.extremes(np.where(np.isin(np.arange(len(ticks)), starts), ticks, np.nan))
    first, last = (own[n] for own, n in zip(ends, policy.standing_apart(ends), strict=True))
    starts = starts[(ticks[starts] >= first) & (ticks[starts] <= last)]
    edges = np.linspace(*_rounded_range(ticks[starts]), count + 1)
    period, overall, moments = np.searchsorted(edges[1:-1], ticks), _moments(values), []
    for is_inside in (period == k for k in range(count)):
        given = ~np.isnan(values.T) & is_inside
        is_enough = [own.sum() >= _MIN_PERIOD_ROWS and policy.is_shared(own) for own in given]
        moments.append(np.where(is_enough, _moments(values[is_inside]), overall))
    means, spreads = np.stack(moments, 1)
    weights = np.bincount(period[starts], minlength=count)
    if policy.has_enough_entities and (shared := weights * policy.are_shared(period, count)).any():
        weights = shared
    step, offset = grid_of(np.unique(ticks), scale.decimals)
    cycle, slots = None, _slots(scale, step, np.diff(ticks, prepend=0)[rows.step > 0], len(ticks))
    if slots and edges[-1] - edges[0] >= 3 * math.prod(slots):
        cycle = _cycle(*slots, values, ticks, rows, starts)
    spreads, shares = np.maximum(spreads, 0.05 * overall[1]), (weights / weights.sum()).tolist()
    return StartTimes(
        numbers, edges.tolist(), shares, means.tolist(), spreads.tolist(), step, offset, cycle
    )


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
    slot: float, count: int, values: Floats, ticks: Floats, rows: Rows, starts: Indices
) -> Cycle:
    slots, later = (ticks // slot % count).astype(np.intp), np.flatnonzero(rows.step > 0)
    changes = values[later] - values[later - 1]
    spreads, means = _moments(changes)[1], np.zeros((count, values.shape[1]))
    for k in np.flatnonzero(np.bincount(slots[later]) >= MIN_EVIDENCE):
        means[k] = _moments(changes[slots[later] == k])[0] / spreads
    weights = np.bincount(slots[starts], minlength=count) / len(starts)
    return Cycle(slot, weights.tolist(), means.tolist(), spreads.tolist())


def _moments(values: Floats) -> Floats:
    """Each column's mean and a positive spread, leaving out blanks."""
    count = np.maximum((~np.isnan(values)).sum(0), 1)
    mean = np.nansum(values, 0) / count
    spread = np.sqrt(np.nansum((values - mean) ** 2, 0) / count)
    return np.stack((mean, np.where(spread > 0, spread, 1.0)))


def _rounded_range(ticks: Floats) -> tuple[float, float]:
    """Rounded inwards, so that neither end is a real record's first time."""
    low, high = float(ticks.min()), float(ticks.max())
    if low == high:
        return low, high
    unit = 10.0 ** math.floor(math.log10((high - low) / 10))
    return (math.floor(low / unit) + 1) * unit, (math.ceil(high / unit) - 1) * unit
