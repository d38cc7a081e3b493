"""From a table to training sequences: split, profile the training part, and cut into windows.

Ids, labels and times decide the split. No held-out value is read before the schema is final.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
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

    def training_on(self, owners: Indices) -> "Parts":
        rest = self.held_out.without(owners)
        training = self.kept.without(rest.owner)
        return self._replace(
            training=training.select(training.owner.argsort(kind="stable")), held_out=rest
        )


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
    is_by_person, classes = stored is None or stored.is_by_person, table.classes * labelled
    spans = _by_entity(table, series, how, protection) if is_by_person else series
    parts = _divided(table, spans, how, protection, classes, stored)
    measure = functools.partial(_measured, table, how, spans.entities, labelled, stored)
    if is_by_person:
        parts, first, last = _without_exposed(parts, measure, table, protection)
        clipped = spans.owner[:0]
    else:
        last, clipped = measure(parts.training, protection)
    schema, values, policy = last
    if how.confidential and is_by_person:
        _add_costs(protection, table, first, schema, spans, parts, classes)
        if len(far := _far_held_out(parts, last)):
            protection.notes.append(f"Left out: {len(far)} held-out entity(s) that stand apart.")
        parts = parts._replace(held_out=parts.held_out.without(far))
    names = np.array([*(column.name for column in schema.columns), *table.classes])
    identity = fingerprint(*values.T, *series, names)

    kept = (
        stored.classes
        if stored
        else [table.classes[k] for k in np.unique(parts.training.label) if classes]
    )
    training, unseen = (_in_classes(part, classes, kept) for part in parts[:2])
    rows, ticks = Rows(parts.training), ticks_of(schema, table)
    measured = _training_part(schema, values, rows, policy)
    if schema.gap is not None:
        values[rows.index] = measured
    learnable, seen = hidden(schema.columns, measured), hidden(schema.columns, values)
    if stored and len(clipped):
        ends, seen = np.array([(c.least, c.greatest) for c in stored.columns]).T, seen.copy()
        own = Rows(training.select(np.isin(training.owner, clipped))).index
        seen[own] = seen[own].clip(*ends)
    schema = with_statistics(
        schema, learnable, None if ticks is None else ticks[rows.index], policy, how.window
    )

    windowed, held_out = (windows(part, how.window, how.stride) for part in (training, unseen))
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
        is_by_person=is_by_person,
        weight=weight,
    )
    notes = [*table.source.notes, *_late_changes(table, schema, parts), *schema_notes(schema)]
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
        held_out_whole=unseen,
        left_out=spans.without(parts.kept.owner),
        left_out_labels=[name for name in classes if name not in kept],
    )


def _by_entity(table: Table, series: Spans, how: DataConfig, protection: Protection) -> Spans:
    """Each span's owner becomes the entity that it is from, and an entity's spans lie together."""
    owners = series.owner if table.people is None else table.people[series.owner]
    if how.confidential and (name := table.roles.person):
        owners = table.frame[name].iloc[series.start].factorize(use_na_sentinel=False)[0]
        table.roles.learned = [other for other in table.roles.learned if other != name] or [name]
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
    own = _training_part(schema, values, rows, policy)
    if schema.gap is not None:
        fill_first_gaps(schema, values, Policy(table.spans))
    schema, is_out = protected(described(schema, own, policy, how, asked), own, policy, protection)
    return Measured(schema, values, policy), np.unique(training.owner[rows.span[is_out]])


def _training_part(schema: Schema, values: Floats, rows: Rows, policy: Policy) -> Floats:
    """With first gaps that no held-out row has set. Each column stays contiguous."""
    own = values.T[:, rows.selection if schema.gap is None else rows.index].T
    fill_first_gaps(schema, own, policy)
    return own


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
        # An entity that is far larger than the rest counts in the answer, wherever it stands.
        if first is None and len(large := _far_held_out(parts, result, is_throughout=True)):
            parts = parts.training_on(large)
            continue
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


def _far_held_out(parts: Parts, measured: Measured, *, is_throughout: bool = False) -> Indices:
    """Held-out entities that stand apart in some row, or else in most of them."""
    every, rows = parts.kept, Rows(parts.kept)
    policy, values = Policy(every.packed(), measured.policy.entities), measured.values[rows.index]
    only_there = np.setdiff1d(parts.held_out.owner, parts.training.owner)
    if not (policy.has_enough_entities and len(only_there)):
        return only_there[:0]
    if is_throughout:
        values = pd.DataFrame(values).groupby(rows.entity).transform("median").to_numpy()
    is_far = far_rows(measured.schema.columns, values, policy)
    return np.intersect1d(only_there, every.owner[rows.span[is_far]])


def _add_costs(
    protection: Protection,
    table: Table,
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
    kept, shown = Rows(parts.training).index, ~parts.held_out.covers(len(table.frame))
    for column in (column for column in last.columns if column.known and column.is_category):
        cells = table.frame[column.name]
        if min(cells.iloc[kept].nunique(), len(column.levels)) < cells.iloc[shown].nunique():
            protection.costs.append(
                f"hides the rarer values of the known column {quoted(column.name)}"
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


def _late_changes(table: Table, schema: Schema, parts: Parts) -> list[str]:
    """A note on the columns that are empty or constant in all but the held-out rows."""
    flat = [c.name for c in schema.value_columns if not (c.deviation or c.withheld)]
    cells = table.frame.filter([*flat, *(column.name for column in schema.of_kind("empty"))])
    rest = cells[~parts.held_out.covers(len(cells))]
    if names := [name for name, x in cells.items() if x.nunique() > rest[name].nunique()]:
        return [
            f"Only held-out rows vary in {listed(names)}, so samples do not. To learn from all "
            "rows, set data.holdout=0."
        ]
    return []
