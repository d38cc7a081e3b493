"""One request for sequences, which are generated in batches as they are read."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from seqwgan._config.seeding import Purpose, seeded_globally
from seqwgan._sampling.history import History
from seqwgan._sampling.model import Model
from seqwgan.data._sequences import Batch, DatasetSpec, typed_classes
from seqwgan.data._tables.blanks import with_blanks
from seqwgan.data._tables.schema import Sampled
from seqwgan.models._noise import generate

# Over all sequences of one pass. It bounds the memory, and what a seed gives depends on it.
STEPS_AT_ONCE = 1 << 15
# A roll-out holds one step's activations at a time, and its cost is mostly per operation.
_ROLLED_OUT_VALUES, _MAX_ROLLED_OUT = 1 << 22, 2048


@dataclass(frozen=True)
class Draw:
    """Sequences whose labels and lengths are drawn, and whose values are made on demand, once."""

    model: Model
    examples: Batch | None
    rng: torch.Generator
    count: int
    steps: int
    labels: Tensor | None
    lengths: Tensor | None
    chosen: Batch | None = None  # the finished sequences, if `where` has chosen them already
    history: History | None = None

    @property
    def data(self) -> DatasetSpec:
        return self.model.spec

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.count, self.steps, self.data.features

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.data.transform.dtype

    def named_labels(self) -> NDArray[Any] | None:
        names = np.asarray(typed_classes(self.data.classes))
        return None if self.labels is None else names[self.labels.numpy()]

    def batches(self) -> Iterator[Batch]:
        """In the data's units, with its rules kept, and with the columns for the time."""
        if self.chosen is not None:
            yield self.chosen
            return
        for x, labels, lengths in self._generated():
            x = self.model.to_data_units(x, lengths)
            if self.data.structure and self.data.fields is None:
                x = with_blanks(self.data.structure.columns, x, self.rng)
            if self.history:  # rules such as "never falls" go on from the history
                last = self.history.rows[-1:].expand(len(x), -1, -1)
                x = self.model.project(torch.cat((last, x), 1), None)[:, 1:]
            else:
                x = self.model.project(x, lengths)
            yield Batch(x, labels, lengths)

    def parts(self) -> Iterator[Sampled]:
        """The batches as users get them: arrays of the value columns, and the times apart."""
        data, rng = self.data, np.random.default_rng(self.rng.initial_seed())
        for batch in self.batches():
            x, timeline = batch.x.numpy(), data.schema.timeline
            lengths = (
                np.full(len(x), self.steps) if batch.lengths is None else batch.lengths.numpy()
            )
            labels, ticks = None if batch.labels is None else batch.labels.numpy(), None
            if timeline is not None and data.structure is not None:
                after = self.history.last_tick if self.history else None
                ticks = timeline.ticks(data.structure.columns, x, lengths, rng, after)
            x, rest = np.split(x, [len(data.value_columns)], 2)
            x, began = x.astype(self.dtype, copy=False), self.history and self.history.first_tick
            yield Sampled(x, lengths, labels, ticks, rest if data.schema.dates else None, began)

    def standardised(self) -> Iterator[Batch]:
        for x, labels, lengths in self._generated():
            yield Batch(self.data.transform.decode(x.double(), lengths), labels, lengths)

    def _generated(self) -> Iterator[Batch]:
        """In the networks' units."""
        size = max(1, STEPS_AT_ONCE // self.steps)
        if self.data.fields is not None:
            size = _ROLLED_OUT_VALUES // (self.steps * self.data.features)
            size = min(max(size, 1), _MAX_ROLLED_OUT)
        for start in range(0, self.count, size):
            given = (self.labels, self.lengths)
            labels, lengths = (
                None if all_ is None else all_[start : start + size] for all_ in given
            )
            noise = self.model.noise.draw(min(size, self.count - start), self.steps, self.rng)
            # A user's generator may draw from torch's global state, even in eval mode.
            with seeded_globally(self.rng.initial_seed(), Purpose.DROPOUT, start):
                if self.history is None:
                    x = generate(self.model.generator, noise, labels, lengths)
                else:
                    x = self.history.continued(self.model.generator, noise, labels)
            yield Batch(x, labels, lengths)
