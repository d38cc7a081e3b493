"""The real data that samples are judged against, and samples in the same form."""

import dataclasses
import functools
from dataclasses import dataclass

import torch

from seqwgan._config.schema import DataConfig
from seqwgan._evaluation.detection import Detector
from seqwgan._evaluation.features import MAX_DEVIATIONS, Kind
from seqwgan._evaluation.sets import SequenceSet
from seqwgan._evaluation.standardiser import Standardiser
from seqwgan._seeding import Purpose, stream
from seqwgan.data.schema import Schema
from seqwgan.data.sequences import Batch, Sequences
from seqwgan.models.synthesizer import Synthesizer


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
    def width(self) -> int:
        return len(self.schema.columns)

    @property
    def has_dates(self) -> bool:
        return self.schema.timeline is not None and self.schema.timeline.scale.kind == "date"

    def without_times(self) -> "Reference":
        """Only the columns of `Samples.x`, which come first."""
        width = len(self.training.spec.value_columns)
        rules = [rule for rule in self.schema.rules if max(rule.columns) < width]
        training, protected = (
            self.training.with_values(self.training.values[:, :width]),
            self.training.protected,
        )
        training = dataclasses.replace(
            training, protected=None if protected is None else protected[:, :width]
        )
        schema = Schema(self.schema.columns[:width], rules)
        return dataclasses.replace(self, training=training, schema=schema)

    @functools.cached_property
    def standardise(self) -> Standardiser:
        has_levels = any(column.is_category for column in self.schema.columns)
        return Standardiser(self.schema.columns, _rows(self.training) if has_levels else None)

    def detector(self, real: SequenceSet, count: int) -> Detector:
        shape = self.training.spec.image_shape
        columns = [] if shape else self.schema.columns
        return Detector(real, self.kind, columns, image_shape=shape, count=count)

    def held_out_problem(self) -> str | None:
        """Names a held-out value so large that it can only be a mistake or a code."""
        if self.training.held_out is None or self.kind == "images":
            return None
        rows, known = _rows(self.training.held_out), _rows(self.training)
        for k, column in enumerate(self.schema.columns):
            usual, cells = (each[:, k][~each[:, k].isnan()] for each in (known, rows))
            if not len(usual) or not len(cells) or not (span := usual.max() - usual.min()):
                continue
            if abs((value := cells[cells.abs().argmax()]) - usual[0]) > MAX_DEVIATIONS * span:
                return (
                    f"Column {column.name!r} has the value {value:g} in the held-out part, but "
                    f"goes from {usual.min():g} to {usual.max():g} in the training part. So no "
                    "score uses the held-out part. Correct the value, or if it means "
                    "missing, list it in data.missing_values."
                )
        return None

    def sample(self, synthesizer: Synthesizer, count: int, seed: int = 0) -> SequenceSet:
        """The same samples every time, exactly as a user would get them."""
        spec, rng = synthesizer.spec, stream(seed, Purpose.SAMPLES)
        labels, lengths = spec.draw(count, rng)
        x, _, _, ticks = Batch.concatenate(
            synthesizer.batches(count, spec.steps, labels, lengths, rng)
        )
        x = x[..., : self.width]
        lengths = torch.full((count,), spec.steps) if lengths is None else lengths
        return SequenceSet(x.float() if self.kind == "images" else x, labels, lengths, ticks=ticks)


def _rows(data: Sequences) -> torch.Tensor:
    """Each row that a sequence covers, once."""
    return data.values[torch.from_numpy(data.covered())]
