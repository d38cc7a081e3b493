"""Tables in binary files: .xlsx and Parquet."""

import contextlib
import datetime
import decimal
import importlib
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from seqwgan.data._readers.layout import (
    HEAD_ROWS,
    layout_of,
)
from seqwgan.data._readers.numbers import is_missing, is_number
from seqwgan.data._readers.source import MOST_BYTES, Source, listed, quoted
from seqwgan.data._readers.table import Table, as_text, assemble

_MOST_SHEET_BYTES = 1 << 30  # unpacked
_MOST_SHEET_CELLS = 10**8


def read_xlsx(source: Source) -> Table:
    openpyxl = _extra(source, "openpyxl")
    with source.opening_as("an .xlsx workbook"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions
        source.limit_archive(_MOST_SHEET_BYTES)
        opened = openpyxl.load_workbook(source.path, read_only=True, data_only=True)
        with contextlib.closing(opened) as book:
            rows = _first_filled_sheet(source, book.worksheets)
    head = rows[: HEAD_ROWS + (source.options.header_row or 0)]
    layout = layout_of(source, [["" if c is None else str(c).strip() for c in row] for row in head])
    if layout.start >= len(rows):
        raise source.error("it holds no rows of data.")
    columns = [_sheet_column(cells) for cells in zip(*rows[layout.start :], strict=True)]
    return assemble(source, layout.names, columns, layout.start + 1)


def _first_filled_sheet(source: Source, sheets: Sequence[Any]) -> list[tuple[Any, ...]]:
    for sheet in (sheet for sheet in sheets if sheet.sheet_state == "visible"):
        sheet.reset_dimensions()  # what a file declares here is often wrong
        rows, width = [], 0
        for row in sheet.iter_rows(values_only=True):
            rows.append(tuple(row))
            width = max(width, len(row))
            source.limit("cells", len(rows) * width, _MOST_SHEET_CELLS)
        if any(cell is not None for row in rows for cell in row):
            if others := [other.title for other in sheets if other is not sheet]:
                source.note(f"The sheet {quoted(sheet.title)} is read, and not {listed(others)}.")
            return [row + (None,) * (width - len(row)) for row in rows]
    raise source.error("it holds no data.")


def _sheet_column(cells: Sequence[Any]) -> pd.Series:
    kinds = {type(cell) for cell in cells if cell is not None}
    if kinds == {datetime.timedelta}:
        return _plain(pd.Series(cells))
    if kinds <= {int, float} and all(abs(cell or 0) < 2**53 for cell in cells):
        return pd.Series(cells, dtype=np.float64)
    if float in kinds and all(is_number(c) or is_missing(c) for c in cells if isinstance(c, str)):
        cells = [_without_mark(cell) if isinstance(cell, float) else cell for cell in cells]
    return as_text(pd.Series(cells, dtype=object))


def _without_mark(value: float) -> str:
    """1.125 as 1125e-3, which no decimal comma in the cells beside it can change."""
    sign, digits, exponent = decimal.Decimal(repr(value)).as_tuple()
    return f"{'-' * sign}{''.join(map(str, digits))}e{exponent}"


def read_parquet(source: Source) -> Table:
    parquet = _extra(source, "pyarrow.parquet")
    with source.opening_as("a Parquet file"), parquet.ParquetFile(source.path) as file:
        facts = file.metadata
        source.limit_table(facts.num_rows, facts.num_columns)
        groups = map(facts.row_group, range(facts.num_row_groups))
        source.limit("bytes when unpacked", sum(g.total_byte_size for g in groups), MOST_BYTES)
        for column in file.schema_arrow:
            if column.type.num_fields:
                raise source.error(f"column {quoted(column.name)} is nested. Give each a column.")
        frame = file.read().to_pandas(ignore_metadata=True)
    indices = [name for name in frame.columns if name.startswith("__index_level_")]
    if counters := [name for name in indices if frame[name].dtype.kind in "iu"]:
        source.note("The saved index is left out.")
        frame = frame.drop(columns=counters)
    names = ["" if name in indices else name for name in frame.columns]
    if frame.empty:
        raise source.error("it holds no rows of data.")
    return assemble(source, names, [_plain(cells) for _, cells in frame.items()], 1)


def read_frame(source: Source, frame: pd.DataFrame) -> Table:
    levels = [frame.index.get_level_values(k) for k in range(frame.index.nlevels)]
    columns = [pd.Series(level) for level in levels if level.name or level.dtype.kind == "M"]
    columns += [cells.reset_index(drop=True) for _, cells in frame.items()]
    if frame.empty:
        raise source.error("it holds no rows of data.")
    names = ["" if cells.name is None else str(cells.name) for cells in columns]
    return assemble(source, names, list(map(_plain, columns)), 0)


def _plain(cells: pd.Series) -> pd.Series:
    if cells.dtype.kind == "m":
        return cells.dt.total_seconds()
    return cells if cells.dtype.kind in "iufM" else as_text(cells)


def _extra(source: Source, module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        package = module.partition(".")[0]
        raise source.error(f"reading it needs another package: pip install {package}") from None
