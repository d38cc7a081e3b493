"""The rows that rules are looked for in, and how much it takes to rule out chance.

If unrelated columns would have broken a rule k times, it holds by chance with about exp(-k).
"""

import dataclasses
import functools
import math
from collections.abc import Callable

import numpy as np

from seqwgan.data.rules.codes import Coded, codes_of
from seqwgan.data.schema import Rule, Schema
from seqwgan.data.spans import Floats, Indices, Mask, Rows

MAX_COMPARED = 256  # columns that are searched for an order, or for rules between levels
MIN_EVIDENCE = 10  # values or steps, below which a pattern may well be chance
_SCREENED_ROWS = 4096
_ODDS = 1000  # against any false rule of one kind in a table


class Search:
    """Each group adds its rules, and tells the later ones which columns it has claimed."""

    def __init__(
        self,
        schema: Schema,
        values: Floats,
        rows: Rows,
        are_shared: Callable[[Indices, int], Mask],
        *,
        is_whole: bool,
    ) -> None:
        """`values` are the rows' own. Samples are whole series, or else windows with no ends."""
        self.schema, self.columns = dataclasses.replace(schema, rules=[]), schema.columns
        self.values, self.rows, self.are_shared, self.is_whole = values, rows, are_shared, is_whole
        self.usable = [  # by a rule between columns
            position
            for position, column in enumerate(self.columns)
            if not (column.is_timing or column.withheld or column.kind == "marker")
        ][:MAX_COMPARED]
        self.moved: set[int] = set()  # by the projection, after the rules between levels
        self.pinned: set[int] = set()  # to the time, so that no other rule may change them
        self.processes: set[int] = set()  # which are final before the pairs of levels
        self.settled: set[int] = set()  # before the formulas, which must not compute them
        # Most candidates fail in a few rows. These are in a random order that never changes.
        rng, count, most = np.random.RandomState(0), len(values), _SCREENED_ROWS
        self.screened = rng.permutation(count) if count <= most else rng.randint(count, size=most)
        self.some = values[self.screened]
        self.some_changes = self.some - values[self.screened - 1]
        self.some_changes[rows.step[self.screened] == 0] = np.nan

    def cells(self, position: int) -> Floats:
        return self.values[:, position]

    def with_rules(self, *rules: Rule) -> Schema:
        return dataclasses.replace(self.schema, rules=[*self.schema.rules, *rules])

    @property
    def unpinned(self) -> list[int]:
        return [position for position in self.usable if position not in self.pinned]

    @property
    def numbers(self) -> list[int]:
        columns = self.columns
        return [f for f in self.usable if not (columns[f].is_category or columns[f].is_flag)]

    @functools.cached_property
    def coded(self) -> dict[int, Coded]:
        """The columns that have several levels."""
        return {
            f: Coded(codes_of(self.columns[f], self.cells(f)), len(levels) + 1, self.rows)
            for f in self.unpinned
            if len(levels := self.columns[f].level_values) > 1
        }

    @property
    def needed_for_a_pair(self) -> float:
        return needed_breaks(len(self.unpinned) ** 2)


def needed_breaks(candidates: float) -> float:
    """The k that a rule needs, as one of so many that were tried."""
    return math.log(_ODDS * max(candidates, 1))
