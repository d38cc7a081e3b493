"""One request for sequences, which are generated in batches as they are read."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from tqdm import tqdm

from seqwgan._console import hides_progress
from seqwgan.data.schema import Sampled
from seqwgan.data.spans import Floats, typed_classes
from seqwgan.data.spec import Batch, DatasetSpec
from seqwgan.models.synthesizer import NO_SCENARIO, Scenario, Synthesizer

_QUIET_SECONDS = 2  # before a progress bar shows


@dataclass
class SampleStream:
    """Sequences whose labels and lengths are drawn at once, and whose values on demand, once."""

    synthesizer: Synthesizer
    rng: torch.Generator
    count: int
    among: tuple[int, ...] | None  # the positions of the classes that are asked for
    length: int | None  # of all of them
    scenario: Scenario = NO_SCENARIO
    chosen: Batch | None = None  # the finished sequences, if `where` has chosen them already

    def __post_init__(self) -> None:
        self.steps = self.length or self.spec.steps
        self.labels, self.lengths = self.spec.draw(self.count, self.rng, self.among)
        if self.lengths is not None and self.length:
            self.lengths = torch.full((self.count,), self.length)

    @property
    def spec(self) -> DatasetSpec:
        return self.synthesizer.spec

    def named_labels(self) -> NDArray[Any] | None:
        names = np.asarray(typed_classes(self.spec.classes))
        return None if self.labels is None else names[self.labels.numpy()]

    def batches(self) -> Iterator[Batch]:
        """In the data's units, with its rules kept, and with the columns for the time."""
        if self.chosen is not None:
            return iter([self.chosen])
        return self.synthesizer.batches(
            self.count, self.steps, self.labels, self.lengths, self.rng, self.scenario
        )

    def parts(self) -> Iterator[Sampled]:
        """The batches as users get them: arrays of the value columns, and the times apart."""
        spec, history, hidden = self.spec, self.scenario.history, hides_progress()
        began = history.first_tick if history else None
        with tqdm(total=self.count, unit="sequence", disable=hidden, delay=_QUIET_SECONDS) as bar:
            for batch in self.batches():
                labels, lengths, ticks = (None if x is None else x.numpy() for x in batch[1:])
                x, rest = np.split(batch.x.numpy(), [len(spec.value_columns)], 2)
                lengths = np.full(len(x), self.steps) if lengths is None else lengths
                x, dates = x.astype(spec.dtype, copy=False), rest if spec.schema.has_dates else None
                yield Sampled(x, lengths, labels, ticks, dates, began)
                bar.update(len(x))

    def sequences(self) -> Iterator[tuple[Floats, str | None]]:
        """Each without its padding, and its label."""
        for x, lengths, labels, *_ in self.parts():
            for k, length in enumerate(lengths):
                yield x[k, :length], None if labels is None else self.spec.classes[labels[k]]
