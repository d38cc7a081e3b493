"""Hands out each of a table's columns to one role: as the user says, or by a noted guess."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from seqwgan._errors import listed, quoted
from seqwgan.data.read.cells import as_floats, kind_of, read_names, read_numbers
from seqwgan.data.read.source import Source


class Columns:
    def __init__(self, source: Source, frame: pd.DataFrame) -> None:
        self.source, self.frame = source, frame
        self.kinds = {str(name): kind_of(cells) for name, cells in frame.items()}
        self.free = list(self.kinds)
        self.chosen: list[str] = []  # to be learned, whatever a guess would make of them
        self.time_parts: list[str] = []  # such as the hour, beside the date

    def claim(self, key: str, names: Iterable[object] | None = None) -> list[str]:
        """Takes the columns that the setting `key` names, or these `names`, in any letter case.

        An input that is read after a run's own data may lack some.
        """
        claimed, asked = [], self.source.use(key) if names is None else names
        for given in [asked] if isinstance(asked, str | int) else asked or ():
            typed = str(given).encode(errors="surrogateescape")  # as an ASCII locale leaves it
            name = " ".join(typed.decode(errors="replace").split())
            alike = (other for other in self.kinds if other.casefold() == name.casefold())
            found = [name] if name in self.kinds else list(alike)
            if len(found) == 1 and found[0] in self.free:
                self.free.remove(found[0])
                claimed.append(found[0])
            elif not self.source.expected:
                known = f"but the columns are {listed(list(self.kinds), 40)}"
                fault = "which has a role already" if len(found) == 1 else known
                raise self.source.error(f"data.{key} names {quoted(name)}, {fault}.")
        return claimed

    def guess(self, name: str, role: str) -> str:
        self.source.note(f"Column {quoted(name)} is taken as {role}.")
        self.free.remove(name)
        return name

    def find(self, kind: str, pattern: str = ".*") -> list[str]:
        """The free columns of that kind whose names match."""
        return [n for n in self.free if self.kinds[n] == kind and self.is_called(n, pattern)]

    def take(self, kind: str) -> list[str]:
        """All free columns of that kind."""
        found = self.find(kind)
        self.free = [name for name in self.free if name not in found]
        return found

    def is_called(self, name: str, pattern: str) -> bool:
        """Matches `Time (s)` as `time_s`, and a column without a name as the empty string."""
        key = re.sub(r"[^\w#]+", "_", name.casefold()).strip("_")
        return bool(re.fullmatch(pattern, "" if self.source.names[name] is None else key))

    def codes(self, names: Iterable[str | None]) -> NDArray[np.intp]:
        """Counts the distinct combinations of these columns from 0."""
        codes = np.zeros(len(self.frame), np.intp)
        for name in filter(None, names):
            own = read_names(self.source, self.frame[name]).codes
            codes = pd.factorize(codes * len(self.frame) + own)[0]
        return codes

    def numbers(self, name: str) -> NDArray[np.float64]:
        return as_floats(read_numbers(self.source, self.frame, name))


def is_whole(values: NDArray[np.float64]) -> bool:
    return all((part == part.round()).all() for part in (values[:100], values))
