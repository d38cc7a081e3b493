"""The input that is being read: the user's settings, the guesses made so far, and the limits."""

import contextlib
import re
import shlex
import zipfile
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from seqwgan.data._sequences import DataError

MAX_BYTES = 8 << 30
MAX_VALUES = 10**9
MAX_COLUMNS = 10_000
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
    reader_version: int = 2


@dataclass
class Source:
    path: Path
    options: Options = field(default_factory=Options)
    data: Any = None  # a DataFrame or a dict of arrays, which stands in for the file
    notes: list[str] = field(default_factory=list)
    used: set[str] = field(default_factory=lambda: {"window", "reader_version"})
    names: dict[str, Hashable] = field(default_factory=dict)  # as given; None if there was none
    mark: str | None = None  # the decimal mark, if the file has shown it
    is_point_likely: bool = True  # otherwise, whether 1.234 may be taken to have decimals
    where: Callable[[Any, str], str] = lambda row, column: f"row {row}, column {quoted(column)}"

    @property
    def is_legacy(self) -> bool:
        """A run from checkpoint format 1 or 2 needs its data read as it was then."""
        return self.options.reader_version == 1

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


def quoted(text: object) -> str:
    """A user's text, fit for a message: short, and with no control characters."""
    text = str(text)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(texts: Sequence[object], max_shown: int = 20) -> str:
    more = f" and {len(texts) - max_shown:,} more" if len(texts) > max_shown else ""
    return ", ".join(map(quoted, texts[:max_shown])) + more


def as_override(name: str) -> str:
    """A column's name as it must be typed in a shell, after `data.id_column=`."""
    plain = re.fullmatch(r"[A-Za-z_][\w.-]*", name, re.ASCII)
    return name if plain else shlex.quote(f'"{quoted(name)[1:-1]}"')
