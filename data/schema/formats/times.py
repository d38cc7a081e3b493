"""Between a column's cells and its times, in the format that the column writes them in."""

import datetime
import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from seqwgan._config.schema import DATE_ORDERS
from seqwgan._errors import quoted
from seqwgan.data.read import (
    COUNTS,
    Source,
    Table,
    date_readings,
    kind_of,
    plain_dtype,
    refuse_all_but_dates,
)
from seqwgan.data.schema.column import Column
from seqwgan.data.schema.formats.dtypes import numbers_as
from seqwgan.data.spans import Indices

# Formats that are not strftime's.
WEEKDAY, QUARTER, OBJECTS = "day_of_week", "quarter", ("date", "time", "datetime")
_DATE_PARTS = ("%Y", "%y", "%m", "%d", "%H", "%M", "%S", "%j", "%w", "%u", WEEKDAY, QUARTER)
PARTS = (*_DATE_PARTS, "%V", "%G", "%-+H")
FLAGS = {"is_weekend": (5, 6), "is_weekday": (0, 1, 2, 3, 4)}  # the days on which each is set
PARTS_IN_WORDS = ("%A", "%a", "%B", "%b")
_COMPACT = ("%Y%m%d", "%Y%m", "%Y%m%d%H", "%Y%m%d%H%M", "%Y%m%d%H%M%S", "%H%M", "%H%M%S")
# Directives that not every strftime has: no padding, either case, an offset with a colon or in
# hours, so many digits of a second, the quarter, and midnight as the hour 24.
_OWN = re.compile(r"%[-^~:.1-9][a-zA-Z]|%q|%-?\+[HM]")
_FLAGS: dict[str, Callable[[str], str]] = {
    "-": lambda text: text.removeprefix("0"),
    "^": str.upper,
    "~": str.lower,
    ":": lambda text: re.sub(r"(\d\d)(?=\d)", r"\1:", text),
    ".": lambda text: text[:3],
}
_FIELDS = (  # A format has at most one directive of each.
    ("%m", "%-m", "%b", "%B", "%^b", "%^B", "%~b", "%~B"),
    ("%d", "%-d"),
    ("%Y", "%y", "%G"),
    ("%H", "%-H", "%I", "%-I", "%+H", "%-+H"),
    ("%M",),
    ("%S",),
    ("%p", "%~p"),
    ("%a", "%A", "%^a", "%^A"),
    ("%:z", "%z", "%.z"),
    ("%Z",),
    _COMPACT[:5],
    _COMPACT[5:],
    ("%q", "%V", "%j"),
)
_TOKEN = re.compile(r"\+\d+(?::\d\d)?|\d+|[^\W\d_]+|.")
_WEST = re.compile(r"(.*:\d\d[.\d]* ?[A-Z]*)(-\d\d(?::?\d\d)?)(.*)")  # an offset, and no hyphen
_PADDING = re.compile(r"(?<!\d)0+(?=\d)")
_SAMPLED_ROWS = 200
_YEARS, _NANOSECOND_YEARS = range(1, 9999), range(1678, 2262)


def as_dates(cells: pd.Series, order: str | None) -> pd.Series | None:
    """In `order` if that fits. Otherwise the month comes first, unless the parts have dots."""
    cells = _without_categories(cells)
    if cells.dtype.kind == "M":
        return cells
    if cells.isna().all():
        return pd.Series(pd.NaT, cells.index, "datetime64[us]")
    usual = "dmy" if str(cells.dropna().iloc[0]).count(".") >= 2 else "mdy"
    return next(date_readings(cells, (order or usual, usual, *DATE_ORDERS)), None)


def read_dates(table: Table, name: str, format: str | None) -> pd.Series:
    """A column that a run has learned as dates in that format."""
    if (dates := as_dates(table.frame[name], date_order_of(format))) is None:
        refuse_all_but_dates(table.source, table.frame[name])
        raise table.source.error(f"the dates in column {quoted(name)} must all be written alike.")
    return dates


