"""A file that is being read: the user's settings, the guesses made so far, and the size limits."""

import contextlib
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from seqwgan.data._sequences import DataError

MOST_BYTES = 8 << 30
MOST_VALUES = 10**9
MOST_COLUMNS = 10_000
DECIMAL_MARKS = {"point": ".", "comma": ","}
# Where two fit a file equally well, the earlier one wins.
SEPARATORS = {"tab": "\t", "semicolon": ";", "bar": "|", "comma": ",", "space": " ", "none": "\x1f"}
DATE_ORDERS = ("dmy", "mdy", "ymd")


@dataclass(frozen=True)
class Options:
    """The config keys of the same names. None leaves a choice to the reader."""

    window: int | None = None
    id_column: str | None = None
    time_column: str | None = None
    label_column: str | None = None
    columns: Sequence[str] | None = None
    drop_columns: Sequence[str] | None = None
    header_row: int | None = None
    separator: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    interpolate: bool = False
    layout: str | None = None
    encoding: str | None = None
    missing_values: Sequence[str] | None = None


@dataclass
class Source:
    path: Path
    options: Options = Options()
    notes: list[str] = field(default_factory=list)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def error(self, text: str) -> DataError:
        return DataError(f"{self.path}: {text}")

    def limit(self, what: str, count: int, most: int) -> None:
        if count > most:
            raise self.error(
                f"it has {count:,} {what}, and the limit is {most:,}. Use a part of it."
            )

    def limit_table(self, rows: int, columns: int) -> None:
        self.limit("columns", columns, MOST_COLUMNS)
        self.limit("values", rows * columns, MOST_VALUES)

    def limit_archive(self, most: int = MOST_BYTES) -> None:
        with zipfile.ZipFile(self.path) as archive:
            self.limit("bytes when unpacked", sum(m.file_size for m in archive.infolist()), most)

    @contextlib.contextmanager
    def opening_as(self, kind: str) -> Iterator[None]:
        try:
            yield
        except (DataError, MemoryError, PermissionError):
            raise
        except Exception as error:  # a foreign or broken file can fail in any way
            cause = (str(error) or type(error).__name__).splitlines()[0][:200]
            raise self.error(f"it is damaged, or is not {kind} ({cause}).") from None


def quoted(text: object) -> str:
    """A user's text, fit for a message: short, and with no control characters."""
    text = str(text)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(texts: Sequence[object], most: int = 20) -> str:
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(map(quoted, texts[:most])) + more
