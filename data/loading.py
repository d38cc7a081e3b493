"""From the config's `data` keys to series and training sequences."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from seqwgan._config.schema import IMAGE_SETS, Config, DataConfig, ReadingConfig
from seqwgan._config.validation import keys_of
from seqwgan._errors import DataError, UserError
from seqwgan.data.images import as_images, load_images, load_pictures
from seqwgan.data.inputs import InMemory
from seqwgan.data.pictures import pixels_like
from seqwgan.data.private.protocol import PrivateData
from seqwgan.data.rules import Changes
from seqwgan.data.schema import Column, Schema
from seqwgan.data.sequences import Sequences
from seqwgan.data.sines import sines
from seqwgan.data.spans import ENOUGH_ENTITIES, Floats, Spans, equal_spans
from seqwgan.data.spec import DatasetSpec

if TYPE_CHECKING:
    from seqwgan.data.read import Table

MEMORY = "memory"  # the source of data that came from Python
# With their defaults. data.bundled is not here, since experiment=smoke sets it for any data.
_IMAGE_KEYS = {
    "root": None,
    "keep_labels": None,
    "pixels_per_step": 28,
    "image_size": 28,
    "mirror": None,
    "timeout": 15,
}
_PICTURES = (*IMAGE_SETS, "images")
_WINDOW = 48


def check_data_keys(data: DataConfig, memory: InMemory | None = None) -> None:
    """A key that the chosen data would ignore is a mistake."""
    is_own, is_image = data.name in ("file", "images"), data.name in _PICTURES
    for_files = ["kinds", *keys_of(ReadingConfig)] if data.name != "file" else []
    for key in for_files if is_own else ["path", *for_files]:
        if getattr(data, key) != getattr(ReadingConfig, key, None):
            raise UserError(f"data.{key} is for your own data. Add data=file, or leave it out.")
    for key in ("ignore_rules", "known_columns") if is_image else ():
        if getattr(data, key) is not None:
            raise UserError(f"data.{key} is for series, not data={data.name}. Leave it out.")
    if is_own and data.path is None and memory is None:
        example = "mine.csv" if data.name == "file" else "FOLDER"
        raise UserError(f"data={data.name} needs data.path, such as data.path={example}.")
    for key, default in _IMAGE_KEYS.items() if data.name not in IMAGE_SETS else ():
        if getattr(data, key) != default and not (is_image and key == "image_size"):
            kind = "MNIST and Fashion-MNIST" if is_image else "image sets"
            raise UserError(f"data.{key} is for {kind}, not data={data.name}. Leave it out.")
    if data.name in IMAGE_SETS and data.image_size not in (28, 14, 7, 4):
        raise UserError(f"data.image_size must be 28, 14, 7 or 4, not {data.image_size}.")
    if data.name in IMAGE_SETS and (pixels := (data.image_size or 0) ** 2) % data.pixels_per_step:
        raise UserError(f"data.pixels_per_step must divide {pixels}, as {data.image_size} does.")
    if data.window is None and data.stride != 1:
        raise UserError("data.stride is the distance between windows, so it needs data.window.")


def read_data(
    config: DataConfig,
    memory: InMemory | None = None,
    *,
    has_gaps: bool = False,
    is_private: bool = False,
) -> "Table":
    """With `has_gaps`, a blank row may be a step whose values are all missing."""
    from seqwgan.data.read import Source, open_source, read_table  # noqa: PLC0415 (pandas is slow)

    if config.name == "sines":
        return read_table(Source(Path("Sines"), config, sines()))
    given = memory or Path(str(config.path))
    return read_table(open_source(given, config, comes_back=has_gaps, is_private=is_private))


def size_to_fill(config: DataConfig, memory: InMemory | None) -> tuple[int | None, int]:
    """A window, and the number of rows. A set of short sequences needs no window."""
    table = read_data(dataclasses.replace(config, window=_WINDOW), memory, has_gaps=True)
    lengths = np.bincount(table.spans.owner, table.spans.length)
    if len(lengths) >= ENOUGH_ENTITIES and (lengths.max() <= 4 * _WINDOW or not table.roles.id):
        return None, len(table.frame)
    return int(np.clip(lengths.max() // 20, min(8, lengths.max()), _WINDOW)), len(table.frame)


class Series(NamedTuple):
    """Rows that were read like a run's own."""

    values: Floats  # the schema's matrix: series after series, in time order
    spans: Spans
    classes: list[str]  # empty without labels
    ticks: Floats | None  # the time of each row


