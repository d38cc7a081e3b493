"""Draws the time at which a sequence starts: as the data's do, or so that it suits given values.

The networks do not see where a window was cut from, which would let them learn the series by
heart. Instead, a window's level says which period of the series it resembles, such as summer, and
its changes say where in a cycle it begins: at which hour, on which weekday or in which month.
"""

from dataclasses import dataclass

import numpy as np

from seqwgan.data.spans import Floats, Indices


@dataclass(frozen=True)
class Cycle:
    """A day of hours, a week of days, or the like."""

    slot: float  # in ticks
    weights: list[float]  # the share of windows that start in each slot
    changes: list[list[float]]  # (slots, columns): the mean change into a slot, over `spreads`
    spreads: list[float]  # of each column's changes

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
            slots = (np.arange(count)[:, None] + later[rows[0]]) % count
            expected = usual[slots].reshape(count, -1)
            own, is_given = (each[rows].reshape(len(rows), -1) for each in (changes, given))
            fits[rows] = own @ expected.T - is_given @ (expected**2 / 2).T
        move = _choose(self.weights, fits, rng) - first // self.slot
        return first + self.slot * ((move + count // 2) % count - count // 2)


@dataclass(frozen=True)
class StartTimes:
    columns: list[int]  # positions in the matrix
    edges: list[float]  # of periods of equal length, in ticks
    weights: list[float]  # the share of windows that start in each period
    means: list[list[float]]  # (periods, columns)
    spreads: list[list[float]]
    step: float | None  # starts are offset + a multiple of this
    offset: float
    cycle: Cycle | None = None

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


def _choose(weights: list[float], log_likelihood: Floats, rng: np.random.Generator) -> Indices:
    with np.errstate(divide="ignore"):
        scores = np.log(weights) + log_likelihood
    return (scores + rng.gumbel(size=scores.shape)).argmax(1)
