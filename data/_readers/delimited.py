"""CSV and its kin. The first rows show the layout, and pandas reads the rest."""

import csv
import io
import re
import warnings
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from seqwgan.data._readers.encoding import as_utf8
from seqwgan.data._readers.layout import (
    HEAD_ROWS,
    Row,
    find_layout,
    is_value,
    layout_of,
    lower_half,
    usual_width,
)
from seqwgan.data._readers.numbers import is_missing, is_number, marks_shown
from seqwgan.data._readers.source import DECIMAL_MARKS, MOST_COLUMNS, SEPARATORS, Source
from seqwgan.data._readers.table import Table, as_text, assemble

_ONE_COLUMN, _SPACES = SEPARATORS["none"], SEPARATORS["space"]
_HEAD_BYTES = 1 << 20
# Before 3.1, pandas reads only 17 digits of a number, unless it is asked to be three times slower.
_IS_EXACT = tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1)
_LARGE = 1 << 22  # bytes


class _Head(NamedTuple):
    separator: str
    rows: list[Row]
    offsets: list[int]  # in bytes, of each row's start, and of the last one's end


def read_delimited(source: Source) -> Table:
    stored = source.path.read_bytes()
    raw = as_utf8(source, stored)
    choices = [source.options.separator] if source.options.separator else SEPARATORS
    heads = {name: _head(source, raw, SEPARATORS[name]) for name in choices}
    name, head = max(heads.items(), key=lambda item: _plausibility(item[1]))
    layout = layout_of(source, head.rows)
    if head.separator not in (",", _ONE_COLUMN):
        source.note(f"Cells are separated by {name}s.")
    body, names = head.rows[layout.start :], layout.names or ()
    width = max(map(len, [*body, names]))
    source.limit_table(_count_lines(raw), width)
    if not any(map(any, body)):
        raise source.error("it holds no rows of data.")

    sample = [[row[k] for row in body if k < len(row)] for k in range(width)]
    text = {k for k, cells in enumerate(sample) if not all(map(_is_numeric, cells[:20]))}
    shown = marks_shown(cell for k in range(width) if k not in text for cell in sample[k][:50])
    mark = DECIMAL_MARKS.get(source.options.decimal or "") or (
        min(shown) if len(shown) == 1 else None
    )
    likely_mark = None if head.separator == ";" or any(map(_looks_grouped, sample)) else "."
    if mark is None and (shown or likely_mark is None):
        text |= {k for k, cells in enumerate(sample) if re.search("[.,]", "".join(cells))}
    text |= _role_positions(source, names, width)

    # pandas reads a file on several threads, but only by its name.
    is_plain = raw == stored and b'"' not in raw[: head.offsets[layout.start]]
    content = None if is_plain and len(raw) >= _LARGE else raw
    del raw, stored

    def read(text: Collection[int], only: list[int] | None = None) -> pd.DataFrame:
        decimal = "." if mark in (None, head.separator) else mark
        return _body(
            source, content, head, layout.start, width, text, decimal=decimal, usecols=only
        )

    frame = read(text)
    numeric = "iuf" if mark or likely_mark else "iu"
    if again := [k for k in range(width) if k not in text and frame[k].dtype.kind not in numeric]:
        frame[again] = read(again, again)
    columns = [as_text(frame[k]) if k in text or k in again else frame[k] for k in range(width)]
    table = assemble(source, layout.names, columns, layout.start + 1)
    table.mark, table.likely_mark = mark, likely_mark
    return table


def _count_lines(raw: bytes) -> int:
    """Several times as fast as bytes.count."""
    codes, size = np.frombuffer(raw, np.uint8), 1 << 18
    return sum(
        int(np.count_nonzero(codes[at : at + size] == 10)) for at in range(0, len(raw), size)
    )


def _is_numeric(cell: str) -> bool:
    return is_missing(cell) or is_number(cell)


def _looks_grouped(cells: list[str]) -> bool:
    """Nobody writes 998 beside 1.000 and means one."""
    return any(map(str.isdigit, cells)) and any(re.fullmatch(r"-?\d+\.\d\d0", c) for c in cells)


