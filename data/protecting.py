"""Applies the rule in sharing.py to the data, before anything is learned from it.

Series whose length or class would name them are left out, and none may outweigh the rest.
A value far from all other entities' is moved to the shared range, and a column that few entities
vary in is withheld.
"""

import dataclasses
from typing import NamedTuple

import numpy as np

from seqwgan._config.schema import DataConfig
from seqwgan._errors import listed, quoted
from seqwgan.data import sharing
from seqwgan.data.schema import Column, Schema
from seqwgan.data.sequences import Series
from seqwgan.data.spans import Floats, Mask, Rows, Spans

_MAX_WEIGHT = 2  # the windows of one entity, over as many as several others have


class Protected(NamedTuple):
    schema: Schema  # with each column's statistics in the training part
    values: Floats  # the same array, if nothing had to change
    notes: list[str]


def without_rare_series(
    series: Series, window: int | None, *, labelled: bool
) -> tuple[Series, list[str]]:
    """Leaves out the series, or the rows, that would name an entity. Also returns notes."""
    notes: list[str] = []
    if sharing.is_crowd(series.entities):
        series = _without_rare_labels(series, notes) if labelled else series
        spans = _with_shared_lengths(series.spans, window, notes)
        spans = _with_like_weights(spans, window, series.entities, notes) if window else spans
        series = dataclasses.replace(series, spans=spans)
    return series, notes


def _without_rare_labels(series: Series, notes: list[str]) -> Series:
    """If most are rare, the user has asked for a class for each entity, and all stay."""
    spans, names = series.spans, np.array(series.classes)
    pairs = np.unique(np.stack((spans.label, spans.owner)), axis=1)
    is_rare = np.bincount(pairs[0]) < sharing.needed(series.entities)
    if not 0 < is_rare[spans.label].mean() < 0.5:
        return series
    notes.append(
        f"Too few series have the label(s) {listed(names[is_rare].tolist())}, so they are left out."
    )
    kept, spans = np.flatnonzero(~is_rare), spans.select(~is_rare[spans.label])
    return dataclasses.replace(
        series,
        spans=spans._replace(label=kept.searchsorted(spans.label)),
        classes=names[kept].tolist(),
        schema=series.schema.with_classes(kept.tolist(), len(names)),
    )


def _with_shared_lengths(spans: Spans, window: int | None, notes: list[str]) -> Spans:
    is_usual = sharing.shared_lengths(np.minimum(spans.length, window or spans.length), spans.owner)
    is_usual |= ~np.isin(spans.label, spans.label[is_usual])  # no further class is lost
    if not 0 < (count := int((~is_usual).sum())) <= len(is_usual) / 3:  # or lengths just vary
        return spans
    notes.append(f"{count:,} series are left out, since their number of rows would identify them.")
    return spans.select(is_usual)


def _with_like_weights(spans: Spans, window: int, entities: int, notes: list[str]) -> Spans:
    """An entity with far more windows than the rest would be most of what is learned."""
    counts = np.maximum(spans.length - window, 0) + 1
    _, owners = np.unique(spans.owner, return_inverse=True)
    totals = np.bincount(owners, counts).astype(np.intp)
    most = _MAX_WEIGHT * np.sort(totals)[-min(sharing.needed(entities), len(totals))]
    room = most - (counts.cumsum() - counts - (totals.cumsum() - totals)[owners])
    if (totals <= most).all() or not np.isin(spans.label, spans.label[room > 0]).all():
        return spans
    notes.append(
        f"{(totals > most).sum():,} series are far longer than the rest and would dominate "
        "training, so only their first rows are used."
    )
    return spans._replace(length=np.minimum(spans.length, room + window - 1)).select(room > 0)


