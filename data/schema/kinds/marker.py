"""Dates that stand for no date, such as 9999-12-31 for "still open".

A marker is a blank in its column of the matrix. If the blanks there mean several things, a column
of this kind says which: the position of a marker, or the one after the last for a real blank.
"""

import dataclasses

import numpy as np
import pandas as pd

from seqwgan._errors import listed, quoted
from seqwgan.data.read import DAY, Table
from seqwgan.data.schema.column import Column, Marker, TimeScale
from seqwgan.data.schema.sampled_rows import SampledRows
from seqwgan.data.schema.ticks import to_ticks
from seqwgan.data.schema.time_formats import read_dates
from seqwgan.data.sharing import is_shared
from seqwgan.data.spans import Floats, Indices

SUFFIX = " (marker)"
_YEAR = 365 * DAY
# Markers lie so many usual gaps from all other dates, but from 5 to 100 years.
_FAR, _LEAST_GAP, _SURE_GAP = 20, 5 * _YEAR, 100 * _YEAR
_MAX_TOGETHER = 3  # such as 9999-01-01 and 9999-12-31


def find_markers(table: Table, name: str, dates: pd.Series) -> list[Marker]:
    """The shared dates that stand apart, the commonest first."""
    seconds = _seconds(dates)
    distinct = np.unique(seconds[~np.isnan(seconds)])
    gaps = np.diff(distinct)
    far = np.clip(_FAR * np.median(gaps), _LEAST_GAP, _SURE_GAP) if len(gaps) else 0
    groups = np.split(distinct, np.flatnonzero(gaps > far) + 1)
    if len(groups) == 1 and len(gaps):
        return []
    apart = [seconds == value for group in groups if len(group) <= _MAX_TOGETHER for value in group]
    shared = sorted((at for at in apart if is_shared(at, table.rows)), key=lambda at: -at.sum())
    cells = table.frame[name]
    return [Marker(str(cells[at].iloc[0]), float(seconds[at][0])) for at in shared]


def with_markers(table: Table, column: Column, markers: list[Marker], which: Indices) -> Column:
    """`which` is from `positions`."""
    is_last = np.roll(table.rows.step == 0, -1)
    is_whole = table.source.options.window is None
    at_end = is_whole and np.array_equal(which == 0, is_last)
    table.source.note(
        f"In column {quoted(column.name)}, {listed([m.text for m in markers])} is far from the "
        "other dates, and is taken as a placeholder. "
        f"Samples have it too{', in the last row of each sequence' * at_end}."
    )
    return dataclasses.replace(column, markers=markers, ends_in_marker=at_end)


def infer(table: Table, dates: Column) -> Column | None:
    """The column that tells the blanks of `dates` apart, if it needs one."""
    if not dates.markers or len(dates.markers) + table.frame[dates.name].hasnans == 1:
        return None
    return Column(dates.name + SUFFIX, "marker", format=dates.format, markers=dates.markers)


def encode(column: Column, table: Table) -> Floats:
    if (name := column.name.removesuffix(SUFFIX)) not in table.frame:
        return np.full(len(table.frame), np.nan)
    dates = read_dates(table, name, column.format)
    which = positions(column.markers, dates).clip(min=0)
    return np.where(dates.isna(), len(column.markers), which).astype(np.float64)


def positions(markers: list[Marker], dates: pd.Series) -> Indices:
    """Which marker each date is, or -1."""
    known = pd.Index([marker.second for marker in markers], float)
    return known.get_indexer(pd.Index(_seconds(dates)))


def sampled_positions(column: Column, rows: SampledRows) -> Indices:
    """For a column of dates: which marker each row has, -1 for a date, or the last for a blank."""
    which, told = np.zeros(len(rows.step), np.intp), rows.named(column.name + SUFFIX)
    if told is not None:
        which = np.nan_to_num(told).round().clip(0, len(column.markers)).astype(np.intp)
    which[~np.isnan(rows.values(column))] = -1
    if column.ends_in_marker:
        return np.where(np.roll(rows.step == 0, -1), 0, np.where(which == 0, -1, which))
    return which


def _seconds(dates: pd.Series) -> Floats:
    return to_ticks(dates, TimeScale("date")).round()
