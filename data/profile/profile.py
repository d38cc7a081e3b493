"""What a family of generators may ask about the data, beyond its schema."""

import numpy as np
import torch
from torch import Tensor

from seqwgan._padding import live_rows, movement_spread
from seqwgan.data.profile.autoregression import autoregressions
from seqwgan.data.profile.codecs import fit_codecs
from seqwgan.data.profile.policy import Policy
from seqwgan.data.profile.quantiles import blurred_quantiles, quantiles_of
from seqwgan.data.profile.signals import measure_signals
from seqwgan.data.schema import Codec
from seqwgan.data.sequences import Sequences
from seqwgan.data.spans import Floats, Rows, Spans, rows_of
from seqwgan.data.standardising import standardised

_SAMPLE_VALUES = 1 << 21  # how many are looked at to measure the movement
_RESTING_SHARE = 0.01
_MAX_CALIBRATED_VALUES = 1 << 14  # in one sequence


class Profile:
    """Each answer is measured on the training part when it is asked for."""

    def __init__(self, data: Sequences) -> None:
        self._data, self.spec = data, data.spec

    def _series(self) -> tuple[Spans, Floats]:
        """Before they are cut into windows, and their rows."""
        series = self._data.whole
        assert series is not None
        return series.packed(), rows_of(self._data.values.numpy(), Rows(series).selection)

    def codecs(self, *, is_whole: bool) -> list[Codec]:
        """Samples are whole series, or else windows."""
        series, values = self._series()
        policy = Policy(series, self.spec.entities, is_open=self.spec.is_open)
        return fit_codecs(values, policy, self.spec.schema, is_whole=is_whole)

    def signals(self) -> dict[str, Tensor | None]:
        return measure_signals(self._data)

    def usual_length(self) -> int:
        """Of the series that a typical row is in, before it is cut into windows."""
        assert self._data.whole is not None
        return int(np.median(np.repeat(self._data.whole.length, self._data.whole.length)))

    def spreads(self) -> list[float]:
        """How far each standardised column moves within a sequence."""
        data, spec = self._data, self.spec
        if data.values.dtype is torch.uint8:  # pixels are of one size already
            return [1.0] * spec.features
        count = min(len(data), 1 + _SAMPLE_VALUES // (spec.steps * spec.features))
        which = torch.arange(count) * len(data) // count
        x = standardised(spec.columns, data.padded(which))
        return movement_spread(x, data.lengths[which]).tolist()

    def changes(self) -> list[float]:
        """How far each standardised column typically moves from one row to the next."""
        if self._data.whole is None:  # pixels
            return [1.0] * self.spec.features
        series, values = self._series()
        rows, sizes = Rows(series), []
        for column, cells in zip(self.spec.columns, values.T, strict=True):
            moves = np.abs(rows.changes(cells)[1]) / (column.deviation or 1)
            sizes.append(float(np.clip(1.25 * moves.mean(), 0.01, 1)) if len(moves) else 1.0)
        return sizes

    def autoregressions(self) -> list[tuple[list[int], Tensor]]:
        return autoregressions(self.spec.columns, *self._series()) if self._data.whole else []

    def rests(self) -> list[list[bool]]:
        """For each column, whether many rows equal its least value, and its greatest."""
        if self._data.values.dtype is torch.uint8:  # a tanh reaches the ends of pixels
            return [[False, False]] * self.spec.features
        rests, covered = [], self._data.covered()
        for column, cells in zip(self.spec.columns, self._data.values.numpy().T, strict=True):
            cells = cells[covered & ~np.isnan(cells)]
            many, ends = max(2, _RESTING_SHARE * len(cells)), (column.least, column.greatest)
            rests.append([bool((cells == end).sum() >= many) for end in ends])
        return rests

    def quantiles(self) -> Tensor | None:
        """Of the standardised columns. None if the sequences are too large to calibrate."""
        data, spec = self._data, self.spec
        if spec.steps * spec.features > _MAX_CALIBRATED_VALUES:
            return None
        which = data.evenly_spaced(most=1 << 16)
        rows = live_rows(data.padded(which), data.lengths[which])
        return blurred_quantiles(quantiles_of(standardised(spec.columns, rows)), spec)
