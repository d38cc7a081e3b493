"""Dates other than the time: what they count from, and which are placeholders."""

import dataclasses

import numpy as np
import pandas as pd

from seqwgan._errors import listed, quoted
from seqwgan.data.profile.policy import Policy
from seqwgan.data.read import DAY, Table, kind_of
from seqwgan.data.schema.column import Column, Marker
from seqwgan.data.schema.formats.dtypes import typed_like
from seqwgan.data.schema.formats.times import as_dates, noted_format
from seqwgan.data.schema.kinds.date import MARKER_SUFFIX, marker_positions, seconds_of
from seqwgan.data.schema.time.ticks import scale_of, to_ticks
from seqwgan.data.spans import Indices

_YEAR = 365 * DAY
# Markers lie so many usual gaps from all other dates, but from 5 to 100 years.
_FAR, _LEAST_GAP, _SURE_GAP = 20, 5 * _YEAR, 100 * _YEAR
_MAX_TOGETHER = 3  # such as 9999-01-01 and 9999-12-31


def infer_date(table: Table, name: str, order: str | None, policy: Policy) -> Column | None:
    """None unless it holds dates. `order` is that of the time column."""
    source, cells, times = table.source, table.frame[name], table.times
    is_date = name in table.roles.dates or kind_of(cells) == "date"
    if not is_date or (dates := as_dates(cells, order)) is None:
        return None
    markers = _find_markers(cells, dates, policy)
    which, since = marker_positions(markers, dates), None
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
    return _with_markers(table, column, markers, which) if markers else column


def _find_markers(cells: pd.Series, dates: pd.Series, policy: Policy) -> list[Marker]:
    """The shared dates that stand apart, the commonest first."""
    seconds = seconds_of(dates)
    distinct = np.unique(seconds[~np.isnan(seconds)])
    gaps = np.diff(distinct)
    far = np.clip(_FAR * np.median(gaps), _LEAST_GAP, _SURE_GAP) if len(gaps) else 0
    groups = np.split(distinct, np.flatnonzero(gaps > far) + 1)
    if len(groups) == 1 and len(gaps):
        return []
    apart = [seconds == value for group in groups if len(group) <= _MAX_TOGETHER for value in group]
    shared = sorted((at for at in apart if policy.is_shared(at)), key=lambda at: -at.sum())
    return [Marker(str(cells[at].iloc[0]), float(seconds[at][0])) for at in shared]


def _with_markers(table: Table, column: Column, markers: list[Marker], which: Indices) -> Column:
    """`which` is from `marker_positions`."""
    is_last = np.roll(table.rows.step == 0, -1)
    is_whole = table.source.options.window is None
    at_end = is_whole and np.array_equal(which == 0, is_last)
    table.source.note(
        f"In column {quoted(column.name)}, {listed([m.text for m in markers])} is far from the "
        "other dates, and is taken as a placeholder. "
        f"Samples have it too{', in the last row of each sequence' * at_end}."
    )
    return dataclasses.replace(column, markers=markers, ends_in_marker=at_end)


def infer_marker(table: Table, dates: Column) -> Column | None:
    """The column that tells the blanks of `dates` apart, if it needs one."""
    if not dates.markers or len(dates.markers) + table.frame[dates.name].hasnans == 1:
        return None
    return Column(dates.name + MARKER_SUFFIX, "marker", format=dates.format, markers=dates.markers)
