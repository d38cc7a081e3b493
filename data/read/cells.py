"""Reads a column of a DataFrame as numbers, as times or as names."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from seqwgan._config.schema import DATE_ORDERS, DECIMAL_MARKS
from seqwgan._errors import listed, quoted
from seqwgan.data.read import dates
from seqwgan.data.read.dates import Times, is_date, is_time_of_day
from seqwgan.data.read.numbers import TRUTHS, currencies, is_missing, is_number, marks_shown, number
from seqwgan.data.read.ordering import direction
from seqwgan.data.read.source import Source
from seqwgan.data.read.storage import as_stored
from seqwgan.data.read.zones import zone_with
from seqwgan.data.spans import Indices
from seqwgan.data.spreadsheet_text import unescaped

Kind = Literal["number", "date", "time of day", "text", "order"]
_ORDER_NAMES = {"dmy": "day, month, year", "mdy": "month, day, year", "ymd": "year, month, day"}
_HAS_OFFSET = re.compile(r":\d\d[.\d]* ?([-+]\d|Z|UTC|GMT)")
DECIMAL_COMMA_NOTE = "Numbers have a decimal comma."
_ZONED_ROWS = 2000  # whose offsets from UTC show the zone
_MIN_ORDERED_ROWS = 20  # fewer rows may be in time order by chance


class Time(NamedTuple):
    columns: list[str]
    kind: Kind  # "order" if the values only put the rows in order
    values: Times  # seconds, for dates and times of day
    is_local: bool = True  # it has no offset from UTC, so summer time may move it


def as_text(cells: pd.Series) -> pd.Series:
    """Stripped strings, which are empty where a value is missing."""
    texts = cells.astype(object).where(cells.notna(), "").tolist()
    return pd.Series([str(cell).strip() for cell in texts], cells.index, object, cells.name)


def as_level(cell: object) -> str:
    """2, 2.0 and "2.0" are one level."""
    return "" if cell != cell else re.sub(r"^(-?\d+)\.0+$", r"\1", str(cell))


def as_floats(cells: pd.Series) -> NDArray[np.float64]:
    cells = cells.dt.total_seconds() if cells.dtype.kind == "m" else cells
    return cells.to_numpy(np.float64, na_value=np.nan)


def kind_of(cells: pd.Series) -> Kind:
    """What most of the cells are."""
    if cells.dtype.kind in "iufbmM":
        return "date" if cells.dtype.kind == "M" else "number"
    cells = cells if cells.iloc[:100].notna().all() else cells.dropna()
    sample = [c for c in as_text(cells.iloc[:: max(1, len(cells) // 100)]) if not is_missing(c)]
    sample = sample or [c for c in as_text(cells.drop_duplicates()[:100]) if not is_missing(c)]
    for kind, test in (("number", is_number), ("date", is_date), ("time of day", is_time_of_day)):
        if 2 * sum(map(test, sample)) >= len(sample):
            return kind  # type: ignore[return-value]
    return "text"


def refuse_cell(source: Source, cells: pd.Series, bad: ArrayLike, kind: str) -> None:
    """Raises an error for the first bad cell, if there is one."""
    if np.any(bad):
        row = int(np.argmax(bad))
        cell, place = as_text(cells).iloc[row], source.where(cells.index[row], str(cells.name))
        fault = f": {quoted(cell)} is not {kind}. Correct it" if cell else " is empty. Fill it in"
        other = "delete the row" if row else "if that row holds names, set data.header_row"
        raise source.error(f"{place}{fault}, or {other}.")


def refuse_all_but_dates(source: Source, cells: pd.Series) -> None:
    is_bad = [not (is_missing(cell) or is_date(cell)) for cell in as_text(cells)]
    refuse_cell(source, cells, is_bad, "a date or in data.missing_values")


def read_numbers(source: Source, frame: pd.DataFrame, name: str) -> pd.Series:
    """The column as numbers or booleans. If it has such a dtype already, it keeps it."""
    cells = frame[name]
    if cells.dtype.kind in "iufbm":
        return cells
    is_float = np.array([isinstance(cell, float) for cell in cells.tolist()])  # as in a sheet
    floats = cells.astype(object).where(is_float).astype(float)
    text = as_text(cells.mask(is_float))
    codes = source.options.missing_values or ()
    distinct = [cell for cell in text.unique() if not is_missing(cell) and cell not in codes]
    is_given = text.isin(distinct)

    if (mark := _decimal_mark(source, frame, name, distinct)) == ",":
        source.note(DECIMAL_COMMA_NOTE)
    values = text.map({cell: number(cell, mark) for cell in distinct}).astype(float)
    refuse_cell(source, cells, is_given & values.isna(), "a number or in data.missing_values")
    if len(signs := currencies(distinct)) > 1:
        raise source.error(
            f"column {quoted(name)} has amounts in {listed(signs)}. Convert them to one currency, "
            "or move the sign to a column of its own."
        )
    if any("%" in cell for cell in distinct):
        refuse_cell(source, cells, is_given & ~text.str.contains("%"), "in per cent like others")
        source.note(f"Column {quoted(name)} stays in per cent: 12% is 12.")
    if distinct and all(cell.lower() in TRUTHS for cell in distinct):
        source.note(f"In column {quoted(name)}, true is 1 and false is 0.")
        if floats.isna().all():
            return values.astype("boolean" if values.hasnans else bool)
    return values.fillna(floats)


def _decimal_mark(source: Source, frame: pd.DataFrame, name: str, cells: list[str]) -> str:
    """The user's choice, else what the column shows, else what the other columns do."""
    asked = DECIMAL_MARKS.get(source.use("decimal"))
    if asked and not source.expected:  # samples may have points, whatever the run's file had
        return asked
    if shown := marks_shown(cells[:10_000]) or marks_shown(cells[10_000:]):
        return max(shown, key=lambda mark: (shown[mark], mark == source.mark))
    if asked:
        return asked
    unclear = [cell for cell in cells if number(cell, ".") != number(cell, ",")]
    if not unclear or source.mark:
        return source.mark or "."
    others = (c for _, c in frame.items() if c.dtype.kind == "O" and kind_of(c) == "number")
    if len(shown := marks_shown(cell for other in others for cell in set(as_text(other)))) == 1:
        return min(shown)
    if source.is_point_likely and not any("," in cell for cell in unclear):
        return "."
    place = source.where((as_text(frame[name]) == unclear[0]).idxmax(), name)
    fault = f"{quoted(unclear[0])} may have decimals or be in thousands"
    raise source.error(f"{place}: {fault}. Set data.decimal=point or data.decimal=comma.")


