"""From a table to training sequences: split, profile the training part, and cut into windows.

Ids, labels and times decide the split. No held-out value is read before the schema is final.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch

from seqwgan._config.schema import DataConfig
from seqwgan._errors import DataError, listed, quoted
from seqwgan.data.profile import Policy
from seqwgan.data.profile.asked_kinds import kinds_asked
from seqwgan.data.profile.inference import infer_schema
from seqwgan.data.profile.lengths import shared_groups
from seqwgan.data.profile.protection import Protection, far_rows, hidden, moved_means
from seqwgan.data.profile.screening import screened
from seqwgan.data.profile.table import described, protected, spike_notes, with_statistics
from seqwgan.data.profile.timeline import fill_first_gaps
from seqwgan.data.read import Table
from seqwgan.data.schema import Schema, calendar
from seqwgan.data.schema.column import TimeScale
from seqwgan.data.schema.frames import ticks_of, to_matrix
from seqwgan.data.schema.kinds.unlearned import first_id
from seqwgan.data.schema.time.ticks import to_ticks
from seqwgan.data.sequences import Sequences, fingerprint
from seqwgan.data.spans import (
    ENOUGH_ENTITIES,
    Floats,
    Indices,
    Rows,
    Spans,
    split,
    windows,
    without_short_pieces,
)
from seqwgan.data.spec import DatasetSpec
from seqwgan.data.summary import schema_notes

MAX_STEPS = 100_000


class Parts(NamedTuple):
    """Series that are not yet cut into windows."""

    training: Spans
    held_out: Spans
    is_by_season: bool

    @property
    def kept(self) -> Spans:
        return Spans(*map(np.concatenate, zip(self.training, self.held_out, strict=True)))


class Measured(NamedTuple):
    schema: Schema
    values: Floats  # the whole table's matrix
    policy: Policy  # of the training rows


def usable_spans(table: Table, window: int | None) -> Spans:
    spans = without_short_pieces(table.spans, window or 0)
    if pieces := len(table.spans.start) - len(spans.start):
        table.source.note(
            f"{pieces:,} piece(s) between gaps are shorter than data.window, so their "
            f"{len(table.frame) - spans.length.sum():,} row(s) are left out."
        )
    return spans


def why_untrainable(spans: Spans, window: int | None) -> str | None:
    longest = int(spans.length.max())
    if window is None and len(spans.start) == 1:
        return (
            f"The data is one series of {longest:,} steps, and training needs many sequences. Cut "
            f"it with data.window={min(24, (longest + 1) // 2)}, say, or name its data.id_column."
        )
    if (steps := window or longest) > MAX_STEPS:
        return f"A sequence has {steps:,} steps, and the limit is {MAX_STEPS:,}. Set data.window."
    return None


def prepare(
    table: Table,
    how: DataConfig,
    source: str = "",
    *,
    labelled: bool = True,
    stored: DatasetSpec | None = None,
) -> Sequences:
    """With `stored`, the table is split and its columns are read as by that run."""
    series, protection = usable_spans(table, how.window), Protection()
    spans, classes = _by_entity(table, series, how, protection), table.classes * labelled
    parts = _divided(table, spans, how, protection, classes, stored)
    measure = functools.partial(_measured, table, how, spans.entities, labelled, stored)
    parts, first, last = _without_exposed(parts, measure, table, protection)
    far, (schema, values, policy) = _far_held_out(parts, last, table), last
    if how.confidential:
        _add_costs(protection, first, schema, spans, parts, classes)
        parts = parts._replace(held_out=parts.held_out.without(far))
    names = np.array([*(column.name for column in schema.columns), *table.classes])
    identity = fingerprint(*values.T, *series, names)

    kept = (
        stored.classes
        if stored
        else [table.classes[k] for k in np.unique(parts.training.label) if classes]
    )
    training, held_out = (_in_classes(part, classes, kept) for part in parts[:2])
    rows, ticks = Rows(parts.training).index, ticks_of(schema, table)
    measured = values.T[:, rows].T  # each column stays contiguous
    fill_first_gaps(schema, measured, policy)
    values[rows] = measured
    learnable, seen = hidden(schema.columns, measured), hidden(schema.columns, values)
    schema = with_statistics(
        schema, learnable, None if ticks is None else ticks[rows], policy, how.window
    )

    windowed, held_out = (windows(part, how.window, how.stride) for part in (training, held_out))
    groups, weight = shared_groups(windowed, policy, labelled=labelled)
    spec = DatasetSpec(
        name=how.name,
        source=source,
        fingerprint=identity,
        schema=schema,
        classes=kept,
        groups=groups,
        held_out=len(held_out.start),
        image_shape=[],
        entities=policy.entities,
        is_split_by_season=parts.is_by_season,
        is_open=policy.is_open,
        weight=weight,
    )
    notes = [*table.source.notes, *_late_changes(table, schema, rows), *schema_notes(schema)]
    notes += [*spike_notes(schema, learnable), *protection.told()]
    if how.confidential and table.roles.id and 1 < policy.entities < ENOUGH_ENTITIES:
        notes.append(
            f"There are only {policy.entities} entities, which is too few to protect their "
            "privacy. Samples may resemble them."
        )
    data = Sequences.of(torch.from_numpy(np.ascontiguousarray(values)), windowed, spec, ticks)
    return dataclasses.replace(
        data.with_held_out(held_out),
        protected=None if seen is values else torch.from_numpy(np.ascontiguousarray(seen)),
        notes=notes,
        question=protection.question() if how.confidential == "auto" else None,
        is_split_by_time=bool(np.isin(held_out.owner, windowed.owner).any()),
        has_ids=table.roles.id is not None,
        whole=training,
        left_out=spans.without(parts.kept.owner),
        left_out_labels=[name for name in classes if name not in kept],
    )


def _by_entity(table: Table, series: Spans, how: DataConfig, protection: Protection) -> Spans:
    """Each span's owner becomes the entity that it is from, and an entity's spans lie together."""
    owners = series.owner if table.people is None else table.people[series.owner]
    if how.confidential and (name := table.roles.person):
        owners = table.frame[name].iloc[series.start].factorize(use_na_sentinel=False)[0]
        protection.costs.append(
            f"takes {quoted(name)} to name people, and so leaves that column out"
        )
    return series._replace(owner=owners).select(np.argsort(owners, kind="stable"))


def _divided(
    table: Table,
    spans: Spans,
    how: DataConfig,
    protection: Protection,
    classes: list[str],
    stored: DatasetSpec | None,
) -> Parts:
    longest, note = int(spans.length.max()), table.source.note
    if how.window is not None and how.window > longest:
        raise DataError(f"data.window is {how.window}, but the longest series has {longest} steps.")
    if how.confidential:
        spans = screened(spans, classes, how.window, protection)
    if short := int((spans.length < (how.window or 0)).sum()):
        note(f"{short:,} series are shorter than data.window, and are kept whole.")
    by_season = _covers_a_year(table) if stored is None else stored.is_split_by_season
    training, held_out, way = split(spans, how.holdout, how.window, by_season=by_season)
    if count := len(windows(held_out, how.window, how.stride).start):
        note(f"{count:,} sequence(s) are held out, from {way}.")
    elif how.holdout:
        note("There is too little data to hold any out.")
    return Parts(training, held_out, by_season)


def _measured(
    table: Table,
    how: DataConfig,
    entities: int,
    labelled: bool,
    stored: DatasetSpec | None,
    training: Spans,
    protection: Protection,
) -> tuple[Measured, Indices]:
    """The schema of these spans, and the entities among them that must be left out."""
    policy = Policy(training.packed(), entities, is_open=not how.confidential)
    asked = kinds_asked(table.source, how.kinds or (), table.roles.learned)
    if stored is None:
        labels = np.unique(training.label)
        classes = [table.classes[k] for k in labels if table.classes]
        part = table.part(training._replace(label=labels.searchsorted(training.label)), classes)
        schema = infer_schema(part, asked, policy, labelled)
        schema = dataclasses.replace(schema, first_id=first_id(table))
    else:
        schema = stored.schema
    values, rows = to_matrix(schema, table), Rows(training)
    for position, column in enumerate(schema.columns):
        if asked.get(column.name) == "integer":
            values[:, position] = values[:, position].round()
    own = values.T[:, rows.index].T
    fill_first_gaps(schema, own, policy)
    fill_first_gaps(schema, values, Policy(table.spans))
    schema, is_out = protected(described(schema, own, policy, how, asked), own, policy, protection)
    return Measured(schema, values, policy), np.unique(training.owner[rows.span[is_out]])


def _without_exposed(
    parts: Parts,
    measure: Callable[[Spans, Protection], tuple[Measured, Indices]],
    table: Table,
    protection: Protection,
) -> tuple[Parts, Measured, Measured]:
    """Measures again until no entity stands apart. Returns the first result, and the last."""
    notes, first = list(table.source.notes), None
    while True:
        table.source.notes[:] = notes
        result, exposed = measure(parts.training, protection)
        first = first or result
        training = parts.training.without(exposed)
        if not len(exposed):
            break
        if training.entities < result.policy.needed:
            raise DataError(
                "Nearly every entity stands apart from the others, so protection would leave none. "
                "Drop the columns that single them out, or set data.confidential=false."
            )
        parts = parts._replace(training=training)
    return parts, first, result


def _far_held_out(parts: Parts, measured: Measured, table: Table) -> Indices:
    """Held-out entities that stand apart. No run learns them, and they would show in the scores."""
    every, rows = parts.kept, Rows(parts.kept)
    policy = Policy(every.packed(), measured.policy.entities)
    if not (policy.has_enough_entities and len(parts.held_out.start)):
        return every.owner[:0]
    is_far = far_rows(measured.schema.columns, measured.values[rows.index], policy)
    if len(found := np.intersect1d(parts.held_out.owner, every.owner[rows.span[is_far]])):
        table.source.note(
            f"{len(found)} held-out entity(s) stand apart from all others. To learn them, set "
            "data.holdout=0 and data.confidential=false."
        )
    return found


def _add_costs(
    protection: Protection,
    first: Measured,
    last: Schema,
    spans: Spans,
    parts: Parts,
    classes: list[str],
) -> None:
    if lost := [name for k, name in enumerate(classes) if k not in parts.training.label]:
        protection.costs.append(
            f"leaves out the label(s) {listed(lost)}, which too few entities have"
        )
    withheld = {column.name: column for column in last.columns if column.withheld}
    if withheld or parts.kept.length.sum() < spans.length.sum():
        columns = [withheld.get(column.name, column) for column in first.schema.columns]
        values = first.values.copy(order="K")
        values[Rows(parts.held_out).index] = np.nan  # no run learns those
        protection.costs += moved_means(columns, values, spans, parts.training, classes)


def _in_classes(spans: Spans, classes: list[str], kept: list[str]) -> Spans:
    """Those whose class is `kept`, with their labels as positions there."""
    if not classes:
        return spans
    labels = np.array([kept.index(name) if name in kept else -1 for name in classes])[spans.label]
    return spans._replace(label=labels).select(labels >= 0)


def _covers_a_year(table: Table) -> bool:
    if table.times is None or table.times.dtype.kind != "M":
        return False
    return "year" in calendar.covered_cycles(to_ticks(table.times, TimeScale("date")))


def _late_changes(table: Table, schema: Schema, training: Indices) -> list[str]:
    """A note on the columns that are empty or constant in all but the held-out rows."""
    flat = [c.name for c in schema.value_columns if not (c.deviation or c.withheld)]
    cells = table.frame.filter([*flat, *(column.name for column in schema.of_kind("empty"))])
    if names := [name for name, x in cells.items() if x.nunique() > x.iloc[training].nunique()]:
        return [
            f"Only held-out rows vary in {listed(names)}, so samples do not. To learn from all "
            "rows, set data.holdout=0."
        ]
    return []
