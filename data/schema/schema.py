"""All that is known of a table: its columns, its rules and its times.

The networks learn a matrix, which is (R, F) in float64 and in the data's units, with NaN for a
blank and a level's position for a category.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from seqwgan.data.schema.column import Column
from seqwgan.data.schema.time.timeline import Timeline
from seqwgan.data.spreadsheet_text import own_header


@dataclass(frozen=True)
class Rule:
    """Its group in data/rules/groups says what each field means."""

    kind: str
    columns: list[int]  # positions in the matrix
    value: float = 0.0
    factors: list[float] = field(default_factory=list)
    table: list[list[float]] = field(default_factory=list)
    blank_is_zero: bool = False
    opening: float | None = None  # a balance before its first row, if all have the same


@dataclass(frozen=True)
class Schema:
    columns: list[Column]  # of the matrix: those of `Samples.x`, then dates, then the timing
    rules: list[Rule] = field(default_factory=list)  # beyond what each column says of itself
    unlearned: list[Column] = field(default_factory=list)  # such as the id, label and time
    header: list[str] = field(default_factory=list)  # the table's columns, in its own order
    timeline: Timeline | None = None
    first_id: int = 0  # above every real id, if those are numbers
    tokens: str | None = None  # "text", "words" or "fasta", if its one column holds tokens
    sample_rate: int | None = None  # in hertz, if it holds sounds

    @classmethod
    def plain(cls, columns: Sequence[Column], classes: Sequence[int | str] = ()) -> "Schema":
        """For data that is no table: id, step, perhaps label, and then the columns."""
        names = own_header([column.name for column in columns], labelled=True)
        ours = [Column(names[0], "id", "int64"), Column(names[1], "step", "int64")]
        if classes:
            dtype = "int64" if isinstance(classes[0], int) else "str"
            ours.append(Column(names[2], "label", dtype, literals=list(map(repr, classes))))
        return cls(list(columns), [], ours, [column.name for column in (*ours, *columns)])

    @functools.cached_property
    def value_columns(self) -> list[Column]:
        """Those of `Samples.x`, which holds no dates or times."""
        return [c for c in self.columns if c.kind not in ("date", "marker") and not c.is_timing]

    @functools.cached_property
    def gap(self) -> int | None:
        """The position of the time since the row before, if the steps are uneven."""
        return next((f for f, column in enumerate(self.columns) if column.kind == "gap"), None)

    @property
    def start(self) -> int | None:
        """The position of a sequence's first time, if that is learned."""
        return next((f for f, column in enumerate(self.columns) if column.kind == "start"), None)

    @property
    def has_dates(self) -> bool:
        return any(column.kind == "date" for column in self.columns)

    def as_strings(self, x: Any, lengths: Any) -> list[str]:
        """Of sequences of tokens, (N, T, 1)."""
        levels, between = self.columns[0].levels, " " * (self.tokens == "words")
        rows = x[..., 0].tolist()
        counts = [x.shape[1]] * len(rows) if lengths is None else lengths.tolist()
        pairs = zip(rows, counts, strict=True)
        return [between.join(levels[int(k)] for k in row[:count]) for row, count in pairs]

    def of_kind(self, kind: str) -> list[Column]:
        return [column for column in self.unlearned if column.kind == kind]

    def table_columns(self, *, labelled: bool) -> list[Column]:
        """In the table's order. A run with model.conditional=false generates no labels."""
        by_name = {c.name: c for c in (*self.columns, *self.unlearned) if not c.is_timing}
        return [by_name[name] for name in self.header if labelled or by_name[name].kind != "label"]

    @property
    def cycles(self) -> list[str]:
        return self.timeline.cycles if self.timeline else []
