"""Draws the time at which a sequence starts: as the data's do, or so that it suits given values.

The networks do not see where a window was cut from, which would let them learn the series by
heart. Instead, a window's level says which period of the series it resembles, such as summer, and
its changes say where in a cycle it begins: at which hour, on which weekday or in which month.
"""

import math
from dataclasses import dataclass

import numpy as np

from seqwgan.data import sharing
from seqwgan.data.schema.describing import MIN_EVIDENCE
from seqwgan.data.sharing import is_shared
from seqwgan.data.spans import Floats, Indices, Mask, Rows

MAX_COLUMNS = 16
MAX_PERIODS = 24
MIN_PERIOD_ROWS = 30


@dataclass(frozen=True)
class Cycle:
    """A day of hours, a week of days, or the like."""

    slot: float  # in ticks
    weights: list[float]  # the share of windows that start in each slot
    changes: list[list[float]]  # (slots, columns): the mean change into a slot, over `spreads`
    spreads: list[float]  # of each column's changes

    @classmethod
    def fit(
        cls, slot: float, count: int, values: Floats, ticks: Floats, rows: Rows, starts: Indices
    ) -> "Cycle":
        slots, later = (ticks // slot % count).astype(np.intp), np.flatnonzero(rows.step > 0)
        changes = values[later] - values[later - 1]
        spreads, means = _moments(changes)[1], np.zeros((count, values.shape[1]))
        for k in np.flatnonzero(np.bincount(slots[later]) >= MIN_EVIDENCE):
            means[k] = _moments(changes[slots[later] == k])[0] / spreads
        weights = np.bincount(slots[starts], minlength=count) / len(starts)
        return cls(slot, weights.tolist(), means.tolist(), spreads.tolist())

    def aligned(
        self, first: Floats, x: Floats, elapsed: Floats, rng: np.random.Generator
    ) -> Floats:
        """Moves each first time by whole slots, and by at most half a cycle."""
        count, usual = len(self.weights), np.array(self.changes)
        changes = np.diff(x, axis=1) / np.array(self.spreads)
        given, changes = ~np.isnan(changes), np.nan_to_num(changes)
        later = (((first % self.slot)[:, None] + elapsed[:, 1:]) // self.slot).astype(np.intp)
        alike: dict[bytes, list[int]] = {}  # at even steps, all sequences have the same slots
        for row, slots in enumerate(later):
            alike.setdefault(slots.tobytes(), []).append(row)
        fits = np.empty((len(x), count))
        for rows in alike.values():
            expected = usual[(np.arange(count)[:, None] + later[rows[0]]) % count].reshape(
                count, -1
            )
            own, is_given = (each[rows].reshape(len(rows), -1) for each in (changes, given))
            fits[rows] = own @ expected.T - is_given @ (expected**2 / 2).T
        move = _choose(self.weights, fits, rng) - first // self.slot
        return first + self.slot * ((move + count // 2) % count - count // 2)


@dataclass(frozen=True)
class Placing:
    columns: list[int]  # positions in the matrix
    edges: list[float]  # of periods of equal length, in ticks
    weights: list[float]  # the share of windows that start in each period
    means: list[list[float]]  # (periods, columns)
    spreads: list[list[float]]
    step: float | None  # starts are offset + a multiple of this
    offset: float
    cycle: Cycle | None = None

    @classmethod
    def fit(
        cls,
        values: Floats,
        columns: list[int],
        ticks: Floats,
        rows: Rows,
        starts: Indices,
        grid: tuple[float | None, float],
        cycle: tuple[float, int] | None,
    ) -> "Placing":
        """`starts` are the windows' first rows. A `cycle` is its slot's ticks, and its slots."""
        columns = columns[:MAX_COLUMNS]
        values, count = values[:, columns], min(max(len(starts) // MIN_PERIOD_ROWS, 1), MAX_PERIODS)
        ends = sharing.extremes(
            np.where(np.isin(np.arange(len(ticks)), starts), ticks, np.nan), rows
        )
        first, last = (
            own[n] for own, n in zip(ends, sharing.standing_apart(ends, rows.entities), strict=True)
        )
        starts = starts[(ticks[starts] >= first) & (ticks[starts] <= last)]
        edges = np.linspace(*_rounded_range(ticks[starts]), count + 1)
        period, overall = np.searchsorted(edges[1:-1], ticks), _moments(values)
        is_given = ~np.isnan(values.T)
        moments = [
            np.where(
                [_is_enough(given & (period == k), rows) for given in is_given],
                _moments(values[period == k]),
                overall,
            )
            for k in range(count)
        ]
        means, spreads = np.stack(moments, 1)
        spreads = np.maximum(spreads, 0.05 * overall[1])
        weights = np.bincount(period[starts], minlength=count)
        if (
            sharing.is_crowd(rows.entities)
            and (weights * (kept := sharing.are_shared(period, count, rows))).any()
        ):
            weights = weights * kept
        weights = weights / weights.sum()
        is_repeated = cycle is not None and edges[-1] - edges[0] >= 3 * cycle[0] * cycle[1]
        return cls(
            columns,
            edges.tolist(),
            weights.tolist(),
            means.tolist(),
            spreads.tolist(),
            *grid,
            Cycle.fit(*cycle, values, ticks, rows, starts) if cycle and is_repeated else None,
        )

    def refitted(self, values: Floats, ticks: Floats, rows: Rows, window: int | None) -> "Placing":
        """To other rows of the same table. `values` and `ticks` are those of `rows`, in order."""
        left = np.bincount(rows.span)[rows.span] - rows.step
        starts = np.flatnonzero((rows.step == 0) | (left >= (window or math.inf)))
        cycle = (self.cycle.slot, len(self.cycle.weights)) if self.cycle else None
        return self.fit(values, self.columns, ticks, rows, starts, (self.step, self.offset), cycle)

    def draw(self, x: Floats, elapsed: Floats, rng: np.random.Generator) -> Floats:
        """(B,) first times for windows (B, T, F) whose padding is NaN, and their (B, T) times."""
        x, edges = x[..., self.columns], np.array(self.edges)
        given = (~np.isnan(x)).sum(1)
        level = np.nansum(x, 1) / np.where(given, given, np.nan)
        spreads = np.array(self.spreads)
        misfit = ((level[:, None] - np.array(self.means)) / spreads) ** 2 / 2 + np.log(spreads)
        period = _choose(self.weights, -np.nansum(misfit, 2), rng)
        first = rng.uniform(edges[period], edges[period + 1])
        if self.step is not None:
            first = np.floor((first - self.offset) / self.step + 1e-6) * self.step + self.offset
            first += self.step * (first < edges[0])
        if self.cycle is None:
            return first
        first = self.cycle.aligned(first, x, elapsed, rng)
        length = self.cycle.slot * len(self.cycle.weights)
        return first + length * (first < edges[0]) - length * (first > edges[-1])


def _is_enough(chosen: Mask, rows: Rows) -> bool:
    return int(chosen.sum()) >= MIN_PERIOD_ROWS and is_shared(chosen, rows)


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


def _choose(weights: list[float], log_likelihood: Floats, rng: np.random.Generator) -> Indices:
    with np.errstate(divide="ignore"):
        scores = np.log(weights) + log_likelihood
    return (scores + rng.gumbel(size=scores.shape)).argmax(1)
