"""Decides what each column of a table is, and so makes its schema, matrix and structure."""

import dataclasses
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from seqwgan.data._fields import MAX_COLUMNS
from seqwgan.data._frames import times as clock
from seqwgan.data._frames.categories import find_levels, level_text
from seqwgan.data._frames.encoding import cells_as_given, encode_values, times_of
from seqwgan.data._frames.kinds import kinds_asked, with_kinds
from seqwgan.data._frames.role_fields import all_fields, field_for, first_id, literals
from seqwgan.data._frames.timeline import calendar_columns, find_timeline, time_columns
from seqwgan.data._readers.source import Source, as_override, quoted
from seqwgan.data._readers.table import Table
from seqwgan.data._tables.columns import Column, Rows
from seqwgan.data._tables.schema import DescribedSeries, Field, TableSchema
from seqwgan.data._tables.structure import Structure

MAX_LEVELS = 256  # in one column, after the rare ones are pooled
MAX_TOTAL_LEVELS = 2048
MAX_RARE_SHARE = 0.5  # of a column's rows; with more, it is free text or an identifier
_IDENTIFIER = re.compile(
    r"(?i:(.*[\W_])?(id|uid|uuid|key|mrn|ssn|phone|serial|account|invoice)([\W_]?(no|nr|number))?)"
    r"|(?i:.*[\W_](no|nr|number|code))|.*[a-z](Id|ID)"
)


def describe_table(source: Source, table: Table, asked: Sequence[str] = ()) -> DescribedSeries:
    """`asked` holds the entries of data.kinds."""
    table = dataclasses.replace(table, times=times_of(table))
    roles, options = table.roles, source.options
    kinds = kinds_asked(source, asked, roles.learned)
    fields = _Learned(source, table, kinds)
    learned = fields.learned()
    if not any(field.source == "matrix" and not field.scale for field in learned):
        raise source.error("no column is left to learn from. Name one in data.kinds.")
    columns, timeline = fields.columns, None
    values = encode_values(source, table, table.times, learned, columns)
    for position in (f.position for f in learned if kinds.get(f.name) == "integer"):
        values[:, position] = values[:, position].round()
    if table.times is not None:
        numbers = [position for position, column in enumerate(columns) if not column.is_category]
        timeline = find_timeline(
            table.times, values, numbers, table.spans, options.window, source.note
        )
        name = roles.time[0] if len(roles.time) == 1 else "time"
        if extra := time_columns(timeline, name, table.times, table.spans):
            columns = columns + [column for column, _ in extra]
            values = np.column_stack([values, *(cells for _, cells in extra)])
    if len(columns) > MAX_COLUMNS and (any(c.levels for c in columns) or np.isnan(values).any()):
        raise source.error(
            f"it has {len(columns):,} columns to learn, and with categories or blanks the limit is "
            f"{MAX_COLUMNS}. Choose some with data.columns, or drop the text and set "
            "data.interpolate=true."
        )
    structure = Structure.find(values, table.spans, columns)
    structure = with_kinds(source, structure, kinds, values, table.spans)
    schema = TableSchema(all_fields(source, table, learned), timeline, first_id(source, table))
    names = [column.name for column in columns]
    return DescribedSeries(values, names, table.spans, table.classes, structure, schema)


