"""Gives an input back with some cells replaced, and with all else as it was."""

import codecs
import csv
import importlib
import io
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import pandas as pd

from seqwgan.data.read.formats import open_file
from seqwgan.data.read.original import Original
from seqwgan.data.read.source import Source
from seqwgan.data.read.table import Table
from seqwgan.data.spans import Indices
from seqwgan.data.spreadsheet_text import escaped

DRAW = "draw"
Cells = dict[str, pd.Series]  # by the input's column; each index holds places in `Changes.rows`


class Changes(NamedTuple):
    rows: Indices  # the input's row for each one of the result. An added row repeats its neighbour.
    versions: list[Cells]
    are_draws: bool  # which follow one another, and a first column counts them


def as_frame(table: Table, changes: Changes) -> pd.DataFrame:
    source, original = table.source, _original(table.source)
    given = original.frame if source.is_typed else _typed_cells(table)
    first = 0 if source.data is not None else 1
    at = (
        changes.rows - first if source.is_typed else given.index.get_indexer(pd.Index(changes.rows))
    )
    parts = []
    for number, version in enumerate(changes.versions):
        frame = given.iloc[at].copy()
        index = frame.index.to_frame(index=False)
        for name, cells in version.items():
            place = original.positions.get(name, original.width) - (original.width - given.shape[1])
            if not source.is_typed:
                place = given.columns.get_indexer(pd.Index([name]))[0] % (given.shape[1] + 1)
            if place >= given.shape[1]:
                frame[name] = cells.reindex(range(len(frame))).array
            elif place >= 0:
                frame.isetitem(place, _with_cells(frame.iloc[:, place], cells).array)
            else:
                level = source.names[name] if index.shape[1] > 1 else index.columns[0]
                index[level] = _with_cells(index[level], cells)
        if not source.is_typed or (len(frame) > len(given) and original.width == given.shape[1]):
            frame = frame.reset_index(drop=True)
        elif len(frame) > len(given):
            frame.index = index.set_index(list(index.columns)).index.set_names(given.index.names)
        if changes.are_draws:
            frame.insert(0, DRAW, number)
        parts.append(frame if source.is_typed else frame[at >= 0])
    is_counted = isinstance(given.index, pd.RangeIndex) or not source.is_typed
    return pd.concat(parts, ignore_index=is_counted and (changes.are_draws or not source.is_typed))


def _typed_cells(table: Table) -> pd.DataFrame:
    """A text file's or a sheet's, with numbers as numbers."""
    frame = _original(table.source).frame.copy()
    for name, cells in frame.items():
        if name in table.roles.learned and name in table.frame:
            frame[name] = table.frame[name]
        elif cells.dtype.kind == "O" and cells.astype(str).str.fullmatch(_PLAIN_NUMBER).all():
            frame[name] = pd.to_numeric(cells)
    return frame.infer_objects()


_PLAIN_NUMBER = r"-?(0|[1-9]\d{0,14})(\.\d+)?"


def _with_cells(column: pd.Series, cells: pd.Series) -> pd.Series:
    """In the column's own dtype, if that can hold them."""
    dtype, values = column.dtype, column.to_numpy(object, copy=True)
    values[cells.index] = cells.to_numpy(object)
    result = pd.Series(values, dtype=object)
    if isinstance(dtype, pd.CategoricalDtype):
        more = pd.Index(cells.dropna().unique()).difference(dtype.categories)
        dtype = column.cat.add_categories(more).dtype
    try:
        typed = result.astype(dtype)
    except (TypeError, ValueError):
        return result.convert_dtypes()
    return (
        typed
        if dtype.kind not in "iub" or typed.astype(object).equals(result) or (typed == result).all()
        else result.convert_dtypes()
    )


