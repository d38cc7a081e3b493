"""The time, and columns that restate a part of it. Samples have them computed from their times."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from seqwgan._errors import quoted
from seqwgan.data.read import Table
from seqwgan.data.schema.column import Column, TimeScale
from seqwgan.data.schema.formats.dtypes import typed_like
from seqwgan.data.schema.formats.numbers import spelling_of
from seqwgan.data.schema.formats.times import (
    FLAGS,
    PARTS,
    PARTS_IN_WORDS,
    is_written_as,
    noted_format,
    some_rows,
    times_as_cells,
)
from seqwgan.data.schema.kinds.sampled_rows import SampledRows
from seqwgan.data.schema.time.ticks import from_ticks, to_ticks
from seqwgan.data.spans import Floats

_MOMENT = 1 / 3600  # in hours
_CALENDAR_NAME = re.compile("year|quarter|month|week|day|dow|hour|minute", re.IGNORECASE)


def infer(table: Table, name: str) -> Column:
    times, cells, format, shift = table.times, table.frame[name], None, 0.0
    assert times is not None
    if times.dtype.kind == "M" and _hour_24(table) not in (None, name):
        shift, times = -_MOMENT, times - pd.Timedelta(hours=_MOMENT)
    if times.dtype.kind not in "mM":
        is_whole = times.equals(times.round()) and times.abs().max() < 2**53
        is_text = pd.api.types.infer_dtype(cells) == "string"
        width = spelling_of(cells, times).width if is_text and is_whole else 1
        if table.holds_text(cells) and width == 1:
            cells = times.astype("int64") if is_whole else times
        elif is_text:
            format = f"{{:0{width}.0f}}" if is_whole else "{}"
    elif cells.dtype.kind == "M" and len(table.roles.time) > 1:  # another column has the hour
        format = "%Y-%m-%d"
    elif cells.dtype.kind != times.dtype.kind:
        format = noted_format(table.source, cells, times)
        cells = pd.Series([""]) if table.holds_text(cells) else cells
    return typed_like(table.source, name, "time", cells, format=format, shift=shift)


def _hour_24(table: Table) -> str | None:
    """The time's column that writes midnight as the end of the day before, if any does."""
    assert table.times is not None
    midnights = table.frame[(table.times == table.times.dt.normalize()).to_numpy()][:50]
    for name in (name for name in table.roles.time if name in midnights and len(midnights)):
        if midnights[name].astype(str).str.fullmatch(r" *24(\.0|([:.]?00)*)").all():
            return name
    return None


def infer_parts(table: Table, candidates: Sequence[str]) -> list[Column]:
    """Those that the reader found, and those of the learned `candidates` that restate the time."""
    source, frame, roles = table.source, table.frame, table.roles
    names = [name for name in (*roles.time_parts, *candidates) if name not in roles.time]
    found = {} if table.times is None else _calendar_formats(frame, names, table.times)
    if found.keys() >= set(roles.learned):  # something must be left to learn
        found = {name: found[name] for name in roles.time_parts if name in found}
    for name in (name for name in candidates if name in found):
        source.note(f"Column {quoted(name)} is computed from the time, and is not learned.")
    return [
        typed_like(source, name, "time", frame[name], format=format, shift=shift)
        for name, (format, shift) in found.items()
    ]


def encode(column: Column, table: Table) -> Floats:
    """A sequence's start, or the gap since the row before. A first row's gap means nothing."""
    assert column.scale is not None
    if table.times is None:
        return np.full(len(table.frame), np.nan)
    rows, ticks = table.rows, to_ticks(table.times, column.scale)
    if column.kind == "start":
        return ticks[table.spans.start][rows.span]
    return gaps_of(ticks, column.scale)


def gaps_of(ticks: Floats, scale: TimeScale) -> Floats:
    gaps = np.diff(ticks, prepend=ticks[0])
    return gaps if scale.decimals is None else gaps.round(scale.decimals)


def decode(column: Column, rows: SampledRows) -> pd.Series:
    """A column that repeats the time may do so in a zone of its own, or by the day."""
    scale = column.scale
    times = from_ticks(to_ticks(rows.times, scale), scale) if scale else rows.times
    return times_as_cells(column, times)


def _calendar_formats(
    frame: pd.DataFrame, names: Sequence[str], times: pd.Series
) -> dict[str, tuple[str, int]]:
    """The columns that are a part of the date, each with its format and its shift in hours.

    They may be in local time where the time column is in UTC. The shift is then the commoner of
    the winter's and the summer's.
    """
    names = [name for name in names if _CALENDAR_NAME.search(name)]
    if times.dtype.kind != "M" or not names:
        return {}
    chosen = some_rows(len(frame))
    frame, times = frame[names].iloc[chosen], times.iloc[chosen]
    shifts = pd.Series(0, times.index)
    for name in names:
        hours = pd.to_numeric(frame[name], errors="coerce")
        if "hour" in name.casefold() and hours.dtype.kind in "iu" and hours.nunique() > 2:
            ahead = (hours.astype(int) - times.dt.hour + 11) % 24 - 11
            shifts = ahead if ahead.max() - ahead.min() <= 1 else shifts
    local, found = times + pd.to_timedelta(shifts, "h"), {}
    for name in names:
        for format in (*PARTS, *PARTS_IN_WORDS, *FLAGS):
            is_constant = frame[name].nunique() == 1 and format != "%Y"  # it would fit by chance
            if not is_constant and is_written_as(frame[name], local, format).all():
                found[name] = format, int(shifts.mode()[0])
                break
    return found
