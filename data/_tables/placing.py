"""Draws the time at which a generated window starts, so that its values suit its times.

The networks do not see where a window was cut from, which would let them learn the series by
heart. Instead, a window's level says which stretch of the series it resembles, such as summer,
and its changes say at which hour of the day it begins.
"""

import math
from dataclasses import dataclass

import numpy as np

from seqwgan.data._series import Indices
from seqwgan.data._tables.columns import Floats, Rows

MAX_COLUMNS = 16
MAX_PERIODS = 24
MIN_PERIOD_ROWS = 30
HOUR, HOURS = 3600, 24


@dataclass(frozen=True)
class Placing:
    columns: list[int]  # positions in the matrix
    edges: list[float]  # of periods of equal length, in ticks
    weights: list[float]  # the share of windows that start in each period
    means: list[list[float]]  # (periods, columns)
    spreads: list[list[float]]
    step: float | None  # starts are offset + a multiple of this
    offset: float
    hour_weights: list[float]  # the share of windows that start in each hour; may be empty
    hourly_changes: list[list[float]]  # (hours, columns): the mean change, in its own spread
    change_spreads: list[float]

    @classmethod
    def fit(
        cls,
        values: Floats,
        columns: list[int],
        ticks: Floats,
        rows: Rows,
        starts: Indices,
        grid: tuple[float | None, float],
        *,
        in_seconds: bool,
    ) -> "Placing":
        """`rows` are the matrix's, in its order, and `starts` are the first rows of its windows."""
        columns = columns[:MAX_COLUMNS]
        values, first = values[:, columns], ticks[starts]
        count = min(max(len(starts) // MIN_PERIOD_ROWS, 1), MAX_PERIODS)
        edges = np.linspace(*_rounded_range(first), count + 1)
        period = np.searchsorted(edges[1:-1], ticks)
        overall = _moments(values)
        means, spreads = np.stack(
            [
                _moments(values[period == k]) if _is_enough(period == k, rows) else overall
                for k in range(count)
            ],
            1,
        )
        weights = np.bincount(period[starts], minlength=count) / len(starts)
        spreads = np.maximum(spreads, 0.05 * overall[1])

        later = np.flatnonzero(rows.step > 0)
        is_daily = in_seconds and len(later) > 0 and edges[-1] - edges[0] >= 3 * HOURS * HOUR
        is_daily = is_daily and np.median(ticks[later] - ticks[later - 1]) < HOURS * HOUR / 2
        hour_weights, hourly, change_spreads = np.zeros(0), np.zeros((0, 0)), np.zeros(0)
        if is_daily:
            hour_weights = np.bincount(_hour(first), minlength=HOURS) / len(first)
            changes, hours = values[later] - values[later - 1], _hour(ticks[later])
            change_spreads = _moments(changes)[1]
            hourly = np.zeros((HOURS, len(columns)))
            for hour in np.flatnonzero(np.bincount(hours) >= MIN_PERIOD_ROWS):
                hourly[hour] = _moments(changes[hours == hour])[0] / change_spreads
        parts = (edges, weights, means, spreads)
        daily = (hour_weights, hourly, change_spreads)
        return cls(columns, *(p.tolist() for p in parts), *grid, *(p.tolist() for p in daily))  # type: ignore[call-arg]

    def draw(self, x: Floats, elapsed: Floats, rng: np.random.Generator) -> Floats:
        """(B,) first times for windows (B, T, F) whose padding is NaN, and their (B, T) times."""
        x, edges = x[..., self.columns], np.array(self.edges)
        given = (~np.isnan(x)).sum(1)
        level = np.nansum(x, 1) / np.where(given, given, np.nan)
        spreads = np.array(self.spreads)
        misfit = ((level[:, None] - np.array(self.means)) / spreads) ** 2 / 2 + np.log(spreads)
        period = _choose(self.weights, -np.nansum(misfit, 2), rng)
        first = rng.uniform(edges[period], edges[period + 1])
        if self.hour_weights:
            changes = np.diff(x, axis=1) / np.array(self.change_spreads)
            midnight, past = first - first % (HOURS * HOUR), first % HOUR
            past = self._on_grid(midnight + past) - midnight
            fits = []
            for hour in range(HOURS):
                hours = _hour(past[:, None] + hour * HOUR + np.nan_to_num(elapsed[:, 1:]))
                usual = np.array(self.hourly_changes)[hours]
                fits.append(np.nansum(changes * usual - usual**2 / 2, (1, 2)))
            hour_of_start = _choose(self.hour_weights, np.stack(fits, 1), rng)
            first = midnight + first % HOUR + HOUR * hour_of_start
            first += HOURS * HOUR * ((first < edges[0]).astype(float) - (first > edges[-1]))
        first = self._on_grid(first)
        return first if self.step is None else first + self.step * (first < edges[0])

    def _on_grid(self, ticks: Floats) -> Floats:
        if self.step is None:
            return ticks
        return np.floor((ticks - self.offset) / self.step + 1e-6) * self.step + self.offset


def _is_enough(chosen: np.ndarray, rows: Rows) -> bool:
    return int(chosen.sum()) >= MIN_PERIOD_ROWS and rows.is_shared(chosen)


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


def _hour(seconds: Floats) -> Indices:
    return (seconds // HOUR % HOURS).astype(np.intp)


def _choose(weights: list[float], log_likelihood: Floats, rng: np.random.Generator) -> Indices:
    with np.errstate(divide="ignore"):
        scores = np.log(weights) + log_likelihood
    return (scores + rng.gumbel(size=scores.shape)).argmax(1)
