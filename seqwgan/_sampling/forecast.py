"""Makes the futures of a long history follow its level and its recent shape.

Each generated value keeps its rank among the generator's draws, and takes the value of that rank
in `forecast_pool`'s distribution. This is ensemble copula coupling (Schefzik et al. 2013).
"""

import functools
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from seqwgan._sampling.forecast_pool import SHARES, pooled, quantiles, unbiased
from seqwgan._sampling.history import Past, history_of
from seqwgan._sampling.stream import SampleStream
from seqwgan.data.rules import Changes
from seqwgan.data.spans import Floats
from seqwgan.models.synthesizer import Scenario

_BACKTESTS = (1, 2, 3, 4, 5, 7, 9, 12, 15, 19, 24, 30, 37, 45)  # cycles before the history's end
_MIN_CYCLES, _HORIZON, _FADING = 4, 7, 28  # cycles. Beyond the horizon, the history's say fades.
_MAX_STEPS, _DRAWS, _BACKTEST_DRAWS = 1024, 128, 32
# Of a draw's distance from the median, before it is ranked: the share of that a cycle before which
# is taken off as drift, and the share of the last step's which it keeps.
_FILTERS, _MIN_GAIN = np.array([(0, 0), (0.5, 0), (0.9, 0), (0, 0.5), (0, 0.8), (0, 0.95)]), 0.1
_JITTER = 1e-9  # of a column's deviation; it ranks equal values


def follow(samples: SampleStream, past: Past) -> None:
    """Does nothing for a history of under four cycles, or a run that is not on even windows."""
    synthesizer, scenario, labels = samples.synthesizer, samples.scenario, samples.labels
    if labels is not None and len(labels.unique()) > 1:
        return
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
        return
    steps = min(samples.steps, _HORIZON * cycle, _MAX_STEPS // cycle * cycle)
    rows, rng = past.recent[-2 * _BACKTESTS[-1] * cycle :], torch.Generator().manual_seed(0)

    def drawn(own: Scenario, count: int) -> Floats:
        label = None if labels is None else labels[:1].repeat(count)
        lengths = torch.full((count,), steps) if synthesizer.spec.has_lengths else None
        batches = synthesizer.batches(count, steps, label, lengths, rng, own)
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
    filters = _FILTERS[0]
    if given is None and steps > 1:
        # Ranks that suit the generator's spread may be too rough or too smooth for the pool's.
        real = _mean_step(rows[None, -_HORIZON * cycle :, columns])
        some = forecasts[0][:_BACKTEST_DRAWS]
        tried = np.array([_mean_step(couple(each).mapped(some, rng)) for each in _FILTERS])
        misfits = np.abs(np.log((tried + units * _JITTER) / (real + units * _JITTER)))
        misfits[0] -= _MIN_GAIN
        filters = _FILTERS[misfits.argmin(0)].T
    samples.scenario = scenario._replace(adjust=couple(filters))


def _mean_step(x: Floats) -> Floats:
    steps = np.abs(np.diff(x, axis=1))
    return np.nansum(steps, (0, 1)) / np.maximum((~np.isnan(steps)).sum((0, 1)), 1)


@dataclass
class _Coupling:
    columns: list[int]
    draws: Floats
    target: Floats  # the quantiles that the draws are to have
    cycle: int
    units: Floats
    filters: Floats

    def __post_init__(self) -> None:
        own, (self._drift, self._inertia) = quantiles(self.draws), self.filters
        self._middle = np.nan_to_num(own[len(SHARES) // 2])
        self._ranked = quantiles(self._marks(self.draws, torch.Generator().manual_seed(0)))
        ours, theirs = (np.nan_to_num(x[-2] - x[1]).sum(0) for x in (self._ranked, self.target))
        self._slope = (theirs / np.maximum(ours, 1e-300)).clip(max=1)  # beyond the outer quantiles

    def _leads(self, steps: int) -> np.ndarray:
        """Beyond the horizon, the last cycle stands in."""
        at, horizon = np.arange(steps), len(self._middle)
        return np.where(at < horizon, at, horizon - self.cycle + at % self.cycle)

    def _marks(self, x: Floats, rng: torch.Generator) -> Floats:
        """What values are ranked by."""
        marks, cycle = x - self._middle[self._leads(x.shape[1])], self.cycle
        marks[:, cycle:] -= self._drift * np.nan_to_num(marks[:, :-cycle])
        noise = torch.randn(x.shape, generator=rng, dtype=torch.float64).numpy()
        for step in range(1, x.shape[1]):  # the noise is smooth, or ties would flicker
            noise[:, step] = 0.9 * noise[:, step - 1] + 0.19**0.5 * noise[:, step]
            marks[:, step] += self._inertia * np.nan_to_num(marks[:, step - 1] - marks[:, step])
        return marks + _JITTER * self.units * noise

    def mapped(self, x: Floats, rng: torch.Generator) -> Floats:
        marks, leads, result = self._marks(x, rng), self._leads(x.shape[1]), np.empty_like(x)
        ranked, target = self._ranked[:, leads], self.target[:, leads]
        for step, k in np.ndindex(x.shape[1:]):
            result[:, step, k] = np.interp(
                marks[:, step, k], ranked[:, step, k], target[:, step, k]
            )
        beyond = marks - marks.clip(ranked[0], ranked[-1])
        result += beyond * (abs(beyond) > 10 * _JITTER * self.units) * self._slope
        late = np.maximum(np.arange(x.shape[1]) + 1 - len(self._middle), 0)[:, None]
        result += (x - result) * -np.expm1(-late / (_FADING * self.cycle))
        return np.where(np.isnan(result), x, result)

    def __call__(self, x: Tensor, rng: torch.Generator) -> Tensor:
        x[..., self.columns] = torch.from_numpy(self.mapped(x.numpy()[..., self.columns], rng))
        return x
