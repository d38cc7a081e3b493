"""Another tool's samples, or more real data, as sequences that match a run's own."""

import dataclasses
from pathlib import Path

import numpy as np
import torch

from seqwgan._config.schema import DataConfig
from seqwgan._errors import DataError, listed
from seqwgan.data.inputs import InMemory
from seqwgan.data.loading import MEMORY, read_like
from seqwgan.data.sequences import Sequences
from seqwgan.data.spans import windows, without_short_pieces
from seqwgan.data.spec import DatasetSpec


def read_sequences(given: Path | InMemory, config: DataConfig, spec: DatasetSpec) -> Sequences:
    series, name = read_like(spec, config, given), given if isinstance(given, Path) else MEMORY
    values, spans = torch.tensor(series.values), series.spans
    spans = windows(without_short_pieces(spans, config.window or 0), config.window, config.stride)
    if len(spans.start) < 2:
        raise DataError(
            f"{name}: it holds one sequence, and many are needed. Give a table an id column."
        )
    if not (series.classes and spec.classes):
        return Sequences.of(values, spans, dataclasses.replace(spec, classes=[]), series.ticks)
    if unknown := [label for label in series.classes if label not in spec.classes]:
        raise DataError(f"{name}: it has the labels {listed(unknown)}, not {listed(spec.classes)}.")
    positions = np.array([spec.classes.index(label) for label in series.classes])
    return Sequences.of(values, spans._replace(label=positions[spans.label]), spec, series.ticks)
