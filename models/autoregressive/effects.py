"""Linear effects of a row's earlier columns on its later ones.

They are too simple to hold a record, so the prior leaves them nearly free. That keeps a small
table's relations, which a network under a prior strong enough for privacy would lose.
"""

import itertools
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from seqwgan.models.autoregressive.grid import constant
from seqwgan.models.autoregressive.numbers import FEATURES


class Effects(nn.Module):
    """They read each category's level, and each number's value and flag. Features are (W, N)."""

    def __init__(self, sizes: Sequence[int], affected: Sequence[int], numbers: int) -> None:
        """`sizes` are the categories' numbers of levels, and `affected` how many get effects."""
        super().__init__()
        self._levels, total = sum(affected), sum(sizes)
        starts = list(itertools.accumulate([*sizes, *[FEATURES] * numbers], initial=0))
        places = torch.arange(starts[-1])
        is_read = (places < total) | ((places - total) % FEATURES % (FEATURES - 1) == 0)
        # A row of weights for each level, and then for each number.
        counts = torch.tensor([*affected, *[1] * numbers])
        ends = torch.tensor(starts[:-1]).repeat_interleave(counts)
        self.mask = constant(((places < ends[:, None]) & is_read).float())
        self.shortcut = nn.Parameter(torch.zeros(self.mask.shape))
        firsts = torch.tensor([0, *itertools.accumulate(affected)])[:-1, None]
        rows = firsts + torch.arange(max([1, *affected]))
        self.level_rows = constant(rows.clamp(max=self._levels - 1))

    def on_levels(self, features: Tensor, which: slice) -> Tensor:
        """(categories, most levels, N), to add to the logits."""
        rows = self.level_rows[which]
        return self._of(features, rows.flatten()).unflatten(0, rows.shape)

    def on_numbers(self, features: Tensor, which: slice) -> Tensor:
        """(numbers, 1, N), to add to the means."""
        rows = range(self._levels, len(self.mask))[which]
        return self._of(features, slice(rows.start, rows.stop))[:, None]

    def _of(self, features: Tensor, rows: Tensor | slice) -> Tensor:
        return (self.shortcut[rows] * self.mask[rows])[:, : features.shape[0]] @ features