def protect(series: Series, training: Spans, entities: int, config: DataConfig) -> Protected:
    """`training` is the training part, before it is cut into windows. `entities` counts all."""
    rows, everyone = Rows(training, entities), Rows(series.spans)
    values, columns, notes = series.values, [], []
    for position, column in enumerate(series.schema.columns):
        cells, note = series.values[:, position], ""
        if config.confidential and not column.withheld:
            column, note = _withheld_if_rare(column, cells[rows.index], rows)
        if config.confidential and not (column.withheld or column.is_category or column.discrete):
            cells, note = _without_far_values(cells, rows, everyone)
        notes += [f"In column {quoted(column.name)}, {note}."] if note else []
        cells = withheld(column, cells)
        if not np.array_equal(cells, values[:, position], equal_nan=True):
            values = values.copy() if values is series.values else values
            values[:, position] = cells
        columns.append(_with_statistics(column, cells[rows.index], rows))
    rules = [r for r in series.schema.rules if not any(columns[f].withheld for f in r.columns)]
    timeline = series.schema.timeline
    if config.confidential and timeline and timeline.placing and series.ticks is not None:
        placing = timeline.placing.refitted(
            values[rows.index], series.ticks[rows.index], rows, config.window
        )
        timeline = dataclasses.replace(timeline, placing=placing)
    schema = dataclasses.replace(series.schema, columns=columns, rules=rules, timeline=timeline)
    return Protected(schema, values, notes)


def withheld(column: Column, cells: Floats) -> Floats:
    """The cells as a generator may see them."""
    return np.where(np.isnan(cells), cells, column.stand_in) if column.withheld else cells


def _withheld_if_rare(column: Column, cells: Floats, rows: Rows) -> tuple[Column, str]:
    """Numbers that only a few entities have are learned too exactly to hide one another."""

    def are_few(chosen: Mask) -> bool:
        holders = len(np.unique(rows.entity[chosen]))
        is_exposed = sharing.is_crowd(rows.entities) and not (column.is_category or column.discrete)
        least = min(2 * sharing.needed(rows.entities), rows.entities / 2) if is_exposed else 0
        return holders < least or (chosen.mean() < 0.5 and not sharing.is_shared(chosen, rows))

    if are_few(is_given := ~np.isnan(cells)):
        return _withholding(
            column, None
        ), "too few series or rows have a value, so samples leave it blank"
    if sharing.is_crowd(rows.entities) and column.masses and not column.discrete:
        usual = max(column.masses, key=lambda mass: np.count_nonzero(cells == mass))
        if are_few(is_given & (cells != usual)):
            note = f"too few series differ from {usual:.10g}, so all samples have that value"
            return _withholding(column, usual), note
    return column, ""


def _without_far_values(cells: Floats, rows: Rows, everyone: Rows) -> tuple[Floats, str]:
    """An entity that stands apart is clipped as a whole, so what never falls still does not."""
    ends = sharing.extremes(cells[rows.index], rows)
    counts = sharing.standing_apart(ends, rows.entities)
    if not any(counts):
        return cells, ""
    cells = cells.copy()
    for sign, own, count in zip((-1, 1), ends, counts, strict=True):
        if count:
            is_far = sign * cells[everyone.index] >= sign * own[count - 1]
            at = everyone.index[np.isin(everyone.entity, everyone.entity[is_far])]
            cells[at] = sign * np.minimum(
                sign * cells[at], sign * sharing.shared_end(own[count:], rows.entities)
            )
    return cells, f"{sum(counts)} series lie far from all others, and are clipped to their range"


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
    for own in sharing.extremes(cells, rows):
        shared = sharing.blurred(sharing.shared_end(own, rows.entities), mean)
        ends.append(float(own[0]) if _is_natural(float(own[0]), column) else shared)
    least, greatest = sorted(ends)
    return dataclasses.replace(
        column, mean=mean, deviation=deviation, least=least, greatest=greatest
    )


def _is_natural(value: float, column: Column) -> bool:
    return column.is_category or value in (0, column.low, column.high, *column.masses)
