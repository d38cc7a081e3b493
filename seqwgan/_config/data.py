"""From the config's `data` keys to series and training sequences."""

import dataclasses
import operator
from pathlib import Path
from typing import Any, NamedTuple

from seqwgan._config.factories import targets_of
from seqwgan._config.presets import load_config
from seqwgan._config.schema import Config, DataConfig
from seqwgan._errors import UserError
from seqwgan.data._images import IMAGE_SETS, load_images, locate
from seqwgan.data._preparing import Cutting, prepare, with_fields
from seqwgan.data._readers.source import Options, Source, listed, quoted
from seqwgan.data._sequences import DatasetSpec, Sequences
from seqwgan.data._series import Series, without_short_pieces
from seqwgan.data._sines import sines
from seqwgan.data._tables.schema import DescribedSeries
from seqwgan.data._tables.structure import Structure
from seqwgan.data._tables.summary import rules_note

MEMORY = "memory"  # the source of data that came from Python
_DIRECT_KEYS = (
    *("model.noise_size", "model.step_noise_size", "model.critic.level_size", "model.critic.score"),
    *(f"model.generator.{key}" for key in ("level_size", "anchors", "shaped", "calibrated")),
)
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
    if data.kinds is not None and data.name != "file":
        raise UserError("data.kinds is for your own data. Add data=file, or leave it out.")
    if data.ignore_rules is not None and data.name in IMAGE_SETS:
        raise UserError(f"data.ignore_rules is for series, not data={data.name}. Leave it out.")
    if data.reader_version == 1 and (data.kinds or data.ignore_rules):
        raise UserError("data.reader_version=1 finds no kinds or rules, so none can be set.")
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


def read_series(
    data: DataConfig, memory: InMemory | None = None, like: DatasetSpec | None = None
) -> tuple[Series, list[str]]:
    """Also returns the guesses that were made. With `like`, the matrix is that run's."""
    if data.path is None and memory is None:
        series = sines()
        if data.reader_version == 1:
            return series, []
        structure = Structure.find(series.values, series.spans, series.columns)
        structure = _without_rules(structure, data.ignore_rules)
        return DescribedSeries(**vars(series), structure=structure, table=None), []

    # These import pandas, which is slow.
    from seqwgan.data._frames import encoding, inference  # noqa: PLC0415
    from seqwgan.data._readers import formats  # noqa: PLC0415

    source = open_source(data, memory)
    if like is not None and like.structure is not None:
        table = formats.read_table(source)
        encoded = encoding.encode(source, table, like.schema, like.structure)
        return _for_windows(source, encoded), source.notes
    if like is not None or data.reader_version == 1:
        return formats.read_file(source), source.notes
    described = inference.describe_table(source, formats.read_table(source), data.kinds or ())
    structure = _without_rules(described.structure, data.ignore_rules)
    return _for_windows(source, dataclasses.replace(described, structure=structure)), source.notes


def _for_windows(source: Source, series: Series) -> Series:
    """A few gaps in a long series must not make its windows unequal in length."""
    spans = without_short_pieces(series.spans, source.options.window or 0)
    if pieces := len(series.spans.start) - len(spans.start):
        source.note(
            f"{pieces:,} piece(s) between gaps are shorter than data.window, so their "
            f"{len(series.values) - spans.length.sum():,} row(s) are left out."
        )
    return dataclasses.replace(series, spans=spans)


def open_source(data: DataConfig, memory: InMemory | None) -> Source:
    from seqwgan.data._readers.formats import memory_source  # noqa: PLC0415 (pandas is slow)

    options = Options(**{key: getattr(data, key) for key in _READING})
    if memory is not None:
        return memory_source(memory.data, options, memory.labels, memory.lengths)
    assert data.path is not None
    return Source(Path(data.path), options)


def _without_rules(structure: Structure, keys: list[str] | None) -> Structure:
    unwanted = []
    for key in keys or ():
        if not (matching := structure.matching(key)) and key != "all":
            known = [rule.key(structure.columns) for rule in structure.rules]
            alike = [name for name in known if set(name.split(":")) & set(key.split(":"))]
            hint = f"Did you mean {listed(alike)}?" if alike else "seqwgan inspect lists them."
            raise UserError(f"data.ignore_rules has {quoted(key)}, but no such rule holds. {hint}")
        unwanted += matching
    return structure.without(unwanted)


def load_data(config: Config, memory: InMemory | None = None) -> Sequences:
    data, labelled = config.data, config.model.conditional
    check_data_keys(data, memory)
    if data.name in IMAGE_SETS:
        if config.model.generator.kind == "autoregressive":
            raise UserError("model.generator.kind=autoregressive is for series. Leave it out.")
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
    notes += rules_note(series.structure) if isinstance(series, DescribedSeries) else []
    source = MEMORY if memory is not None else data.path or "generated"
    sequences = prepare(data.name, source, series, cutting(data), labelled=labelled)
    # A user's own networks and losses work with the direct generator.
    if config.model.generator.kind == "autoregressive" and not any(targets_of(config).values()):
        sequences = with_fields(sequences, series, cutting(data), clip=data.clip)
        notes += _unread_keys_note(config) if sequences.spec.fields else []
    return dataclasses.replace(sequences, notes=notes + sequences.notes)


def _unread_keys_note(config: Config) -> list[str]:
    """Names the keys that the user has set, and that only the direct generator reads."""
    presets = [load_config("file", {"experiment": name}) for name in (None, "smoke")]
    values = {key: operator.attrgetter(key) for key in _DIRECT_KEYS}
    keys = [key for key, value in values.items() if value(config) not in map(value, presets)]
    note = f"{', '.join(keys)} has no effect without model.generator.kind=direct."
    return [note.replace(" has ", " have ") if len(keys) > 1 else note] if keys else []
