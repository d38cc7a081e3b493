"""The kinds of column as users see and set them."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from seqwgan.data._readers.source import Source, listed, quoted
from seqwgan.data._series import Spans
from seqwgan.data._tables.columns import Column, Floats, Rows
from seqwgan.data._tables.rules import Rule
from seqwgan.data._tables.structure import Structure

KINDS = ("decimal", "integer", "boolean", "category", "mass")


def kinds_asked(source: Source, entries: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    """From the entries of data.kinds, such as stage:category, to a kind for each name."""
    kinds, folded = {}, {name.casefold(): name for name in names}
    for entry in entries:
        name, _, kind = entry.rpartition(":")
        if not name or kind not in KINDS:
            raise source.error(
                f"data.kinds has {quoted(entry)}. Write COLUMN:KIND, where KIND is one of "
                f"{', '.join(KINDS)}."
            )
        if name not in names and name.casefold() not in folded:
            raise source.error(
                f"data.kinds names {quoted(name)}, which is not a learned column. Those are "
                f"{listed(names)}."
            )
        kinds[name if name in names else folded[name.casefold()]] = kind
    return kinds


def with_kinds(
    source: Source, structure: Structure, kinds: dict[str, str], values: Floats, spans: Spans
) -> Structure:
    """Numbers that were asked to be plain lose their point masses, and others gain one."""
    columns, plain = list(structure.columns), []
    for position, column in enumerate(columns):
        kind = kinds.get(column.name)
        if kind in ("decimal", "integer"):
            columns[position] = dataclasses.replace(column, masses=[])
            plain.append(Rule("values", [position]))
        elif kind == "mass":
            columns[position] = _with_mass(source, column, values[:, position], Rows(spans))
    return Structure(columns, structure.rules).without(plain)


def _with_mass(source: Source, column: Column, cells: Floats, rows: Rows) -> Column:
    values, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
    mass = float(values[counts.argmax()])
    if not rows.is_shared(cells == mass):
        raise source.error(
            f"data.kinds asks for a point mass in {quoted(column.name)}, but no value is shared by "
            "enough rows and series. Leave that entry out."
        )
    return dataclasses.replace(column, masses=sorted({*column.masses, mass}))