def read_like(
    spec: DatasetSpec, config: DataConfig, given: Path | InMemory, *, is_history: bool = False
) -> Series:
    """Reads a history, samples or test data as the run of `spec` and `config` read its own.

    It may lack the columns that the run does not learn, and may be laid out as samples are.
    """
    from seqwgan.data.own_table import matrix_of, read_for  # noqa: PLC0415 (pandas is slow)
    from seqwgan.data.schema import frames  # noqa: PLC0415

    if spec.image_shape and (given.is_dir() if isinstance(given, Path) else np.ndim(given[0]) == 4):
        images, labels, _ = pixels_like(given, spec)
        classes, codes = np.unique(labels or [""] * len(images), return_inverse=True)
        values = (images / 255).reshape(-1, spec.features).numpy()
        return Series(values, equal_spans(codes, spec.steps), classes.tolist() * bool(labels), None)
    schema, table = spec.schema, read_for(spec.schema, config, given)
    if spec.image_shape:  # whose pixels may be cut into steps in another way
        pixels = frames.to_matrix(Schema([Column(name) for name in table.roles.learned]), table)
        values, spans = as_images(pixels, table.spans, spec, table.source.error)
        return Series(values, spans, table.classes, None)
    if is_history:
        frames.check_history(schema, table, Changes(schema).fixed)
    values, ticks = matrix_of(schema, table), frames.ticks_of(schema, table)
    return Series(values, table.spans, table.classes, ticks)


def load_data(
    config: Config, memory: InMemory | None = None, stored: DatasetSpec | None = None
) -> Sequences:
    """With `stored`, the data is split and its columns are read as by that run."""
    if stored and stored.noisy:
        data = (private := open_private(config, memory)).for_judges(stored)
        spec = dataclasses.replace(data.spec, fingerprint=private.fingerprint)
        return dataclasses.replace(data, spec=spec)
    return open_data(config, memory)(stored)


def open_data(config: Config, memory: InMemory | None) -> Callable[[DatasetSpec | None], Sequences]:
    """Reads the data once, and returns what prepares it like any `stored` run."""
    check_data_keys(how := config.data, memory)
    if how.name in _PICTURES:
        return lambda _: _load_images(config, memory)
    from seqwgan.data.preparing import prepare, usable_spans, why_untrainable  # noqa: PLC0415

    table, source = read_data(how, memory, has_gaps=config.fills), _source(how, memory)
    if reason := why_untrainable(usable_spans(table, how.window), how.window):
        is_text = table.frame.shape[1] == 1 and not (table.numbers or table.tokens)
        raise DataError(reason + " If each line is a sequence, set data.layout=text." * is_text)

    def prepared(stored: DatasetSpec | None) -> Sequences:
        data = prepare(table, how, source, labelled=config.model.conditional, stored=stored)
        if data.question and stored is None:
            raise UserError(data.question)
        return data

    return prepared


def open_private(config: Config, memory: InMemory | None = None) -> PrivateData:
    """Reads the data of a run that has a privacy.epsilon. None of it is held out."""
    from seqwgan.data.private.images import PrivateImages  # noqa: PLC0415 (pandas is slow)
    from seqwgan.data.private.tables import PrivateTable  # noqa: PLC0415

    check_data_keys(config.data, memory)
    config = dataclasses.replace(config, data=dataclasses.replace(config.data, holdout=0))
    data: PrivateData
    if config.data.name in _PICTURES:
        data = PrivateImages(config, _load_images(config, memory))
    else:
        table = read_data(config.data, memory, is_private=True)
        data = PrivateTable(config, table, _source(config.data, memory))
    if data.entities < ENOUGH_ENTITIES:
        raise UserError(
            f"Differential privacy hides one entity among many, but this data has {data.entities}. "
            "The windows of a long series all belong to it, so they cannot hide it. If the table "
            "holds many people, name their column as data.id_column."
        )
    return data


def _source(config: DataConfig, memory: InMemory | None) -> str:
    return MEMORY if memory is not None else config.path or "generated"


def _load_images(config: Config, memory: InMemory | None) -> Sequences:
    how, labelled, is_private = config.data, config.model.conditional, bool(config.privacy.epsilon)
    if how.name in IMAGE_SETS:
        return load_images(how, labelled=labelled)
    given, source = memory or Path(str(how.path)), _source(how, memory)
    return load_pictures(how, given, source, labelled=labelled, is_private=is_private)