def as_text(table: Table, changes: Changes) -> bytes:
    """A text table, with its own encoding, line ends, quotes, titles and totals."""
    source, separator = table.source, str(_original(table.source).separator)
    with open_file(source)[1] as file:
        raw = file.read()
    encoding = "utf-8" if raw.startswith(codecs.BOM_UTF8) else source.encoding
    lines = re.findall(r"[^\r\n]*(?:\r\r?\n|\r|\n)|[^\r\n]+", raw.decode(encoding))
    ending = re.sub(r"^[^\r\n]*", "", lines[0]) or "\n"
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    ends = [0, *(reader.line_num for _ in reader)]
    records = ["".join(lines[a:b]).rstrip("\r\n") for a, b in itertools.pairwise(ends)]
    mark = "\ufeff" * records[0].startswith("\ufeff")
    records[0], other = records[0].removeprefix(mark), f"[^{re.escape(separator)}]*"
    pattern = re.compile(rf'(?:^|(?<={re.escape(separator)}))(?: *"(?:[^"]|"")*")?{other}')

    def split(record: str) -> list[Any]:
        if separator == " ":
            return re.findall(r'"[^"]*"|\S+', record)
        return pattern.findall(record) if '"' in record else record.split(separator)

    def texts(name: str, cells: pd.Series) -> list[Any]:
        own = set(table.frame[name].unique()) if name in table.frame else set()

        def text(cell: Any) -> str:
            if isinstance(cell, str):
                is_number = name in table.numbers
                cell = cell if is_number or cell in own else escaped(cell)
            elif pd.isna(cell):
                return "NA" if separator == " " else ""
            else:
                cell = str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
                cell = cell.replace(".", source.mark or ".")
            needs_quotes = separator in cell or re.search(r'["\r\n]', cell)
            return '"' + cell.replace('"', '""') + '"' if needs_quotes else cell

        return list(map(text, cells.tolist()))

    rows = _patched(source, [split(record) for record in records], changes, texts, "")
    is_open = not lines[-1].endswith(("\r", "\n"))
    text = (
        mark + ending.join(separator.join(map(str, row)) for row in rows) + ending * (not is_open)
    )
    return text.encode(encoding, errors="replace")


def as_workbook(table: Table, changes: Changes) -> bytes:
    """With its other sheets, formulas and styles."""
    with open_file(table.source)[1] as file:
        book = importlib.import_module("openpyxl").load_workbook(file)
    sheet = book[_original(table.source).sheet]
    given = [
        [(cell.value, cell.data_type, cell._style) for cell in row] for row in sheet.iter_rows()
    ]
    is_moved = changes.are_draws or len(set(changes.rows)) < len(changes.rows)
    if is_moved and any(kind == "f" for row in given for _, kind, _ in row):
        raise table.source.error("its formulas would move. Write a .csv or a .parquet instead.")
    rows = _patched(table.source, given, changes, lambda _, cells: cells.tolist(), None)
    for number, row in enumerate(rows, 1):
        for position, value in enumerate(row, 1):
            cell = sheet.cell(number, position)
            if isinstance(value, tuple):
                cell.value, cell.data_type, cell._style = value
            else:
                cell.value = None if pd.isna(value) else value
                cell.data_type = "s" if isinstance(value, str) else cell.data_type
    book.save(file := io.BytesIO())
    return file.getvalue()


def _patched(
    source: Source,
    rows: Sequence[list[Any]],
    changes: Changes,
    written: Callable[[str, pd.Series], list[Any]],
    blank: Any,
) -> Iterator[list[Any]]:
    original, first, last = _original(source), changes.rows.min(), changes.rows.max()
    added = [name for name in changes.versions[0] if name not in original.positions]
    positions = original.positions | {name: original.width + k for k, name in enumerate(added)}

    def with_cell(row: list[Any], position: int, cell: Any) -> list[Any]:
        return [*row[:position], *[blank] * (position - len(row)), cell, *row[position + 1 :]]

    for number, row in enumerate(rows[: first - 1], 1):
        for name in added if number == original.header else ():
            row = with_cell(row, positions[name], *written("", pd.Series([name])))
        yield [DRAW if number == original.header else blank] * changes.are_draws + row
    for draw, version in enumerate(changes.versions):
        body = [rows[number - 1] for number in changes.rows]
        for name, cells in version.items():
            for place, cell in zip(cells.index, written(name, cells), strict=True):
                body[place] = with_cell(body[place], positions[name], cell)
        yield from ([draw] * changes.are_draws + row for row in body)
    yield from ([blank] * changes.are_draws + row for row in rows[last:])


def _original(source: Source) -> Original:
    assert source.original is not None
    return source.original
