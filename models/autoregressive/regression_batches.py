"""The rows that the regressions are fitted to. A row counts once, however many windows hold it."""

import torch
from torch import Tensor

from seqwgan.data.sequences import Sequences
from seqwgan.models.autoregressive.batches import encoded
from seqwgan.models.autoregressive.generator import AutoregressiveGenerator, Segments

_MAX_MEASURED_VALUES = 1 << 20  # for each regression
_CONTEXT = 8  # rows; the last value before a blank is looked for among them


def later_rows(data: Sequences) -> Tensor:
    """(R,): whether a row follows another in some training sequence."""
    count = len(data.values)
    edges = (data.starts + 1).bincount(minlength=count + 1)
    edges -= (data.starts + data.lengths).bincount(minlength=count + 1)
    return edges.cumsum(0)[:count] > 0


def fit_regressions(generator: AutoregressiveGenerator, data: Sequences) -> None:
    follows = later_rows(data)
    starts, distinct = data.spec.independent, max(int(follows.sum()), 1)
    generator.fit(*_openings_and_runs(encoded(data, generator.codecs), follows), starts, distinct)
    # A long series has no entities to hide, and needs narrow components where it stands still.
    if data.spec.has_enough_entities:
        generator.first.numbers.hide_records(starts)
        generator.next.numbers.hide_records(distinct)


def _openings_and_runs(data: Sequences, follows: Tensor) -> tuple[Segments, Segments]:
    size = _MAX_MEASURED_VALUES // data.spec.features
    rng, rows = torch.Generator().manual_seed(0), torch.arange(len(data.values))
    which = torch.randperm(len(data), generator=rng)[:size]
    openings = Segments(data.rows(which, 2), data.labels[which], data.lengths[which])

    earliest = (rows * ~follows).cummax(0).values  # the first row of each row's series
    later = rows[follows]
    if 2 * (is_past_second := later > earliest[later] + 1).sum() >= len(later):
        later = later[is_past_second]
    later = later[torch.randperm(len(later), generator=rng)[:size]]
    context = _CONTEXT if any(column.blanks for column in data.spec.columns) else 3
    runs = (later[:, None] + torch.arange(1 - context, 1)).maximum(earliest[later, None])
    labels = torch.zeros_like(rows).index_put_((data.starts,), data.labels)[earliest[later]]
    return openings, Segments(data.values[runs], labels, None)
