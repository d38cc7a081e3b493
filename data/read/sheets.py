"""Tables that come with types: .xlsx, Parquet and DataFrames."""

import importlib
import re
import warnings
import zipfile
from typing import IO, Any

import pandas as pd

from seqwgan._errors import listed, quoted
from seqwgan.data.read.cells import kind_of
from seqwgan.data.read.layout import HEAD_ROWS, layout_of
from seqwgan.data.read.roles import assign_roles
from seqwgan.data.read.source import MAX_BYTES, Source
from seqwgan.data.read.storage import as_plain, dtype_name
from seqwgan.data.read.table import Table

_MAX_SHEET_BYTES = 1 << 30  # unpacked
_MAX_SHEET_CELLS = 10**8
# pandas writes these dtypes into a Parquet file, and cannot read their names again.
_UNNAMED = re.compile(rb'"(dictionary<|decimal|fixed_size_binary)[^"]*\[pyarrow\]"')


def read_xlsx(source: Source, file: IO[bytes]) -> Table:
    with source.opening_as("an .xlsx workbook"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions
        openpyxl = importlib.import_module("openpyxl")
        source.limit_archive(zipfile.ZipFile(file), _MAX_SHEET_BYTES)
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        rows = _first_filled_sheet(source, book.worksheets)
    head = rows[: HEAD_ROWS + (source.options.header_row or 0)]
    layout = layout_of(source, [["" if c is None else str(c).strip() for c in row] for row in head])
    numbers, dtype = range(layout.start + 1, len(rows) + 1), object if source.is_private else None
    frame = pd.DataFrame(rows[layout.start :], numbers, dtype=dtype)
    return assign_roles(source, frame, layout.names)


def _first_filled_sheet(source: Source, sheets: list[Any]) -> list[tuple[Any, ...]]:
    """pandas would pad every row before we could refuse a sheet with one cell far away."""
    for sheet in (sheet for sheet in sheets if sheet.sheet_state == "visible"):
        sheet.reset_dimensions()  # what a file declares here is often wrong
        rows, width = [], 0
        for row in sheet.iter_rows(values_only=True):
            rows.append(tuple(row))
            source.limit("cells", len(rows) * (width := max(width, len(row))), _MAX_SHEET_CELLS)
        if any(cell is not None for row in rows for cell in row):
            if others := [other.title for other in sheets if other is not sheet]:
                source.note(f"The sheet {quoted(sheet.title)} is read, and not {listed(others)}.")
            source.original.sheet = sheet._worksheet_path
            if source.comes_back:
                rows = rows[: max(k + 1 for k, row in enumerate(rows) if set(row) - {None})]
            return [row + (None,) * (width - len(row)) for row in rows]
    raise source.error("it holds no data.")


def read_parquet(source: Source, file: IO[bytes]) -> Table:
    with source.opening_as("a Parquet file"):
        opened = importlib.import_module("pyarrow.parquet").ParquetFile(file)
        facts = opened.metadata
        source.limit_table(facts.num_rows, facts.num_columns)
        groups = map(facts.row_group, range(facts.num_row_groups))
        source.limit("bytes when unpacked", sum(g.total_byte_size for g in groups), MAX_BYTES)
        if nested := [column.name for column in opened.schema_arrow if column.type.num_fields]:
            raise source.error(f"column {quoted(nested[0])} is nested. Give each part a column.")
        frame = _as_frame(opened.read())
    saved = frame.filter(like="__index_level_")  # only without the metadata
    frame = frame.drop(columns=saved.select_dtypes("integer").columns)
    return read_frame(source, frame.rename(columns=dict.fromkeys(saved, "")), first_row=1)


def _as_frame(table: Any) -> pd.DataFrame:
    """pandas would make floats of whole numbers that have blanks, and forget a decimal's size."""
    facts = _UNNAMED.sub(b'"object"', (table.schema.metadata or {}).get(b"pandas", b""))
    frame = table.replace_schema_metadata({b"pandas": facts} if facts else None).to_pandas()
    for name, cells in zip(table.column_names, table.columns, strict=True):
        kind = str(cells.type)
        is_changed = name in frame and frame[name].dtype.kind == "f" and "int" in kind
        if is_changed or (name in frame and kind.startswith("decimal")):
            exact = pd.Series(cells, frame.index, pd.ArrowDtype(cells.type))
            frame[name] = (as_plain(exact) if is_changed else exact).array
    return frame


def read_frame(source: Source, frame: pd.DataFrame, first_row: int = 0) -> Table:
    """An index counts as columns if it has a name, several levels, or times."""
    source.limit_table(*frame.shape)
    source.original.frame, index = frame, frame.index.to_frame(index=False)
    index.columns = names = [*frame.index.names]
    if names == [None] and index.iloc[:, 0].dtype.kind in "mM":
        index.columns = ["time"]
    elif names == [None] and kind_of(as_plain(index.iloc[:, 0])) in ("number", "text"):
        index = index.iloc[:, :0]
    index = index.loc[:, [name not in list(frame.columns) for name in index.columns]]
    whole = pd.concat([index, frame.reset_index(drop=True)], axis=1, ignore_index=True)
    source.dtypes = {k: dtype_name(dtype) for k, dtype in whole.dtypes.items()}
    whole = pd.DataFrame({k: as_plain(cells) for k, cells in whole.items()}, copy=False)
    whole.index = pd.RangeIndex(first_row, first_row + len(frame))
    return assign_roles(source, whole, [*index.columns, *frame.columns])
