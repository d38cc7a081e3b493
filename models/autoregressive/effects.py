"""Linear effects of a row's earlier columns, and of the row before, on its later ones.

They are too simple to hold a record, so the prior leaves them nearly free. That keeps a small
table's relations, which a network under a prior strong enough for privacy would lose.
"""

import itertools
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from seqwgan.models.autoregressive.grid import constant
from seqwgan.models.autoregressive.mixture import Mixture
from seqwgan.models.autoregressive.numbers import FEATURES


class Effects(nn.Module):
    """They read each category's level, and each number's value and flag.

    In the methods, `features` are those of the row so far, (W, N). `before` are those of the row
    before, or the conditions of a first row.
    """

    def __init__(
        self, sizes: Sequence[int], affected: Sequence[int], numbers: int, conditions: int | None
    ) -> None:
        """`sizes` are the categories' numbers of levels, and `affected` how many get effects.

        Only a first row has a number of `conditions`.
        """
        super().__init__()
        self._levels, total = sum(affected), sum(sizes)
        starts = list(itertools.accumulate([*sizes, *[FEATURES] * numbers], initial=0))
        places = torch.arange(starts[-1])
        is_read = (places < total) | ((places - total) % FEATURES % (FEATURES - 1) == 0)
        # A row of weights for each level, and then for each number.
        counts = torch.tensor([*affected, *[1] * numbers])
        ends = torch.tensor(starts[:-1]).repeat_interleave(counts)
        before = is_read if conditions is None else torch.ones(conditions, dtype=torch.bool)
        mask = torch.cat((before.expand(len(ends), -1), (places < ends[:, None]) & is_read), 1)
        self.mask = constant(mask.float())
        self.shortcut = nn.Parameter(torch.zeros(mask.shape))
        tilts = torch.zeros(numbers, mask.shape[1])
        self.tilt_shortcut = None if conditions is None else nn.Parameter(tilts)
        firsts = torch.tensor([0, *itertools.accumulate(affected)])[:-1, None]
        rows = firsts + torch.arange(max([1, *affected]))
        self.level_rows = constant(rows.clamp(max=self._levels - 1))

    def weights(self) -> Tensor:
        """A row for each level, and then for each number."""
        return self.shortcut * self.mask

    def on_levels(self, logits: Tensor, features: Tensor, before: Tensor, which: slice) -> Tensor:
        """`logits` are (categories, most levels, N)."""
        read, rows = torch.cat((before, features)), self.level_rows[which]
        weights = self.weights()[rows.flatten(), : read.shape[0]]
        return logits + (weights @ read).unflatten(0, rows.shape)

    def on_numbers(
        self, mixture: Mixture, features: Tensor, before: Tensor, unit: Tensor, which: slice
    ) -> Mixture:
        """A later row's number moves by so many `unit`s. A first row's moves, and is tilted.

        A tilt favours the higher components, so it reaches the long tail of a skewed number. A
        move alone would leave that tail, which weighs most in a regression, without any relation.
        """
        read = torch.cat((before, features))
        mask, width = self.mask[self._levels :][which], read.shape[0]
        move = ((self.shortcut[self._levels :][which] * mask)[:, :width] @ read)[:, None]
        if self.tilt_shortcut is None:
            return mixture._replace(means=mixture.means + unit * move)
        tilt = ((self.tilt_shortcut[which] * mask)[:, :width] @ read)[:, None]
        means, count = mixture.means, mixture.means.shape[1]
        tilted = mixture.logits[:, :count] + tilt * (means - means.mean(1, keepdim=True))
        logits = torch.cat((tilted, mixture.logits[:, count:]), 1)
        return mixture._replace(logits=logits, means=means + move)
