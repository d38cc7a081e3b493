"""A structure in users' words, for `inspect` and for the notes before training."""

from typing import Any

from seqwgan.data._tables.columns import Column
from seqwgan.data._tables.schema import DescribedSeries, Field, count_shown
from seqwgan.data._tables.structure import Structure

RELATIONS = ("fixed", "counter", "never_falls", "never_rises", "identical", "order", "elapsed")
_MAX_LISTED = 12


def kinds_of(series: DescribedSeries) -> list[dict[str, Any]]:
    """One entry for each column of `Samples.x`."""
    fields = series.table.fields if series.table else []
    by_position = {field.position: field for field in fields if field.source == "matrix"}
    shown = count_shown(series.structure, series.table)
    return [
        {
            "kind": _kind(column, by_position.get(position)),
            "static": column.static,
            "blanks": column.blanks,
            "decimals": column.decimals,
            "masses": column.masses,
            "levels": column.levels,
        }
        for position, column in enumerate(series.structure.columns[:shown])
    ]


def _kind(column: Column, field: Field | None) -> str:
    if column.is_category:
        return "category"
    if field is not None and field.scale is not None:
        return field.scale.kind
    if column.decimals == 0:
        return "boolean" if (column.low, column.high) == (0, 1) else "integer"
    return "decimal"


def time_of(series: DescribedSeries) -> str | None:
    if series.table is None or (timeline := series.table.timeline) is None:
        return None
    if timeline.step is None:
        return "uneven"
    unit = "" if timeline.scale.kind == "number" else f" {timeline.scale.unit}(s)"
    return f"every {timeline.step:.10g}{unit.replace('_', ' ')}"


def rules_note(structure: Structure) -> list[str]:
    """Names the rules that a user may not expect to be kept."""
    texts = [r.text(structure.columns) for r in structure.rules if r.kind in RELATIONS]
    if not texts:
        return []
    more = f"; and {len(texts) - _MAX_LISTED:,} more" if len(texts) > _MAX_LISTED else ""
    return [
        f"Samples keep these rules of the data: {'; '.join(texts[:_MAX_LISTED])}{more}. "
        "seqwgan inspect lists all rules, and data.ignore_rules turns them off."
    ]
