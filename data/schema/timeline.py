"""Gives generated sequences their times."""

from dataclasses import dataclass, field

import numpy as np

from seqwgan.data.schema import calendar
from seqwgan.data.schema.column import Column, TimeScale
from seqwgan.data.schema.landing import Landing
from seqwgan.data.schema.placing import Placing
from seqwgan.data.spans import Floats

_TICKS_IN_A_WEEK = {"second": calendar.SECONDS["week"], "day": 7, "business_day": 5}


@dataclass(frozen=True)
class Timeline:
    """Where a sequence's times come from."""

    scale: TimeScale
    step: float | None  # between rows; None if the matrix has a column of gaps
    origin: float | None = None  # the first time, if all sequences share it
    placing: Placing | None = None  # draws it; with neither, it is in the matrix
    cycles: list[str] = field(default_factory=list)  # of the calendar, that even steps' values show
    landing: Landing | None = None  # for uneven steps

    def calendar_of(self, ticks: Floats) -> Floats:
        """(..., width): what the networks are told of these times."""
        return calendar.features_of(calendar.wall_clock(ticks, self.scale), self.cycles)

    def evenly_from(self, first: Floats, steps: int) -> Floats:
        """(B,) to (B, T)."""
        assert self.step is not None
        return first[:, None] + self.step * np.arange(steps)

    def first_ticks(self, x: Floats, rng: np.random.Generator) -> Floats:
        """(B,) that suit the values (B, T, F), at even steps. For blanks, any usual ones."""
        if self.placing is None:
            return np.full(len(x), self.origin)
        return self.placing.draw(x, self.evenly_from(np.zeros(len(x)), x.shape[1]), rng)

    def in_a_like_week(self, first: Floats, x: Floats, rng: np.random.Generator) -> Floats:
        """Moves first times by whole weeks, to the part of the data that the values resemble.

        A time of year says that already, and keeps them where they are.
        """
        if self.placing is None or "year" in self.cycles:
            return first
        week = _TICKS_IN_A_WEEK[self.scale.unit]
        moved = first + ((self.first_ticks(x, rng) - first) / week).round() * week
        before, after = (calendar.wall_clock(each, self.scale) for each in (first, moved))
        is_inside = (moved >= self.placing.edges[0]) & (moved <= self.placing.edges[-1])
        return np.where(is_inside & ((after - before) % calendar.SECONDS["day"] == 0), moved, first)

    def ticks(
        self,
        columns: list[Column],
        x: Floats,
        rng: np.random.Generator,
        *,
        first: Floats | None = None,
        after: float | None = None,
        least: Floats | None = None,
    ) -> Floats:
        """(B, T) times for generated (B, T, F), whose padding is NaN.

        They begin at `first`, or follow the time `after`, if either is given. No gap lands below
        its entry in `least`, (B, T).
        """
        positions = {column.kind: position for position, column in enumerate(columns)}
        gaps = (
            np.full(x.shape[:2], self.step)
            if self.step is not None
            else np.nan_to_num(x[..., positions["gap"]])
        )
        elapsed, landing = gaps.cumsum(1) - gaps[:, :1], self.landing
        least = np.zeros(gaps.shape) if least is None else least
        if first is None and after is not None:
            last = np.full(len(x), after)
            first = (
                landing.after(last, gaps[:, 0], least[:, 0], self.scale, rng)
                if landing
                else last + gaps[:, 0]
            )
        elif first is None and self.origin is not None:
            first = np.full(len(x), self.origin)
        elif first is None:
            first = (
                self.placing.draw(x, elapsed, rng) if self.placing else x[:, 0, positions["start"]]
            )
            first = landing.near(first, self.scale, rng) if landing else first
        ticks = first[:, None] + elapsed
        if landing is not None:
            for step in range(1, x.shape[1]):
                ticks[:, step] = landing.after(
                    ticks[:, step - 1], gaps[:, step], least[:, step], self.scale, rng
                )
        return ticks