class _Learned:
    def __init__(self, source: Source, table: Table, kinds: dict[str, str]) -> None:
        self._source, self._table, self._kinds = source, table, kinds
        self._rows = Rows(table.spans)
        self.columns: list[Column] = []  # of the matrix, which `learned` fills

    def learned(self) -> list[Field]:
        """Leaves out free text and identifiers, and takes in the times that the reader left."""
        source, table, fields, dated = self._source, self._table, [], []
        learned, spare = table.roles.learned, self._spare()
        free = [*spare, *(name for name in learned if not self._was_named(name))]
        parts = {} if table.times is None else calendar_columns(table.frame, free, table.times)
        if parts.keys() >= set(learned):
            parts = {name: parts[name] for name in spare if name in parts}
        for name in [*learned, *spare]:
            cells = cells_as_given(source, table, name)
            if name in parts:
                if name not in spare:
                    source.note(f"Column {quoted(name)} is a part of the time, and is not learned.")
                format, shift = parts[name]
                fields.append(
                    field_for(self._source, name, "time", cells, format=format, shift=shift)
                )
            elif (
                name not in self._kinds and cells.notna().any() and (d := clock.parsed_dates(cells))
            ):
                dated.append((name, *d))
            elif name in spare and cells.notna().any():
                continue
            elif cells.isna().all():
                source.note(f"Column {quoted(name)} is empty, and stays so.")
                fields.append(field_for(self._source, name, "blank", cells))
            elif field := self._in_matrix(name, cells):
                fields.append(field)
        for name, dates, written_as in dated:
            left_out = (n for n in source.notes if quoted(name) in n and "another time" in n)
            for note in list(left_out):
                source.notes.remove(note)
            fields.append(self._date(name, dates, written_as))
        return fields

    def _spare(self) -> list[str]:
        """The columns that the reader left out of its own accord."""
        roles, options = self._table.roles, self._source.options
        taken = {*roles.learned, *roles.time, roles.id, roles.label}
        dropped = {name.casefold() for name in options.drop_columns or ()}
        names = [] if options.columns else list(self._table.frame.columns)
        return [name for name in names if name not in taken and name.casefold() not in dropped]

    def _was_named(self, name: str) -> bool:
        return name in self._kinds or bool(self._source.options.columns)

    def _in_matrix(self, name: str, cells: pd.Series) -> Field | None:
        kind, typed = self._kinds.get(name), self._table.frame[name]
        if kind == "boolean" and cells.nunique() > 2:
            raise self._wrong_kind(name, f"it has {cells.nunique():,} different values")
        is_number = typed.dtype.kind in "iufb"
        if kind in ("decimal", "integer", "mass") and not is_number:
            raise self._wrong_kind(name, "it does not hold numbers")
        if kind == "category" or (kind == "boolean" and not _is_flag(typed)):
            return self._category(name, cells)
        if is_number and not kind and _are_codes(cells, self._rows):
            return self._category(name, cells)
        if is_number:
            return self._number(
                name, cells if pd.api.types.infer_dtype(cells) != "string" else typed
            )
        if cells.dtype == object and not cells.map(pd.api.types.is_hashable).all():
            self._source.note(f"Column {quoted(name)} holds lists or the like, and is left out.")
            return None
        if typed.dtype.kind == "m":
            return self._add(Column(name), typed, scale=clock.scale_of(typed, by_calendar=False))
        return self._category(name, cells)

    def _date(self, name: str, dates: pd.Series, format: str | None) -> Field:
        """Counted from the row's time, so that a discharge follows its admission."""
        times, scale = self._table.times, clock.scale_of(dates, by_calendar=False)
        cells, since = cells_as_given(self._source, self._table, name), None
        if times is not None and times.dtype.kind == "M":
            ticks = clock.to_ticks(dates, scale)
            if np.array_equal(ticks, clock.to_ticks(times, scale)):  # it restates the time
                self._source.note(f"Column {quoted(name)} repeats the time, and is not learned.")
                is_day = format is None and scale.unit == "day"
                return field_for(
                    self._source, name, "time", cells, format="%Y-%m-%d" if is_day else format
                )
            if self._rows.differs_from_first(ticks).any():
                since = "row"
            elif self._source.options.window is None:
                since = "first"
        self._source.note(f"Column {quoted(name)} holds dates, which only samples as tables have.")
        return self._add(Column(name), cells, scale=scale, format=format, since=since)

    def _number(self, name: str, cells: pd.Series) -> Field | None:
        typed = self._table.frame[name]
        if _IDENTIFIER.fullmatch(name) and not self._was_named(name) and typed.dtype.kind != "b":
            is_whole = typed.equals(typed.round())
            if is_whole and find_levels(typed, self._rows).rare_share > MAX_RARE_SHARE:
                self._leave_out(name, "an identifier", "integer")
                return None
        is_flag = typed.dtype.kind == "b" or self._kinds.get(name) == "boolean"
        held = pd.api.types.infer_dtype(cells) if cells.dtype == object else None
        return self._add(Column(name, high=1.0 if is_flag else None), cells, format=held)

    def _category(self, name: str, cells: pd.Series) -> Field | None:
        source, levels = self._source, find_levels(cells, self._rows)
        if (
            self._rows.entities == 1
            and not self._table.roles.id
            and name not in self._kinds
            and self._names_series(cells)
        ):
            key = as_override(name)
            raise source.error(
                f"column {quoted(name)} holds text that may name the series, such as "
                f"{quoted(cells.iloc[0])}. Give it a role: data.id_column={key}, "
                f"data.label_column={key}, data.kinds=[{key}:category] or "
                f"data.drop_columns=[{key}]."
            )
        if name in self._kinds and not levels.values:
            raise self._wrong_kind(name, "none of its values is shared by enough rows and series")
        if levels.rare_share > MAX_RARE_SHARE and name not in self._kinds:
            self._leave_out(name, "free text or an identifier", "category")
            return None
        total = len(levels.values) + sum(len(column.levels) for column in self.columns)
        if len(levels.values) > MAX_LEVELS or total > MAX_TOTAL_LEVELS:
            raise source.error(
                f"column {quoted(name)} has {len(levels.values):,} categories, which makes "
                f"{total:,} so far. The limits are {MAX_LEVELS} in a column and "
                f"{MAX_TOTAL_LEVELS:,} in all. Group them, or set "
                f"data.drop_columns=[{as_override(name)}]."
            )
        if levels.rare:
            source.note(
                f"In column {quoted(name)}, {len(levels.rare):,} rare value(s) are pooled into "
                f"{quoted(levels.values[levels.pooled])} ({levels.rare_share:.1%} of the rows)."
            )
        extra: dict[str, Any] = {"values": literals(levels.values), "pooled": levels.pooled}
        if cells.dtype == "category":
            declared = cells.cat.categories.difference(levels.rare, sort=False)
            extra["categories"] = literals(dict.fromkeys([*declared, *levels.values]))
        return self._add(Column(name, list(map(level_text, levels.values))), cells, **extra)

    def _names_series(self, cells: pd.Series) -> bool:
        """Each value has one block of rows, or it tells apart the rows that have the same time."""
        codes, distinct = pd.factorize(cells)
        if not 1 < len(distinct) <= len(cells) / 2 or (codes < 0).any():
            return False
        if (times := self._table.times) is not None and times.nunique() <= len(times) / 2:
            return not pd.MultiIndex.from_arrays([codes, times]).has_duplicates
        return bool(np.count_nonzero(np.diff(codes)) + 1 == len(distinct))

    def _add(self, column: Column, cells: pd.Series, **extra: Any) -> Field:
        self.columns.append(column)
        return field_for(
            self._source, column.name, "matrix", cells, position=len(self.columns) - 1, **extra
        )

    def _leave_out(self, name: str, what: str, kind: str) -> None:
        self._source.note(
            f"Column {quoted(name)} looks like {what}, since few series share a value, and is left "
            f"out. To learn it, set data.kinds=[{as_override(name)}:{kind}]."
        )

    def _wrong_kind(self, name: str, reason: str) -> ValueError:
        return self._source.error(
            f"data.kinds makes {quoted(name)} {self._kinds[name]}, but {reason}. Choose another."
        )


def _is_flag(cells: pd.Series) -> bool:
    return cells.dtype.kind in "iufb" and bool(cells.dropna().astype(float).isin((0, 1)).all())


def _are_codes(cells: pd.Series, rows: Rows) -> bool:
    """A DataFrame's text that reads as numbers, such as the postcode 01234, with few values."""
    if pd.api.types.infer_dtype(cells) != "string":
        return False
    levels = find_levels(cells, rows)
    return len(levels.values) <= MAX_LEVELS and levels.rare_share <= MAX_RARE_SHARE / 5
