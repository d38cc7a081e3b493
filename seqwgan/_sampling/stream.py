"""One request for sequences, which are generated in batches as they are read."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from tqdm import tqdm

from seqwgan._console import hides_progress
from seqwgan.data.schema import Sampled
from seqwgan.data.spans import typed_classes
from seqwgan.data.spec import Batch, DatasetSpec
from seqwgan.models.synthesizer import NO_SCENARIO, Scenario, Synthesizer

_QUIET_SECONDS = 2  # before a progress bar shows


@dataclass(frozen=True)
class SampleStream:
    """Sequences whose labels and lengths are drawn, and whose values are made on demand, once."""

    synthesizer: Synthesizer
    rng: torch.Generator
    count: int
    steps: int
    labels: Tensor | None
    lengths: Tensor | None
    chosen: Batch | None = None  # the finished sequences, if `where` has chosen them already
    scenario: Scenario = NO_SCENARIO
    began: float | None = None  # the first time of the history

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
        hidden = hides_progress()
        with tqdm(total=self.count, unit="sequence", disable=hidden, delay=_QUIET_SECONDS) as bar:
            for batch in self.batches():
                yield self._as_part(batch)
                bar.update(len(batch.x))

    def _as_part(self, batch: Batch) -> Sampled:
        spec, x = self.spec, batch.x.numpy()
        lengths = np.full(len(x), self.steps) if batch.lengths is None else batch.lengths.numpy()
        labels = None if batch.labels is None else batch.labels.numpy()
        ticks = None if batch.ticks is None else batch.ticks.numpy()
        x, rest = np.split(x, [len(spec.value_columns)], 2)
        dates = rest if spec.schema.has_dates else None
        return Sampled(x.astype(spec.dtype, copy=False), lengths, labels, ticks, dates, self.began)
