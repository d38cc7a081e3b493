"""From the config's `data` keys to series and training sequences."""

import dataclasses
from pathlib import Path

from seqwgan._config.schema import IMAGE_SETS, Config, DataConfig, ReadingConfig
from seqwgan._config.validation import keys_of
from seqwgan._errors import UserError
from seqwgan.data.images import load_images
from seqwgan.data.inputs import InMemory
from seqwgan.data.preparing import prepare
from seqwgan.data.schema import Column, Schema, calendar_note, rules_note
from seqwgan.data.sequences import DatasetSpec, Sequences, Series
from seqwgan.data.sines import sines
from seqwgan.data.spans import without_short_pieces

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


def check_data_keys(data: DataConfig, memory: InMemory | None = None) -> None:
    """A key that the chosen data would ignore is a mistake."""
    for key in ("path", "kinds", *keys_of(ReadingConfig)) if data.name != "file" else ():
        if getattr(data, key) != getattr(ReadingConfig, key, None):
            raise UserError(f"data.{key} is for your own data. Add data=file, or leave it out.")
    for key in ("ignore_rules", "known_columns") if data.name in IMAGE_SETS else ():
        if getattr(data, key) is not None:
            raise UserError(f"data.{key} is for series, not data={data.name}. Leave it out.")
    if data.name == "file" and data.path is None and memory is None:
        raise UserError("data=file needs data.path, such as data.path=mine.csv.")
    for key, default in _IMAGE_KEYS.items() if data.name not in IMAGE_SETS else ():
        if getattr(data, key) != default:
            raise UserError(f"data.{key} is for image sets, not data={data.name}. Leave it out.")
    if (pixels := data.image_size**2) % data.pixels_per_step:
        raise UserError(f"data.pixels_per_step must divide {pixels}, as {data.image_size} does.")
    if data.window is None and data.stride != 1:
        raise UserError("data.stride is the distance between windows, so it needs data.window.")


def read_series(
    config: DataConfig, memory: InMemory | None = None, stored: Schema | None = None
) -> tuple[Series, list[str]]:
    """Also returns the guesses that were made. `stored` is of a run that has read it before."""
    notes, ignored = list[str](), config.ignore_rules or ()
    known = config.known_columns or ()
    if config.name == "file":
        from seqwgan.data.read import open_source, read_table  # noqa: PLC0415 (pandas is slow)
        from seqwgan.data.schema.frames import describe_table, ticks_of  # noqa: PLC0415

        table = read_table(open_source(memory or Path(str(config.path)), config))
        schema, values = describe_table(table, config.kinds or (), ignored, stored, known)
        spans, notes = without_short_pieces(table.spans, config.window or 0), table.source.notes
        if pieces := len(table.spans.start) - len(spans.start):
            notes.append(
                f"{pieces:,} piece(s) between gaps are shorter than data.window, so their "
                f"{len(values) - spans.length.sum():,} row(s) are left out."
            )
        ticks, notes = ticks_of(schema, table), notes + calendar_note(schema)
        series = Series(values, spans, table.classes, schema, table.roles.id is not None, ticks)
    else:
        series = sines()
        schema = series.schema.ignoring(ignored).with_known(known)
    return dataclasses.replace(series, schema=schema), notes


def read_like(
    spec: DatasetSpec, config: DataConfig, given: Path | InMemory, *, is_history: bool = False
) -> Series:
    """Reads a history, samples or test data as the run of `spec` and `config` read its own.

    It may lack the columns that the run does not learn, and may be laid out as samples are.
    """
    from seqwgan.data.read import open_source, read_table  # noqa: PLC0415 (pandas is slow)
    from seqwgan.data.schema import frames  # noqa: PLC0415

    schema, options = spec.schema, frames.options_like(spec.schema, config)
    expected = [column.name for column in schema.columns if not column.is_timing]
    table = read_table(open_source(given, options, expected))
    if spec.image_shape:  # whose pixels may be cut into steps in another way
        schema = Schema([Column(name) for name in table.roles.learned])
    if is_history:
        frames.check_history(schema, table)
    values, ticks = frames.to_matrix(schema, table), frames.ticks_of(schema, table)
    return Series(values, table.spans, table.classes, schema, table.roles.id is not None, ticks)


def load_data(
    config: Config, memory: InMemory | None = None, stored: Schema | None = None
) -> Sequences:
    """With `stored`, the columns are taken for what that run took them for."""
    data, labelled = config.data, config.model.conditional
    check_data_keys(data, memory)
    if data.name in IMAGE_SETS:
        return load_images(data, labelled=labelled)
    series, notes = read_series(data, memory, stored)
    source = MEMORY if memory is not None else data.path or "generated"
    sequences = prepare(data.name, source, series, data, labelled=labelled)
    return dataclasses.replace(sequences, notes=notes + rules_note(series.schema) + sequences.notes)
