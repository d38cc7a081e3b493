"""The real data that samples are judged against, and samples in the same form."""

import dataclasses
import functools
from dataclasses import dataclass

import numpy as np
import torch

from seqwgan._config.schema import DataConfig
from seqwgan._evaluation.detection import Detector
from seqwgan._evaluation.features import MAX_DEVIATIONS, Kind
from seqwgan._evaluation.sets import Set
from seqwgan._evaluation.standardiser import Standardiser
from seqwgan._sampling.sampler import Sampler
from seqwgan.data._sequences import Sequences
from seqwgan.data._series import Spans
from seqwgan.data._tables.columns import Column
from seqwgan.data._tables.structure import Structure


@dataclass(frozen=True)
class Reference:
    """Series are in the data's units, with NaN for a blank. Pixels go from -1 to 1."""

    training: Sequences  # with its held-out part
    structure: Structure
    kind: Kind
    is_windowed: bool = False

    @classmethod
    def of(cls, data: Sequences, config: DataConfig) -> "Reference":
        data, series = data.to(torch.device("cpu")), data.series
        if series is None:
            return cls(data, Structure([Column(name) for name in data.spec.columns], []), "images")
        values = torch.from_numpy(np.require(series.values, requirements=["C", "W"]))
        structure = data.spec.structure or Structure.find(
            series.values, series.spans, series.columns
        )
        is_windowed = config.window is not None
        is_table = config.id_column is not None and not is_windowed
        kind: Kind = "entities" if is_table else "windows"
        return cls(_with_values(data, values), structure, kind, is_windowed)

    @property
    def width(self) -> int:
        return len(self.structure.columns)

    def without_times(self) -> "Reference":
        """Only the columns of `Samples.x`, which come first."""
        width = len(self.training.spec.value_columns)
        rules = [rule for rule in self.structure.rules if max(rule.columns) < width]
        return dataclasses.replace(
            self,
            training=_with_values(self.training, self.training.values[:, :width]),
            structure=Structure(self.structure.columns[:width], rules),
        )

    @functools.cached_property
    def standardise(self) -> Standardiser:
        if self.kind == "images":
            return Standardiser(self.structure.columns, self.training.values, is_image=True)
        return Standardiser(self.structure.columns, _rows(self.training))

    def detector(self, real: Set, count: int) -> Detector:
        shape = self.training.spec.image_shape
        columns = [] if shape else self.structure.columns
        return Detector(real, self.kind, columns, image_shape=shape, count=count)

    def held_out_problem(self) -> str | None:
        """Names a held-out value so large that it can only be a mistake or a code."""
        if self.training.held_out is None or self.kind == "images":
            return None
        rows, known = _rows(self.training.held_out), _rows(self.training)
        for k, column in enumerate(self.structure.columns):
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

    def sample(self, sampler: Sampler, count: int) -> Set:
        """The same samples every time, exactly as a user would get them."""
        draw = sampler._draw(count, None, None, seed=0)
        x = torch.cat([batch.x[..., : self.width] for batch in draw.batches()])
        lengths = torch.full((count,), draw.steps) if draw.lengths is None else draw.lengths
        return Set(2 * x.float() - 1 if self.kind == "images" else x, draw.labels, lengths)


def _with_values(data: Sequences, values: torch.Tensor) -> Sequences:
    held_out = data.held_out and dataclasses.replace(data.held_out, values=values)
    return dataclasses.replace(data, values=values, held_out=held_out)


def _rows(data: Sequences) -> torch.Tensor:
    """Each row that a sequence covers, once."""
    starts, labels = data.starts.numpy(), data.labels.numpy()
    is_covered = Spans(starts, data.lengths.numpy(), labels, starts).covers(len(data.values))
    return data.values[torch.from_numpy(is_covered)]
