"""Dates other than the time.

One is learned as its distance from the row's time, so that a discharge follows its admission. A
static one counts from its sequence's first time.
"""

import numpy as np
import pandas as pd

from seqwgan._errors import quoted
from seqwgan.data.read import Table, kind_of
from seqwgan.data.schema.column import Column
from seqwgan.data.schema.dtypes import typed_like
from seqwgan.data.schema.kinds import marker
from seqwgan.data.schema.sampled_rows import SampledRows
from seqwgan.data.schema.ticks import from_ticks, scale_of, to_ticks
from seqwgan.data.schema.time_formats import as_dates, noted_format, read_dates, times_as_cells
from seqwgan.data.spans import Floats


def infer(table: Table, name: str, order: str | None) -> Column | None:
    """None unless it holds dates. `order` is that of the time column."""
    source, cells, times = table.source, table.frame[name], table.times
    is_date = name in table.roles.dates or kind_of(cells) == "date"
    if not is_date or (dates := as_dates(cells, order)) is None:
        return None
    markers = marker.find_markers(table, name, dates)
    which, since = marker.positions(markers, dates), None
    if dates[which < 0].isna().all():  # a few fixed dates, which are learned as they are
        markers, times = [], None
    else:
        dates = dates.mask(which >= 0)
    scale, format = scale_of(dates, skips_weekends=False), noted_format(source, cells, dates)
    if times is not None and times.dtype.kind == "M":
        ticks = to_ticks(dates, scale)
        if np.array_equal(ticks, to_ticks(times, scale)):
            source.note(f"Column {quoted(name)} repeats the time, and is not learned.")
            return typed_like(source, name, "time", cells, format=format, scale=scale)
        if table.rows.differs_from_first(ticks).any():
            since = "row"
        elif source.options.window is None:
            since = "first"
    source.note(
        f"Column {quoted(name)} holds dates. To get them in samples, use --like-input, a .parquet "
        "or to_frame()."
    )
    column = typed_like(source, name, "date", cells, scale=scale, format=format, since=since)
    return marker.with_markers(table, column, markers, which) if markers else column


def encode(column: Column, table: Table) -> Floats:
    assert column.scale is not None
    dates = read_dates(table, column.name, column.format)
    ticks = to_ticks(dates.mask(marker.positions(column.markers, dates) >= 0), column.scale)
    if column.since is not None:
        if table.times is None:
            return np.full(len(ticks), np.nan)
        origins = to_ticks(table.times, column.scale)
        ticks -= origins if column.since == "row" else origins[table.spans.start][table.rows.span]
    return ticks.round(6 if column.scale.decimals else 0)


def decode(column: Column, rows: SampledRows) -> pd.Series:
    assert column.scale is not None
    ticks, which = rows.values(column), None
    if column.markers:
        which = marker.sampled_positions(column, rows)
        ticks = np.where(which < 0, np.nan_to_num(ticks, nan=column.mean), np.nan)
    if column.since is not None:
        origins = rows.times if column.since == "row" else rows.first_times
        ticks = ticks + to_ticks(origins, column.scale)
    return times_as_cells(column, from_ticks(ticks, column.scale), which)
