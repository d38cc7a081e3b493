"""The autoregressive generator's negative log-likelihood, with a prior on its weights."""

from dataclasses import dataclass

import torch
from torch import Tensor

from seqwgan._config.schema import Config
from seqwgan.data._sequences import Sequences
from seqwgan.losses._base import Metrics
from seqwgan.models._autoregressive.generator import AutoregressiveGenerator, Segments

_MAX_MEASURED_VALUES = 1 << 20  # for each regression
_CONTEXT = 8  # rows; the last value before a blank is looked for among them
_CONDITION_SHARE = 0.02
_SMALL_DATA = 2000  # rows; beyond this the prior and dropout fade, as there is more to learn
_DROPOUT = 0.1


@dataclass(frozen=True)
class Likelihood:
    """The prior is divided by the size of the data, so it is strongest on small data, where a
    network would otherwise learn the records by heart."""

    prior: float  # what a squared weight costs, in nats of a small data set's likelihood
    starts: int  # distinct first rows in the data
    rows: int  # distinct later rows
    rows_per_segment: float  # later rows, on average

    @property
    def dropout(self) -> float:
        return _DROPOUT * _smallness(self.rows)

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
        return (_CONDITION_SHARE if is_condition else 1) * _smallness(rows) / rows


def _smallness(rows: int) -> float:
    return min(_SMALL_DATA / rows, 1)


def fit_to_data(generator: AutoregressiveGenerator, data: Sequences, config: Config) -> Likelihood:
    """Fits the generator's regressions, and scales its loss to the size of the data.

    A row counts once, however many windows hold it.
    """
    assert data.encoded is not None
    count, size = len(data.encoded), _MAX_MEASURED_VALUES // data.spec.features
    rng, rows = torch.Generator().manual_seed(0), torch.arange(count)
    which = torch.randperm(len(data), generator=rng)[:size]
    openings = Segments(data.encoded_rows(which, None, 2), data.labels[which], data.lengths[which])

    edges = (data.starts + 1).bincount(minlength=count + 1)
    edges -= (data.starts + data.lengths).bincount(minlength=count + 1)
    follows = edges.cumsum(0)[:count] > 0
    earliest = (rows * ~follows).cummax(0).values  # the first row of each row's series
    later = rows[follows]
    if 2 * (is_past_second := later > earliest[later] + 1).sum() >= len(later):
        later = later[is_past_second]
    later = later[torch.randperm(len(later), generator=rng)[:size]]
    runs = (later[:, None] + torch.arange(1 - _CONTEXT, 1)).maximum(earliest[later, None])
    labels = torch.zeros_like(rows).index_put_((data.starts,), data.labels)[earliest[later]]
    distinct = max(int(follows.sum()), 1)
    generator.fit(openings, Segments(data.encoded[runs], labels, None), len(data), distinct)
    steps = float(data.lengths.clamp(max=config.model.segment_length).float().mean())
    return Likelihood(config.likelihood.prior, len(data), distinct, max(steps - 1, 1))
