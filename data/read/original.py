"""Where a table's cells lie in its input, which is kept so that some of them can be replaced."""

from collections.abc import Callable
from dataclasses import dataclass, field

import pandas as pd

from seqwgan.data.spans import Indices


@dataclass
class Original:
    """Rows have the numbers that messages give them, and columns count from 0."""

    frame: pd.DataFrame = field(default_factory=pd.DataFrame)  # the caller's, or the file's cells
    rows: pd.Index = field(default_factory=lambda: pd.Index([]))  # of data, with the blank ones
    positions: dict[str, int] = field(default_factory=dict)  # of the columns, by name
    width: int = 0  # of the rows that were read, with a DataFrame's index
    header: int | None = None  # the row with the names
    separator: str | None = None  # unless the reader had to change the file's quotes or line ends
    sheet: str | None = None  # its place in the archive
    # Of a wide table: from rows of the long one and a channel, to rows and names of its own.
    cells_of: Callable[[Indices, str], tuple[Indices, Indices]] | None = None
