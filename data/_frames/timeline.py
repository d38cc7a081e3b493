"""Works out how a table's times run, and which of its columns only restate them."""

import math
import re
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from seqwgan.data._frames import times as clock
from seqwgan.data._series import Spans, windows
from seqwgan.data._tables.columns import Column, Floats, Rows, describe, grid_of
from seqwgan.data._tables.placing import MIN_PERIOD_ROWS, Placing
from seqwgan.data._tables.schema import Timeline, TimeScale

MIN_REGULAR_SHARE = 0.99  # of the steps of a series that is cut into windows
_SAMPLED_ROWS = 200
_CYCLES = {"second": (3600.0, 24), "day": (1.0, 7), "business_day": (1.0, 5), "month": (1.0, 12)}
_CALENDAR_NAME = re.compile("year|quarter|month|week|day|dow|hour|minute", re.IGNORECASE)


def find_timeline(
    times: pd.Series,
    values: Floats,
    numbers: list[int],
    spans: Spans,
    window: int | None,
    note: Callable[[str], None],
) -> Timeline:
    """`numbers` are the positions of the columns of `values` that are not categories."""
    scale, rows = clock.scale_of(times, by_calendar=True), Rows(spans)
    ticks = clock.to_ticks(times, scale)
    gaps = _gaps(ticks, scale)[rows.step > 0]
    step = _regular_step(gaps, scale, window, note)
    starts = windows(spans, window, 1).start
    if (ticks[starts] == ticks[0]).all():
        return Timeline(scale, step, origin=float(ticks[0]))
    if window is None:
        return Timeline(scale, step)
    grid = grid_of(np.unique(ticks), scale.decimals)
    cycle = _cycle(scale, grid[0], gaps, len(ticks))
    placing = Placing.fit(values, numbers, ticks, rows, starts, grid, cycle)
    return Timeline(scale, step, placing=placing)


def _cycle(
    scale: TimeScale, grid: float | None, gaps: Floats, rows: int
) -> tuple[float, int] | None:
    """The calendar's cycle that suits these steps: the ticks in a slot, and the number of slots."""
    if scale.kind != "date" or grid is None or not len(gaps):
        return None
    slot, count = _CYCLES[scale.unit]
    if scale.unit == "second" and rows >= MIN_PERIOD_ROWS * 7 * count * max(slot / gaps.mean(), 1):
        count *= 7  # there are enough weeks to tell their days apart
    length, slot = slot * count, max(slot, grid)
    fits_grid = math.isclose(slot / grid, round(slot / grid)) and length % slot == 0
    return (slot, int(length // slot)) if fits_grid and np.median(gaps) < length / 2 else None


def _gaps(ticks: Floats, scale: TimeScale) -> Floats:
    gaps = np.diff(ticks, prepend=ticks[0])
    return gaps if scale.decimals is None else gaps.round(scale.decimals)


def _regular_step(
    gaps: Floats, scale: TimeScale, window: int | None, note: Callable[[str], None]
) -> float | None:
    if not len(gaps):
        return 1.0
    usual = float(np.median(gaps))
    # A third of a second is written now as 0.333 and now as 0.334.
    last_digit = 10.0**-scale.decimals if scale.decimals else 0.0
    slack = 1e-6 * usual + (1.001 * last_digit if last_digit <= usual / 20 else 0.0)
    is_usual = np.abs(gaps - usual) <= slack
    if is_usual.mean() < (1 if window is None else MIN_REGULAR_SHARE):
        return None
    if not is_usual.all():
        note(f"{(~is_usual).sum():,} time step(s) differ from the rest. Samples have even steps.")
    return usual if (gaps[is_usual] == usual).all() else float(gaps[is_usual].mean())


def time_columns(
    timeline: Timeline, name: str, times: pd.Series, spans: Spans
) -> list[tuple[Column, Floats]]:
    """What the networks must generate of the times: each sequence's start, and uneven gaps."""
    rows, ticks = Rows(spans), clock.to_ticks(times, timeline.scale)
    found = []
    if timeline.origin is None and timeline.placing is None:
        found.append((Column(f"{name} (start)", role="start"), ticks[spans.start][rows.span]))
    if timeline.step is None:
        gaps = _gaps(ticks, timeline.scale)
        # A gap is negative where the clock goes back for the winter.
        gaps[(rows.step == 0) | (gaps < 0)] = _usual_gap(gaps, rows)
        found.append((Column(f"{name} (gap)", role="gap"), gaps))
    return found


def _usual_gap(gaps: Floats, rows: Rows) -> float:
    """For first rows, which have none. It is a gap that many share, or else a round number."""
    later = gaps[rows.step > 0]
    if not len(later):
        return 1.0
    values, counts = np.unique(later, return_counts=True)
    commonest = float(values[counts.argmax()])
    if rows.is_shared((gaps == commonest) & (rows.step > 0)):
        return commonest
    usual = float(f"{np.median(later):.2g}")
    step = describe(Column(""), np.where(rows.step > 0, gaps, np.nan), rows).step
    return usual if step is None else max(round(usual / step), 1) * step


def some_rows(count: int) -> np.ndarray:
    """Rows from all over a table. They are drawn, since evenly spaced ones may share an hour."""
    return np.random.default_rng(0).permutation(count)[:_SAMPLED_ROWS]


def calendar_columns(
    frame: pd.DataFrame, names: Sequence[str], times: pd.Series
) -> dict[str, tuple[str, int]]:
    """The columns that are a part of the date, each with its format and its shift in hours.

    They may be in local time where the time column is in UTC. The shift is then the commoner of
    the winter's and the summer's.
    """
    names = [name for name in names if _CALENDAR_NAME.search(name)]
    if times.dtype.kind != "M" or not names:
        return {}
    chosen = some_rows(len(frame))
    frame, times = frame[names].iloc[chosen], times.iloc[chosen]
    shifts = pd.Series(0, times.index)
    for name in names:
        if (
            "hour" in name.casefold()
            and frame[name].dtype.kind in "iu"
            and frame[name].nunique() > 2
        ):
            ahead = (frame[name].astype(int) - times.dt.hour + 11) % 24 - 11
            shifts = ahead if ahead.max() - ahead.min() <= 1 else shifts
    local, found = times + pd.to_timedelta(shifts, "h"), {}
    for name in names:
        for format in (*clock.PARTS, *clock.PARTS_IN_WORDS):
            is_constant = frame[name].nunique() == 1 and format != "%Y"  # it would fit by chance
            if not is_constant and clock.is_written_as(frame[name], local, format).all():
                found[name] = format, int(shifts.mode()[0])
                break
    return found
