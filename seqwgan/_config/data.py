"""From the config's `data` keys to series and training sequences."""

import dataclasses
from pathlib import Path
from typing import Any, NamedTuple

from seqwgan._config.schema import Config, DataConfig
from seqwgan._errors import UserError
from seqwgan.data._images import IMAGE_SETS, load_images, locate
from seqwgan.data._preparing import Cutting, prepare
from seqwgan.data._readers.source import Options, Source
from seqwgan.data._sequences import Sequences
from seqwgan.data._series import Series
from seqwgan.data._sines import sines

MEMORY = "memory"  # the source of data that came from Python
_READING = [field.name for field in dataclasses.fields(Options)]
# With their defaults. data.bundled is not here, since experiment=smoke sets it for any data.
_IMAGE_KEYS = {
    "root": None,
    "keep_labels": None,
    "pixels_per_step": 28,
    "image_size": 28,
    "mirror": None,
    "timeout": 15,
}


class InMemory(NamedTuple):
    """Data from Python, in place of data.path: a DataFrame, or an array of (N, T, F)."""

    data: Any
    labels: Any = None
    lengths: Any = None


def check_data_keys(data: DataConfig, memory: InMemory | None = None) -> None:
    """A key that the chosen data would ignore is a mistake."""
    for key in ("path", *_READING) if data.name != "file" else ():
        if key != "reader_version" and getattr(data, key) != getattr(Options, key, None):
            raise UserError(f"data.{key} is for your own data. Add data=file, or leave it out.")
    if data.name == "file" and data.path is None and memory is None:
        raise UserError("data=file needs data.path, such as data.path=mine.csv.")
    for key, default in _IMAGE_KEYS.items() if data.name not in IMAGE_SETS else ():
        if getattr(data, key) != default and data.reader_version > 1:
            raise UserError(f"data.{key} is for image sets, not data={data.name}. Leave it out.")
    if (pixels := data.image_size**2) % data.pixels_per_step:
        raise UserError(f"data.pixels_per_step must divide {pixels}, as {data.image_size} does.")
    if data.window is None and data.stride != 1:
        raise UserError("data.stride is the distance between windows, so it needs data.window.")


def cutting(data: DataConfig) -> Cutting:
    return Cutting(data.window, data.stride, data.holdout)


def read_series(data: DataConfig, memory: InMemory | None = None) -> tuple[Series, list[str]]:
    """Also returns the guesses that were made."""
    if data.path is None and memory is None:
        return sines(), []
    from seqwgan.data._readers import formats  # noqa: PLC0415 (pandas is slow to import)

    options = Options(**{key: getattr(data, key) for key in _READING})
    if memory is not None:
        return formats.read_memory(memory.data, options, memory.labels, memory.lengths)
    assert data.path is not None
    source = Source(Path(data.path), options)
    return formats.read_file(source), source.notes


def load_data(config: Config, memory: InMemory | None = None) -> Sequences:
    data, labelled = config.data, config.model.conditional
    check_data_keys(data, memory)
    if data.name in IMAGE_SETS:
        folder = locate(
            data.name, data.root, bundled=data.bundled, mirror=data.mirror, timeout=data.timeout
        )
        return load_images(
            data.name,
            folder,
            pixels_per_step=data.pixels_per_step,
            labelled=labelled,
            holdout=data.holdout,
            keep_labels=data.keep_labels,
            size=data.image_size,
        )
    series, notes = read_series(data, memory)
    source = MEMORY if memory is not None else data.path or "generated"
    sequences = prepare(data.name, source, series, cutting(data), labelled=labelled)
    return dataclasses.replace(sequences, notes=notes + sequences.notes)
