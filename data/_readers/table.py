"""A table from any kind of file."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from seqwgan.data._readers.dates import is_date
from seqwgan.data._readers.layout import Row
from seqwgan.data._readers.source import Source, quoted
from seqwgan.data._spreadsheet_text import unescaped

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
