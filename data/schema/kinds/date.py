"""Dates other than the time.

One is learned as its distance from the row's time, so that a discharge follows its admission. A
static one counts from its sequence's first time.
"""

import numpy as np
import pandas as pd

from seqwgan._config.schema import DATE_ORDERS
from seqwgan._errors import quoted
from seqwgan.data.read import Table, date_readings, kind_of
from seqwgan.data.schema.column import Column
from seqwgan.data.schema.dtypes import typed_like
from seqwgan.data.schema.sampled_rows import SampledRows
from seqwgan.data.schema.ticks import from_ticks, scale_of, to_ticks
from seqwgan.data.schema.time_formats import date_order_of, format_of, times_as_cells
from seqwgan.data.spans import Floats


def infer(table: Table, name: str, order: str | None) -> Column | None:
    """None unless it holds dates that can be written alike. `order` is that of the time column."""
    source, cells, times = table.source, table.frame[name], table.times
    dates, format = _read(cells, order), None
    if dates is None:
        return None
    if cells.dtype.kind != "M" and not (format := format_of(cells[dates.notna()], dates.dropna())):
        return None
    scale, since = scale_of(dates, by_calendar=False), None
    if times is not None and times.dtype.kind == "M":
        ticks = to_ticks(dates, scale)
        if np.array_equal(ticks, to_ticks(times, scale)):
            source.note(f"Column {quoted(name)} repeats the time, and is not learned.")
            is_day = format is None and scale.unit == "day"
            return typed_like(source, name, "time", cells, format="%Y-%m-%d" if is_day else format)
        if table.rows.differs_from_first(ticks).any():
            since = "row"
        elif source.options.window is None:
            since = "first"
    source.note(f"Column {quoted(name)} holds dates, which only samples as tables have.")
    return typed_like(source, name, "date", cells, scale=scale, format=format, since=since)


def encode(column: Column, table: Table) -> Floats:
    assert column.scale is not None
    if (dates := _read(table.frame[column.name], date_order_of(column.format))) is None:
        raise table.source.error(
            f"column {quoted(column.name)} must hold dates, as the run's does."
        )
    ticks = to_ticks(dates, column.scale)
    if column.since is not None:
        if table.times is None:
            return np.full(len(ticks), np.nan)
        origins = to_ticks(table.times, column.scale)
        ticks -= origins if column.since == "row" else origins[table.spans.start][table.rows.span]
    return ticks.round(6 if column.scale.decimals else 0)


def decode(column: Column, rows: SampledRows) -> pd.Series:
    assert column.scale is not None
    ticks = rows.values(column)
    if column.since is not None:
        origins = rows.times if column.since == "row" else rows.first_times
        ticks = ticks + to_ticks(origins, column.scale)
    return times_as_cells(column, from_ticks(ticks, column.scale))


def _read(cells: pd.Series, order: str | None) -> pd.Series | None:
    """In `order` if that fits. Otherwise the month comes first, unless the parts have dots."""
    if cells.dtype.kind == "M":
        return cells
    if pd.api.types.infer_dtype(cells) not in ("string", "date") or kind_of(cells) != "date":
        return None
    usual = "dmy" if str(cells.dropna().iloc[0]).count(".") >= 2 else "mdy"
    return next(date_readings(cells, (order or usual, usual, *DATE_ORDERS)), None)
