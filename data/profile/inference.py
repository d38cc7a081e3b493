"""Decides which kind each of a table's columns is."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from seqwgan._errors import as_override, quoted
from seqwgan.data.profile.asked_kinds import check_kind
from seqwgan.data.profile.categories import MAX_LEVELS, infer_category, infer_tokens
from seqwgan.data.profile.dates import infer_date, infer_marker
from seqwgan.data.profile.numbers import holds_numbers, infer_number
from seqwgan.data.profile.policy import Policy
from seqwgan.data.profile.timeline import find_timeline
from seqwgan.data.read import Source, Table
from seqwgan.data.schema import Column, Schema
from seqwgan.data.schema.formats.dtypes import typed_like
from seqwgan.data.schema.formats.times import date_order_of
from seqwgan.data.schema.kinds import ENCODERS, time
from seqwgan.data.schema.kinds.unlearned import id_column, label_column
from seqwgan.data.schema.time.ticks import scale_of
from seqwgan.data.spans import Floats
from seqwgan.data.spreadsheet_text import own_header

MAX_TOTAL_LEVELS = 10_000
MAX_MIXED_COLUMNS = 256  # in a table that has categories or blanks


def infer_schema(table: Table, asked: Mapping[str, str], policy: Policy, labelled: bool) -> Schema:
    """Its columns are not yet described. `asked` holds the kinds that the user has set."""
    source, roles = table.source, table.roles
    is_free = not source.options.columns
    times = [] if table.times is None else [name for name in roles.time if name in table.frame]
    found = [time.infer(table, name) for name in times]
    order = source.options.date_order or next((date_order_of(c.format) for c in found), None)
    unasked = [name for name in roles.learned if is_free and name not in asked]
    found += time.infer_parts(table, unasked)
    taken = {column.name for column in found}
    for name in (name for name in (*roles.learned, *roles.dates) if name not in taken):
        found += filter(None, [_infer(table, name, asked.get(name), order, policy)])

    for column in found:
        cells = table.frame[column.name]
        if cells.dtype.kind in "mM" and (cells.dt.as_unit("us") < cells).any():
            source.note(f"In column {quoted(column.name)}, samples have whole microseconds.")

    columns = [column for column in found if column.kind in ("number", "category", "duration")]
    if all(column.kind == "duration" for column in columns):
        raise source.error("no column is left to learn from. Name one in data.kinds.")
    for column in (column for column in found if column.kind == "date"):
        columns += filter(None, [column, infer_marker(table, column)])
    values = [ENCODERS[column.kind](column, table) for column in columns]
    timeline, timing = find_timeline(table, columns, values, policy)
    columns += timing
    _check_limits(source, columns, values)

    own_id, own_step, own_label = own_header(list(table.frame.columns), labelled=True)[:3]
    unlearned = [id_column(table, own_id)]
    if not (times or roles.id):  # nothing else shows the order of the rows
        unlearned.append(Column(own_step, "step", "int64"))
    unlearned += [label_column(table, own_label, labelled=labelled)] if table.classes else []
    unlearned += [column for column in found if column.kind in ("time", "empty")]
    places = {name: place for place, name in enumerate(table.frame.columns)}
    names = dict.fromkeys(column.name for column in (*unlearned, *found))
    header = sorted(names, key=lambda name: places.get(name, -1))  # our own come first
    schema = Schema(columns, [], unlearned, header, timeline)
    return replace(schema, tokens=table.tokens, sample_rate=source.sample_rate)


def _infer(
    table: Table, name: str, asked: str | None, order: str | None, policy: Policy
) -> Column | None:
    """None for a column that is left out."""
    source, cells = table.source, table.frame[name]
    if table.tokens:
        return infer_tokens(table, name, policy)
    if cells.isna().all():
        source.note(f"Column {quoted(name)} is empty in all training rows, and stays so.")
        return typed_like(source, name, "empty", cells)
    check_kind(table, name, asked)
    if name in table.roles.keys and not asked:
        return infer_category(table, name, asked, policy)
    if holds_numbers(table, name, asked, policy):
        return infer_number(table, name, asked, policy)
    if not asked and (column := infer_date(table, name, order, policy)):
        return column
    if name in table.roles.dates:
        source.note(f"Column {quoted(name)} looks like a second time column, and is left out.")
        return None
    if not asked and cells.dtype.kind == "m":
        scale = scale_of(cells, skips_weekends=False)
        return typed_like(source, name, "duration", cells, scale=scale)
    return infer_category(table, name, asked, policy)


def _check_limits(source: Source, columns: Sequence[Column], values: list[Floats]) -> None:
    total = 0
    for column in columns:
        total += (count := len(column.levels))
        if count > MAX_LEVELS or total > MAX_TOTAL_LEVELS:
            raise source.error(
                f"column {quoted(column.name)} has {count:,} categories, which makes {total:,} so "
                f"far. The limits are {MAX_LEVELS:,} in a column and "
                f"{MAX_TOTAL_LEVELS:,} in all. Group them, or set "
                f"data.drop_columns=[{as_override(column.name)}]."
            )
    if len(columns) > MAX_MIXED_COLUMNS and (total or any(np.isnan(x).any() for x in values)):
        raise source.error(
            f"it has {len(columns):,} columns to learn, and with categories or blanks the limit is "
            f"{MAX_MIXED_COLUMNS}. Choose some with data.columns, or drop the text and set "
            "data.interpolate=true."
        )
