"""Gives an input back with some cells replaced, and with all else as it was."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd

from seqwgan.data.read import workbooks
from seqwgan.data.read.formats import open_file
from seqwgan.data.read.source import Original
from seqwgan.data.read.table import Table
from seqwgan.data.spans import Indices
from seqwgan.data.spreadsheet_text import escaped

DRAW = "draw"
_PLAIN_NUMBER = r"-?(0|[1-9]\d{0,14})(\.\d+)?"
_MARKED = ("utf-8", "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")  # that keep a leading mark
Cells = dict[str, pd.Series]  # by the input's column; each index holds places in `Changes.rows`


class Changes(NamedTuple):
    rows: Indices  # the input's row for each one of the result. An added row repeats its neighbour.
    versions: list[Cells]
    are_draws: bool  # which follow one another, and a first column counts them
    added: Indices  # the places of the added rows


def as_frame(table: Table, changes: Changes) -> pd.DataFrame:
    is_typed, index = table.source.is_typed, table.source.original.frame.index
    parts = list((_typed_versions if is_typed else _text_versions)(table, changes))
    for number, part in enumerate(parts if changes.are_draws else ()):
        part.insert(0, DRAW, number)
    is_counted = changes.are_draws and isinstance(index, pd.RangeIndex)
    return pd.concat(parts, ignore_index=is_counted or not is_typed)


def _typed_versions(table: Table, changes: Changes) -> Iterator[pd.DataFrame]:
    """Of a DataFrame or a Parquet file, whose index may have been read as its first columns."""
    source, given = table.source, table.source.original.frame
    levels = source.original.width - given.shape[1]
    for version in changes.versions:
        frame = given.iloc[changes.rows - (source.data is None)].copy()
        index = frame.index.to_frame(index=False)
        for name, cells in version.items():
            if name not in source.original.positions:
                frame[name] = cells.reindex(range(len(frame))).array
            elif (place := source.original.positions[name] - levels) >= 0:
                frame.isetitem(place, _with_cells(frame.iloc[:, place], cells).array)
            else:
                level = source.names[name] if index.shape[1] > 1 else index.columns[0]
                index[level] = _with_cells(index[level], cells)
        if len(changes.added) and levels:
            frame.index = index.set_index(list(index.columns)).index.set_names(given.index.names)
        elif len(changes.added) and given.index.equals(pd.RangeIndex(len(given))):
            frame = frame.reset_index(drop=True)
        elif len(changes.added):  # an added row has no name
            names = pd.Series(frame.index.to_flat_index(), dtype=object)
            names[changes.added] = None
            frame.index = pd.Index(names, name=given.index.name)
        yield frame


def _text_versions(table: Table, changes: Changes) -> Iterator[pd.DataFrame]:
    """Of a text file or a sheet, with numbers as numbers."""
    given = table.source.original.frame.copy()
    for name, cells in given.items():
        if name in table.roles.learned and name in table.frame:
            given[name] = table.frame[name]
        elif cells.dtype.kind == "O" and cells.astype(str).str.fullmatch(_PLAIN_NUMBER).all():
            given[name] = pd.to_numeric(cells)
    at = given.index.get_indexer(pd.Index(changes.rows))
    for version in changes.versions:
        frame = given.infer_objects().iloc[at].reset_index(drop=True)
        for name, cells in version.items():
            frame[name] = _with_cells(frame[name], cells) if name in frame else cells
        yield frame[at >= 0]


def _with_cells(column: pd.Series, cells: pd.Series) -> pd.Series:
    """In the column's own dtype, if that can hold them."""
    dtype, values = column.dtype, column.to_numpy(object, copy=True)
    values[cells.index] = cells.to_numpy(object)
    result = pd.Series(values, dtype=object)
    if isinstance(dtype, pd.CategoricalDtype):
        more = pd.Index(cells.dropna().unique()).difference(dtype.categories)
        dtype = column.cat.add_categories(more).dtype
    with contextlib.suppress(TypeError, ValueError):
        typed = result.astype(dtype)
        if (
            dtype.kind not in "iub"
            or typed.astype(object).equals(result)
            or (typed == result).all()
        ):
            return typed
    return result.convert_dtypes()


