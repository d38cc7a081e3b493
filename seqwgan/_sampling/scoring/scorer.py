"""Turns signs of strangeness into scores, against a run's normal data.

Each sign of each column is put on one scale, and a row or a sequence has the greatest. Its score is
minus the decimal logarithm of the share of normal ones that have as much: one in 100 scores 2.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from seqwgan._sampling.scoring import sensors
from seqwgan.data.profile import Profile
from seqwgan.data.sequences import Sequences
from seqwgan.data.spans import Rows, Spans, covering
from seqwgan.data.standardising import standardised
from seqwgan.models.synthesizer import Synthesizer

Normal = dict[str, Any]  # what a checkpoint keeps of its normal data
MAX_SCORE = 12.0
_SCORES = np.arange(0, 3.01, 0.25)  # at which the strangeness of normal data is kept
_MEASURED_VALUES, _MIN_MEASURED, _IN_A_TAIL = 1 << 18, 1000, 5
_MIN_HELD_OUT = {"rows": 500, "sequences": 100}
# Of the generator's sign, the departure from the daily profile, the repeats, and the two errors:
# their weights, and the range of their units.
_WEIGHTS = torch.tensor([1, 0.7, 1, 1, 0.8])
_UNITS = torch.tensor([[1e-4, 1e-4, 2, 1e-4, 1e-4], [math.inf, math.inf, 5, math.inf, math.inf]])
_SURELY = 2.0  # in those units


class Scorer:
    def __init__(self, synthesizer: Synthesizer, normal: Normal, *, is_windowed: bool) -> None:
        self.synthesizer, self.normal, self._is_windowed = synthesizer, normal, is_windowed
        self._judges_rows = is_windowed or synthesizer.is_stepwise
        self._is_modelled = torch.tensor(
            [not (is_windowed and c.static) and bool(c.deviation) for c in synthesizer.spec.columns]
        )
        for columns, _ in normal["autoregressions"]:
            self._is_modelled[columns] = False

    @classmethod
    def of(cls, synthesizer: Synthesizer, data: Sequences, *, is_windowed: bool) -> "Scorer":
        """Measures the held-out data. The training part joins it if that is little, or if only the
        autoregression judges, which does not learn it by heart."""
        gap, normal = data.spec.schema.gap, Normal(autoregressions=[], profile=None)
        normal["first_gap"] = None if gap is None else float(data.values[data.starts[0], gap])
        if is_windowed:
            normal["autoregressions"] = Profile(data).autoregressions()
            normal["profile"] = sensors.profile_of(data)
        scorer = cls(synthesizer, normal, is_windowed=is_windowed)
        unseen = data.held_out and (data.held_out_whole or data.held_out.spans)
        parts = [scorer._measured(data, unseen)] if unseen else []
        is_enough = [
            bool(parts and scorer._is_modelled.any()) and len(parts[0][k]) >= least
            for k, least in enumerate(_MIN_HELD_OUT.values())
        ]
        parts += [] if all(is_enough) else [scorer._measured(data, data.whole or data.spans)]
        for k, unit in enumerate(_MIN_HELD_OUT):
            signs, times = torch.cat([part[k] for part in parts[: 2 - is_enough[k]]]), 1 + k
            shares = [0.5, 1 - min(max(0.01, _IN_A_TAIL / len(signs)), 0.25)]
            low, high = torch.from_numpy(np.quantile(signs.numpy(), shares, 0)).float()
            usual = (high - low).sum(0) / (high > low).sum(0).clamp(min=1)
            size = (high - low).maximum(usual / 4).clamp(*_UNITS.repeat(1, times))
            scale = torch.stack((low, size / _WEIGHTS.repeat(times)))
            normal[unit] = scale, _levels(_strangeness(signs, scale)[0].numpy())
        return scorer

    def __call__(self, data: Sequences, *, by_row: bool) -> tuple[Tensor, Tensor]:
        """Scores, and the columns that are most to blame, of whole series or of each of their rows.
        They must lie one after another."""
        signs, rows = self._signs(data), Rows(data.spans)
        is_whole = not (by_row and self._judges_rows)
        scale, levels = self.normal["sequences" if is_whole else "rows"]
        signs = _of_sequences(signs, rows) if is_whole else signs
        strangeness, columns = _strangeness(signs, scale)
        beyond = (strangeness - levels[-1]).clamp(min=0) * 2 / (levels[-1] - levels[4])
        scores = torch.from_numpy(np.interp(strangeness, levels, _SCORES)) + beyond.log1p()
        at = rows.span if by_row and is_whole else slice(None)
        return scores.clamp(max=MAX_SCORE)[at], columns[at]

    def _signs(self, data: Sequences) -> Tensor:
        """(R, F, 5). A picture has only one column."""
        columns, rows, values = data.spec.columns, Rows(data.spans), data.values
        span, step = torch.from_numpy(rows.span), torch.from_numpy(rows.step)
        if (gap := data.spec.schema.gap) is not None:  # a first row has the run's usual one
            data = data.with_values(values := values.clone())
            values[step == 0, gap] = self.normal["first_gap"]
        signs = torch.zeros(*values.shape, len(_WEIGHTS))
        if self._is_modelled.any():
            own = self.synthesizer.strangeness(data, is_windowed=self._is_windowed)
            signs[..., 0] = own * self._is_modelled
        if data.spec.image_shape:
            return signs.mean(1, keepdim=True)
        signs[..., 2] = sensors.repeats(values, columns, step)
        x = standardised(columns, values).masked_fill(values.isnan(), math.nan)
        for group, factor in self.normal["autoregressions"]:
            signs[:, group, 3:] = sensors.errors(x[:, group], factor, span, step)
        if self.normal["profile"] is not None:
            departures = sensors.departures(data, x, self.normal["profile"], span)
            signs[..., 1] = departures * ~self._is_modelled
        return signs.nan_to_num(1e6, 1e6)

    def _measured(self, data: Sequences, series: Spans) -> tuple[Tensor, Tensor]:
        """The signs of some rows, and of some sequences."""
        steps, most = data.spec.steps, _MEASURED_VALUES // data.spec.features
        size = max(8 * steps, 1000) if self._is_windowed else steps
        pieces, _ = covering(series, size, size)
        every = 1 + int(pieces.length.sum()) // max(most, _MIN_MEASURED * min(steps, 200))
        pieces = pieces.select(np.arange(0, len(pieces.start), every))
        part = Sequences.of(data.values, pieces, data.spec, data.ticks).packed()
        signs, own = self._signs(part), Rows(covering(part.spans, steps, steps)[0])
        return signs, _of_sequences(signs[own.index], own)


def _of_sequences(signs: Tensor, rows: Rows) -> Tensor:
    """Each sign's mean, and its greatest value."""
    lengths = torch.from_numpy(np.bincount(rows.span))
    return torch.cat(
        [torch.segment_reduce(signs, way, lengths=lengths) for way in ("mean", "max")], 2
    )


def _strangeness(signs: Tensor, scale: Tensor) -> tuple[Tensor, Tensor]:
    """A column that is wrong by itself takes the blame, though it upsets all that depend on it."""
    each = (signs - scale[0]) / scale[1]
    by_column, own = each.amax(2), each[..., -4:-2].amax(2)
    return by_column.amax(1), (by_column + 1e4 * own * (own > _SURELY)).argmax(1)


def _levels(strangeness: np.ndarray) -> Tensor:
    """For each of the `_SCORES`. Real data has bursts of faults, so it is a typical stretch's.
    Where the data runs out, its tail is taken to be exponential."""
    last = max(math.log10(len(strangeness) / _IN_A_TAIL), 0.5)

    def level(score: float) -> float:
        count = int(np.clip(10 ** (last - score), 1, min(40, len(strangeness))))
        stretches = strangeness[len(strangeness) % count :].reshape(count, -1)
        return float(np.median(np.quantile(stretches, 1 - 10**-score, 1)))

    slope = max(level(last) - level(last / 2), 0.1) / (last / 2)
    levels = [level(min(score, last)) + slope * max(score - last, 0) for score in _SCORES]
    return torch.from_numpy(np.maximum.accumulate(levels) + 1e-4 * (1 + _SCORES))
