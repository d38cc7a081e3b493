"""The kinds of column that users set with data.kinds."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from seqwgan._errors import DataError, listed, quoted
from seqwgan.data.profile.policy import Policy
from seqwgan.data.read import Source, Table
from seqwgan.data.schema import Column
from seqwgan.data.spans import Floats

_ASKABLE = ("decimal", "integer", "boolean", "category", "mass")


def kinds_asked(source: Source, entries: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    """From the entries of data.kinds, such as stage:category, to a kind for each name."""
    kinds = {}
    for entry in entries:
        name, _, kind = entry.rpartition(":")
        if not name or kind not in _ASKABLE:
            raise source.error(
                f"data.kinds has {quoted(entry)}. Write COLUMN:KIND, where KIND is one of "
                f"{', '.join(_ASKABLE)}."
            )
        if (own := in_any_case(name, names)) is None:
            raise source.error(
                f"data.kinds names {quoted(name)}, which is not a learned column. Those are "
                f"{listed(names)}."
            )
        kinds[own] = kind
    return kinds


def in_any_case(name: str, names: Sequence[str]) -> str | None:
    return name if name in names else {own.casefold(): own for own in names}.get(name.casefold())


def as_asked(column: Column, kind: str | None, cells: Floats, policy: Policy) -> Column:
    """A number that was asked to be plain loses its point masses, and a `mass` gains one."""
    if kind in ("decimal", "integer"):
        return dataclasses.replace(column, masses=[], discrete=False)
    if kind != "mass":
        return column
    values, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
    mass = float(values[counts.argmax()])
    if not policy.is_shared(cells == mass):
        raise DataError(
            f"data.kinds asks for a point mass in {quoted(column.name)}, but no value is shared by "
            "enough rows and series. Leave that entry out."
        )
    return dataclasses.replace(column, masses=sorted({*column.masses, mass}))


def check_kind(table: Table, name: str, kind: str | None) -> None:
    if kind == "boolean" and (count := table.frame[name].nunique()) > 2:
        raise wrong_kind(table.source, name, kind, f"it has {count:,} different values")
    if kind in ("decimal", "integer", "mass") and name not in table.numbers:
        raise wrong_kind(table.source, name, kind, "it does not hold numbers")


def wrong_kind(source: Source, name: str, kind: str, reason: str) -> DataError:
    return source.error(f"data.kinds makes {quoted(name)} {kind}, but {reason}. Choose another.")
