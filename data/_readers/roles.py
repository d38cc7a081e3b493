"""Decides what each of a table's columns is for, and turns the table into series."""

import re
import shlex
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from seqwgan.data._readers.columns import (
    Ids,
    direction,
    kind_of,
    read_names,
    read_numbers,
    read_times,
    steps_within,
)
from seqwgan.data._readers.dates import DAY
from seqwgan.data._readers.gathering import Rows, gather
from seqwgan.data._readers.source import Source, listed, quoted
from seqwgan.data._readers.table import Column, Table
from seqwgan.data._series import Series
from seqwgan.data._spreadsheet_text import own_roles

_DATE_NAME = re.compile(r"(date|date_?time|time_?stamp|unix_?time|epoch)(_\w{1,4})?")
_TIME_NAME = re.compile(r"(time|time_?step|step)(_\w{1,4})?")
_COUNTER_NAME = re.compile(r"t|ts|day|year|frame|seconds|sample")
_INDEX_NAME = re.compile(r"index|idx|level_0|row|id|no|nr|#|")
_LABEL_NAME = re.compile(r"label|class|category")


def table_series(source: Source, table: Table) -> Series:
    columns = _Columns(source, table)
    ids, id_names = np.zeros(len(table.rows), np.intp), None
    if id_column := columns.id or columns.guess_id():
        ids, id_names = read_names(source, table, id_column)
    labels = None if columns.label is None else read_names(source, table, columns.label)
    times = columns.times(ids)
    features = columns.features()
    values = np.empty((len(features), len(ids)))
    for row, column in zip(values, features, strict=True):
        row[:] = read_numbers(source, table, column)
        if np.isnan(row[0]) and np.isnan(row).all():
            remedy = f"data.drop_columns=[{_as_override(column.name)}]"
            raise source.error(
                f"column {quoted(column.name)} is empty. Leave it out with {remedy}."
            )
    names = [column.name for column in features]
    rows = Rows(values.T, names, ids, labels, times, lambda r, k: table.where(r, features[k]))
    if id_names is not None and len(id_names) == len(ids) > 1:
        raise source.error("every row has an id of its own, so no two form a series.")
    return gather(source, rows)


