"""From the config's `data` keys to series and training sequences."""

import dataclasses
from pathlib import Path

from seqwgan._config.schema import Config, DataConfig
from seqwgan._errors import UserError
from seqwgan.data._images import IMAGE_SETS, load_images, locate
from seqwgan.data._preparing import Cutting, prepare
from seqwgan.data._readers.source import Options, Source
from seqwgan.data._sequences import Sequences
from seqwgan.data._series import Series
from seqwgan.data._sines import sines

_READING = [field.name for field in dataclasses.fields(Options)]


def check_data_keys(data: DataConfig) -> None:
    """A key that the chosen data would ignore is a mistake."""
    for key in ("path", *_READING) if data.name != "file" else ():
        if getattr(data, key) is not None and getattr(data, key) is not False:
            raise UserError(f"data.{key} is for your own data. Add data=file, or leave it out.")
    if data.name == "file" and data.path is None:
        raise UserError("data=file needs data.path, such as data.path=mine.csv.")
    for key in ("root", "keep_labels") if data.name not in IMAGE_SETS else ():
        if getattr(data, key) is not None:
            raise UserError(f"data.{key} is for image sets, not data={data.name}. Leave it out.")
    if (pixels := data.image_size**2) % data.pixels_per_step:
        raise UserError(f"data.pixels_per_step must divide {pixels}, as {data.image_size} does.")
    if data.window is None and data.stride != 1:
        raise UserError("data.stride is the distance between windows, so it needs data.window.")


def cutting(data: DataConfig) -> Cutting:
    return Cutting(data.window, data.stride, data.holdout)


def read_series(data: DataConfig) -> tuple[Series, list[str]]:
    """Also returns the guesses that were made."""
    if data.path is None:
        return sines(), []
    from seqwgan.data._readers.formats import read_file  # noqa: PLC0415 (pandas is slow to import)

    source = Source(Path(data.path), Options(**{key: getattr(data, key) for key in _READING}))
    return read_file(source), source.notes


def load_data(config: Config) -> Sequences:
    data, labelled = config.data, config.model.conditional
    check_data_keys(data)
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
    series, notes = read_series(data)
    source = data.path or "generated"
    sequences = prepare(data.name, source, series, cutting(data), labelled=labelled)
    return dataclasses.replace(sequences, notes=notes + sequences.notes)
