"""Applies the rule in sharing.py to the data, before anything is learned from it.

Series whose length or class would name them are left out. A value that stands far from those of
all other entities is moved to the shared range, and a column that few entities vary in is withheld.
"""

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from seqwgan._errors import listed, quoted
from seqwgan.data import sharing
from seqwgan.data.schema import Column, Schema
from seqwgan.data.sequences import Series
from seqwgan.data.spans import Floats, Rows, Spans


class Protected(NamedTuple):
    schema: Schema  # with each column's statistics in the training part
    values: Floats  # the same array, if nothing had to change
    notes: list[str]


def without_rare_series(
    series: Series, window: int | None, *, labelled: bool
) -> tuple[Series, list[str]]:
    """Where a large share has a rare length or class, that names no one, and all stay."""
    spans, notes = series.spans, list[str]()
    if not sharing.is_crowd(entities := len(np.unique(spans.owner))):
        return series, notes
    pairs = np.unique(np.stack((spans.label, spans.owner)), axis=1)
    is_rare = np.bincount(pairs[0]) < sharing.needed(entities)
    if labelled and is_rare.any() and is_rare[spans.label].mean() < 0.5:
        kept, names = np.flatnonzero(~is_rare), np.array(series.classes)
        notes.append(
            f"Too few series have the label(s) {listed(names[is_rare].tolist())}, so those series "
            "are left out."
        )
        spans = spans.select(~is_rare[spans.label])
        spans = spans._replace(label=kept.searchsorted(spans.label))
        schema = series.schema.with_classes(kept.tolist())
        series = dataclasses.replace(series, classes=names[kept].tolist(), schema=schema)
    is_usual = sharing.shared_lengths(np.minimum(spans.length, window or spans.length), spans.owner)
    is_usual |= ~np.isin(spans.label, spans.label[is_usual])  # no further class is lost
    if (
        0
        < (count := int((~is_usual).sum()))
        <= max(len(is_usual) / 10, sharing.needed(entities) - 1)
    ):
        notes.append(
            f"{count:,} series are left out, since their number of rows would identify them."
        )
        spans = spans.select(is_usual)
    return dataclasses.replace(series, spans=spans), notes


def protect(series: Series, training: Spans, *, is_confidential: bool) -> Protected:
    """`training` is the training part, before it is cut into windows."""
    rows, values, columns, notes = Rows(training), series.values, [], []
    for position, column in enumerate(series.schema.columns):
        cells = series.values[:, position]
        if is_confidential and not column.withheld:
            column, cells, note = _protected(column, cells, rows)
            notes += [f"In column {quoted(column.name)}, {note}."] if note else []
        cells = withheld(column, cells)
        if not np.array_equal(cells, values[:, position], equal_nan=True):
            values = values.copy() if values is series.values else values
            values[:, position] = cells
        columns.append(_with_statistics(column, cells[rows.index], rows))
    rules = [r for r in series.schema.rules if not any(columns[f].withheld for f in r.columns)]
    schema = dataclasses.replace(series.schema, columns=columns, rules=rules)
    return Protected(schema, values, notes)


def withheld(column: Column, cells: Floats) -> Floats:
    """The cells as a generator may see them."""
    return np.where(np.isnan(cells), cells, column.stand_in) if column.withheld else cells


def _protected(column: Column, cells: Floats, rows: Rows) -> tuple[Column, Floats, str]:
    known = cells[rows.index]
    is_given = ~np.isnan(known)
    if is_given.mean() < 0.5 and not sharing.is_shared(is_given, rows):
        note = "too few series or rows in training have a value, so samples leave it blank"
        return _withholding(column, None), cells, note
    if column.is_category or column.discrete or not sharing.is_crowd(rows.entities):
        return column, cells, ""
    low, high = map(float, sharing.shared_extremes(known, rows)[:, -1])
    if low > high or (low == high and not sharing.is_shared(known == low, rows)):
        note = (
            "too few series in training have a value to hide each other, so samples leave it blank"
        )
        return _withholding(column, None), cells, note
    is_below, is_above = sharing.stand_apart(cells, low, high)
    if not (count := len(np.unique(rows.entity[(is_below | is_above)[rows.index]]))):
        return column, cells, ""
    if low == high:
        note = f"only {count} series differ from {low:.10g}, so all samples have that value"
        return _withholding(column, low), cells, note
    low, high = (_rounded(end, (low + high) / 2, column) for end in (low, high))
    note = f"{count} series have values far from all others', which are moved to the usual range"
    return column, np.where(is_below, low, np.where(is_above, high, cells)), note


def _withholding(column: Column, value: float | None) -> Column:
    return dataclasses.replace(
        column,
        withheld=True,
        masses=[] if value is None else [value],
        blank_chances=[] if value is None else column.blank_chances,
        decimals=None,
        step=None,
        low=None,
        high=None,
        offset=0.0,
        positive=False,
        discrete=False,
    )


def _with_statistics(column: Column, cells: Floats, rows: Rows) -> Column:
    if not len(given := cells[~np.isnan(cells)]):
        return dataclasses.replace(column, mean=0.0, deviation=0.0, least=0.0, greatest=0.0)
    least, span = float(given.min()), float(np.ptp(given))
    unit = (given - least) / (span or 1)  # whose squares cannot underflow
    mean, deviation = least + span * float(unit.mean()), span * float(unit.std())
    ends = []
    for extremes in sharing.shared_extremes(cells, rows):
        is_natural = _is_natural(outermost := float(extremes[0]), column)
        ends.append(
            outermost if is_natural else sharing.blurred(math.fsum(extremes) / len(extremes), mean)
        )
    least, greatest = sorted(ends)
    return dataclasses.replace(
        column, mean=mean, deviation=deviation, least=least, greatest=greatest
    )


def _rounded(value: float, center: float, column: Column) -> float:
    return value if _is_natural(value, column) else sharing.blurred(value, center)


def _is_natural(value: float, column: Column) -> bool:
    return column.is_category or value in (0, column.low, column.high, *column.masses)
