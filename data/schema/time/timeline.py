"""Gives generated sequences their times."""

import math
from dataclasses import dataclass, field

import numpy as np

from seqwgan.data.schema.column import Column, TimeScale
from seqwgan.data.schema.time import calendar
from seqwgan.data.schema.time.opening_hours import OpeningHours
from seqwgan.data.schema.time.start_times import StartTimes
from seqwgan.data.spans import Floats, Mask

_TICKS_IN_A_WEEK = {"second": calendar.SECONDS["week"], "day": 7, "business_day": 5}


@dataclass(frozen=True)
class Timeline:
    """Where a sequence's times come from."""

    scale: TimeScale
    step: float | None  # between rows; None if the matrix has a column of gaps
    origin: float | None = None  # the first time, if all sequences share it
    starts: StartTimes | None = None  # draws it; with neither, it is in the matrix
    cycles: list[str] = field(default_factory=list)  # of the calendar, that the networks are told
    hours: OpeningHours | None = None  # for uneven steps
    last: float | None = None  # a sequence whose start is in the matrix must end by then

    def calendar_of(self, ticks: Floats) -> Floats:
        """(..., width): what the networks are told of these times."""
        return calendar.features_of(calendar.wall_clock(ticks, self.scale), self.cycles)

    def usual_starts(self, columns: list[Column], count: int, rng: np.random.Generator) -> Floats:
        """(B,) for sequences whose values are yet to be drawn."""
        x = np.array([column.mean if column.kind == "start" else np.nan for column in columns])
        return self.first_ticks(columns, np.tile(x, (count, 1, 1)), np.zeros((count, 1)), rng)

    def first_ticks(
        self, columns: list[Column], x: Floats, elapsed: Floats, rng: np.random.Generator
    ) -> Floats:
        """(B,) that suit the values (B, T, F), whose rows come so long after the first."""
        if self.origin is not None:
            return np.full(len(x), self.origin)
        if self.starts:
            first = self.starts.draw(x, elapsed, rng)
        else:
            first = x[:, 0, start := [column.kind for column in columns].index("start")]
            if self.last is not None:
                latest = (self.last - elapsed[:, -1]).clip(min=math.ceil(columns[start].least))
                first = np.minimum(first, latest)
        return self.hours.near(first, self.scale, rng) if self.hours else first

    def in_a_like_week(
        self, columns: list[Column], ticks: Floats, x: Floats, rng: np.random.Generator
    ) -> Floats:
        """Moves (B, T) times by whole weeks, to the part of the data that the values resemble.

        A time of year says that already, and keeps them where they are.
        """
        if self.origin is not None or "year" in self.cycles:
            return ticks
        week, first = _TICKS_IN_A_WEEK[self.scale.unit], ticks[:, :1]
        wanted = self.first_ticks(columns, x, ticks - first, rng)[:, None]
        moved = ticks + ((wanted - first) / week).round() * week
        before, after = (calendar.wall_clock(each, self.scale) for each in (ticks, moved))
        day = calendar.SECONDS["day"]
        lost = ((before - after + day / 2) % day - day / 2).round()  # to daylight saving
        if self.step is None:
            moved, lost = moved + lost, 0 * lost
        low, *_, high = self.starts.edges if self.starts else (-np.inf, np.inf)
        is_kept = (moved[:, :1] >= low) & (moved[:, :1] <= high) & (lost[:, :1] == 0)
        return np.where(is_kept, moved, ticks)

    def following(
        self, last: Floats, gaps: Floats, least: Floats, is_end: Mask, rng: np.random.Generator
    ) -> Floats:
        """The times about `gaps` after the `last`, and at `least` so long after them."""
        if self.hours:
            return self.hours.after(last, gaps, least, is_end, self.scale, rng)
        gaps = np.maximum(gaps, least)
        return last + (gaps if self.scale.decimals is None else gaps.round(self.scale.decimals))

    def ticks(
        self,
        columns: list[Column],
        x: Floats,
        rng: np.random.Generator,
        *,
        start: float | None = None,
        after: float | None = None,
        least: Floats | None = None,
        planned: Floats | None = None,
    ) -> Floats:
        """(B, T) times for generated (B, T, F), whose padding is NaN.

        They begin at `start`, or follow the time `after`, if either is given. No gap is below
        its entry in `least`, (B, T). The `planned` times stay, as far as that allows.
        """
        if self.step is None:
            gaps = np.nan_to_num(x[..., [column.kind for column in columns].index("gap")])
        else:
            gaps = np.full(x.shape[:2], self.step)
        elapsed = gaps.cumsum(1) - gaps[:, :1]
        least = np.zeros(gaps.shape) if least is None else least

        def next_tick(last: Floats, step: int) -> Floats:
            if planned is not None and (planned[:, step] >= last + least[:, step]).all():
                return planned[:, step]
            is_end = (~np.isnan(x[:, step + 1 : step + 2])).sum((1, 2)) == 0
            drawn = self.following(last, gaps[:, step], least[:, step], is_end, rng)
            if planned is None:
                return drawn
            return np.where(planned[:, step] >= last + least[:, step], planned[:, step], drawn)

        if start is not None:
            first = np.full(len(x), start)
        elif after is not None and self.step is None:
            first = next_tick(np.full(len(x), after), 0)
        elif after is not None:
            first = after + gaps[:, 0]
        else:
            first = self.first_ticks(columns, x, elapsed, rng) if planned is None else planned[:, 0]
        ticks = first[:, None] + elapsed
        if self.step is None and (self.hours or planned is not None):
            for step in range(1, x.shape[1]):
                ticks[:, step] = next_tick(ticks[:, step - 1], step)
        return ticks