class _Columns:
    """Hands out each column once: first as the user says, then by guesses, which it notes."""

    def __init__(self, source: Source, table: Table) -> None:
        self._source, self._table, options = source, table, source.options
        self._free = list(table.columns)
        self.id = self._claim("data.id_column", options.id_column)
        self.time = self._claim("data.time_column", options.time_column)
        self.label = self._claim("data.label_column", options.label_column)
        self._chosen = self._claim_all("data.columns", options.columns or ())
        self._claim_all("data.drop_columns", options.drop_columns or ())
        for role, column in zip(("id", "time", "label"), self._own_header(), strict=False):
            if getattr(self, role) is None and column in self._free:
                setattr(self, role, self._guess(column, f"the {role}, as in seqwgan's samples"))

    def guess_id(self) -> Column | None:
        for column in self._free:
            is_id = _key(column) == "id" and kind_of(column) == "number" and len(self._free) > 1
            if is_id and not column.cells.is_unique:
                return self._guess(column, "the id of each series")
        return None

    def times(self, ids: Ids) -> NDArray[np.float64] | None:
        self._drop_index()
        days, clocks = ([c for c in self._free if kind_of(c) == k] for k in ("date", "time of day"))
        if self.time is None and (days or clocks):
            if len(days) > 1 or (not days and len(clocks) > 1):
                names = listed([column.name for column in days or clocks])
                raise self._source.error(f"{names} all hold times. Set data.time_column to one.")
            self.time = self._guess((days or clocks).pop(), "the time")
        if self.time is None and (column := self._numeric_time(ids)):
            self.time = self._guess(column, "the time")
        if self.time is None:
            return None
        times, kind = self._read_times(self.time, ids), kind_of(self.time)
        partners = {"date": clocks, "time of day": days}.get(kind, [])
        if len(partners) == 1:  # the date in one column, and the time of day in another
            self._guess(partner := partners.pop(), "a part of the time")
            times = times + self._read_times(partner, ids)
        elif kind == "time of day" and _passes_midnight(steps_within(times, ids)):
            self._source.note("The times pass midnight, so the rows stay in the file's order.")
            times = np.arange(len(ids), dtype=np.float64)
        for column in days + clocks:
            self._guess(column, "another time, and left out")
        return times

    def features(self) -> list[Column]:
        features = self._chosen or self._free
        if not features:
            raise self._source.error("no column is left to learn from. Name one in data.columns.")
        for column in features:
            if kind_of(column) != "number":
                name, example = _as_override(column.name), quoted(column.cells.iloc[0])
                raise self._source.error(
                    f"column {quoted(column.name)} holds text, such as {example}. Give it a role: "
                    f"data.label_column={name} (a class), data.id_column={name} (which series a "
                    f"row is of), data.time_column={name}, or data.drop_columns=[{name}]."
                )
            if not self._chosen and _LABEL_NAME.fullmatch(_key(column)):
                self._source.note(
                    f"Column {quoted(column.name)} is learned as a number. If it names a class, "
                    f"set data.label_column={_as_override(column.name)}."
                )
        return features

    def _drop_index(self) -> None:
        for column in list(self._free):
            is_leading = column is self._table.columns[0] or not column.is_named
            named_so = _INDEX_NAME.fullmatch(_key(column) if column.is_named else "")
            if not (
                is_leading and named_so and len(self._free) > 1 and kind_of(column) == "number"
            ):
                continue
            values = read_numbers(self._source, self._table, column)
            counts = values[0] in (0, 1) and (np.diff(values) == 1).all()
            has_header = any(other.is_named for other in self._table.columns)
            is_whole = (values == values.round()).all()
            if column is self._table.columns[0] and not has_header:
                is_index = counts
            elif column.is_named:
                is_index = counts or (is_whole and column.cells.is_unique)
            else:
                is_index = has_header and is_whole and column is self._free[0]
            if is_index:
                self._guess(column, "a saved index, and left out")

    def _numeric_time(self, ids: Ids) -> Column | None:
        for column in self._free if len(self._free) + len(self._chosen) > 1 else ():
            key = _key(column)
            patterns = (_DATE_NAME, _TIME_NAME, _COUNTER_NAME)
            if kind_of(column) != "number" or not any(p.fullmatch(key) for p in patterns):
                continue
            times = read_numbers(self._source, self._table, column)
            order = np.lexsort((times, ids))
            steps = steps_within(times[order], ids[order])
            is_even = len(steps) and steps[0] > 0 and np.allclose(steps, steps[0], 1e-3, 0)
            if _COUNTER_NAME.fullmatch(key):
                if is_even and direction(times, ids):
                    return column
            elif _DATE_NAME.fullmatch(key) or is_even or direction(times, ids):
                return column
            else:
                name = _as_override(column.name)
                raise self._source.error(
                    f"column {quoted(column.name)} is named like the time, but is not in order. "
                    f"Set data.time_column={name} to sort by it, data.id_column if there are "
                    "several series, or list it in data.columns to learn it."
                )
        return None

    def _read_times(self, column: Column, ids: Ids) -> NDArray[np.float64]:
        return read_times(self._source, self._table, column, ids)

    def _own_header(self) -> Sequence[Column]:
        return self._table.columns[: own_roles([c.name for c in self._table.columns])]

    def _guess(self, column: Column, role: str) -> Column:
        self._source.note(f"Column {quoted(column.name)} is taken as {role}.")
        return self._take(column)

    def _take(self, column: Column) -> Column:
        self._free.remove(column)
        return column

    def _claim_all(self, key: str, names: Sequence[str]) -> list[Column]:
        return [column for name in names if (column := self._claim(key, name))]

    def _claim(self, key: str, name: str | None) -> Column | None:
        if name is None:
            return None
        columns, name = self._table.columns, " ".join(name.split())
        found = [column for column in columns if column.name == name]
        found = found or [column for column in columns if column.name.casefold() == name.casefold()]
        if len(found) != 1:
            known = listed([column.name for column in columns], 40)
            raise self._source.error(f"{key} names {quoted(name)}, but the columns are {known}.")
        if found[0] not in self._free:
            raise self._source.error(f"{key} names {quoted(name)}, which has a role already.")
        return self._take(found[0])


def _key(column: Column) -> str:
    """`Time (s)` to `time_s`."""
    return re.sub(r"[^\w#]+", "_", column.name.casefold()).strip("_")


def _passes_midnight(steps: NDArray[np.float64]) -> bool:
    return bool((steps < 0).any() and (steps[steps < 0] < -DAY / 2).all())


def _as_override(name: str) -> str:
    plain = re.fullmatch(r"[A-Za-z_][\w.-]*", name, re.ASCII)
    return name if plain else shlex.quote(f'"{quoted(name)[1:-1]}"')
