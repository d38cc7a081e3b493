"""Samples of the direct generator, or of a user's own. Neither can make blanks itself."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from seqwgan.data.rules import Pairs, Signals
from seqwgan.data.spec import DatasetSpec
from seqwgan.models.calibration import CalibratedSynthesizer
from seqwgan.models.direct.scaling import Scaling
from seqwgan.models.noise import Noise


class _WithBlanks(CalibratedSynthesizer):
    def with_blanks(self, x: Tensor, rng: torch.Generator) -> Tensor:
        """Blanks cells of (B, T, F) at the data's rates and in its runs, whatever their values.

        Where a rule says which rows have a value, the projection blanks the others.
        """
        columns, ruled = self.spec.columns, Pairs(self.spec.schema).decided_blanks
        positions = [f for f, c in enumerate(columns) if c.blank_chances and f not in ruled]
        if not positions:
            return x
        chances = x.new_tensor([columns[p].blank_chances for p in positions])
        first, after_value, after_blank = chances.T
        draws = torch.rand(*x.shape[:2], len(positions), generator=rng, dtype=x.dtype)
        is_blank, chance = torch.zeros(x.shape, dtype=torch.bool), first
        for step in range(x.shape[1]):
            is_blank[:, step, positions] = now = draws[:, step] < chance
            chance = torch.where(now, after_blank, after_value)
        return x.masked_fill(is_blank, math.nan)


class DirectSynthesizer(_WithBlanks):
    def __init__(
        self,
        generator: nn.Module,
        noise: Noise,
        spec: DatasetSpec,
        real: Tensor | None,
        scaling: Scaling,
    ) -> None:
        self._scaling = scaling
        super().__init__(generator, noise, spec, real, scaling.spread)

    def to_standardised(self, x: Tensor, lengths: Tensor | None) -> Tensor:
        return self._scaling.decode(x, lengths)


class WaveformSynthesizer(_WithBlanks):
    def __init__(self, *parts: Any, is_clipped: bool) -> None:
        super().__init__(*parts)
        self._is_clipped, self._padding = is_clipped, Signals(self.spec.schema).padding
        moments = [(column.mean, column.deviation) for column in self.spec.columns]
        self._mean, self._deviation = torch.tensor(moments, dtype=torch.float64).T

    def to_data_units(self, x: Tensor, lengths: Tensor | None) -> Tensor:
        plain = self._mean + x.double() * self._deviation
        result = super().to_data_units(x, lengths) if self._is_clipped else plain
        if self._padding is None:
            return result
        is_padding = (plain - self._padding.value).abs() <= 1e-6 * (
            self._deviation + self._mean.abs()
        )
        return torch.where(is_padding, self._padding.value, result)
