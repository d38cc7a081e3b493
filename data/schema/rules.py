"""Rules that hold in all of the data: their names, and which rows break them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from seqwgan.data.schema.column import Column
from seqwgan.data.spans import Floats, Mask, Rows

# `a` and `b` are the rule's columns, and `value` is its number.
TEXTS = {
    "static": "{a} never changes within a sequence",
    "whole": "{a} is a whole number",
    "decimals": "{a} has at most {value} decimal(s)",
    "values": "{a} is one of {masses}",
    "positive": "{a} is above 0",
    "min": "{a} is at least {value}",
    "max": "{a} is at most {value}",
    "fixed": "{a} never changes within a sequence, apart from its blanks",
    "counter": "{a} changes by {value} at every step",
    "never_falls": "{a} never falls",
    "never_rises": "{a} never rises",
    "identical": "{b} equals {a}",
    "order": "{a} is at most {b}",
    "elapsed": "the time since the first row is at most {b}",
}
_TOLERANCE = 2.0**-22  # relative; it forgives values that were stored in float32


@dataclass(frozen=True)
class Rule:
    kind: str  # a key of TEXTS
    columns: list[int]  # one or two positions in the matrix
    value: float = 0.0

    def key(self, columns: Sequence[Column]) -> str:
        """What a user types to turn it off, such as order:Low:High."""
        named = [columns[position] for position in self.columns]
        return ":".join([self.kind, *(column.name for column in named if not column.is_timing)])

    def text(self, columns: Sequence[Column]) -> str:
        """In plain words, such as "Low is at most High"."""
        a, b = columns[self.columns[0]], columns[self.columns[-1]]
        masses = ", ".join(f"{mass:.12g}" for mass in a.masses)
        return TEXTS[self.kind].format(
            a=a.name, b=b.name, value=f"{self.value:.12g}", masses=masses
        )

    def broken(self, columns: Sequence[Column], values: Floats, rows: Rows) -> Mask:
        """For each of `rows`, whether it breaks the rule. A blank breaks no bound or order."""
        a, b = (values[rows.index, self.columns[which]] for which in (0, -1))
        slack = _TOLERANCE * np.abs(a)
        match self.kind:
            case "static":
                return rows.differs_from_first(a)
            case "whole":
                return np.abs(a - a.round()) > 1e-9
            case "decimals":
                return np.abs(a - a.round(int(self.value))) > slack
            case "values":
                masses = columns[self.columns[0]].masses
                return np.min([np.abs(a - mass) for mass in masses], axis=0) > slack
            case "positive":
                return a <= 0
            case "min":
                return a < self.value - slack
            case "max":
                return a > self.value + slack
            case "identical":
                return (a != b) & ~(np.isnan(a) & np.isnan(b))
            case "order":
                return a > b
            case "elapsed":
                return rows.elapsed(a) * (1 - _TOLERANCE) > b
        return self._broken_by_change(a, rows)

    def _broken_by_change(self, cells: Floats, rows: Rows) -> Mask:
        later, changes = rows.changes(cells)
        broken = np.zeros(len(cells), np.bool_)
        if self.kind == "counter":
            slack = np.minimum(_TOLERANCE * np.abs(cells[later]), abs(self.value) / 1000)
            broken[later] = np.abs(changes - self.value) > slack + 1e-9 * abs(self.value)
        else:
            signs = {"fixed": (-1, 1), "never_falls": (-1,), "never_rises": (1,)}[self.kind]
            broken[later] = np.isin(np.sign(changes), signs)
        return broken
