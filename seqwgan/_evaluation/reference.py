"""The real data that samples are judged against, and samples in the same form."""

import dataclasses
import functools
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
import torch

from seqwgan._config.schema import DataConfig
from seqwgan._evaluation.scores.classifier import (
    RECIPE,
    Classifier,
    ImageClassifier,
    SeriesClassifier,
    cached,
    trained,
)
from seqwgan._evaluation.scores.convolutions import ConvolutionScorer, ImageScorer
from seqwgan._evaluation.scores.detection import MAX_SEQUENCES, Detector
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
from seqwgan.data.sequences import Sequences, fingerprint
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

    max_samples: ClassVar[int] = MAX_SERIES
    max_baseline_samples: ClassVar[int] = MAX_SEQUENCES
    max_expert_values: ClassVar[int | None] = None
    scorer: ClassVar[type[ConvolutionScorer]] = ConvolutionScorer

    @classmethod
    def of(cls, data: Sequences, config: DataConfig) -> "Reference":
        if data.spec.image_shape:
            return ImageReference(data, data.spec.schema, "images")
        is_windowed = config.window is not None
        kind: Kind = "entities" if data.has_ids and not is_windowed else "windows"
        return cls(data, data.spec.schema, kind, is_windowed)

    @property
    def columns(self) -> list[Column]:
        """Those that are checked and charted one by one."""
        return self.schema.columns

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
        training = self.training.with_values(self.training.values[:, :width])
        protected = self.training.protected
        training = dataclasses.replace(
            training, protected=None if protected is None else protected[:, :width]
        )
        schema = Schema(self.schema.columns[:width], rules)
        return dataclasses.replace(self, training=training, schema=schema)

    @functools.cached_property
    def standardise(self) -> Standardiser:
        has_levels = any(column.is_category for column in self.schema.columns)
        rows = _rows(self.training) if has_levels else None
        return Standardiser(
            self.schema.columns, rows, MAX_TOKENS if self.schema.tokens else MAX_LEVELS
        )

    def detector(self, real: SequenceSet, count: int) -> Detector:
        x, lengths = real.x[:count].numpy(), real.lengths[:count].numpy()
        return Detector(real, Summariser(self.kind, x, lengths, self.columns), count)

    def classifier(self) -> Classifier:
        spec = self.training.spec
        return SeriesClassifier(spec.steps, self.standardise.width, len(spec.classes))

    def expert(self, real: SequenceSet, cache: Path) -> Classifier:
        """The classifier that has learned from these standardised sequences."""
        return trained(self.classifier, real)

    def held_out_problem(self) -> str | None:
        """Names a held-out value so large that it can only be a mistake or a code."""
        if self.training.held_out is None or not self.columns:
            return None
        values, parts = self.training.values.numpy(), (self.training, self.training.held_out)
        (lows, highs), unseen = (
            [
                f.reduce(values, where=part.covered()[:, None], initial=np.nan)
                for f in (np.fmin, np.fmax)
            ]
            for part in parts
        )
        for column, low, high, *ends in zip(
            self.schema.columns, lows, highs, *unseen, strict=False
        ):
            if abs((value := max(ends, key=abs)) - low) > MAX_DEVIATIONS * (high - low) > 0:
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
        x, _, _, ticks = Batch.concatenate(
            synthesizer.batches(count, spec.steps, labels, lengths, rng)
        )
        x = x[..., : self.width]
        lengths = torch.full((count,), spec.steps) if lengths is None else lengths
        return SequenceSet(
            torch.from_numpy(x.numpy().astype(spec.dtype, copy=False)), labels, lengths, ticks=ticks
        )


class ImageReference(Reference):
    max_samples = max_baseline_samples = MAX_TO_TEACH
    max_expert_values, scorer = 1 << 26, ImageScorer

    @property
    def columns(self) -> list[Column]:
        return []

    def detector(self, real: SequenceSet, count: int) -> Detector:
        shape = self.training.spec.image_shape
        return Detector(real, ImageSummariser(real.x[:count].numpy(), shape), count)

    def classifier(self) -> Classifier:
        return ImageClassifier(self.training.spec.image_shape, len(self.training.spec.classes))

    def expert(self, real: SequenceSet, cache: Path) -> Classifier:
        name = f"{fingerprint(real.x.numpy())}-{self.training.spec.fingerprint}-{RECIPE}.pt"
        return cached(self.classifier, real, cache / name)


def _rows(data: Sequences) -> torch.Tensor:
    """Each row that a sequence covers, once."""
    return data.values[torch.from_numpy(data.covered())]
