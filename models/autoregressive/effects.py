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

_MAX_SPREAD = 1.5  # the log of a factor on the components' scales


class Effects(nn.Module):
    """They read each category's level, and each number's value and flag. A first row's also read
    each number's size, which gives its effect a bend.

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
        starts = torch.tensor(
            list(itertools.accumulate([*sizes, *[FEATURES] * numbers], initial=0))
        )
        places = torch.arange(int(starts[-1]))
        nth = torch.where(places < sum(sizes), 0, (places - sum(sizes)) % FEATURES)
        self.is_size = constant((nth == 1)[:, None] & (conditions is not None))
        is_read = (nth == 0) | (nth == FEATURES - 1) | self.is_size[:, 0]
        before = is_read if conditions is None else torch.ones(conditions, dtype=torch.bool)
        mask = torch.cat(
            (before.expand(len(starts) - 1, -1), (places < starts[:-1, None]) & is_read), 1
        ).float()
        counts = torch.tensor(affected, dtype=torch.long)
        self.level_mask = constant(mask[: len(sizes)].repeat_interleave(counts, 0))
        self.number_mask = constant(mask[len(sizes) :])
        self.on_level = nn.Parameter(torch.zeros(self.level_mask.shape))
        # Each number's move, and in a first row also its tilt and its spread.
        self.shortcut = nn.Parameter(
            torch.zeros(1 if conditions is None else 3, *self.number_mask.shape)
        )
        rows = (counts.cumsum(0) - counts)[:, None] + torch.arange(max([1, *affected]))
        self.level_rows = constant(rows.clamp(max=sum(affected) - 1))

    def of_levels(self, which: slice) -> Tensor:
        """(categories, most levels, inputs)."""
        return (self.on_level * self.level_mask)[self.level_rows[which]]

    def of_numbers(self, which: slice) -> Tensor:
        """(1 or 3, numbers, inputs)."""
        return self.shortcut[:, which] * self.number_mask[which]

    def on_levels(self, logits: Tensor, features: Tensor, before: Tensor, which: slice) -> Tensor:
        """`logits` are (categories, most levels, N)."""
        read = torch.cat((before, features))
        return logits + self.of_levels(which)[..., : read.shape[0]] @ read

    def on_numbers(
        self, mixture: Mixture, features: Tensor, before: Tensor, unit: Tensor, which: slice
    ) -> Mixture:
        """A later row's number moves by so many `unit`s. A first row's also tilts and spreads.

        A tilt favours the higher components, so it reaches the long tail of a skewed number. A
        move alone would leave that tail, which weighs most in a regression, without any relation.
        """
        if len(self.shortcut) > 1 and features.shape[0]:  # a size takes the place after its value
            sizes = torch.cat((features[:1], features[:-1])).abs()
            features = torch.where(self.is_size[: features.shape[0]], sizes, features)
        read = torch.cat((before, features))
        move, *shape = (self.of_numbers(which)[..., : read.shape[0]] @ read)[:, :, None]
        if not shape:
            return mixture._replace(means=mixture.means + unit * move)
        (tilt, spread), means, count = shape, mixture.means, mixture.means.shape[1]
        tilted = mixture.logits[:, :count] + tilt * (means - means.mean(1, keepdim=True))
        logits = torch.cat((tilted, mixture.logits[:, count:]), 1)
        log_scales = mixture.log_scales + spread.clamp(-_MAX_SPREAD, _MAX_SPREAD)
        return mixture._replace(logits=logits, means=means + move, log_scales=log_scales)
