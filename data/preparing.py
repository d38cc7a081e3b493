"""From a table to training sequences: split, profile the training part, and cut into windows.

Ids, labels and times decide the split. No held-out value is read before the schema is final.
"""

import dataclasses
from typing import NamedTuple

import numpy as np
import torch

from seqwgan._config.schema import DataConfig
from seqwgan._errors import DataError, listed
from seqwgan.data.profile import Policy
from seqwgan.data.profile.asked_kinds import kinds_asked
from seqwgan.data.profile.inference import infer_schema
from seqwgan.data.profile.protection import Clip, hidden
from seqwgan.data.profile.screening import screened
from seqwgan.data.profile.table import described, protected, spike_notes, with_statistics
from seqwgan.data.profile.timeline import fill_first_gaps
from seqwgan.data.read import Table
from seqwgan.data.schema import Schema, calendar
from seqwgan.data.schema.column import TimeScale
from seqwgan.data.schema.frames import ticks_of, to_matrix
from seqwgan.data.schema.kinds.unlearned import first_id
from seqwgan.data.schema.time.ticks import to_ticks
from seqwgan.data.sequences import Sequences, fingerprint, groups_of
from seqwgan.data.spans import Indices, Rows, Spans, split, windows, without_short_pieces
from seqwgan.data.spec import DatasetSpec
from seqwgan.data.summary import schema_notes

MAX_STEPS = 100_000


class Parts(NamedTuple):
    """Series that are not yet cut into windows."""

    training: Spans
    held_out: Spans
    classes: list[str]
    is_by_season: bool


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
    spans, changes = usable_spans(table, how.window), list[str]()
    parts = _divided(table, spans, how, changes, labelled, stored)
    policy, rows = Policy(parts.training.packed(), spans.entities), Rows(parts.training).index
    asked = kinds_asked(table.source, how.kinds or (), table.roles.learned)
    if stored is None:
        schema = infer_schema(table.part(parts.training, parts.classes), asked, policy, labelled)
        schema = dataclasses.replace(schema, first_id=first_id(table))
    else:
        schema = stored.schema

    values, ticks = to_matrix(schema, table), ticks_of(schema, table)
    for position, column in enumerate(schema.columns):
        if asked.get(column.name) == "integer":
            values[:, position] = values[:, position].round()
    training = values.T[:, rows].T  # each column stays contiguous
    fill_first_gaps(schema, training, policy)
    fill_first_gaps(schema, values, Policy(table.spans))
    names = np.array([*(column.name for column in schema.columns), *table.classes])
    identity, values[rows] = fingerprint(*values.T, *spans, names), training

    schema, clips = described(schema, training, policy, how, asked), list[Clip]()
    if how.confidential:
        schema, clips = protected(schema, training, policy, changes)
    learnable = hidden(schema.columns, clips, training, policy.rows)
    schema = with_statistics(
        schema, learnable, None if ticks is None else ticks[rows], policy, how.window
    )
    seen = None
    if learnable is not training:
        seen, others = values.copy(), Rows(parts.held_out)
        seen[rows] = learnable
        seen[others.index] = hidden(schema.columns, clips, values[others.index], others)

    windowed, held_out = (windows(part, how.window, how.stride) for part in parts[:2])
    spec = DatasetSpec(
        name=how.name,
        source=source,
        fingerprint=identity,
        schema=schema,
        classes=parts.classes if labelled else [],
        groups=groups_of(windowed, labelled=labelled),
        held_out=len(held_out.start),
        image_shape=[],
        entities=policy.entities,
        is_split_by_season=parts.is_by_season,
    )
    notes = [*table.source.notes, *_late_changes(table, schema, rows), *schema_notes(schema)]
    notes += [*spike_notes(schema, learnable), *changes]
    data = Sequences.of(torch.from_numpy(np.ascontiguousarray(values)), windowed, spec, ticks)
    return dataclasses.replace(
        data.with_held_out(held_out),
        protected=None if seen is None else torch.from_numpy(seen),
        notes=notes + _privacy_notes(table, policy, how, is_changed=bool(changes)),
        is_split_by_time=bool(np.isin(held_out.owner, windowed.owner).any()),
        has_ids=table.roles.id is not None,
        whole=parts.training,
    )


def _divided(
    table: Table,
    spans: Spans,
    how: DataConfig,
    changes: list[str],
    labelled: bool,
    stored: DatasetSpec | None,
) -> Parts:
    classes, longest, note = table.classes, int(spans.length.max()), table.source.note
    if how.window is not None and how.window > longest:
        raise DataError(f"data.window is {how.window}, but the longest series has {longest} steps.")
    if how.confidential:
        spans, classes = screened(spans, classes, how.window, changes, labelled=labelled)
    if short := int((spans.length < (how.window or 0)).sum()):
        note(f"{short:,} series are shorter than data.window, and are kept whole.")
    by_season = _covers_a_year(table) if stored is None else stored.is_split_by_season
    training, held_out, way = split(spans, how.holdout, how.window, by_season=by_season)
    if count := len(windows(held_out, how.window, how.stride).start):
        note(f"{count:,} sequence(s) are held out, from {way}.")
    elif how.holdout:
        note("There is too little data to hold any out.")
    return Parts(training, held_out, classes, by_season)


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


def _privacy_notes(table: Table, policy: Policy, how: DataConfig, *, is_changed: bool) -> list[str]:
    notes = []
    if is_changed:
        notes.append(
            "These changes protect privacy. If the series are not confidential, "
            "data.confidential=false turns them off."
        )
    if (
        how.confidential
        and table.roles.id
        and policy.entities > 1
        and not policy.has_enough_entities
    ):
        notes.append(
            f"There are only {policy.entities} series, which is too few to protect their privacy. "
            "Samples may resemble them."
        )
    return notes
