"""How a table's times run, and what of them is learned: a sequence's start, and uneven gaps."""

import dataclasses
import math
from collections.abc import Callable, Sequence

import numpy as np

from seqwgan.data.read import Table
from seqwgan.data.schema.calendar import covered_cycles, find_cycles, wall_clock
from seqwgan.data.schema.column import Column, TimeScale
from seqwgan.data.schema.describing import describe, grid_of
from seqwgan.data.schema.landing import Landing
from seqwgan.data.schema.placing import MIN_PERIOD_ROWS, Placing
from seqwgan.data.schema.ticks import scale_of, to_ticks
from seqwgan.data.schema.timeline import Timeline
from seqwgan.data.sharing import is_shared
from seqwgan.data.spans import Floats, Rows, windows

MIN_REGULAR_SHARE = 0.99  # of the steps of a series that is cut into windows
_CYCLES = {"second": (3600.0, 24), "day": (1.0, 7), "business_day": (1.0, 5), "month": (1.0, 12)}


def find_timeline(table: Table, columns: Sequence[Column], values: Floats) -> Timeline | None:
    """From the table's times, and from the matrix of its other learned columns."""
    times, spans, rows, window = table.times, table.spans, table.rows, table.source.options.window
    if times is None:
        return None
    scale = scale_of(times, skips_weekends=True)
    ticks = to_ticks(times, scale)
    gaps = _gaps(ticks, scale)[rows.step > 0]
    step = _regular_step(gaps, scale, window, table.source.note)
    starts, grid = windows(spans, window, 1).start, grid_of(np.unique(ticks), scale.decimals)
    timeline = Timeline(scale, step)
    if scale.kind == "date" and (step or scale.unit in ("second", "day")):
        seconds, landing = wall_clock(ticks, scale), None
        if step is None and grid[0]:
            landing = Landing.fit(ticks, scale, rows, starts, (grid[0], grid[1]))
        cycles = find_cycles(columns, values, seconds, rows, is_even=step is not None)
        if landing:  # the gaps then depend on the time, whatever the values do
            cycles = [c for c in covered_cycles(seconds) if c != "year" or c in cycles]
        timeline = Timeline(scale, step, cycles=cycles, landing=landing)
    if (ticks[starts] == ticks[0]).all():
        return dataclasses.replace(timeline, origin=float(ticks[0]))
    is_placed = "year" in timeline.cycles or (timeline.cycles and not timeline.landing)
    if window is None and not is_placed:  # the start is then learned as a static column
        return timeline
    cycle = _cycle(scale, grid[0], gaps, len(ticks))
    numbers = [position for position, column in enumerate(columns) if not column.is_category]
    placing = Placing.fit(values, numbers, ticks, rows, starts, grid, cycle)
    return dataclasses.replace(timeline, placing=placing)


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
        note(f"{(~is_usual).sum():,} time step(s) are irregular. In samples, all steps are even.")
    return usual if (gaps[is_usual] == usual).all() else float(gaps[is_usual].mean())


def infer(table: Table, timeline: Timeline) -> list[Column]:
    name = table.roles.time[0] if len(table.roles.time) == 1 else "time"
    kinds = ["start"] if timeline.origin is None and timeline.placing is None else []
    kinds += ["gap"] if timeline.step is None else []
    return [Column(f"{name} ({kind})", kind, scale=timeline.scale) for kind in kinds]


def encode(column: Column, table: Table) -> Floats:
    assert column.scale is not None
    if table.times is None:
        return np.full(len(table.frame), np.nan)
    rows, ticks = table.rows, to_ticks(table.times, column.scale)
    if column.kind == "start":
        return ticks[table.spans.start][rows.span]
    gaps = _gaps(ticks, column.scale)
    # A gap is negative where the clock goes back for the winter.
    gaps[(rows.step == 0) | (gaps < 0)] = _usual_gap(gaps, rows)
    return gaps


def _usual_gap(gaps: Floats, rows: Rows) -> float:
    """For first rows, which have none. It is a gap that many share, or else a round number."""
    later = gaps[rows.step > 0]
    if not len(later):
        return 1.0
    values, counts = np.unique(later, return_counts=True)
    commonest = float(values[counts.argmax()])
    if is_shared((gaps == commonest) & (rows.step > 0), rows):
        return commonest
    usual = float(f"{np.median(later):.2g}")
    step = describe(Column(""), np.where(rows.step > 0, gaps, np.nan), rows).step
    return usual if step is None else max(round(usual / step), 1) * step
