"""From a table to training sequences: split, profile the training part, and cut into windows.

Ids, labels and times decide the split. No held-out value is read before the schema is final.
"""

import dataclasses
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
    rows_of,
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
    own: Floats  # its training rows
    policy: Policy  # of those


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
    return _Preparation(table, how, labelled, stored).sequences(source)


class _Preparation:
    def __init__(
        self, table: Table, how: DataConfig, labelled: bool, stored: DatasetSpec | None
    ) -> None:
        self.table, self.how, self.labelled, self.stored = table, how, labelled, stored
        self.series, self.protection = usable_spans(table, how.window), Protection()
        self.classes = table.classes * labelled
        self.is_by_person = stored is None or stored.is_by_person
        self.spans = self._by_entity() if self.is_by_person else self.series
        self.parts = self._divided()

    def sequences(self, source: str) -> Sequences:
        table, how, stored = self.table, self.how, self.stored
        (schema, values, own, policy), exposed = self._protected()
        parts, classes = self.parts, self.classes
        names = np.array([*(column.name for column in schema.columns), *table.classes])
        identity = fingerprint(*values.T, *self.series, names)

        kept = [classes[k] for k in np.unique(parts.training.label) if classes]
        kept = stored.classes if stored else kept
        training, unseen = (_in_classes(part, classes, kept) for part in parts[:2])
        rows, ticks = Rows(parts.training).selection, ticks_of(schema, table)
        if schema.gap is not None:
            values[rows] = own
        learnable, seen = hidden(schema.columns, own), hidden(schema.columns, values)
        if stored and len(exposed):
            ends, seen = np.array([(c.least, c.greatest) for c in stored.columns]).T, seen.copy()
            theirs = Rows(training.select(np.isin(training.owner, exposed))).index
            seen[theirs] = seen[theirs].clip(*ends)
        own_ticks = None if ticks is None else ticks[rows]
        schema = with_statistics(schema, learnable, own_ticks, policy, how.window)

        notes = [*table.source.notes, *_late_changes(table, schema, parts), *schema_notes(schema)]
        notes += [*spike_notes(schema, learnable), *self.protection.told()]
        if how.confidential and table.roles.id and 1 < policy.entities < ENOUGH_ENTITIES:
            notes.append(
                f"There are only {policy.entities} entities, which is too few to protect their "
                "privacy. Samples may resemble them."
            )
        windowed, held_out = (windows(part, how.window, how.stride) for part in (training, unseen))
        groups, weight = shared_groups(windowed, policy, labelled=self.labelled)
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
            is_by_person=self.is_by_person,
            weight=weight,
        )
        return dataclasses.replace(
            Sequences.of(torch.from_numpy(values), windowed, spec, ticks).with_held_out(held_out),
            protected=None if seen is values else torch.from_numpy(seen),
            notes=notes,
            question=self.protection.question() if how.confidential == "auto" else None,
            is_split_by_time=bool(np.isin(unseen.owner, training.owner).any()),
            has_ids=table.roles.id is not None,
            whole=training,
            held_out_whole=unseen,
            left_out=self.spans.without(parts.kept.owner),
            left_out_labels=[name for name in classes if name not in kept],
        )

    def _by_entity(self) -> Spans:
        """Each span's owner becomes its entity, and an entity's spans lie together."""
        table, series, roles = self.table, self.series, self.table.roles
        owners = series.owner if table.people is None else table.people[series.owner]
        if self.how.confidential and (name := roles.person):
            owners = table.frame[name].iloc[series.start].factorize(use_na_sentinel=False)[0]
            roles.learned = [other for other in roles.learned if other != name] or [name]
            cost = f"takes {quoted(name)} to name people, and so leaves that column out"
            self.protection.costs.append(cost)
        return series._replace(owner=owners).select(np.argsort(owners, kind="stable"))

    def _divided(self) -> Parts:
        spans, how, window, note = self.spans, self.how, self.how.window, self.table.source.note
        if window is not None and window > (longest := spans.length.max()):
            raise DataError(f"data.window is {window}, but the longest series has {longest} steps.")
        if how.confidential:
            spans = screened(spans, self.classes, window, self.protection)
        if short := int((spans.length < (window or 0)).sum()):
            note(f"{short:,} series are shorter than data.window, and are kept whole.")
        by_season = self.stored.is_split_by_season if self.stored else _covers_a_year(self.table)
        training, held_out, way = split(spans, how.holdout, window, by_season=by_season)
        if count := len(windows(held_out, window, how.stride).start):
            note(f"{count:,} sequence(s) are held out, from {way}.")
        elif how.holdout:
            note("There is too little data to hold any out.")
        return Parts(training, held_out, by_season)

    def _measured(self) -> tuple[Measured, Indices]:
        """The schema of the training part, and the entities in it that stand apart."""
        table, how, training = self.table, self.how, self.parts.training
        policy = Policy(training.packed(), self.spans.entities, is_open=not how.confidential)
        asked = kinds_asked(table.source, how.kinds or (), table.roles.learned)
        if self.stored is None:
            schema = infer_schema(table.part(training), asked, policy, self.labelled)
            schema = dataclasses.replace(schema, first_id=first_id(table))
        else:
            schema = self.stored.schema
        values, rows = to_matrix(schema, table), Rows(training)
        for position, column in enumerate(schema.columns):
            if asked.get(column.name) == "integer":
                values[:, position] = values[:, position].round()
        own = rows_of(values, rows.selection if schema.gap is None else rows.index)
        if schema.gap is not None:  # no held-out row may set the first gaps of the training rows
            fill_first_gaps(schema, own, policy)
            fill_first_gaps(schema, values, Policy(table.spans))
        schema = described(schema, own, policy, how, asked)
        schema, is_out = protected(schema, own, policy, self.protection)
        exposed = np.unique(training.owner[policy.rows.span[is_out]])
        return Measured(schema, values, own, policy), exposed

    def _protected(self) -> tuple[Measured, Indices]:
        """Measures until no entity stands apart. Unless it is by person, those are returned."""
        notes, first = list(self.table.source.notes), None
        while True:
            self.table.source.notes[:] = notes
            last, exposed = self._measured()
            if not self.is_by_person:
                return last, exposed
            # An entity that is far larger than the rest counts in the answer, wherever it stands.
            if first is None and len(large := self._far_held_out(last, is_throughout=True)):
                self.parts = self.parts.training_on(large)
                continue
            first = first or last
            if not len(exposed):
                break
            self.parts = self.parts._replace(training=self.parts.training.without(exposed))
            if self.parts.training.entities < last.policy.needed:
                raise DataError(
                    "Nearly every entity stands apart from the others, so protection would leave "
                    "none. Drop the columns that single them out, or set data.confidential=false."
                )
        if self.how.confidential:
            self._add_costs(first, last.schema)
            if len(far := self._far_held_out(last)):
                note = f"Left out: {len(far)} held-out entity(s) that stand apart."
                self.protection.notes.append(note)
                self.parts = self.parts._replace(held_out=self.parts.held_out.without(far))
        return last, exposed

    def _far_held_out(self, measured: Measured, *, is_throughout: bool = False) -> Indices:
        """Held-out entities that stand apart in some row, or else in most of them."""
        every = self.parts.kept
        rows, policy = Rows(every), Policy(every.packed(), measured.policy.entities)
        only_there = np.setdiff1d(self.parts.held_out.owner, self.parts.training.owner)
        if not (policy.has_enough_entities and len(only_there)):
            return only_there[:0]
        is_far = np.zeros(len(rows.index), np.bool_)
        for column, cells in zip(measured.schema.columns, measured.values.T, strict=True):
            cells = cells[rows.index]
            if is_throughout:
                cells = pd.Series(cells).groupby(rows.entity).transform("median").to_numpy()
            is_far |= far_rows([column], cells[:, None], policy)
        return np.intersect1d(only_there, every.owner[rows.span[is_far]])

    def _add_costs(self, first: Measured, last: Schema) -> None:
        frame, parts, costs = self.table.frame, self.parts, self.protection.costs
        if lost := [name for k, name in enumerate(self.classes) if k not in parts.training.label]:
            costs.append(f"leaves out the label(s) {listed(lost)}, which too few entities have")
        for column in (column for column in last.columns if column.known and column.is_category):
            cells = frame[column.name]
            kept = min(cells.iloc[Rows(parts.training).index].nunique(), len(column.levels))
            if kept < cells[~parts.held_out.covers(len(frame))].nunique():
                costs.append(f"hides the rarer values of the known column {quoted(column.name)}")
        withheld = {column.name: column for column in last.columns if column.withheld}
        if withheld or parts.kept.length.sum() < self.spans.length.sum():
            columns = [withheld.get(column.name, column) for column in first.schema.columns]
            values = first.values.copy(order="K")
            values[Rows(parts.held_out).index] = np.nan  # no run learns those
            costs += moved_means(columns, values, self.spans, parts.training, self.classes)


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
