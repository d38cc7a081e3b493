"""Blanks for the generators that cannot make any: the direct one, and a user's own."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from seqwgan.data._tables.columns import Column


def with_blanks(columns: Sequence[Column], x: Tensor, rng: torch.Generator) -> Tensor:
    """Blanks cells of (B, T, F) at the data's rates and in its runs, whatever their values."""
    positions = [position for position, column in enumerate(columns) if column.blank_chances]
    if not positions:
        return x
    first, after_value, after_blank = x.new_tensor([columns[p].blank_chances for p in positions]).T
    draws = torch.rand(*x.shape[:2], len(positions), generator=rng, dtype=x.dtype)
    is_blank, chance = torch.zeros(x.shape, dtype=torch.bool), first
    for step in range(x.shape[1]):
        is_blank[:, step, positions] = now = draws[:, step] < chance
        chance = torch.where(now, after_blank, after_value)
    return x.masked_fill(is_blank, math.nan)
