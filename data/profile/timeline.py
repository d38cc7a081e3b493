"""How a table's times run, and what of them is learned: a sequence's start, and uneven gaps."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np

from seqwgan.data.profile.columns import describe, grid_of
from seqwgan.data.profile.cycles import find_cycles
from seqwgan.data.profile.opening_hours import find_opening_hours
from seqwgan.data.profile.policy import Policy
from seqwgan.data.read import Table
from seqwgan.data.schema import Column, Schema, Timeline, calendar
from seqwgan.data.schema.column import TimeScale
from seqwgan.data.schema.kinds.time import gaps_of
from seqwgan.data.schema.time.ticks import scale_of, to_ticks
from seqwgan.data.spans import Floats, windows

_ROUNDED_STEPS = 20
MIN_REGULAR_SHARE = 0.99  # of the steps of a series that is cut into windows


def find_timeline(
    table: Table, columns: Sequence[Column], values: list[Floats], policy: Policy
) -> tuple[Timeline | None, list[Column]]:
    """From the times and the values of the other columns. Also returns the timing's own columns.

    With neither an origin nor a column for the start, it is yet to get its start times.
    """
    times, rows, window = table.times, policy.rows, table.source.options.window
    if times is None:
        return None, []
    ticks = to_ticks(times, scale := scale_of(times, skips_weekends=True))
    step = _regular_step(gaps_of(ticks, scale)[rows.step > 0], scale, window, table.source.note)
    starts, timeline = windows(table.spans, window, 1).start, Timeline(scale, step)
    if scale.kind == "date" and (step or scale.unit in ("second", "day")):
        seconds, hours = calendar.wall_clock(ticks, scale), None
        grid, offset = grid_of(np.unique(ticks), scale.decimals)
        if step is None and grid:
            hours = find_opening_hours(ticks, scale, policy, starts, grid, offset)
        cycles = find_cycles(columns, values, seconds, rows, is_even=step is not None)
        if hours:  # the gaps then depend on the time, whatever the values do
            cycles = [c for c in calendar.covered_cycles(seconds) if c != "year" or c in cycles]
        timeline = Timeline(scale, step, cycles=cycles, hours=hours)
    kinds = ["gap"] if step is None else []
    follows_calendar = "year" in timeline.cycles or (timeline.cycles and not timeline.hours)
    if (ticks[starts] == ticks[0]).all():
        timeline = dataclasses.replace(timeline, origin=float(ticks[0]))
    elif window is None and not follows_calendar:
        kinds.insert(0, "start")
    name = table.roles.time[0] if len(table.roles.time) == 1 else "time"
    return timeline, [Column(f"{name} ({kind})", kind, scale=scale) for kind in kinds]


def _regular_step(
    gaps: Floats, scale: TimeScale, window: int | None, note: Callable[[str], None]
) -> float | None:
    if not len(gaps):
        return 1.0
    usual = float(np.median(gaps))
    # A third of a second is written now as 0.333 and now as 0.334.
    last_digit = 10.0**-scale.decimals if scale.decimals else 0.0
    slack = 1e-6 * usual + (1.001 * last_digit if last_digit <= usual / 20 else 0.0)
    sums = np.convolve(gaps, np.ones(_ROUNDED_STEPS), "valid")
    if len(gaps) > 2 * _ROUNDED_STEPS and np.ptp(sums) <= 1.001 * last_digit and gaps.min() > 0:
        slack = 1.001 * last_digit  # the errors do not add up, so they are rounding
    is_usual = np.abs(gaps - usual) <= slack
    if is_usual.mean() < (1 if window is None else MIN_REGULAR_SHARE):
        return None
    if not is_usual.all():
        note(f"{(~is_usual).sum():,} time step(s) are irregular. In samples, all steps are even.")
    return usual if (gaps[is_usual] == usual).all() else float(gaps[is_usual].mean())


def fill_first_gaps(schema: Schema, values: Floats, policy: Policy) -> None:
    """A first row has no gap. It gets one that many share, or else a round number, in place."""
    if schema.gap is None or np.isnan(gaps := values[:, schema.gap]).all():
        return
    is_first, usual = policy.rows.step == 0, 1.0
    gaps[is_first] = np.nan
    if len(later := gaps[~is_first]):
        distinct, counts = np.unique(later, return_counts=True)
        if not policy.is_shared(gaps == (usual := float(distinct[counts.argmax()]))):
            usual, step = float(f"{np.median(later):.2g}"), describe(Column(""), gaps, policy).step
            usual = usual if step is None else max(round(usual / step), 1) * step
    gaps[is_first | (gaps < 0)] = usual  # a gap is negative where the clock goes back
