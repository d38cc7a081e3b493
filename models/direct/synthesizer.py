"""Samples of the direct generator, or of a user's own. Neither can make blanks itself."""

import math

import torch
from torch import Tensor, nn

from seqwgan.data.rules import Pairs
from seqwgan.data.spec import DatasetSpec
from seqwgan.models.calibration import CalibratedSynthesizer
from seqwgan.models.direct.scaling import Scaling
from seqwgan.models.noise import Noise


class DirectSynthesizer(CalibratedSynthesizer):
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
