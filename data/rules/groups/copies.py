"""Columns that equal an earlier one. No other rule between columns names such a copy."""

import collections
import hashlib
from collections.abc import Iterator

import numpy as np

from seqwgan.data.rules.group import Draft, RuleGroup
from seqwgan.data.rules.search import MIN_EVIDENCE, Search
from seqwgan.data.schema import Rule
from seqwgan.data.spans import Floats, Mask, Rows


class Copies(RuleGroup):
    texts = {"identical": "{b} equals {a}"}
    search_rank, projection_rank = 10, 200

    @classmethod
    def find(cls, search: Search) -> Iterator[Rule]:
        seen: dict[tuple[bytes, tuple[str, ...]], int] = {}
        screens = [_digest(cells) for cells in search.some.T]
        counts = collections.Counter(screens)
        for position in (f for f, screen in enumerate(screens) if counts[screen] > 1):
            column, cells = search.columns[position], search.cells(position)
            given = cells[~np.isnan(cells) & ((search.rows.step == 0) | (not column.static))]
            if column.is_timing or len(given) < MIN_EVIDENCE or given.min() == given.max():
                continue
            first = seen.setdefault((_digest(cells), tuple(column.levels)), position)
            if first != position:
                search.usable = [other for other in search.usable if other != position]
                yield Rule("identical", [first, position])

    @property
    def originals(self) -> dict[int, int]:
        """By the position of their copy."""
        return {rule.columns[1]: rule.columns[0] for rule in self.rules}

    def broken(self, rule: Rule, cells: list[Floats], rows: Rows) -> Mask:
        a, b = cells
        return (a != b) & ~(np.isnan(a) & np.isnan(b))

    def solved(
        self, rule: Rule, place: int, cells: list[Floats], is_open: Mask, rows: Rows
    ) -> Floats | None:
        return cells[1 - place]

    def project(self, draft: Draft) -> None:
        for copy, original in self.originals.items():
            draft.parts[copy] = draft.parts[original]


def _digest(cells: Floats) -> bytes:
    return hashlib.sha256(np.where(np.isnan(cells), np.inf, cells + 0.0).tobytes()).digest()