def read_names(source: Source, cells: pd.Series) -> "pd.Categorical[str]":
    """Up and UP are one word, in its usual spelling. a and A, or aB1 and Ab1, are not."""
    if source.dtypes.get(cells.name, "").startswith(("period", "date32", "date64")):
        cells = as_stored(cells, source.dtypes[cells.name]).rename(str(cells.name))
    codes, distinct = pd.factorize(text := as_text(cells))
    refuse_cell(source, cells, text == "", "a name")
    names = [unicodedata.normalize("NFC", unescaped(name)) for name in distinct]
    usual: dict[str, str] = {}
    for k in () if source.is_private else np.argsort(-np.bincount(codes), kind="stable"):
        key = unicodedata.normalize("NFKC", names[k])
        is_word = len(key) > 1 and not any(map(str.isdigit, key))
        if (name := usual.setdefault(key.casefold() if is_word else key, names[k])) != names[k]:
            source.note(f"In {quoted(cells.name)}, {quoted(names[k])} is read as {quoted(name)}.")
            names[k] = name
    return pd.Categorical(names)[codes]


def read_time(source: Source, frame: pd.DataFrame, name: str, ids: Indices) -> Time:
    kind = kind_of(cells := frame[name])
    if cells.dtype.kind in "iu":  # nanoseconds do not fit a float
        times = as_floats(cells - cells.min())
    elif kind == "number":
        times = as_floats(read_numbers(source, frame, name))
    elif kind == "time of day":
        times = dates.times_of_day(as_text(cells))
    elif cells.dtype.kind == "M":
        times = dates.as_seconds(cells)
    else:
        times = _read_dates(source, as_text(cells), ids)
    refuse_cell(source, cells, ~np.isfinite(times), "a date or time like the others")
    return Time([name], kind, times, not _HAS_OFFSET.search(str(cells.iloc[0])))