def _role_positions(source: Source, names: Row, width: int) -> set[int]:
    """Ids and labels must keep their spelling: 01 is not 1, and a long id is no float."""
    roles = {source.options.id_column, source.options.label_column, "id", "label"}
    wanted = {" ".join(role.split()).strip("_").casefold() for role in roles if role is not None}
    names = [*names, *[""] * (width - len(names))]
    spellings = [" ".join(name.split()) or f"column_{k + 1}" for k, name in enumerate(names)]
    return {k for k, name in enumerate(spellings) if name.strip("_").casefold() in wanted}


def _head(source: Source, raw: bytes, separator: str) -> _Head:
    head, stream = _Head(separator, [], [0]), io.BytesIO(raw)

    def lines() -> Iterator[str]:
        while line := stream.readline(64 * MOST_COLUMNS * 4).decode(errors="replace"):
            line = re.sub("^# (?!of )", "", line)  # numpy's header
            yield re.sub("[ \t]+", " ", line).strip() if separator == _SPACES else line

    most, filled = HEAD_ROWS + (source.options.header_row or 0), 0
    try:
        for row in csv.reader(lines(), delimiter=separator, skipinitialspace=True):
            source.limit("columns", len(row) if separator != _SPACES else 0, MOST_COLUMNS)
            head.rows.append([cell.strip() for cell in row])
            head.offsets.append(stream.tell())
            filled += any(head.rows[-1])
            if filled >= most or (stream.tell() > _HEAD_BYTES and filled >= 10):
                break
    except csv.Error:  # a cell without end; the rows before it still show the layout
        pass
    return head


def _plausibility(head: _Head) -> tuple[float, bool]:
    """The right separator cuts the rows into values, and the header into as many names."""
    if not any(map(any, head.rows)):
        return -1, False
    width, body = usual_width(head.rows), lower_half(head.rows)
    if width == 1 and head.separator != _ONE_COLUMN:
        return -1, False
    cells = [cell for row in body for cell in row[:50] if cell]
    values = sum(is_missing(cell) or is_value(cell) for cell in cells) / max(len(cells), 1)
    regular = sum(len(row) == width for row in body) / len(body)
    names = find_layout([row[:50] for row in head.rows], None).names
    fits = names is not None and len(names) == min(width, 50)
    if head.separator == _ONE_COLUMN and re.search(r"[;\t]|,\S", "".join(names or ())):
        return 0, False
    is_weak = head.separator == _SPACES and values < 1  # text and dates hold spaces, too
    return round(regular * (values + 0.1 * (not is_weak)) / (1 + is_weak), 2), fits


def _body(
    source: Source,
    content: bytes | None,
    head: _Head,
    start: int,
    width: int,
    text: Collection[int],
    **options: Any,
) -> pd.DataFrame:
    """The rows from `start` on, of `content` or else of the file as it is stored."""
    stream = source.path if content is None else io.BytesIO(content[head.offsets[start] :])
    skipped = start if content is None else 0
    options["na_values"] = {
        k: [""] if k in text else ["", "NA", "NaN", "nan"] for k in range(width)
    }
    if not _IS_EXACT:
        options["float_precision"] = "round_trip"
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # such a column is read again
            return pd.read_csv(
                stream,
                sep=r"\s+" if head.separator == _SPACES else head.separator,
                header=None,
                skiprows=skipped,
                names=range(width),
                dtype=dict.fromkeys(text, object),
                keep_default_na=False,
                skip_blank_lines=False,
                skipinitialspace=True,
                iterator=False,
                **options,
            )
    except pd.errors.ParserError as error:
        above = start - skipped  # rows that pandas has not counted
        if found := re.search(r"in line (\d+), saw (\d+)", str(error)):
            cause = f"row {above + int(found[1])} has {found[2]} cells, not {width}"
        elif found := re.search(r"string starting at row (\d+)", str(error)):
            cause = f"a quote that opens in row {above + int(found[1]) + 1} never closes"
        else:
            cause = f"it cannot be read as a table ({str(error).strip()})"
        raise source.error(f"{cause}.") from None
