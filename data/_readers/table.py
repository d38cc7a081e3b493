"""A table from any kind of file, and where its header is."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from seqwgan.data._readers.dates import is_date, is_time_of_day
from seqwgan.data._readers.numbers import is_missing, is_number
from seqwgan.data._readers.source import Source, listed, quoted
from seqwgan.data._spreadsheet_text import unescaped

Row = Sequence[str]
HEAD_ROWS = 200  # how many are looked at to find the layout
_UNNAMED = re.compile(r"(Unnamed: \d+(\.\d+)?)?")


@dataclass(eq=False)
class Column:
    name: str
    cells: pd.Series  # numbers, moments, or text that is stripped and never NaN
    is_named: bool = True

    @property
    def is_text(self) -> bool:
        return self.cells.dtype.kind == "O"


@dataclass
class Table:
    columns: list[Column]
    rows: NDArray[np.int64]  # each row's number in the file, as a spreadsheet shows it
    mark: str | None = None  # the decimal mark, if the file has shown it
    likely_mark: str | None = "."  # what to make of 1.234 otherwise

    def where(self, row: int, column: Column) -> str:
        return f"row {self.rows[row]}, column {quoted(column.name)}"


class Layout(NamedTuple):
    names: Row | None
    header: int  # the number of rows above the header, or above the data if there is none
    start: int  # the number of rows above the data


def is_value(cell: str) -> bool:
    return is_number(cell) or is_date(cell) or is_time_of_day(cell)


def usual_width(rows: Sequence[Row]) -> int:
    widths = Counter(map(len, lower_half(rows)))
    return max(widths, key=lambda width: (widths[width], width))


def lower_half(rows: Sequence[Row]) -> list[Row]:
    """The rows that are surest to be data."""
    filled = [row for row in rows if any(row)]
    return filled[len(filled) // 2 :][-20:]


def find_layout(rows: Sequence[Row], header_row: int | None) -> Layout:
    """The header is the row with words where the data has values. Above it may be anything."""
    body, width = lower_half(rows), usual_width(rows)
    used = [k for k in range(width) if any(k < len(row) and row[k] for row in body)]
    valued = [k for k in used if _mostly_values([row[k] for row in body if k < len(row)])] or used

    def words(row: Row) -> int:
        return sum(k < len(row) and not is_missing(row[k]) and not is_value(row[k]) for k in valued)

    def values(row: Row) -> int:
        return sum(k < len(row) and is_value(row[k]) for k in valued)

    def is_full(row: Row) -> bool:  # an index column may have no name
        return sum(map(bool, row)) >= max(len(used) - 1, min(len(used), 2)) or (
            len(row) > 1 and not row[0] and all(row[1:])
        )

    def is_wordy(row: Row) -> bool:
        return is_full(row) and words(row) > values(row)

    if header_row is not None:
        start = header_row
        while 0 < start < len(rows) - 1 and is_wordy(rows[start]) and not values(rows[start]):
            start += 1
        return Layout(rows[header_row - 1] if header_row else None, max(header_row - 1, 0), start)
    plain = (i for i, row in enumerate(rows) if is_full(row) and values(row) and not words(row))
    first_plain = next(plain, 1)
    wordy = [i for i, row in enumerate(rows[:first_plain]) if is_wordy(row)]
    if wordy:
        header = wordy[-1]
        while len(used) > 2 and header - 1 in wordy and not values(rows[header]):
            header -= 1  # titles do not fill a wide row, so the lower one holds units
        start = wordy[-1] + 1
        if start < first_plain and words(rows[start]) > 1 and not values(rows[start]):
            start += 1  # units, for some of the columns
        return Layout(rows[header], header, start)
    start = next((i for i, row in enumerate(rows) if is_full(row) or values(row) > words(row)), 0)
    if _counts_columns(rows[start], body):
        return Layout(rows[start], start, start + 1)
    return Layout(None, start, start)


def _mostly_values(cells: Sequence[str]) -> bool:
    present = [cell for cell in cells if not is_missing(cell)]
    return 2 * sum(map(is_value, present)) >= len(present)


def _counts_columns(row: Row, body: Sequence[Row]) -> bool:
    """pandas names columns 0, 1, 2, ... when it has nothing better."""
    indexed = not row[0]
    if list(row[indexed:]) != [str(k) for k in range(len(row) - indexed)]:
        return False
    return indexed or (len(row) > 1 and all("." in "".join(other) for other in body))


def layout_of(source: Source, rows: Sequence[Row]) -> Layout:
    """`find_layout`, with its guesses noted."""
    asked = source.options.header_row
    if not any(map(any, rows)):
        raise source.error("it holds no data.")
    if asked is not None and asked > len(rows):
        raise source.error(f"data.header_row is {asked}, but must be at most {len(rows)}.")
    layout = find_layout(rows, asked)
    if above := [" ".join(filter(None, row)) for row in rows[: layout.header] if any(row)]:
        source.note(f"Left out above the table: {listed(above, 3)}.")
    if layout.names is None:
        source.note("There is no header, so the columns are called column_1, column_2, ...")
    elif below := rows[layout.header + 1 : layout.start]:
        source.note(
            f"Left out below the header, as units: {listed(list(map(' '.join, below)), 3)}."
        )
    return layout


def as_text(cells: pd.Series) -> pd.Series:
    codes, distinct = pd.factorize(cells)  # NaN gets -1, which is the last
    texts = np.array([*(str(cell).strip() for cell in distinct.tolist()), ""], object)
    return pd.Series(texts[codes], dtype=object)


def assemble(source: Source, names: Row | None, columns: list[pd.Series], first_row: int) -> Table:
    """Names the columns, and leaves out blank rows and the blank columns that have no name."""
    blank = [(c.to_numpy() == "") if c.dtype.kind == "O" else c.isna().to_numpy() for c in columns]
    kept = np.flatnonzero(~np.logical_and.reduce(blank))
    if not len(kept):
        raise source.error("it holds no rows of data.")
    if inside := int(kept[-1] + 1 - len(kept)):
        source.note(f"{inside:,} blank row(s) are left out.")
    given = [unescaped(" ".join(name.split())) for name in names or ()]
    filled = [k for k in range(len(columns)) if not blank[k].all()]
    if names is not None and filled[-1] >= len(given):
        given = _with_row_names(source, given, columns, kept, first_row)
    table = Table([], kept + first_row)
    for k, cells in enumerate(columns):
        is_named = k < len(given) and not _UNNAMED.fullmatch(given[k])
        if is_named or k in filled:
            name = given[k] if is_named else f"column_{len(table.columns) + 1}"
            cells = cells if len(kept) == len(cells) else cells.iloc[kept].reset_index(drop=True)
            table.columns.append(Column(name, cells, is_named))
    name, count = Counter(column.name for column in table.columns).most_common(1)[0]
    if count > 1:
        raise source.error(f"{count} columns are called {quoted(name)}. Give each its own name.")
    return table


def _with_row_names(
    source: Source, names: list[str], columns: list[pd.Series], kept: NDArray[np.intp], first: int
) -> list[str]:
    """R writes no header cell above its row names. Any other cell beyond the header is a fault."""
    beyond = np.logical_or.reduce([as_text(c).to_numpy() != "" for c in columns[len(names) :]])
    leading = as_text(columns[0]).iloc[kept]
    counts = leading.str.removesuffix(".0").tolist() == list(map(str, range(1, len(kept) + 1)))
    if len(columns) == len(names) + 1 and (counts or is_date(leading.iloc[0])):
        return ["", *names]
    raise source.error(
        f"row {first + int(beyond.argmax())} has more cells than the header's {len(names)}. "
        "Name every column, and put quotes around any cell that holds the separator."
    )