def as_text(table: Table, changes: Changes) -> bytes:
    """A text table, with its own encoding, line ends, quotes, titles and totals."""
    source, separator = table.source, str(table.source.original.separator)
    with open_file(source)[1] as file:
        raw = file.read()
    encoding = next((e for e in _MARKED if raw.startswith("\ufeff".encode(e))), source.encoding)
    text, between = raw.decode(encoding), re.escape(separator)
    mark, cell = "\ufeff" * text.startswith("\ufeff"), rf'(?: *(?:"[^"]*")+)?[^{between}\r\n]*'
    record = re.compile(rf"(?!\Z)({cell}(?:{between}{cell})*)(\r\r?\n|\r|\n|\Z)")
    records, endings = zip(*record.findall(text, len(mark)), strict=True)
    cells = re.compile(rf"(?:^|(?<={between})){cell}")

    def split(record: str) -> list[str]:
        if separator == " ":
            return re.findall(r'(?:^# )?(?:"[^"]*"|\S+)', record)  # numpy's mark is no name
        return cells.findall(record) if '"' in record else record.split(separator)

    rows, ending = _patched(table, list(map(split, records)), changes), endings[0] or "\n"
    text = mark + ending.join(map(separator.join, rows)) + ending * bool(endings[-1])
    if changes.are_draws and separator == " ":
        text = text.replace(f"{DRAW} # ", f"# {DRAW} ", 1)
    return text.encode(encoding, errors="replace")


def _written(table: Table, name: str, cells: list[Any]) -> Iterator[str]:
    """As the file writes the others in their column."""
    source, separator = table.source, str(table.source.original.separator)
    own = set(table.frame[name].unique()) if name in table.frame else set()
    given = source.original.frame.get(name, pd.Series()).dropna().unique()[:9]
    spellings = {str(each).strip().lower(): str(each) for each in given}
    for cell in cells:
        if isinstance(cell, str):
            text = cell if name in table.numbers or cell in own else escaped(cell)
        elif pd.isna(cell):
            text = "NA" if separator == " " else ""
        elif isinstance(cell, bool):
            text = spellings.get(str(cell).lower(), str(cell))
        else:
            text = str(cell).removesuffix(".0").replace(".", source.mark or ".")
        needs_quotes = separator in text or re.search(r'["\r\n]', text)
        yield '"' + text.replace('"', '""') + '"' if needs_quotes else text


def as_workbook(table: Table, changes: Changes) -> bytes | None:
    """With its other sheets, formulas and styles. None if its rows would have to move."""
    original, cells = table.source.original, defaultdict[int, dict[int, Any]](dict)
    if changes.are_draws or len(changes.added):
        return None
    for name, position in _positions(original, changes).items():
        if name not in original.positions and original.header:
            cells[original.header][position] = name
        own = changes.versions[0].get(name, pd.Series())
        for place, cell in zip(own.index, own.tolist(), strict=True):
            cells[int(changes.rows[place])][position] = cell
    with open_file(table.source)[1] as file:
        return workbooks.with_cells(file, str(original.sheet), cells)


def _positions(original: Original, changes: Changes) -> dict[str, int]:
    """New columns come last."""
    added = [name for name in changes.versions[0] if name not in original.positions]
    return original.positions | {name: original.width + k for k, name in enumerate(added)}


def _patched(table: Table, rows: list[list[str]], changes: Changes) -> Iterator[list[str]]:
    original, first, last = table.source.original, changes.rows.min(), changes.rows.max()
    positions = _positions(original, changes)

    def with_cell(row: list[str], position: int, cell: str) -> list[str]:
        return [*row[:position], *[""] * (position - len(row)), cell, *row[position + 1 :]]

    for number, row in enumerate(rows[: first - 1], 1):
        for name in positions.keys() - original.positions if number == original.header else ():
            row = with_cell(row, positions[name], *_written(table, "", [name]))
        yield [DRAW if number == original.header else ""] * changes.are_draws + row
    for draw, version in enumerate(changes.versions):
        body = [rows[number - 1] for number in changes.rows]
        for name, cells in version.items():
            for place, cell in zip(cells.index, _written(table, name, cells.tolist()), strict=True):
                body[place] = with_cell(body[place], positions[name], cell)
        yield from ([str(draw)] * changes.are_draws + row for row in body)
    yield from ([""] * changes.are_draws + row for row in rows[last:])
