"""The way between a table and its matrix, in plain values that a checkpoint can hold.

As in `columns`, nothing here is a value of one record: no real id, rare level or first date.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from seqwgan.data._series import Indices, Series
from seqwgan.data._spreadsheet_text import own_header
from seqwgan.data._tables.columns import Column, Floats
from seqwgan.data._tables.placing import Placing
from seqwgan.data._tables.structure import Structure


@dataclass(frozen=True)
class TimeScale:
    """How times are counted as numbers, which we call ticks."""

    kind: str  # "number", "duration" or "date"
    unit: str = "second"  # dates count from 1970, also in "day", "business_day" or "month"
    decimals: int | None = 0  # of the ticks
    zone: str | None = None
    is_local: bool = False  # ticks follow the zone's wall clock, as daily dates do
    time_of_day: float = 0.0  # in seconds, for a unit of a day or more
    day_of_month: int = 1  # for months; 0 is the last day


@dataclass(frozen=True)
class Timeline:
    """Where a sequence's times come from."""

    scale: TimeScale
    step: float | None  # between rows; None if the matrix has a column of gaps
    origin: float | None = None  # the first time, if all sequences share it
    placing: Placing | None = None  # draws it for a window; with neither, it is in the matrix

    def ticks(
        self,
        columns: list[Column],
        x: Floats,
        lengths: Indices,
        rng: np.random.Generator,
        after: float | None = None,
    ) -> Floats:
        """(B, T) times for generated (B, T, F). They follow the time `after`, if it is given."""
        roles = {column.role: position for position, column in enumerate(columns)}
        gaps = x[..., roles["gap"]] if self.step is None else np.full(x.shape[:2], self.step)
        elapsed = gaps.cumsum(1) - gaps[:, :1]
        if after is not None:
            return after + gaps.cumsum(1)
        if self.origin is not None:
            return self.origin + elapsed
        if self.placing is None:
            return x[:, :1, roles["start"]] + elapsed
        live = np.arange(x.shape[1]) < lengths[:, None]
        first = self.placing.draw(np.where(live[..., None], x, np.nan), elapsed, rng)
        return first[:, None] + elapsed


@dataclass(frozen=True)
class Field:
    """A column of the table. Values of unknown type are kept as Python literals."""

    name: str
    source: str  # "matrix", "id", "label", "time", "step" (a count from 0) or "blank"
    dtype: str  # as pandas writes it
    position: int = 0  # in the matrix
    literal_name: str | None = None  # if the caller's name for it is not text
    values: list[str] = field(default_factory=list)  # a literal for each level or class
    pooled: int = 0  # the level that stands in for rare and unknown ones
    categories: list[str] | None = None  # the literals of a categorical dtype
    ordered: bool = False
    scale: TimeScale | None = None  # for dates in the matrix
    since: str | None = None  # they count from the "row"'s time or the "first" one, or from 1970
    format: str | None = None  # of times in text or whole numbers; or the type of objects
    shift: int = 0  # hours by which a part of the date is ahead of the time column


@dataclass(frozen=True)
class TableSchema:
    fields: list[Field]
    timeline: Timeline | None = None
    first_id: int = 0  # above every real id, if those are numbers

    @property
    def dates(self) -> list[Field]:
        """The learned columns that hold dates. In the matrix they follow the other values."""
        return [field for field in self.fields if field.scale and field.scale.kind == "date"]

    def shown(self, *, labelled: bool) -> list[Field]:
        """A run with model.conditional=false generates no labels."""
        return [field for field in self.fields if labelled or field.source != "label"]

    @classmethod
    def plain(cls, columns: list[str], classes: list[int] | list[str], dtype: str) -> "TableSchema":
        """For data that was no table: id, step, perhaps label, and then the columns."""
        names = own_header(columns, labelled=True)
        fields = [Field(names[0], "id", "int64"), Field(names[1], "step", "int64")]
        if classes:
            kind = "int64" if isinstance(classes[0], int) else "str"
            fields.append(Field(names[2], "label", kind, values=[repr(name) for name in classes]))
        return cls(fields + [Field(name, "matrix", dtype, f) for f, name in enumerate(columns)])


def count_shown(structure: Structure | None, table: TableSchema | None) -> int | None:
    """How many of the matrix's columns users see as `x`; None if that is all of them."""
    if structure is None or table is None:
        return None
    return sum(column.role == "value" for column in structure.columns) - len(table.dates)


class Sampled(NamedTuple):
    x: np.ndarray  # (N, T, F), with the columns that users see
    lengths: Indices
    labels: Indices | None  # positions among the classes
    ticks: Floats | None  # (N, T), if the table has times
    rest: Floats | None = None  # (N, T, K): the matrix's other columns, which hold dates and times
    began: float | None = None  # the first time of the history that they go on from

    @classmethod
    def concatenate(cls, parts: Iterable["Sampled"], *, out: np.ndarray) -> "Sampled":
        """`out` receives `x` part by part, so that it is never held twice."""
        others: list[tuple[Any, ...]] = []
        start, began = 0, None
        for part in parts:
            out[start : start + len(part.x)] = part.x
            others.append((part.lengths, part.labels, part.ticks, part.rest))
            start, began = start + len(part.x), part.began
        joined: list[Any] = [
            None if each[0] is None else np.concatenate(each) for each in zip(*others, strict=True)
        ]
        lengths, labels, ticks, rest = joined
        return cls(out, lengths, labels, ticks, rest, began)


@dataclass(frozen=True)
class DescribedSeries(Series):
    """Series whose matrix may hold blanks, categories and, after the rest, columns for the time."""

    structure: Structure
    table: TableSchema | None  # None if there was no table to read
