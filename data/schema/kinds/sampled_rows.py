"""Generated sequences as the rows of a long table, which each kind of column decodes."""

import functools

import numpy as np
import pandas as pd

from seqwgan.data.schema.column import Column
from seqwgan.data.schema.sampled import Sampled
from seqwgan.data.schema.schema import Schema
from seqwgan.data.schema.time.ticks import from_ticks
from seqwgan.data.spans import Floats


class SampledRows:
    def __init__(self, schema: Schema, sampled: Sampled, first: int, total: int) -> None:
        """For a part of a larger draw, `first` is its first sequence's place among the `total`."""
        self.sampled, self._timeline = sampled, schema.timeline
        self._positions = {column.name: f for f, column in enumerate(schema.columns)}
        count, steps, _ = sampled.x.shape
        self.sequence, self.step = np.nonzero(np.arange(steps) < sampled.lengths[:, None])
        self.ids = np.arange(count) + schema.first_id + first
        self.end_of_ids = schema.first_id + max(total, first + count)

    def values(self, column: Column) -> Floats:
        return self._at(self._positions[column.name])

    def named(self, name: str) -> Floats | None:
        return self._at(self._positions[name]) if name in self._positions else None

    def _at(self, position: int) -> Floats:
        x, rest = self.sampled.x, self.sampled.rest
        if position < x.shape[2]:
            return x[self.sequence, self.step, position]
        assert rest is not None
        return rest[self.sequence, self.step, position - x.shape[2]]

    @functools.cached_property
    def times(self) -> pd.Series:
        assert self._timeline is not None
        assert self.sampled.ticks is not None
        return from_ticks(self.sampled.ticks[self.sequence, self.step], self._timeline.scale)

    @functools.cached_property
    def first_times(self) -> pd.Series:
        """For each row, when its sequence began, or the history that it goes on from."""
        ticks, began = self.sampled.ticks, self.sampled.began
        assert self._timeline is not None
        assert ticks is not None
        firsts = ticks[:, 0] if began is None else np.full(len(ticks), began)
        return from_ticks(firsts[self.sequence], self._timeline.scale)
