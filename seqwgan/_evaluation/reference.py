"""The real data that samples are judged against, and samples in the same form."""

import dataclasses
import functools
from dataclasses import dataclass

import numpy as np
import torch

from seqwgan._config.schema import DataConfig
from seqwgan._evaluation.scores.detection import Detector
from seqwgan._evaluation.scores.features import (
    MAX_DEVIATIONS,
    MAX_LEVELS,
    ImageSummariser,
    Kind,
    Summariser,
)
from seqwgan._evaluation.sets import SequenceSet
from seqwgan._evaluation.standardiser import Standardiser
from seqwgan._seeding import Purpose, stream
from seqwgan.data.schema import Column, Schema
from seqwgan.data.sequences import Sequences
from seqwgan.data.spec import Batch
from seqwgan.models.synthesizer import Synthesizer

MAX_SERIES, MAX_TO_TEACH = 20_000, 10_000  # sequences that are scored, and that a judge learns from
MAX_TOKENS = 32  # that distances and classifiers tell apart


@dataclass(frozen=True)
class Reference:
    """Everything is in the data's units, with NaN for a blank."""

    training: Sequences  # with its held-out part
    schema: Schema
    kind: Kind
    is_windowed: bool = False

    @classmethod
    def of(cls, data: Sequences, config: DataConfig) -> "Reference":
        is_windowed = config.window is not None
        kind: Kind = "entities" if data.has_ids and not is_windowed else "windows"
        return cls(data, data.spec.schema, "images" if data.spec.image_shape else kind, is_windowed)

    @property
    def columns(self) -> list[Column]:
        """Those that are checked and charted one by one."""
        return [] if self.kind == "images" else self.schema.columns

    @property
    def width(self) -> int:
        return len(self.schema.columns)

    def without_times(self) -> "Reference":
        """Only the columns of `Samples.x`, which come first."""
        width = len(self.training.spec.value_columns)
        rules = [rule for rule in self.schema.rules if max(rule.columns) < width]
        training = self.training.with_values(self.training.values[:, :width])
        if training.protected is not None:
            training = dataclasses.replace(training, protected=training.protected[:, :width])
        schema = Schema(self.schema.columns[:width], rules)
        return dataclasses.replace(self, training=training, schema=schema)

    @functools.cached_property
    def standardise(self) -> Standardiser:
        columns, data = self.schema.columns, self.training
        has_levels = any(column.is_category for column in columns)
        rows = data.values[torch.from_numpy(data.covered())] if has_levels else None
        return Standardiser(columns, rows, MAX_TOKENS if self.schema.tokens else MAX_LEVELS)

    def detector(self, real: SequenceSet, count: int) -> Detector:
        if shape := self.training.spec.image_shape:
            return Detector(real, ImageSummariser(real.x[:count].numpy(), shape), count)
        return Detector(real, Summariser(self.kind, real[:count], self.columns), count)

    def held_out_problem(self) -> str | None:
        """Names a held-out value so large that it can only be a mistake or a code."""
        if self.training.held_out is None or not self.columns:
            return None
        is_known, is_unseen = self.training.covered(), self.training.held_out.covered()
        for column, cells in zip(self.columns, self.training.values.numpy().T, strict=False):
            low, high = np.fmin.reduce(cells[is_known]), np.fmax.reduce(cells[is_known])
            value = max(np.fmin.reduce(cells[is_unseen]), np.fmax.reduce(cells[is_unseen]), key=abs)
            if abs(value - low) > MAX_DEVIATIONS * (high - low) > 0:
                return (
                    f"Column {column.name!r} has the value {value:g} in the held-out part, but "
                    f"goes from {low:g} to {high:g} in the training part. So no "
                    "score uses the held-out part. Correct the value, or if it means "
                    "missing, list it in data.missing_values."
                )
        return None

    def sample(self, synthesizer: Synthesizer, count: int, seed: int = 0) -> SequenceSet:
        """The same samples every time, exactly as a user would get them."""
        spec, rng = synthesizer.spec, stream(seed, Purpose.SAMPLES)
        labels, lengths = spec.draw(count, rng)
        batch = Batch.concatenate(synthesizer.batches(count, spec.steps, labels, lengths, rng))
        x = batch.x[..., : self.width].numpy().astype(spec.dtype, copy=False)
        lengths = torch.full((count,), spec.steps) if lengths is None else lengths
        return SequenceSet(torch.from_numpy(x), labels, lengths, ticks=batch.ticks)
