"""Where in the week uneven times fall: office hours, weekends, and a grid such as quarter hours.

A generated gap says about how long it is to the next row. Within a fifth of that, the row falls as
often on each hour of the week as real rows do. If none falls there, it waits for the next opening.
"""

from dataclasses import dataclass, field

import numpy as np

from seqwgan.data.schema.column import TimeScale
from seqwgan.data.schema.time.calendar import SECONDS, wall_clock
from seqwgan.data.spans import Floats, Mask

_DAY, _WEEK = SECONDS["day"], SECONDS["week"]
LEEWAY = 0.2
LONG_GAP = 6 * 3600  # seconds. What comes after one often keeps to its own hours, such as a round.


@dataclass(frozen=True)
class OpeningHours:
    shares: list[float]  # of the rows, in each of the week's equal slots
    first_shares: list[float]  # of the first rows
    step: float  # in ticks: times are offset + a multiple of this
    offset: float
    waited_shares: list[float] = field(default_factory=list)  # of the rows after a long gap
    last_shares: list[float] = field(default_factory=list)  # of those that end a sequence

    def near(self, ticks: Floats, scale: TimeScale, rng: np.random.Generator) -> Floats:
        """First times, each moved by up to half a week."""
        half = _WEEK / 2 / _tick(scale)
        return self._between(self.first_shares, ticks - half, ticks + half, scale, rng)

    def after(
        self,
        last: Floats,
        gaps: Floats,
        least: Floats,
        is_end: Mask,
        scale: TimeScale,
        rng: np.random.Generator,
    ) -> Floats:
        leeway = np.minimum(LEEWAY * gaps, _WEEK / 2 / _tick(scale)) // self.step * self.step
        leeway *= leeway * _tick(scale) >= _WEEK / len(self.shares) / 2  # or it only blurs the gap
        early = last + np.maximum(gaps - leeway, least)
        drawn = self._between(self.shares, early, last + gaps + leeway + self.step, scale, rng)
        if self.waited_shares and (is_long := gaps >= LONG_GAP).any():
            leeway = np.maximum(leeway, np.minimum(gaps, _DAY) / 2)
            early = last + np.maximum(gaps - leeway, least)
            waited, ended = (
                self._between(shares, early, last + gaps + leeway, scale, rng)
                for shares in (self.waited_shares, self.last_shares or self.waited_shares)
            )
            drawn = np.where(is_long, np.where(is_end, ended, waited), drawn)
        return np.where(gaps > 0, np.maximum(drawn, last + least), last)

    def _between(
        self,
        slots: list[float],
        early: Floats,
        late: Floats,
        scale: TimeScale,
        rng: np.random.Generator,
    ) -> Floats:
        shares, tick = np.array(slots), _tick(scale)
        totals, edges = np.append(0, shares.cumsum()), np.linspace(0, _WEEK, len(shares) + 1)
        start, length = seconds_of(early, scale), (late - early) * tick
        phase = start % _WEEK
        before, until = (
            t // _WEEK + np.interp(t % _WEEK, edges, totals) for t in (phase, phase + length)
        )
        if_open = length * shares.max() / edges[1]
        reached = np.where(until - before > 1e-9, until - before, if_open)
        drawn = before + reached * rng.uniform(1e-3, 1, len(early))
        slot = (totals / totals[-1]).searchsorted(drawn % 1, "right") - 1
        within = ((drawn % 1 - totals[slot]) / shares[slot]).clip(0, 1 - 1e-6)
        wanted = start - phase + drawn // 1 * _WEEK + (slot + within) * edges[1]
        ticks = early + (wanted - start) / tick
        # The clock may have changed meanwhile.
        ticks += ((wanted - seconds_of(ticks, scale)) / 60).round() * 60 / tick
        return (ticks - self.offset) // self.step * self.step + self.offset


def _tick(scale: TimeScale) -> float:
    return 1.0 if scale.unit == "second" else _DAY


def seconds_of(ticks: Floats, scale: TimeScale) -> Floats:
    return wall_clock(ticks, scale) if scale.unit == "second" else ticks * _DAY
