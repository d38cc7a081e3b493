"""The distribution of each future value: the generator's, pooled with what its history suggests.

A generator goes back to the level and the daily shape of its training data, and series drift. So
each value gets a mixture of the generator's draws, of exponential smoothing with its usual errors,
and of the values at the same time on recent days. Their weights follow their errors in backtests.
Arrays end in (steps, columns), and NaN is a blank.
"""

import itertools
from collections.abc import Mapping

import numpy as np

from seqwgan.data.spans import Floats

SHARES = np.r_[0.01, np.linspace(0.05, 0.95, 19), 0.99]  # below each quantile
_LEVEL_MEMORIES, _SHAPE_MEMORIES, _DAY_MEMORIES = (0.1, 0.5, 2, 8), (1, 3, 10), (2, 5, 12)  # cycles
_RESTING_MEMORY = 28
_LEAD_WIDTH = 0.7  # on a log scale, of the leads that share their evidence
_TEMPERATURE = 0.6  # by this share, one independent error must be greater to lose a factor of e
_OPTIMISM = 1.3  # of the smoothing's squared errors, in the backtests that chose it
_TINY = 1e-300


def pooled(past: Floats, forecasts: Mapping[int, Floats], cycle: int) -> Floats:
    """The quantiles of what follows `past`.

    `forecasts` holds the generator's draws, by how many rows before the end of `past` they begin.
    The first is 0, and the others are backtests. `cycle` is the rows in a day, or the like.
    """
    (steps, width), pasts = forecasts[0].shape[1:], [past[: len(past) - lag] for lag in forecasts]
    truth, leads = _truth(past, forecasts), np.log(np.arange(steps) + 3)
    kernel = np.exp(-(((leads[:, None] - leads) / _LEAD_WIDTH) ** 2) / 2)
    evidence = max(forecasts) / (np.arange(steps) + cycle)[:, None]  # independent errors

    def usual(errors: Floats) -> Floats:
        """Their mean over the backtests, about each lead."""
        counts = kernel @ (~np.isnan(errors)).sum(-3)
        return kernel @ np.nansum(errors, -3) / np.maximum(counts, _TINY) + _TINY

    def weights(errors: Floats) -> Floats:
        each = usual(errors)
        odds = np.exp(
            (each.min(0) - each) / each.min(0).clip(1e-100) * evidence**0.5 / _TEMPERATURE
        )
        return odds / odds.sum(0)

    smoothed = np.stack([_smoothed(each, steps, cycle) for each in pasts], 1)
    smoothed = (smoothed * weights(abs(smoothed[:, 1:] - truth))[:, None]).sum(0)
    size = usual(abs(errors := truth - smoothed[1:]))
    shape = quantiles(np.concatenate((errors / size, -errors / size)).reshape(-1, 1, width))
    members = [
        smoothed[:, None] + shape * size * (_OPTIMISM + 1 / evidence) ** 0.5,
        np.stack([quantiles(draws) for draws in forecasts.values()]),
        *(np.stack([_recent(x, steps, cycle, k) for x in pasts]) for k in _DAY_MEMORIES),
    ]
    # What mostly rests at one value, as rain does, has no level or shape to smooth.
    is_resting = (past == np.median(np.nan_to_num(past), 0)).mean(0) > 0.5
    any_time = np.stack([_recent(x, steps, 1, _RESTING_MEMORY * cycle) for x in pasts])
    members[0] = np.where(is_resting, any_time, members[0])
    pool = np.where(np.isnan(members), members[0], members)
    misses, shares = truth[:, None] - pool[:, 1:], SHARES[:, None, None]
    odds = weights(np.maximum(shares * misses, (shares - 1) * misses).mean(2))
    masses = odds[:, None] * np.gradient(shares, axis=0) + 1e-12
    return quantiles(pool[:, 0].reshape(-1, steps, width), masses.reshape(-1, steps, width))


def unbiased(past: Floats, forecasts: Mapping[int, Floats], cycle: int) -> Floats:
    """The generator's own quantiles, moved by its recent errors at the same lead.

    This serves where known columns are given, of which recent days say nothing.
    """
    lags = np.array(list(forecasts))[1:, None, None]
    errors = _truth(past, forecasts) - np.stack([_mean(x) for x in forecasts.values()])[1:]
    bias, count = _mean(errors, np.exp(-lags / (7 * cycle))), (~np.isnan(errors)).sum(0)
    bias *= (
        (bias**2 * count) / (bias**2 * count + _mean((errors - bias) ** 2) + _TINY) * (count > 1)
    )
    for step in range(cycle, len(bias)):
        bias[step] = np.where(count[step] > 1, bias[step], bias[step - cycle])
    return quantiles(forecasts[0]) + np.nan_to_num(bias)


def quantiles(x: Floats, weights: Floats | float = 1.0) -> Floats:
    """At `SHARES`, over axis 0."""
    order = np.argsort(x, 0)
    x, weights = (np.take_along_axis(each, order, 0) for each in (x, weights * ~np.isnan(x)))
    below = (weights.cumsum(0) - weights / 2) / np.maximum(weights.sum(0), _TINY)
    shares, last = SHARES[:, None, None], np.maximum((weights > 0).sum(0) - 1, 0)
    after = np.minimum((below < shares[:, None]).sum(1), last)
    (low, start), (high, end) = (
        [np.take_along_axis(each, at, 0) for each in (x, below)]
        for at in (np.maximum(after - 1, 0), after)
    )
    return low + (high - low) * ((shares - start) / np.maximum(end - start, _TINY)).clip(0, 1)


def _truth(past: Floats, forecasts: Mapping[int, Floats]) -> Floats:
    steps = forecasts[0].shape[1]
    padded = np.pad(past, ((0, steps), (0, 0)), constant_values=np.nan)
    return np.stack([padded[len(past) - lag :][:steps] for lag in forecasts if lag])


def _turns(past: Floats, period: int, memory: float) -> tuple[Floats, Floats]:
    """Its whole periods, and a weight for each."""
    turns = past[len(past) % period :].reshape(-1, period, past.shape[1])
    return turns, np.exp(-np.arange(len(turns))[::-1, None, None] / memory)


def _recent(past: Floats, steps: int, cycle: int, memory: float) -> Floats:
    return quantiles(*_turns(past, cycle, memory))[:, np.arange(steps) % cycle]


def _smoothed(past: Floats, steps: int, cycle: int) -> Floats:
    """Forecasts by a level and a flat, daily or weekly shape, each of several memories."""
    found, ages = [], np.arange(len(past))[::-1, None]
    periods = cycle, 7 * cycle if len(past) >= 7 * cycle else cycle
    for period, memory in ((1, 1), *itertools.product(periods, _SHAPE_MEMORIES)):
        turns, weights = _turns(past, period, memory)
        shape = np.nan_to_num(_mean(turns - _mean(turns.swapaxes(0, 1))[:, None], weights))
        levels, ahead = past - shape[(-1 - ages[:, 0]) % period], shape[np.arange(steps) % period]
        found += [
            _mean(levels, np.exp(-ages / (k * cycle)) + 1e-9) + ahead for k in _LEVEL_MEMORIES
        ]
    return np.stack(found)


def _mean(x: Floats, weights: Floats | float = 1.0) -> Floats:
    """Over axis 0. It is NaN where all are blank."""
    total = (weights * ~np.isnan(x)).sum(0)
    return np.nansum(weights * x, 0) / np.where(total > 0, total, np.nan)
