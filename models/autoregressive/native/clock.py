"""Writes an uneven clock's timeline as the numbers that clock.h reads."""

import numpy as np

from seqwgan.data.schema import TimeScale, calendar, opening_hours
from seqwgan.data.spans import Floats
from seqwgan.models.autoregressive.clock import UnevenClock

_DAY = calendar.SECONDS["day"]


def ticks_in_a_day(clock: UnevenClock) -> float:
    return _DAY if clock.timeline.scale.unit == "second" else 1


def written(clock: UnevenClock, first: float, days: int) -> Floats:
    """It knows the changes of the wall clock for so many days from the `first` time."""
    timeline, codec, column = clock.timeline, clock.codec, clock.codec.column
    scale, hours, day = timeline.scale, timeline.hours, ticks_in_a_day(clock)
    bounds = () if column.discrete else (column.low, column.high)
    gaps = [*column.masses, *(x for x in bounds if x is not None)]  # that are decoded exactly
    precision = 0 if scale.decimals is None else 10.0**scale.decimals
    weeks = (hours.shares, hours.waited_shares, hours.last_shares) if hours else ([], [], [])
    fields: list[float | list[float] | Floats] = [
        codec.center,
        codec.width,
        codec.mean,
        codec.scale,
    ]
    fields += [
        column.period or 0,
        column.step or 0,
        codec.encoded(gaps),
        gaps,
        clock.least,
        precision,
    ]
    fields += [precision * (day == 1 or scale.zone is not None), _DAY / day]
    fields += _changes(scale, (first // day + np.arange(days)) * day, _DAY / day)
    fields += [calendar.WEEKDAY_SIZE, [calendar.SECONDS[cycle] for cycle in timeline.cycles]]
    fields += [[calendar.HARMONICS.get(cycle, 0) for cycle in timeline.cycles]]
    fields += [hours.step if hours else 0, hours.offset if hours else 0]
    fields += [opening_hours.LEEWAY, opening_hours.LONG_GAP]
    fields += [np.cumsum([0, *x]) if x else [] for x in (*weeks[:2], weeks[2] or weeks[1])]
    return np.concatenate([np.append(np.shape(x), x) for x in fields])


def _changes(scale: TimeScale, days: Floats, tick: float) -> list[Floats]:
    """When the wall clock is set, to the minute, and its lead over the ticks before and after."""

    def leads(ticks: Floats) -> Floats:
        return calendar.wall_clock(ticks, scale) - ticks * tick

    has_change = np.append(np.diff(leads(days)) != 0, False) & (tick == 1)
    ticks = np.union1d(days, days[has_change, None] + np.arange(0, _DAY, 60))
    found = leads(ticks)
    is_new = np.append(True, np.diff(found) != 0)
    return [ticks[is_new][1:], found[is_new]]
