"""Where in the week uneven times fall: office hours, weekends, and a grid such as quarter hours.

A generated gap says about how long it is to the next row. Within a fifth of that, the row lands as
often on each hour of the week as real rows do. If none falls there, it waits for the next opening.
"""

from dataclasses import dataclass

import numpy as np

from seqwgan.data import sharing
from seqwgan.data.schema.calendar import SECONDS, wall_clock
from seqwgan.data.schema.column import TimeScale
from seqwgan.data.spans import Floats, Indices, Mask, Rows

_DAY, _WEEK = SECONDS["day"], SECONDS["week"]
_LEEWAY, _CHANCE, _ROWS_PER_SLOT = 0.2, 1e-4, 10
_KEPT_SHARE = 0.9  # of the first rows, in slots that several share; else they land as all rows do


@dataclass(frozen=True)
class Landing:
    shares: list[float]  # of the rows, in each of the week's equal slots
    first_shares: list[float]  # of the first rows
    step: float  # in ticks: times are offset + a multiple of this
    offset: float

    @classmethod
    def fit(
        cls, ticks: Floats, scale: TimeScale, rows: Rows, starts: Indices, grid: tuple[float, float]
    ) -> "Landing | None":
        """None unless the rows clearly prefer some days or hours. `starts` are the first rows."""
        seconds = _seconds(ticks, scale)
        daily = 96 if len(ticks) >= 96 * _ROWS_PER_SLOT else 24
        daily = daily if scale.unit == "second" and grid[0] < _DAY else 1
        shares, is_clear = _shares(seconds, np.ones(len(ticks), np.bool_), daily, rows)
        if not (is_clear and shares) or np.ptp(seconds) < 3 * _DAY:
            return None
        first = _shares(seconds, np.isin(np.arange(len(ticks)), starts), daily, rows, _KEPT_SHARE)[
            0
        ]
        first = [own * bool(usual) for own, usual in zip(first, shares, strict=False)]
        return cls(shares, [own / sum(first) for own in first] if any(first) else shares, *grid)

    def near(self, ticks: Floats, scale: TimeScale, rng: np.random.Generator) -> Floats:
        """First times, each moved by up to half a week."""
        half = _WEEK / 2 / _tick(scale)
        return self._between(self.first_shares, ticks - half, ticks + half, scale, rng)

    def after(
        self, last: Floats, gaps: Floats, least: Floats, scale: TimeScale, rng: np.random.Generator
    ) -> Floats:
        leeway = np.minimum(_LEEWAY * gaps, _WEEK / 2 / _tick(scale)) // self.step * self.step
        leeway *= leeway * _tick(scale) >= _WEEK / len(self.shares) / 2  # or it only blurs the gap
        early = last + np.maximum(gaps - leeway, least)
        landed = self._between(self.shares, early, last + gaps + leeway + self.step, scale, rng)
        return np.where(gaps > 0, np.maximum(landed, last + least), last)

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
        start, length = _seconds(early, scale), (late - early) * tick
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
        ticks += ((wanted - _seconds(ticks, scale)) / 60).round() * 60 / tick
        return (ticks - self.offset) // self.step * self.step + self.offset


def _shares(
    seconds: Floats, chosen: Mask, daily: int, rows: Rows, least: float = 0
) -> tuple[list[float], bool]:
    """Of the chosen rows in the week's slots, and whether they are uneven beyond chance.

    There are none unless the slots that are shared hold more than the `least` share of those rows.
    """
    from scipy import stats  # noqa: PLC0415 (slow to import)

    def counted(length: float, count: int) -> tuple[Indices, Indices, Mask]:
        slots = np.where(chosen, seconds % length // (length / count), -1).astype(np.intp)
        return (
            slots,
            np.bincount(slots[chosen], minlength=count),
            sharing.are_shared(slots, count, rows),
        )

    days, day_counts, is_usual_day = counted(_WEEK, 7)
    times, time_counts, is_usual_time = counted(_DAY, daily)
    is_clear = daily > 1 and stats.chisquare(time_counts).pvalue < _CHANCE
    by_day = np.full(7, 1 / 7)
    dates = np.arange(seconds.min() // _DAY, seconds.max() // _DAY + 1).astype(np.intp)
    if len(dates) >= 7:  # a short log has some weekdays more often than others
        repeats = np.bincount(dates % 7)
        is_clear |= (
            stats.chisquare(day_counts, repeats / len(dates) * chosen.sum()).pvalue < _CHANCE
        )
        by_day = day_counts / repeats * is_usual_day / (day_counts / repeats).sum()
    by_time = time_counts * is_usual_time / chosen.sum()
    hours = np.stack([_open_on(by_time, times[days == day]) for day in range(7)])
    week = (by_day[:, None] * hours).ravel()
    return (week / week.sum()).tolist() if week.sum() > least else [], is_clear


def _open_on(shares: Floats, taken: Indices) -> Floats:
    """The `shares` of a day's slots, without the hours before and after a weekday's own rows, if
    those are empty beyond chance."""
    if not len(taken) or not shares.any():
        return shares
    hours, kept = np.arange(len(shares)) * 24 // len(shares), shares.copy()
    for is_shut in (hours < hours[taken.min()], hours > hours[taken.max()]):
        if len(taken) * shares[is_shut].sum() > -np.log(_CHANCE):
            kept[is_shut] = 0
    return kept * shares.sum() / kept.sum() if kept.any() else shares


def _tick(scale: TimeScale) -> float:
    return 1.0 if scale.unit == "second" else _DAY


def _seconds(ticks: Floats, scale: TimeScale) -> Floats:
    return wall_clock(ticks, scale) if scale.unit == "second" else ticks * _DAY
