"""Reads another tool's samples, or more real data, to match a run's own."""

import contextlib
import dataclasses
from pathlib import Path

import numpy as np
import torch

from seqwgan._config.data import MEMORY, InMemory, read_series
from seqwgan._config.schema import DataConfig
from seqwgan._evaluation.reference import Reference
from seqwgan.data._readers.source import Options, Source, listed
from seqwgan.data._sequences import DataError, DatasetSpec, Sequences
from seqwgan.data._series import Series, equal_spans, numbered_columns, windows
from seqwgan.data._transforms import ImageTransform

MAX_VALUE = 1e150  # so that squares stay finite


def read_like(path: Path | InMemory, config: DataConfig, reference: Reference) -> Sequences:
    """In the same form as the reference."""
    data = reference.training.spec
    source = Source(path if isinstance(path, Path) else Path(MEMORY))
    series = _read(source, path, config, data)
    spans = windows(series.spans, config.window, config.stride)
    if len(spans.start) < 2:
        raise source.error("it holds one sequence, and many are needed. Give a table an id column.")
    is_labelled = bool(series.classes and data.classes)
    if is_labelled:
        if unknown := [name for name in series.classes if name not in data.classes]:
            raise source.error(f"it has the labels {listed(unknown)}, not {listed(data.classes)}.")
        positions = np.array([data.classes.index(name) for name in series.classes])
        spans = spans._replace(label=positions[spans.label])
    values = torch.tensor(series.values).clamp(-MAX_VALUE, MAX_VALUE)
    if reference.kind == "images":
        values = 2 * values.float() - 1
    return Sequences.of(
        values, spans, data if is_labelled else dataclasses.replace(data, classes=[])
    )


def _read(source: Source, path: Path | InMemory, config: DataConfig, data: DatasetSpec) -> Series:
    """With the run's settings if they fit the file, and else with none."""

    def read(config: DataConfig) -> Series:
        series, _ = read_series(config, memory, like=data)
        if isinstance(data.transform, ImageTransform):
            return _as_images(source, series, data)
        return _as_series(source, series, data) if data.structure is None else series

    memory = path if isinstance(path, InMemory) else None
    config = dataclasses.replace(config, path=str(path) if memory is None else None)
    plain = Options(window=config.window, reader_version=config.reader_version)
    with contextlib.suppress(DataError):
        return read(config)
    if config.label_column is not None:  # samples may come without labels
        with contextlib.suppress(DataError):
            return read(dataclasses.replace(config, label_column=None))
    return read(dataclasses.replace(config, **dataclasses.asdict(plain)))


def _as_series(source: Source, series: Series, data: DatasetSpec) -> Series:
    """Columns are matched by name, or by position where they have none."""
    is_unnamed = data.columns == numbered_columns(data.features)
    if set(series.columns) >= set(data.columns) and not is_unnamed:
        order = [series.columns.index(name) for name in data.columns]
        return dataclasses.replace(series, values=series.values[:, order])
    is_unnamed |= series.columns == numbered_columns(data.features)
    if is_unnamed and len(series.columns) == data.features:
        return series
    raise source.error(f"its columns are {listed(series.columns)}, not {listed(data.columns)}.")


def _as_images(source: Source, series: Series, data: DatasetSpec) -> Series:
    values, spans, pixels = series.values, series.spans, data.steps * data.features
    if (spans.length * values.shape[1] != pixels).any():
        raise source.error(f"each of its sequences must hold the {pixels} pixels of one image.")
    if values.min() < -0.25 or values.max() > 1.25:
        found = f"{values.min():g} to {values.max():g}"
        raise source.error(f"pixels must go from 0 to 1, but go from {found}.")
    values, spans = values.reshape(-1, data.features), equal_spans(spans.label, data.steps)
    return dataclasses.replace(series, values=values, spans=spans)