def _without_categories(cells: pd.Series) -> pd.Series:
    return cells.astype(object).infer_objects() if cells.dtype == "category" else cells


def some_rows(count: int) -> np.ndarray:
    """Rows from all over a table. They are drawn, since evenly spaced ones may share an hour."""
    return np.random.default_rng(0).permutation(count)[:_SAMPLED_ROWS]


def written(times: pd.Series, format: str) -> pd.Series:
    """An empty format is ISO 8601."""
    if not format:
        return times.astype(str).mask(times.isna())
    if format in COUNTS:
        per_day, epoch = COUNTS[format]
        micros = times.dt.as_unit("us").astype("int64")
        scale = per_day / 86_400e6
        counts = micros * int(scale) if scale >= 1 else epoch + micros / round(1 / scale)
        return counts.astype("int64") if (counts % 1 == 0).all() else counts
    if times.dtype.kind == "m":  # a bare clock
        times = times + pd.Timestamp(0)
    if format == "datetime":
        return pd.Series([t if t is pd.NaT else t.to_pydatetime() for t in times], dtype=object)
    if format in (WEEKDAY, QUARTER, *OBJECTS):
        return getattr(times.dt, format)
    if format in FLAGS:
        return times.dt.day_of_week.isin(FLAGS[format]).astype(int)
    if not _OWN.search(format):
        return times.dt.strftime(format)
    return times.map(_writer(format), "ignore")


def _writer(format: str) -> Callable[[pd.Timestamp], str]:
    """strftime, with our own directives."""

    def own(directive: str, moment: pd.Timestamp) -> str:
        if directive == "%q":
            return str(moment.quarter)
        if "+" in directive:  # all of a duration's hours or minutes; else hours from 1 to 24
            count = moment.hour or 24 * (not moment.minute)
            if moment.year == 1970:
                count = moment.value // 10**9 // (3600 if "H" in directive else 60)
            return str(count).zfill(1 if "-" in directive else 2)
        flag, text = directive[1], moment.strftime("%" + directive[2])
        return text.ljust(9, "0")[: int(flag)] if flag.isdigit() else _FLAGS[flag](text)

    return lambda moment: moment.strftime(_OWN.sub(lambda found: own(found[0], moment), format))


def is_written_as(cells: pd.Series, times: pd.Series, format: str) -> np.ndarray:
    """For each row, whether the cell is its time in that format, apart from padding zeros."""
    is_whole = cells.dtype.kind == "b" or (cells.dtype.kind == "f" and cells.equals(cells.round()))
    texts = (
        [_PADDING.sub("", str(cell).strip().casefold()) for cell in part.tolist()]
        for part in (cells.astype("Int64") if is_whole else cells, written(times, format))
    )
    return np.array([a == b for a, b in zip(*texts, strict=True)])


def noted_format(source: Source, cells: pd.Series, times: pd.Series) -> str | None:
    """The format that gives these cells from their times. None for cells that are times already."""
    if (cells := _without_categories(cells)).dtype.kind == times.dtype.kind:
        return None
    if not (format := _format_of(cells[times.notna()], times.dropna())):
        source.note(f"Column {quoted(cells.name)} has no one format, so samples have ISO 8601.")
    return format


def _format_of(cells: pd.Series, times: pd.Series) -> str:
    chosen = some_rows(len(cells))
    chosen = np.append(chosen, np.argmax(times))  # the last may be the only one past 24 hours
    cells, times = cells.iloc[chosen], times.iloc[chosen]
    if (kind := pd.api.types.infer_dtype(cells)) in OBJECTS:
        return kind
    if kind == "string" and (format := _spelt_format(cells, times)):
        return format
    if kind_of(cells) == "number" and times.dtype.kind == "M" and times.dt.tz is None:
        numbers = pd.to_numeric(cells, errors="coerce")
        if counts := [f for f in COUNTS if np.allclose(written(times, f), numbers, 1e-9, 0)]:
            return counts[0]
    fits = {f: is_written_as(cells, times, f).mean() for f in (*PARTS, *_COMPACT, *PARTS_IN_WORDS)}
    best = max(fits, key=fits.__getitem__)
    return best if fits[best] == 1 or kind_of(cells) == "number" else ""


