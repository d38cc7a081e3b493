"""The autoregressive generator's negative log-likelihood, with a prior on its weights."""

from dataclasses import dataclass

import torch
from torch import Tensor

from seqwgan.losses._base import Metrics
from seqwgan.models._autoregressive.generator import AutoregressiveGenerator, Segments

_CONDITION_SHARE = 0.02
_SMALL_DATA = 2000  # rows; beyond this the prior fades faster, as there is more to learn than noise


@dataclass(frozen=True)
class Likelihood:
    """The prior is divided by the size of the data, so it is strongest on small data, where a
    network would otherwise learn the records by heart."""

    prior: float  # what a squared weight costs, in nats of a small data set's likelihood
    starts: int  # distinct first rows in the data
    rows: int  # distinct later rows
    rows_per_segment: float  # later rows, on average

    def __call__(
        self,
        generator: AutoregressiveGenerator,
        first_rows: Segments,
        segments: Segments,
        dropout: Tensor,
    ) -> tuple[Tensor, Metrics]:
        """The loss and its two likelihood terms, each in nats for one value."""
        columns = len(generator.fields)
        first = -generator.first_log_prob(first_rows).mean()
        later = torch.zeros_like(first)
        if segments.x.shape[1] > 1:
            each = generator.next_log_prob(segments, dropout).sum(1)
            later = -each.mean() / (self.rows_per_segment * columns)
        prior = sum(
            self._share(name) * weight.square().sum()
            for name, weight in generator.named_parameters()
            if "bias" not in name
        )
        loss = first + later + self.prior * prior / columns
        return loss, {"first_row_nll": first, "nll": later}

    def _share(self, name: str) -> float:
        """Linear effects of the conditions, and of a column's own last row, are nearly free.

        They are too simple to hold records, and small data needs them as much as large data does.
        """
        is_condition = name.startswith(("embedding.", "position.")) or name.endswith("shortcut")
        rows = self.starts if name.startswith("first.") else self.rows
        return (
            (_CONDITION_SHARE if is_condition else 1) * min((_SMALL_DATA / rows) ** 0.5, 1) / rows
        )