def as_datetimes(seconds: Times, dtype: str = "datetime64[us]") -> pd.Series:
    fraction, whole = np.modf(seconds)  # far from 1970, a float cannot count microseconds
    micros = whole.astype(np.int64) * 10**6 + (fraction * 1e6).round().astype(np.int64)
    return pd.Series(micros.astype(dtype))


def in_written_zone(times: pd.Series, cells: pd.Series) -> pd.Series:
    """Times in UTC, in a zone that has the offsets of the `cells` that they were read from."""
    step = 1 + len(cells) // _ZONED_ROWS
    seconds = dates.as_seconds(times.iloc[::step])
    is_near = abs(seconds) < 200 * 365 * dates.DAY
    offsets = dates.offsets_of(as_text(cells.iloc[::step]))[is_near]
    if not offsets.any() or abs(offsets).max() >= dates.DAY:
        return times
    zone = zone_with(offsets.tolist(), seconds[is_near].tolist())
    return times.dt.tz_localize("UTC").dt.tz_convert(zone)


def date_readings(cells: pd.Series, orders: tuple[str, ...]) -> Iterator[pd.Series]:
    """A column of dates and blanks, in each of these orders of day and month that fits it."""
    text = as_text(cells).str.replace(r"^(\d+)\.0$", r"\1", regex=True)
    text = text[~text.map(is_missing)]
    for seconds in dates.readings(text, orders).values() if len(text) else ():
        if not np.isnan(seconds).any():
            times = in_written_zone(as_datetimes(seconds), text)
            yield times.set_axis(text.index).reindex(cells.index)


def _read_dates(source: Source, cells: pd.Series, ids: Indices) -> Times:
    asked = source.use("date_order")
    found = dates.readings(cells, (asked,) if asked else DATE_ORDERS)
    faults = {order: int(np.isnan(times).sum()) for order, times in found.items()}
    best = {order: found[order] for order in found if faults[order] == min(faults.values())}
    first = next(iter(best.values()))
    if min(faults.values()) or asked or "" in best:
        return first
    ranks = [np.lexsort((times, ids)) for times in best.values()]
    if len(best) > 1 and all(np.array_equal(ranks[0], other) for other in ranks[1:]):
        # Of readings that order the rows alike, a wrong one has gaps that are not there.
        return min(best.values(), key=lambda times: np.diff(np.sort(times)).max(initial=0))
    if "dmy" in best and cells.iloc[0].partition(" ")[0].count(".") == 2:
        best.pop("mdy", None)  # nobody writes the month first with dots
    if len(ids) >= _MIN_ORDERED_ROWS or not best.keys() >= {"dmy", "mdy"}:
        best = {order: t for order, t in best.items() if direction(t, ids)} or best
    if len(best) > 1:
        choices = " or ".join(f"data.date_order={order}" for order in best)
        raise source.error(
            f"the dates in column {quoted(cells.name)}, such as {quoted(cells.iloc[0])}, can be "
            f"read in ways that order the rows differently. Set {choices}."
        )
    ((order, times),) = best.items()
    source.note(f"Dates in column {quoted(cells.name)} are read as {_ORDER_NAMES[order]}.")
    return times
