"""Two kinds of column are learned as one static value, from which a rule gives them back.

A time that no row passes, such as the end of a follow-up, is learned as its lead over the last row.
By itself, it would often have to be raised to that row's time, and samples would pile up there.
A counter is learned as its first value, since its steps would only confuse the regressions.
"""

from collections.abc import Collection, Sequence

import numpy as np
import torch
from torch import Tensor

from seqwgan._padding import zero_padded
from seqwgan.data.schema import Schema
from seqwgan.data.spans import Floats, Rows


def find_ends(values: Floats, rows: Rows, schema: Schema) -> list[int]:
    """The static columns that are above the elapsed time, and vary less once that is taken off."""
    ends = []
    for gap, end in (rule.columns for rule in schema.rules if rule.kind == "elapsed"):
        column, cells = schema.columns[end], values[rows.index[rows.starts], end]
        leads = cells - _durations(values[:, gap], rows)
        if column.static and not column.known and np.nanstd(leads) < np.nanstd(cells):
            ends.append(end)
    return ends


def with_leads(values: Floats, rows: Rows, schema: Schema, ends: Sequence[int]) -> Floats:
    """The matrix with leads in place of the `ends`. `rows` are of whole series."""
    values = values.copy() if ends else values
    for end in ends:
        assert schema.gap is not None
        leads = values[rows.index, end] - _durations(values[:, schema.gap], rows)[rows.span]
        decimals = [schema.columns[f].decimals for f in (schema.gap, end)]
        values[rows.index, end] = (
            leads if None in decimals else leads.round(max(filter(None, decimals), default=0))
        )
    return values


def with_starts(values: Floats, rows: Rows, counters: Collection[int]) -> Floats:
    """The matrix with each counter's first value in all rows. The projection counts on from it."""
    values = values.copy() if counters else values
    for f in counters:
        values[rows.index, f] = values[rows.index[rows.starts], f][rows.span]
    return values


def with_ends(x: Tensor, gaps: Tensor, lengths: Tensor | None, ends: Sequence[int]) -> Tensor:
    """The way back, for (B, T, F) and its (B, T) gaps."""
    gaps = zero_padded(gaps[..., None], lengths)[:, 1:]
    is_end = x.new_tensor([f in ends for f in range(x.shape[2])], dtype=torch.bool)
    return torch.where(is_end, x + gaps.sum(1, keepdim=True), x)


def _durations(gaps: Floats, rows: Rows) -> Floats:
    return np.add.reduceat(np.where(rows.step > 0, gaps[rows.index], 0), rows.starts)