def _spelt_format(cells: pd.Series, times: pd.Series) -> str:
    """Finds a directive for each word and number of the cells that have the most of them."""
    rows = [_tokens(cell.strip()) for cell in cells]
    is_full = np.array(list(map(len, rows))) == max(map(len, rows))
    rows, times = [row for row, full in zip(rows, is_full, strict=True) if full], times[is_full]
    moments = (times + pd.Timestamp(0) if times.dtype.kind == "m" else times).tolist()

    def gives(directive: str, tokens: tuple[str, ...]) -> bool:
        write = _writer(directive)
        return all(write(moment) == token for moment, token in zip(moments, tokens, strict=True))

    format, fields = "", list(_FIELDS)
    if times.dtype.kind == "m" and re.fullmatch(r"\d+:\d\d[.,]\d+", "".join(rows[0])):
        fields = [("%+M", "%-+M"), ("%S",)]
    for tokens in zip(*rows, strict=True):
        if format.endswith(("%S.", "%S,")) and all(map(str.isdigit, tokens)):
            format += f"%{min(max(map(len, tokens)), 9)}f"
        elif found := next(((f, d) for f in fields for d in f if gives(d, tokens)), None):
            fields.remove(found[0])
            format += found[1]
        elif len(set(tokens)) == 1:
            format += tokens[0].replace("%", "%%")
        else:
            return ""
    return format.replace("%Y", "%G") if "%V" in format else format


def _tokens(cell: str) -> list[str]:
    if west := _WEST.fullmatch(cell):
        return [*_TOKEN.findall(west[1]), west[2], *_TOKEN.findall(west[3])]
    return _TOKEN.findall(cell)


def date_order_of(format: str | None) -> str | None:
    """As a value of data.date_order, where the format could be read in another order."""
    parts = "".join(re.findall("%-?([dmYy])", format or "")[:2])
    return {"dm": "dmy", "md": "mdy", "ym": "ymd"}.get(parts)


def years_of(column: Column) -> range:
    """The whole ones that its dtype can hold, in any zone."""
    dtype = plain_dtype(column.dtype)
    if column.format not in COUNTS:
        return _NANOSECOND_YEARS if "datetime64[ns" in str(dtype) else _YEARS
    per_day, epoch = COUNTS[column.format]
    whole = np.iinfo(dtype.type if dtype.kind in "iu" else np.int64)
    first, end = (1970 + (x - epoch) / per_day / 365.2425 for x in (whole.min, whole.max))
    return range(max(math.ceil(first), _YEARS.start), min(math.floor(end), _YEARS.stop))


def times_as_cells(column: Column, times: pd.Series, markers: Indices | None = None) -> pd.Series:
    """In the column's plain dtype. `markers` says which of its markers a row has, if any."""
    dtype = plain_dtype(column.dtype)
    if column.shift:
        times = times + pd.Timedelta(hours=column.shift)
    if column.format is not None and times.dtype.kind == "f":  # numbers that were text
        times = times.map(column.format.format)
    elif column.format is not None:
        times = written(times, column.format)
    elif dtype.kind == "M" and (years := years_of(column)) != _YEARS:
        ends: Any = [pd.Timestamp(year, 1, 1, tz=times.dt.tz) for year in (years.start, years.stop)]
        times = times.clip(*ends)
    for position, marker in enumerate(column.markers):
        cell = _as_cell(marker.text, column.format)
        times = times.astype(object).mask(np.array(markers) == position, cell)
    if dtype.kind in "iuf":
        cells = numbers_as(pd.to_numeric(times), column.dtype)
    else:
        cells = times.astype(dtype)
    return cells if column.categories is None else cells.astype("category")


def _as_cell(text: str, format: str | None) -> Any:
    if format in OBJECTS:
        return getattr(datetime, str(format)).fromisoformat(text)
    return pd.Timestamp(text) if format is None else text
