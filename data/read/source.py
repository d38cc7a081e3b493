"""The input that is being read: the user's settings, the guesses made so far, and the limits."""

import contextlib
import zipfile
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from seqwgan._config.schema import ReadingConfig
from seqwgan._errors import DataError, quoted
from seqwgan.data.spans import Indices
from seqwgan.data.spreadsheet_text import unescaped

MAX_BYTES = 8 << 30
MAX_VALUES = 10**9
MAX_COLUMNS = 10_000


@dataclass
class Original:
    """Where the cells lie in the input. Rows are numbered as in messages, and columns from 0."""

    frame: pd.DataFrame = field(default_factory=pd.DataFrame)  # the caller's, or the file's cells
    rows: pd.Index = field(default_factory=lambda: pd.Index([]))  # of data, with the blank ones
    positions: dict[str, int] = field(default_factory=dict)  # of the columns, by name
    width: int = 0  # of the rows that were read, with a DataFrame's index
    header: int | None = None  # the row with the names
    separator: str | None = None  # unless the reader had to change the file's quotes or line ends
    sheet: str | None = None  # its place in the archive
    # Of a wide table: from rows of the long one and a channel, to rows and names of its own.
    cells_of: Callable[[Indices, str], tuple[Indices, Indices]] | None = None


@dataclass
class Source:
    path: Path
    options: ReadingConfig = field(default_factory=ReadingConfig)
    data: Any = None  # a DataFrame or a dict of arrays, which stands in for the file
    # For an input that is read after a run's own data: the columns that the run learned. Its
    # settings then apply as far as they fit, and these names show where the header is.
    expected: Sequence[str] = ()
    notes: list[str] = field(default_factory=list)
    used: set[str] = field(default_factory=lambda: {"window"})
    names: dict[str, Hashable] = field(default_factory=dict)  # as given; None if there was none
    # The names of the given dtypes. `clean` changes their keys from positions to names.
    dtypes: dict[Hashable, str] = field(default_factory=dict)
    original: Original = field(default_factory=Original)
    comes_back: bool = (
        False  # with more in it. Its cells are then kept, and blank rows may be gaps.
    )
    is_private: bool = False  # no choice may go by the values: see strict.py
    sample_rate: int | None = None  # of sounds. If it is given, they are brought to it.
    encoding: str = "utf-8"
    mark: str | None = None  # the decimal mark, if the file has shown it
    is_point_likely: bool = True  # otherwise, whether 1.234 may be taken to have decimals
    where: Callable[[Any, str], str] = lambda row, column: f"row {row}, column {quoted(column)}"

    @property
    def is_array(self) -> bool:
        return isinstance(self.data, dict) or bool({".npz", ".npy"} & set(self.path.suffixes))

    @property
    def is_typed(self) -> bool:
        """Whether its columns have dtypes of their own, which a text file's or a sheet's do not."""
        return self.data is not None or bool({".parquet", ".pq"} & set(self.path.suffixes))

    def expected_headers(self, rows: Sequence[Sequence[str]]) -> list[int]:
        """The rows, counted from 1, that hold at least half of the expected names."""
        names = set(self.expected)
        held = (names.intersection(map(column_name, row)) for row in rows) if names else ()
        return [number for number, found in enumerate(held, 1) if 2 * len(found) >= len(names)]

    def use(self, key: str) -> Any:
        """Returns a setting. A setting that was given and never used is refused at the end."""
        self.used.add(key)
        return getattr(self.options, key)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def error(self, text: str) -> DataError:
        return DataError(f"{self.path}: {text}")

    def limit(self, what: str, count: int, maximum: int) -> None:
        if count > maximum:
            raise self.error(f"it has {count:,} {what}, and the limit is {maximum:,}. Use a part.")

    def limit_table(self, rows: int, columns: int) -> None:
        self.limit("columns", columns, MAX_COLUMNS)
        self.limit("values", rows * columns, MAX_VALUES)

    def limit_archive(self, archive: zipfile.ZipFile, max_bytes: int = MAX_BYTES) -> None:
        self.limit("bytes when unpacked", sum(m.file_size for m in archive.infolist()), max_bytes)

    @contextlib.contextmanager
    def opening_as(self, kind: str) -> Iterator[None]:
        try:
            yield
        except (DataError, MemoryError, PermissionError):
            raise
        except ModuleNotFoundError as error:
            message = f"reading it needs another package: pip install {error.name}"
            raise self.error(message) from None
        except Exception as error:  # a foreign or broken file can fail in any way
            cause = (str(error) or type(error).__name__).splitlines()[0][:200]
            raise self.error(f"it is damaged, or is not {kind} ({cause}).") from None


def column_name(cell: str) -> str:
    return unescaped(" ".join(cell.split()))
