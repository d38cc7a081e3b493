"""Makes the futures of a long history follow its level and its recent shape.

Each generated value keeps its rank among the generator's draws, and takes the value of that rank
in `forecast_pool`'s distribution. This is ensemble copula coupling (Schefzik et al. 2013).
"""

import functools

import numpy as np
import torch
from torch import Tensor

from seqwgan._sampling.forecast_pool import SHARES, pooled, quantiles, unbiased
from seqwgan._sampling.history import Past, history_of
from seqwgan.data.rules import Changes
from seqwgan.data.spans import Floats
from seqwgan.models.synthesizer import Scenario, Synthesizer

_BACKTESTS = (1, 2, 3, 4, 5, 7, 9, 12, 15, 19, 24, 30, 37, 45)  # cycles before the history's end
_MIN_CYCLES, _HORIZON, _FADING = 4, 7, 28  # cycles. Beyond the horizon, the history's say fades.
_MAX_STEPS, _DRAWS, _BACKTEST_DRAWS = 1024, 128, 32
# Of a draw's distance from the median, before it is ranked: the share of that a cycle before which
# is taken off as drift, and the share of the last step's which it keeps.
_FILTERS, _MIN_GAIN = np.array([(0, 0), (0.5, 0), (0.9, 0), (0, 0.5), (0, 0.8), (0, 0.95)]), 0.1
_JITTER = 1e-9  # of a column's deviation; it ranks equal values


def with_following(
    scenario: Scenario, past: Past, synthesizer: Synthesizer, label: int | None, steps: int
) -> Scenario:
    """Unchanged for a history of under four cycles, or of a run that is not on even windows."""
    schema, cycle, given = synthesizer.spec.schema, past.cycle, scenario.given
    changes = Changes(schema)
    held = {*changes.fixed, *changes.counters, *changes.directions}
    columns = [
        f
        for f, column in enumerate(schema.columns)
        if column.kind == "number" and not (column.discrete or column.period or column.withheld)
        if f not in held and not (column.known and given is not None)
    ]
    if not (cycle and columns and _MIN_CYCLES * cycle <= len(past.recent) and cycle <= _MAX_STEPS):
        return scenario
    steps = min(steps, _HORIZON * cycle, _MAX_STEPS // cycle * cycle)
    rows, rng = past.recent[-2 * _BACKTESTS[-1] * cycle :], torch.Generator().manual_seed(0)

    def drawn(own: Scenario, count: int) -> Floats:
        labels = None if label is None else torch.full((count,), label)
        lengths = torch.full((count,), steps) if synthesizer.spec.has_lengths else None
        batches = synthesizer.batches(count, steps, labels, lengths, rng, own)
        return torch.cat([batch.x for batch in batches]).numpy()[..., columns]

    first = (None if each is None else each[:steps] for each in (given, scenario.ticks))
    forecasts = {0: drawn(scenario._replace(given=next(first), ticks=next(first)), _DRAWS)}
    # A backtest with far less of a past would make the history seem a worse guide than it is.
    furthest = max(0.6 * len(rows), min(len(rows) - 2 * cycle, _HORIZON * cycle))
    for lag in (k * cycle for k in _BACKTESTS if k * cycle <= furthest):
        earlier = history_of(synthesizer, rows[:-lag], past.history, lag)
        known = None
        if given is not None:
            known = torch.from_numpy(np.resize(rows[-lag:], given[:steps].shape))
            known = known.masked_fill(given[:steps].isnan(), torch.nan)
        forecasts[lag] = drawn(Scenario(earlier, given=known), _BACKTEST_DRAWS)
    target = (pooled if given is None else unbiased)(rows[:, columns], forecasts, cycle)
    units = np.array([schema.columns[f].deviation or 1 for f in columns])
    couple = functools.partial(_Coupling, columns, forecasts[0], target, cycle, units)
    if given is not None or steps < 2:
        return scenario._replace(adjust=couple(_FILTERS[0]))
    # Ranks that suit the generator's spread may be too rough or too smooth for the pool's.
    real = _mean_step(rows[None, -_HORIZON * cycle :, columns])
    tried = [
        _mean_step(couple(each).mapped(forecasts[0][:_BACKTEST_DRAWS], rng)) for each in _FILTERS
    ]
    misfits = np.abs(np.log((np.array(tried) + units * _JITTER) / (real + units * _JITTER)))
    misfits[0] -= _MIN_GAIN
    return scenario._replace(adjust=couple(_FILTERS[misfits.argmin(0)].T))


def _mean_step(x: Floats) -> Floats:
    steps = np.abs(np.diff(x, axis=1))
    return np.nansum(steps, (0, 1)) / np.maximum((~np.isnan(steps)).sum((0, 1)), 1)


class _Coupling:
    def __init__(
        self,
        columns: list[int],
        draws: Floats,
        target: Floats,
        cycle: int,
        units: Floats,
        filters: Floats,
    ) -> None:
        self._columns, self._target, self._cycle, self._units = columns, target, cycle, units
        own, (self._drift, self._inertia) = quantiles(draws), filters
        self._middle = np.nan_to_num(own[len(SHARES) // 2])
        self._ranked = quantiles(self._marks(draws, torch.Generator().manual_seed(0)))
        ours, theirs = (np.nan_to_num(x[-2] - x[1]).sum(0) for x in (self._ranked, target))
        self._slope = (theirs / np.maximum(ours, 1e-300)).clip(max=1)  # beyond the outer quantiles

    def _leads(self, steps: int) -> np.ndarray:
        """Beyond the horizon, the last cycle stands in."""
        at, horizon = np.arange(steps), len(self._middle)
        return np.where(at < horizon, at, horizon - self._cycle + at % self._cycle)

    def _marks(self, x: Floats, rng: torch.Generator) -> Floats:
        """What values are ranked by."""
        marks, cycle = x - self._middle[self._leads(x.shape[1])], self._cycle
        marks[:, cycle:] -= self._drift * np.nan_to_num(marks[:, :-cycle])
        noise = torch.randn(x.shape, generator=rng, dtype=torch.float64).numpy()
        for step in range(1, x.shape[1]):
            noise[:, step] = (
                0.9 * noise[:, step - 1] + 0.19**0.5 * noise[:, step]
            )  # or ties flicker
            marks[:, step] += self._inertia * np.nan_to_num(marks[:, step - 1] - marks[:, step])
        return marks + _JITTER * self._units * noise

    def mapped(self, x: Floats, rng: torch.Generator) -> Floats:
        marks, leads, result = self._marks(x, rng), self._leads(x.shape[1]), np.empty_like(x)
        ranked, target = self._ranked[:, leads], self._target[:, leads]
        for step, k in np.ndindex(x.shape[1:]):
            result[:, step, k] = np.interp(
                marks[:, step, k], ranked[:, step, k], target[:, step, k]
            )
        beyond = marks - marks.clip(ranked[0], ranked[-1])
        result += beyond * (abs(beyond) > 10 * _JITTER * self._units) * self._slope
        late = np.maximum(np.arange(x.shape[1]) + 1 - len(self._middle), 0)[:, None]
        result += (x - result) * -np.expm1(-late / (_FADING * self._cycle))
        return np.where(np.isnan(result), x, result)

    def __call__(self, x: Tensor, rng: torch.Generator) -> Tensor:
        x[..., self._columns] = torch.from_numpy(self.mapped(x.numpy()[..., self._columns], rng))
        return x
