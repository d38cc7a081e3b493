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


def read_sequences(given: Path | InMemory, config: DataConfig, data: Sequences) -> Sequences:
    """Without the classes that protection has left out of `data`."""
    spec = data.spec
    series, name = read_like(spec, config, given), given if isinstance(given, Path) else MEMORY
    values, spans = torch.tensor(series.values), series.spans
    spans = windows(without_short_pieces(spans, config.window or 0), config.window, config.stride)
    if len(spans.start) < 2:
        raise DataError(
            f"{name}: it holds one sequence, and many are needed. Give a table an id column."
        )
    if not (series.classes and spec.classes):
        return Sequences.of(values, spans, dataclasses.replace(spec, classes=[]), series.ticks)
    known = [*spec.classes, *data.left_out_labels]
    if unknown := [label for label in series.classes if label not in known]:
        raise DataError(f"{name}: it has the labels {listed(unknown)}, not {listed(spec.classes)}.")
    labels = np.array([known.index(label) for label in series.classes])[spans.label]
    spans = spans._replace(label=labels).select(labels < len(spec.classes))
    if len(spans.start) < 2:
        raise DataError(f"{name}: it holds only classes that protection left out of the run.")
    return Sequences.of(values, spans, spec, series.ticks)
