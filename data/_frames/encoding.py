"""From a table to the matrix that its schema describes."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import pandas as pd

from seqwgan.data._frames import times as clock
from seqwgan.data._frames.categories import codes_of
from seqwgan.data._frames.timeline import time_columns
from seqwgan.data._readers.cells import as_floats, as_text, kind_of, read_numbers
from seqwgan.data._readers.dates import times_of_day
from seqwgan.data._readers.source import Source, listed, quoted
from seqwgan.data._readers.table import Table
from seqwgan.data._series import numbered_columns
from seqwgan.data._spreadsheet_text import unescaped
from seqwgan.data._tables.columns import Column, Floats, Rows
from seqwgan.data._tables.schema import DescribedSeries, Field, TableSchema, count_shown
from seqwgan.data._tables.structure import Structure


def encode(
    source: Source, table: Table, schema: TableSchema, structure: Structure
) -> DescribedSeries:
    """Another table, such as a test set or a history, as a run's own matrix.

    The released layouts of samples hold no dates or times, so those columns are then blank.
    """
    columns, learned = structure.columns, table.roles.learned
    shown = [column.name for column in columns[: count_shown(structure, schema)]]
    if len(learned) == len(shown) and numbered_columns(len(shown)) in (shown, learned):
        frame = table.frame[learned].set_axis(shown, axis=1)  # unnamed columns go by position
        table = dataclasses.replace(table, frame=frame)
    absent = [name for name in shown if name not in table.frame]
    if learned == numbered_columns(len(learned)) and shown == learned[: len(shown)] != learned:
        raise source.error(f"its columns are {listed(learned)}, not {listed(shown)}.")
    if absent:
        raise source.error(
            f"its columns are {listed(learned)}, but the run needs {listed(absent)}."
        )
    times = times_like(source, table, schema)
    values = encode_values(source, table, times, schema.fields, columns)
    if schema.timeline is not None and (count := len(columns) - values.shape[1]):
        extra = [np.full(len(values), np.nan)] * count
        if times is not None:
            extra = [cells for _, cells in time_columns(schema.timeline, "", times, table.spans)]
        values = np.column_stack([values, *extra])
    names = [column.name for column in columns]
    return DescribedSeries(values, names, table.spans, table.classes, structure, schema)


def times_like(source: Source, table: Table, schema: TableSchema) -> pd.Series | None:
    """The table's times, if it has the run's time columns."""
    own = {field.name for field in schema.fields if field.source == "time"}
    times = times_of(table)
    if schema.timeline is None or times is None or not own & set(table.roles.time):
        return None
    kind, wanted = {"M": "date", "m": "duration"}.get(times.dtype.kind), schema.timeline.scale.kind
    if (kind or "number") != wanted:
        raise source.error(f"its times must be {wanted}s, as the run's are. Convert them.")
    return times


def times_of(table: Table) -> pd.Series | None:
    """The reader only counts the rows of a clock that passes midnight, or of unsortable parts."""
    times, names = table.times, [name for name in table.roles.time if name in table.frame]
    if times is None or times.dtype.kind in "mM" or not names:
        return times
    if len(names) > 1:
        return None
    if kind_of(cells := table.frame[names[0]]) != "time of day":
        return times
    seconds, rows = times_of_day(as_text(cells)), Rows(table.spans)
    elapsed = rows.elapsed(np.diff(seconds, prepend=0) % clock.DAY)
    micros = ((seconds[table.spans.start][rows.span] + elapsed) * 1e6).round()
    return pd.Series(micros.astype(np.int64).astype("timedelta64[us]"), cells.index)


def encode_values(
    source: Source,
    table: Table,
    times: pd.Series | None,
    fields: Sequence[Field],
    columns: Sequence[Column],
) -> Floats:
    """(R, F), without the columns for the start and the gaps."""
    fields = [field for field in fields if field.source == "matrix"]
    values = np.full((len(fields), len(table.frame)), np.nan)
    for field in (field for field in fields if field.name in table.frame):
        cells, levels = cells_as_given(source, table, field.name), columns[field.position].levels
        if cells.isna().all():
            continue
        if levels and not _is_array(source):  # an array holds the positions of levels already
            values[field.position] = codes_of(cells, levels, field.pooled)
        elif field.scale is not None and field.scale.kind == "date":
            if (dates := clock.parsed_dates(cells, field.format)) is None:
                raise source.error(
                    f"column {quoted(field.name)} must hold dates, as the run's does."
                )
            first_rows = np.repeat(table.spans.start, table.spans.length)
            firsts = None if times is None else times.iloc[first_rows]
            ticks = clock.to_ticks(dates[0], field.scale) - clock.counted_from(field, times, firsts)
            values[field.position] = ticks.round(6 if field.scale.decimals else 0)
        elif kind_of(table.frame[field.name]) == "number":
            values[field.position] = as_floats(read_numbers(source, table.frame, field.name))
        else:
            raise source.error(f"column {quoted(field.name)} must hold numbers, as the run's does.")
    return values.T


def _is_array(source: Source) -> bool:
    return isinstance(source.data, dict) or bool({".npz", ".npy"} & set(source.path.suffixes))


def is_typed(source: Source) -> bool:
    """Whether its columns have dtypes of their own, which a text file's or a sheet's do not."""
    return source.data is not None or bool({".parquet", ".pq"} & set(source.path.suffixes))


def cells_as_given(source: Source, table: Table, name: str) -> pd.Series:
    """A DataFrame's column keeps its own type, even if the reader took its text for numbers."""
    cells, frame = table.frame[name], source.data
    if not isinstance(frame, pd.DataFrame):
        if cells.dtype.kind != "O" or pd.api.types.infer_dtype(cells) != "string":
            return cells
        texts = {text: unescaped(text.strip()) or None for text in cells.dropna().unique()}
        return cells if is_typed(source) else cells.map(texts).infer_objects()
    given = source.names.get(name)
    if cells.dtype.kind == "O" or source.options.interpolate or source.options.layout == "wide":
        return cells
    if not frame.columns.is_unique or given not in frame or frame[given].dtype.kind != "O":
        return cells
    return frame[given].iloc[cells.index].set_axis(cells.index).mask(cells.isna())
