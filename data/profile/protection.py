"""Hides the values that the policy forbids learning.

A value far from all other entities' is moved to the shared range, and a column that few entities
vary in is withheld.
"""

import dataclasses
from typing import NamedTuple

import numpy as np

from seqwgan._errors import quoted
from seqwgan.data.profile.policy import Policy
from seqwgan.data.schema import Column
from seqwgan.data.spans import Floats, Mask, Rows

_CLIPPED = "lie far from all others, and are clipped to their range"


class Clip(NamedTuple):
    """An entity that reaches `far` is clipped as a whole, so what never falls still does not."""

    position: int
    sign: int  # -1 at the lower end. The next two are multiplied by it.
    far: float
    limit: float


def find_exposed(
    columns: list[Column], values: Floats, policy: Policy, notes: list[str]
) -> tuple[list[Column], list[Clip]]:
    """The columns, of which some are now withheld, and where to clip the others."""
    columns, clips = list(columns), []
    for position, (column, cells) in enumerate(zip(columns, values.T, strict=True)):
        if column.withheld:
            continue
        columns[position], note = _withheld_if_rare(column, cells, policy)
        if not (note or column.is_category or column.discrete):
            counts = policy.standing_apart(ends := policy.extremes(cells))
            for sign, own, count in zip((-1, 1), ends, counts, strict=True):
                if count:
                    limit = policy.shared_end(own[count:])
                    clips.append(Clip(position, sign, sign * own[count - 1], sign * limit))
                    note = f"{sum(counts)} series {_CLIPPED}"
        notes += [f"In column {quoted(column.name)}, {note}."] if note else []
    return columns, clips


def hidden(columns: list[Column], clips: list[Clip], values: Floats, rows: Rows) -> Floats:
    """The values of the rows as a generator may see them. It is the same array, if none change."""
    withheld = [position for position, column in enumerate(columns) if column.withheld]
    values = values.copy(order="K") if clips or withheld else values
    for position, sign, far, limit in clips:
        cells = sign * values[:, position]
        is_far = np.isin(rows.entity, rows.entity[cells >= far])
        values[is_far, position] = sign * np.minimum(cells[is_far], limit)
    for position in withheld:
        values[~np.isnan(values[:, position]), position] = columns[position].stand_in
    return values


def _withheld_if_rare(column: Column, cells: Floats, policy: Policy) -> tuple[Column, str]:
    """Numbers that only a few entities have are learned too exactly to hide one another."""
    is_exposed = policy.has_enough_entities and not (column.is_category or column.discrete)
    least = min(2 * policy.needed, policy.entities / 2) if is_exposed else 0

    def are_few(chosen: Mask) -> bool:
        holders = len(np.unique(policy.rows.entity[chosen]))
        return holders < least or (chosen.mean() < 0.5 and not policy.is_shared(chosen))

    if are_few(is_given := ~np.isnan(cells)):
        note = "too few series or rows have a value, so samples leave it blank"
        return _withholding(column, None), note
    if is_exposed and column.masses:
        usual = max(column.masses, key=lambda mass: np.count_nonzero(cells == mass))
        if are_few(is_given & (cells != usual)):
            note = f"too few series differ from {usual:.10g}, so all samples have that value"
            return _withholding(column, usual), note
    return column, ""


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
