"""Reads a table's column as numbers, as times or as names."""

import unicodedata
from collections.abc import Mapping
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from seqwgan.data._readers import dates
from seqwgan.data._readers.numbers import is_missing, is_number, marks_shown, number, numbers
from seqwgan.data._readers.ordering import Ids, direction
from seqwgan.data._readers.source import DATE_ORDERS, DECIMAL_MARKS, Source, quoted
from seqwgan.data._readers.table import Column, Table, as_text
from seqwgan.data._spreadsheet_text import unescaped

Kind = Literal["number", "date", "time of day", "text"]
_ORDER_NAMES = {"dmy": "day, month, year", "mdy": "month, day, year", "ymd": "year, month, day"}
_IF_NAMES = "Correct it, or if that row holds names, give its number as data.header_row."
_TOO_MANY_FOR_CHANCE = 20  # rows that are in time order under one reading of their dates


def kind_of(column: Column) -> Kind:
    """What most of its cells are."""
    if not column.is_text:
        return "date" if column.cells.dtype.kind == "M" else "number"
    spread = column.cells.iloc[:: max(1, len(column.cells) // 100)].tolist()
    cells = [cell for cell in spread if not is_missing(cell)]
    tests: Mapping[Kind, int] = {
        "number": sum(map(is_number, cells)),
        "date": sum(map(dates.is_date, cells)),
        "time of day": sum(map(dates.is_time_of_day, cells)),
    }
    return next((kind for kind, count in tests.items() if 2 * count >= len(cells)), "text")


def read_numbers(source: Source, table: Table, column: Column) -> NDArray[np.float64]:
    """NaN where a value is missing."""
    if not column.is_text:
        values, mark = column.cells.to_numpy(np.float64, na_value=np.nan), table.mark
    else:
        codes, distinct = pd.factorize(column.cells)
        cells = distinct.tolist()
        mark = _mark_of(source, table, column, cells)
        values, bad = (found[codes] for found in numbers(cells, mark))
        if bad.any():
            row = int(bad.argmax())
            advice = "Correct it." if row else _IF_NAMES
            cell = quoted(column.cells.iloc[row])
            raise source.error(f"{table.where(row, column)}: {cell} is not a number. {advice}")
        _note_units(source, table, column, cells)
    if mark == ",":
        source.note("Numbers have a decimal comma.")
    return values


def _note_units(source: Source, table: Table, column: Column, cells: list[str]) -> None:
    percent = ["%" in cell for cell in cells if not is_missing(cell)]
    if any(percent) and not all(percent):
        row = int(column.cells.str.contains("%").to_numpy().argmax())
        raise source.error(f"{table.where(row, column)} is in per cent, and other rows are not.")
    if any(percent):
        source.note(f"Column {quoted(column.name)} stays in per cent: 12% is 12.")
    if any(cell.lower() in ("true", "false") for cell in cells):
        source.note(f"In column {quoted(column.name)}, true is 1 and false is 0.")


def _mark_of(source: Source, table: Table, column: Column, cells: list[str]) -> str:
    """The user's choice, else what the column shows, else what the other columns do."""
    if source.options.decimal:
        return DECIMAL_MARKS[source.options.decimal]
    if shown := marks_shown(cells[:10_000]) or marks_shown(cells[10_000:]):
        return max(shown, key=lambda mark: (shown[mark], mark == table.mark))
    unclear = [cell for cell in cells if is_number(cell) and number(cell, ".") != number(cell, ",")]
    if not unclear or table.mark:
        return table.mark or "."
    others = (c for c in table.columns if c.is_text and kind_of(c) == "number")
    if len(shown := marks_shown(cell for other in others for cell in other.cells.unique())) == 1:
        return min(shown)
    if table.likely_mark and not any("," in cell for cell in unclear):
        return table.likely_mark
    row = int((column.cells == unclear[0]).to_numpy().argmax())
    raise source.error(
        f"{table.where(row, column)}: {quoted(unclear[0])} may have decimals or be in thousands. "
        "Set data.decimal=point or data.decimal=comma."
    )


def read_names(source: Source, table: Table, column: Column) -> tuple[Ids, list[str]]:
    """Each row's position in the list of distinct names, which is in order of appearance."""
    codes, distinct = pd.factorize(as_text(column.cells))
    names = [unescaped(name) for name in distinct.tolist()]
    if "" in names:
        row = int((codes == names.index("")).argmax())
        raise source.error(f"{table.where(row, column)} is empty. Fill it in, or delete the row.")
    return _merged_spellings(source, column, codes, names)


def _merged_spellings(
    source: Source, column: Column, codes: Ids, names: list[str]
) -> tuple[Ids, list[str]]:
    """Up and UP are one word, in its usual spelling. a and A, or aB1 and Ab1, are not."""
    names = [unicodedata.normalize("NFC", name) for name in names]
    keys = [unicodedata.normalize("NFKC", name) for name in names]
    keys = [k.casefold() if len(k) > 1 and not any(map(str.isdigit, k)) else k for k in keys]
    merged, distinct = pd.factorize(np.array(keys, object))
    if len(distinct) == len(names):
        return codes, names
    usual: dict[int, str] = {}
    for index in np.argsort(-np.bincount(codes), kind="stable"):
        if (name := usual.setdefault(merged[index], names[index])) != names[index]:
            source.note(
                f"In {quoted(column.name)}, {quoted(names[index])} is read as {quoted(name)}."
            )
    return merged[codes], [usual[code] for code in range(len(distinct))]


def read_times(source: Source, table: Table, column: Column, ids: Ids) -> NDArray[np.float64]:
    kind = kind_of(column)
    if kind == "number" and column.cells.dtype.kind in "iu":  # nanoseconds do not fit a float
        times = (column.cells - column.cells.min()).to_numpy(np.float64)
    elif kind == "number":
        times = read_numbers(source, table, column)
    elif kind == "time of day":
        times = dates.times_of_day(column.cells)
    elif column.is_text:
        times = _read_dates(source, column, ids)
    else:
        times = dates.as_seconds(column.cells)
    if not np.isfinite(times).all():
        row = int(np.isfinite(times).argmin())
        cell = as_text(column.cells).iloc[row]
        what = f": {quoted(cell)} is not a date or time like the others" if cell else " is empty"
        advice = "Correct it, or delete the row." if row else _IF_NAMES
        raise source.error(f"{table.where(row, column)}{what}. {advice}")
    return times


def _read_dates(source: Source, column: Column, ids: Ids) -> dates.Times:
    """Dates only order the rows, so readings that agree on that order are all as good."""
    asked = source.options.date_order
    readings = dates.readings(column.cells, (asked,) if asked else DATE_ORDERS)
    faults = {order: int(np.isnan(times).sum()) for order, times in readings.items()}
    best = {order: readings[order] for order in readings if faults[order] == min(faults.values())}
    first = next(iter(best))
    if min(faults.values()) or (len(best) == 1 and (asked or not first)):
        return best[first]
    ranks = [np.lexsort((times, ids)) for times in best.values()]
    if len(best) > 1 and all(np.array_equal(ranks[0], other) for other in ranks[1:]):
        return best[first]
    if "dmy" in best and column.cells.iloc[0].partition(" ")[0].count(".") == 2:
        best.pop("mdy", None)  # nobody writes the month first with dots
    if len(ids) >= _TOO_MANY_FOR_CHANCE or not best.keys() >= {"dmy", "mdy"}:
        best = {order: times for order, times in best.items() if direction(times, ids)} or best
    if len(best) > 1:
        choices = " or ".join(f"data.date_order={order}" for order in best)
        raise source.error(
            f"the dates in column {quoted(column.name)}, such as {quoted(column.cells.iloc[0])}, "
            f"can be read in ways that order the rows differently. Set {choices}."
        )
    ((order, times),) = best.items()
    source.note(f"Dates in column {quoted(column.name)} are read as {_ORDER_NAMES[order]}.")
    return times
