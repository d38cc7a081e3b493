"""A schema in users' words, for `inspect` and for the notes before training."""

from typing import Any

from seqwgan.data.rules import Bounds, rules_of
from seqwgan.data.schema import Column, Schema

_MAX_LISTED = 12


def kinds_of(schema: Schema) -> list[dict[str, Any]]:
    """One entry for each column of `Samples.x`."""
    facts = ("static", "blanks", "decimals", "masses", "levels")
    return [
        {"kind": _kind(column), **{fact: getattr(column, fact) for fact in facts}}
        for column in schema.value_columns
    ]


def _kind(column: Column) -> str:
    if column.kind != "number":
        return column.kind
    if column.decimals == 0:
        return "boolean" if (column.low, column.high) == (0, 1) else "integer"
    return "decimal"


def time_of(schema: Schema) -> str | None:
    if (timeline := schema.timeline) is None:
        return None
    if timeline.step is None:
        return "uneven"
    unit = "" if timeline.scale.kind == "number" else f" {timeline.scale.unit}(s)"
    return f"every {timeline.step:.10g}{unit.replace('_', ' ')}"


def schema_notes(schema: Schema) -> list[str]:
    """The cycles that samples follow, and the rules that a user may not expect to be kept."""
    names = {"day": "the time of day", "week": "the day of the week", "year": "the time of year"}
    found = ", ".join(names[cycle] for cycle in schema.cycles)
    notes = [f"The values follow the calendar: {found}."] if found else []
    if schema.timeline and schema.timeline.hours:
        notes.append("Generated times keep to the days of the week and the hours of real rows.")
    if not (texts := [g.text(rule) for g, rule in rules_of(schema) if not isinstance(g, Bounds)]):
        return notes
    more = f"; and {len(texts) - _MAX_LISTED:,} more" if len(texts) > _MAX_LISTED else ""
    return [
        *notes,
        f"Samples keep these rules of the data: {'; '.join(texts[:_MAX_LISTED])}{more}. "
        "seqwgan inspect lists all rules, and data.ignore_rules turns them off.",
    ]
