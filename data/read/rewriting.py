"""Gives an input back with some cells replaced, and with all else as it was."""

import codecs
import csv
import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import pandas as pd

from seqwgan.data.read import workbooks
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
    added: Indices  # the places of the added rows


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
        if len(frame) > len(given) and original.width == given.shape[1]:  # an added row has no name
            is_counted = given.index.equals(pd.RangeIndex(len(given)))
            names = pd.Series(frame.index.to_flat_index(), dtype=object)
            names[changes.added] = None
            frame.index = (
                pd.RangeIndex(len(frame)) if is_counted else pd.Index(names, name=given.index.name)
            )
        elif len(frame) > len(given) and source.is_typed:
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
            return re.findall(r'(?:^# )?(?:"[^"]*"|\S+)', record)  # numpy's mark is no name
        return pattern.findall(record) if '"' in record else record.split(separator)

    def texts(name: str, cells: pd.Series) -> list[Any]:
        own = set(table.frame[name].unique()) if name in table.frame else set()

        given = _original(source).frame.get(name, pd.Series()).dropna().unique()[:9]
        spellings = {str(each).strip().lower(): str(each) for each in given}

        def text(cell: Any) -> str:
            if isinstance(cell, str):
                is_number = name in table.numbers
                cell = cell if is_number or cell in own else escaped(cell)
            elif pd.isna(cell):
                return "NA" if separator == " " else ""
            elif isinstance(cell, bool):
                return spellings.get(str(cell).lower(), str(cell))
            else:
                cell = str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
                cell = cell.replace(".", source.mark or ".")
            needs_quotes = separator in cell or re.search(r'["\r\n]', cell)
            return '"' + cell.replace('"', '""') + '"' if needs_quotes else cell

        return list(map(text, cells.tolist()))

    rows = _patched(source, [split(record) for record in records], changes, texts)
    is_open = not lines[-1].endswith(("\r", "\n"))
    text = (
        mark + ending.join(separator.join(map(str, row)) for row in rows) + ending * (not is_open)
    )
    if changes.are_draws and separator == " ":
        text = text.replace(f"{DRAW} # ", f"# {DRAW} ", 1)
    return text.encode(encoding, errors="replace")


def as_workbook(table: Table, changes: Changes) -> bytes | None:
    """With its other sheets, formulas and styles. None if its rows would have to move."""
    original, cells = _original(table.source), defaultdict[int, dict[int, Any]](dict)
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


def _patched(
    source: Source,
    rows: Sequence[list[Any]],
    changes: Changes,
    written: Callable[[str, pd.Series], list[Any]],
) -> Iterator[list[Any]]:
    original, first, last = _original(source), changes.rows.min(), changes.rows.max()
    positions = _positions(original, changes)

    def with_cell(row: list[Any], position: int, cell: Any) -> list[Any]:
        return [*row[:position], *[""] * (position - len(row)), cell, *row[position + 1 :]]

    for number, row in enumerate(rows[: first - 1], 1):
        for name in positions.keys() - original.positions if number == original.header else ():
            row = with_cell(row, positions[name], *written("", pd.Series([name])))
        yield [DRAW if number == original.header else ""] * changes.are_draws + row
    for draw, version in enumerate(changes.versions):
        body = [rows[number - 1] for number in changes.rows]
        for name, cells in version.items():
            for place, cell in zip(cells.index, written(name, cells), strict=True):
                body[place] = with_cell(body[place], positions[name], cell)
        yield from ([draw] * changes.are_draws + row for row in body)
    yield from ([""] * changes.are_draws + row for row in rows[last:])


def _original(source: Source) -> Original:
    assert source.original is not None
    return source.original
