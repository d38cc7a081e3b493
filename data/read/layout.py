"""Finds a table's header among titles, units and data."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from seqwgan._errors import listed
from seqwgan.data.read.dates import is_date, is_time_of_day
from seqwgan.data.read.numbers import is_missing, is_number, number
from seqwgan.data.read.source import Source
from seqwgan.data.spreadsheet_text import own_roles

Row = Sequence[str]
HEAD_ROWS = 200  # how many are looked at to find the layout
MIN_WIDE = 10  # the fewest columns that may be taken for the steps of a series
_UNIT = re.compile(
    r"[\[(].*[\])]|\S{0,4}[°%/µ²³$€£]\S{0,4}|deg ?[CF]?|[kMmnc]?(?:[smglVAWJNK]|Wh|Hz|Pa)|hPa"
    r"|m?bar|psi|rpm|pp[mb]|dB|lu?x|rad|sec|min|h|ft|in|lbs?|mph|bpm|USD|EUR|GBP|counts?|units?|-?"
)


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

    def is_full(row: Row) -> bool:  # index columns may have no names
        filled = [k for k, cell in enumerate(row) if cell]
        is_indexed = len(row) > 1 and filled[:1] != [0] and filled[-1:] == [width - 1]
        return len(filled) >= max(len(used) - 1, min(len(used), 2)) or is_indexed

    def is_wordy(row: Row) -> bool:
        return is_full(row) and words(row) > values(row)

    def under(header: int) -> Layout:
        """A lone word under a header is more likely a fault than a unit."""
        start = header + 1
        while start < len(rows) - 1 and not values(rows[start]):
            if words(rows[start]) <= (start == header + 1 and not _is_subheader(rows[start])):
                break
            start += 1
        return Layout(rows[header], header, start)

    if header_row is not None:
        return under(header_row - 1) if header_row else Layout(None, 0, 0)
    if rows[0] and own_roles(rows[0]):
        return under(0)
    plain = (i for i, row in enumerate(rows) if is_full(row) and values(row) and not words(row))
    wordy = [i for i, row in enumerate(rows[: next(plain, 1)]) if is_wordy(row)]
    if wordy:
        header = wordy[-1]
        while header - 1 in wordy and _is_subheader(rows[header]):
            header -= 1
        return under(header)
    start = next((i for i, row in enumerate(rows) if is_full(row) or values(row) > words(row)), 0)
    if _counts_columns(rows[start], rows[start + 1 : start + 20]):
        return Layout(rows[start], start, start + 1)
    return Layout(None, start, start)


def _is_subheader(row: Row) -> bool:
    """It holds units, or cannot name the columns, as it repeats itself."""
    rest = list(row[1:] or row)
    while len(rest) > 1 and not rest[-1]:
        rest.pop()
    names = [cell for cell in rest if cell]
    return all(map(_UNIT.fullmatch, rest)) or len(set(names)) < len(names)


def _mostly_values(cells: Sequence[str]) -> bool:
    present = [cell for cell in cells if not is_missing(cell)]
    return 2 * sum(map(is_value, present)) >= len(present)


def _counts_columns(row: Row, body: Sequence[Row]) -> bool:
    """pandas names columns 0, 1, 2, ... when it has nothing better."""
    indexed = not row[0]
    if list(row[indexed:]) != [str(k) for k in range(len(row) - indexed)]:
        return False
    first = [number(other[0], ".") for other in body[:2] if other]
    goes_on = len(first) == 2 and first[0] is not None and first[1] == 2 * first[0]  # as a ramp
    has_fractions = all(re.search("[.,]", "".join(other)) for other in body if any(other))
    return indexed or (bool(body) and not goes_on and (len(row) > 2 or has_fractions))


def _names_steps(rows: Sequence[Row], *, is_wide: bool) -> bool:
    """Whether the first row ends like the header of a wide table, in a way that no other does."""
    first, *others = (_step_traits(row, 3 if is_wide else MIN_WIDE) for row in rows if any(row))
    own = first - set[str]().union(*others)
    return bool(others and (own if is_wide else own & {"times", "counts"}))


def _step_traits(row: Row, least: int) -> set[str]:
    last = [cell for cell in row[1:] if cell][-MIN_WIDE:]
    if len(last) < least:
        return set()
    if all(is_date(cell) or is_time_of_day(cell) for cell in last):
        return {"times"}
    numbers = np.array([number(cell, "," if "," in cell else ".") for cell in last], float)
    steps = np.diff(numbers)
    if not ((steps > 0).all() or (steps < 0).all()):
        return set()
    traits = {"even": np.allclose(steps, steps[0]), "ordered": len(last) >= 8}
    is_whole = all(cell.lstrip("-").isdecimal() for cell in last)
    traits |= {"whole": is_whole and len(last) >= 4, "counts": is_whole and traits["even"]}
    return {name for name, holds in traits.items() if holds}


def layout_of(source: Source, rows: Sequence[Row]) -> Layout:
    """`find_layout`, with its guesses noted."""
    asked = source.use("header_row")
    if not any(map(any, rows)):
        raise source.error("it holds no data.")
    if (headers := source.expected_headers(rows)) and asked not in headers:
        asked = headers[-1]
    if asked is not None and asked > len(rows):
        raise source.error(f"data.header_row is {asked}, but must be at most {len(rows)}.")
    if source.is_private:  # a search would let one entity's row hide others, or name the columns
        if asked is None and source.options.layout == "wide":
            raise source.error("for a private run, set data.header_row: 0 for none, or else 1.")
        start = 1 if asked is None else asked
        return Layout(rows[start - 1] if start else None, max(start - 1, 0), start)
    layout = find_layout(rows, asked)
    start, is_wide = layout.start, source.options.layout == "wide"
    if asked is None and not layout.names and _names_steps(rows[start:], is_wide=is_wide):
        layout = Layout(rows[start], start, start + 1)
    if above := [" ".join(filter(None, row)) for row in rows[: layout.header] if any(row)]:
        source.note(f"Left out above the table: {listed(above, 3)}.")
    source.original.header = None if layout.names is None else layout.header + 1
    if layout.names is None:
        source.note("There is no header, so the columns are called column_1, column_2, ...")
    elif not any(layout.names[:1]) or all(map(is_number, layout.names)):
        source.note(f"Row {layout.header + 1} is taken as the header.")
    if below := [" ".join(row) for row in rows[layout.header + 1 : layout.start]]:
        source.note(f"Left out below the header, as units: {listed(below, 3)}.")
    return layout
