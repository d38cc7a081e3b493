"""Durations, which are learned in seconds, and dates other than the time.

A date is learned as its distance from the row's time, so that a discharge follows its admission. A
static one counts from its sequence's first time.

A marker, such as 9999-12-31 for "still open", is a blank in the matrix. If a date's blanks mean
several things, another column holds the position of a marker, or for a real blank the one after.
"""

import numpy as np
import pandas as pd

from seqwgan.data.read import Table
from seqwgan.data.schema.column import Column, Marker, TimeScale
from seqwgan.data.schema.formats.times import read_dates, times_as_cells
from seqwgan.data.schema.kinds.sampled_rows import SampledRows
from seqwgan.data.schema.time.ticks import from_ticks, to_ticks
from seqwgan.data.spans import Floats, Indices

MARKER_SUFFIX = " (marker)"


def encode(column: Column, table: Table) -> Floats:
    assert column.scale is not None
    dates = read_dates(table, column.name, column.format)
    ticks = to_ticks(dates.mask(marker_positions(column.markers, dates) >= 0), column.scale)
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
        which = _sampled_positions(column, rows)
        ticks = np.where(which < 0, np.nan_to_num(ticks, nan=column.mean), np.nan)
    if column.since is not None:
        origins = rows.times if column.since == "row" else rows.first_times
        ticks = ticks + to_ticks(origins, column.scale)
    return times_as_cells(column, from_ticks(ticks, column.scale), which)


def decode_duration(column: Column, rows: SampledRows) -> pd.Series:
    assert column.scale is not None
    return times_as_cells(column, from_ticks(rows.values(column), column.scale))


def encode_marker(column: Column, table: Table) -> Floats:
    if (name := column.name.removesuffix(MARKER_SUFFIX)) not in table.frame:
        return np.full(len(table.frame), np.nan)
    dates = read_dates(table, name, column.format)
    which = marker_positions(column.markers, dates).clip(min=0)
    return np.where(dates.isna(), len(column.markers), which).astype(np.float64)


def marker_positions(markers: list[Marker], dates: pd.Series) -> Indices:
    """Which marker each date is, or -1."""
    known = pd.Index([marker.second for marker in markers], float)
    return known.get_indexer(pd.Index(seconds_of(dates)))


def _sampled_positions(column: Column, rows: SampledRows) -> Indices:
    """For a column of dates: which marker each row has, -1 for a date, or the last for a blank."""
    which, told = np.zeros(len(rows.step), np.intp), rows.named(column.name + MARKER_SUFFIX)
    if told is not None:
        which = np.nan_to_num(told).round().clip(0, len(column.markers)).astype(np.intp)
    which[~np.isnan(rows.values(column))] = -1
    if column.ends_in_marker:
        return np.where(np.roll(rows.step == 0, -1), 0, np.where(which == 0, -1, which))
    return which


def seconds_of(dates: pd.Series) -> Floats:
    return to_ticks(dates, TimeScale("date")).round()
