"""Decides what each of a table's columns is for, and turns the table into series."""

import re
import shlex
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from seqwgan.data._readers.columns import (
    kind_of,
    read_names,
    read_numbers,
    read_times,
)
from seqwgan.data._readers.dates import DAY
from seqwgan.data._readers.gathering import Rows, gather
from seqwgan.data._readers.ordering import (
    Ids,
    are_dates,
    direction,
    is_even,
    repeats,
    steps_within,
    way_past_midnight,
)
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
    groups = ids if labels is None else pd.factorize(ids * len(labels[1]) + labels[0])[0]
    times = columns.times(ids, groups)
    if times is not None and labels and repeats(times, ids) and not repeats(times, groups):
        source.note("The labels have times in common, so each label's rows are a series.")
        ids = groups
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
        is_id = self.id and (options.label_column or "").casefold() == self.id.name.casefold()
        self.label = self.id if is_id else self._claim("data.label_column", options.label_column)
        self._chosen = self._claim_all("data.columns", options.columns or ())
        self._claim_all("data.drop_columns", options.drop_columns or ())
        for role, column in zip(("id", "time", "label"), self._own_header(), strict=False):
            if getattr(self, role) is None and column in self._free:
                setattr(self, role, self._guess(column, f"the {role}, as in seqwgan's samples"))

    def guess_id(self) -> Column | None:
        for column in self._free:
            is_id = _key(column) == "id" and kind_of(column) == "number" and len(self._free) > 1
            if is_id and not column.cells.is_unique and _is_whole(self._numbers(column)):
                return self._guess(column, "the id of each series")
        return None

    def times(self, ids: Ids, groups: Ids) -> NDArray[np.float64] | None:
        """`groups` tells rows apart by id and label."""
        is_guess = self.time is None
        self._drop_index()
        days, clocks = ([c for c in self._free if kind_of(c) == k] for k in ("date", "time of day"))
        if self.time is None and (days or clocks):
            if len(days) > 1 or (not days and len(clocks) > 1):
                names = listed([column.name for column in days or clocks])
                raise self._source.error(f"{names} all hold times. Set data.time_column to one.")
            self.time = self._guess((days or clocks).pop(), "the time")
        if self.time is None and (column := self._numeric_time(ids, groups)):
            self.time = self._guess(column, "the time")
        if self.time is None:
            return None
        times, kind = self._read_times(self.time, ids), kind_of(self.time)
        partners = {"date": clocks, "time of day": days}.get(kind, [])
        other = self._read_times(partners[0], ids) if len(partners) == 1 else None
        if other is not None and not np.ptp((times if kind == "date" else other) % DAY):
            self._guess(partners.pop(), "a part of the time")  # a bare date, and its time of day
            times = times + other
        elif kind == "time of day" and (way := way_past_midnight(steps_within(times, ids))):
            self._source.note("The times of day pass midnight.")
            times = way * np.arange(len(ids), dtype=np.float64)
        elif kind == "time of day" and is_guess:
            self._check_order(self.time, times, ids, groups)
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
            values = self._numbers(column)
            counts = values[0] in (0, 1) and (np.diff(values) == 1).all()
            has_header = any(other.is_named for other in self._table.columns)
            is_whole = _is_whole(values)
            if column is self._table.columns[0] and not has_header:
                is_index = counts
            elif column.is_named:
                is_plausible = (np.diff(values) > 0).all() or values.max() < 2 * len(values)
                is_index = is_whole and column.cells.is_unique and is_plausible
            else:
                is_index = has_header and is_whole and column is self._free[0]
            if is_index:
                self._guess(column, "a saved index, and left out")

    def _numeric_time(self, ids: Ids, groups: Ids) -> Column | None:
        for column in self._free if len(self._free) + len(self._chosen) > 1 else ():
            key = _key(column)
            patterns = (_DATE_NAME, _TIME_NAME, _COUNTER_NAME)
            if kind_of(column) != "number" or not any(p.fullmatch(key) for p in patterns):
                continue
            times = self._numbers(column)
            if _COUNTER_NAME.fullmatch(key):
                if not any(is_even(times, by) and direction(times, by) for by in (ids, groups)):
                    continue
            elif not (_DATE_NAME.fullmatch(key) and are_dates(times)):
                self._check_order(column, times, ids, groups)
            return column
        return None

    def _check_order(
        self, column: Column, times: NDArray[np.float64], ids: Ids, groups: Ids
    ) -> None:
        """Sorting by a duration that passes for the time would shuffle the rows."""
        if not any(direction(times, by) or is_even(times, by) for by in (ids, groups)):
            name = _as_override(column.name)
            raise self._source.error(
                f"column {quoted(column.name)} looks like the time, but is not in order. Set "
                f"data.time_column={name} to sort by it, data.id_column if there are several "
                f"series, data.drop_columns=[{name}] to keep the file's order, or data.columns "
                "to say what to learn."
            )

    def _numbers(self, column: Column) -> NDArray[np.float64]:
        return read_numbers(self._source, self._table, column)

    def _read_times(self, column: Column, ids: Ids) -> NDArray[np.float64]:
        return read_times(self._source, self._table, column, ids)

    def _own_header(self) -> Sequence[Column]:
        columns = self._table.columns
        ours = columns[: own_roles([column.name for column in columns])]
        return ours if ours and not ours[0].cells.is_unique else ()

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


def _is_whole(values: NDArray[np.float64]) -> bool:
    return bool((values == values.round()).all())


def _as_override(name: str) -> str:
    plain = re.fullmatch(r"[A-Za-z_][\w.-]*", name, re.ASCII)
    return name if plain else shlex.quote(f'"{quoted(name)[1:-1]}"')
