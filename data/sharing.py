"""The one rule for all that is measured on data, and then stored or sampled: it must be shared.

A level, point mass, bound, range, length or class is shared if several distinct entities have it.
Many rows or windows of one entity are not enough.

Fewer than `MIN_CROWD` series cannot hide one another, and are taken for long series such as
sensors. There a value must be in several rows, and in two series if there are two. Each series' own
level, range and length are then learned.
"""

import math

import numpy as np

from seqwgan.data.spans import Floats, Indices, Mask, Rows

MIN_ROWS = 5  # that must share a value before it is stored or sampled
# Fewer than MIN_CROWD entities cannot hide one another. In a crowd, a tenth of them must share a
# value, but no fewer than MIN_ENTITIES and no more than MAX_ENTITIES.
MIN_CROWD, MIN_ENTITIES, MAX_ENTITIES = 10, 3, 5
_FAR = 2  # widths of all other entities' range, beyond which a value stands apart
_SIMILAR_SHARE, _SIMILAR_ROWS = 0.2, 1  # by which lengths may differ, and still hide each other
_STEPS_PER_OCTAVE = 32  # of the grid on which an extreme's distance from the centre is rounded


def is_crowd(entities: int) -> bool:
    return entities >= MIN_CROWD


def needed(entities: int) -> int:
    """How many of so many entities must share something: in a crowd a tenth, from 3 to 5."""
    if not is_crowd(entities):
        return min(entities, 2)
    return min(max(math.ceil(entities / 10), MIN_ENTITIES), MAX_ENTITIES)


def is_shared(chosen: Mask, rows: Rows) -> bool:
    """Whether these rows, together, belong to no one record."""
    owners = rows.entity[chosen]
    return len(owners) >= MIN_ROWS and int(np.count_nonzero(np.bincount(owners))) >= needed(
        rows.entities
    )


def are_shared(codes: Indices, count: int, rows: Rows) -> Mask:
    """For each of `count` values. `codes` says which one a row has, and is -1 for none."""
    given = np.flatnonzero(codes >= 0)
    enough_rows = np.bincount(codes[given], minlength=count) >= MIN_ROWS
    given = given[enough_rows[codes[given]]]  # many distinct pairs are slow to find
    pairs = np.unique(codes[given].astype(np.int64) * rows.entities + rows.entity[given])
    owners = np.bincount(pairs // rows.entities, minlength=count)
    return enough_rows & (owners >= needed(rows.entities))


def shared_lengths(lengths: Indices, owners: Indices) -> Mask:
    """For each sequence, whether enough entities have one that is about as long."""
    distinct, which = np.unique(lengths, return_inverse=True)
    held = np.sort(np.unique(np.stack((lengths, owners)), axis=1)[0])
    slack = np.maximum(_SIMILAR_SHARE * distinct, _SIMILAR_ROWS)
    similar = held.searchsorted(distinct + slack, "right") - held.searchsorted(distinct - slack)
    return (similar >= needed(len(np.unique(owners))))[which]


def extremes(cells: Floats, rows: Rows) -> Floats:
    """(2, E): each entity's least value and its greatest, both sorted from the outside in."""
    found = []
    for sign in (-1, 1):
        furthest = np.full(rows.entities, np.nan)
        np.fmax.at(furthest, rows.entity[rows.starts], np.fmax.reduceat(sign * cells, rows.starts))
        found.append(sign * np.sort(furthest[~np.isnan(furthest)])[::-1])
    return np.stack(found)


def standing_apart(ends: Floats, entities: int) -> list[int]:
    """For each side of `extremes`, how many entities lie far beyond all the others."""
    count = min(needed(entities), ends.shape[1]) if is_crowd(entities) else 1
    found = []
    for own, other in (ends, ends[::-1]):
        gaps, widths = np.abs(np.diff(own[:count])), np.abs(own[1:count] - other[count - 1])
        found.append(int(np.flatnonzero(gaps > _FAR * widths).max(initial=-1)) + 1)
    return found


def shared_end(own: Floats, entities: int) -> float:
    """From one side of `extremes`: in a crowd, the mean of several entities' values."""
    outermost = own[: needed(entities) if is_crowd(entities) else 1]
    return math.fsum(outermost) / len(outermost)


def blurred(value: float, center: float) -> float:
    """From 1 to 3% nearer to the centre, on a grid, so that the exact value is lost."""
    if not (distance := abs(value - center)):
        return value
    level = math.floor(_STEPS_PER_OCTAVE * math.log2(distance)) - 0.5
    return center + math.copysign(2 ** (level / _STEPS_PER_OCTAVE), value - center)
