"""The one policy for all that is measured on data, and then stored or sampled: it must be shared.

A level, point mass, bound, range, length or class is shared if several distinct entities have it,
as in k-anonymity. Many rows or windows of one entity are not enough.

Fewer than `ENOUGH_ENTITIES` series cannot hide one another, and are taken for long series such as
sensors. There a value must be in several rows, and in two series if there are two. Each series' own
level, range and length are then learned.
"""

import math

import numpy as np

from seqwgan.data.spans import ENOUGH_ENTITIES, MIN_ENTITIES, Floats, Indices, Mask, Rows, Spans

MIN_ROWS = 5  # that must share a value before it is stored or sampled
_MAX_ENTITIES = 5
_FAR = 2  # widths of all other entities' range, beyond which a value stands apart
_STEPS_PER_OCTAVE = 32  # of the grid on which an extreme's distance from the centre is rounded


class Policy:
    """Says what may be kept of the rows of these spans. Every array has an entry for each row."""

    def __init__(self, spans: Spans, entities: int = 0, *, is_open: bool = False) -> None:
        """`entities` counts those of the whole data, if these spans are a part of it.

        Data that `is_open` is not confidential, so what one entity has may be kept.
        """
        self.rows, self.is_open = Rows(spans), is_open
        self.entities = max(self.rows.entities, entities)
        self.has_enough_entities = self.entities >= ENOUGH_ENTITIES
        self.needed = min(self.entities, 2)  # the entities that must share something
        if is_open:
            self.needed = 1
        elif self.has_enough_entities:
            self.needed = min(max(math.ceil(self.entities / 10), MIN_ENTITIES), _MAX_ENTITIES)

    def holders(self, chosen: Mask) -> int:
        """How many entities these rows are of."""
        return int(np.count_nonzero(np.bincount(self.rows.entity[chosen])))

    def is_shared(self, chosen: Mask) -> bool:
        """Whether these rows, together, belong to no one record."""
        return int(chosen.sum()) >= MIN_ROWS and self.holders(chosen) >= self.needed

    def are_shared(self, codes: Indices, count: int) -> Mask:
        """For each of `count` values. `codes` says which one a row has, and is -1 for none."""
        pairs = (codes.astype(np.int64) * self.entities + self.rows.entity)[codes >= 0]
        pairs, sizes = np.unique(pairs, return_counts=True)
        rows, holders = (np.bincount(pairs // self.entities, x, count) for x in (sizes, None))
        return (rows >= MIN_ROWS) & (holders >= self.needed)

    def may_draw(self, codes: Indices, count: int) -> Mask:
        """As `are_shared`, for values that samples lose otherwise. Open data keeps them all."""
        if self.is_open:
            return np.bincount(codes[codes >= 0], minlength=count) > 0
        return self.are_shared(codes, count)

    def extremes(self, cells: Floats) -> Floats:
        """(2, E): each entity's least value and its greatest, both sorted from the outside in."""
        rows, found = self.rows, []
        for outer, order in ((np.fmin, 1), (np.fmax, -1)):
            ends = np.full(rows.entities, np.nan)
            outer.at(ends, rows.entity[rows.starts], outer.reduceat(cells, rows.starts))
            found.append(np.sort(ends[~np.isnan(ends)])[::order])
        return np.stack(found)

    def standing_apart(self, ends: Floats) -> list[int]:
        """For each side of `extremes`, how many entities lie far beyond all the others."""
        count, found = min(self.needed, ends.shape[1]) if self.has_enough_entities else 1, []
        for own, other in (ends, ends[::-1]):
            gaps, widths = np.abs(np.diff(own[:count])), np.abs(own[1:count] - other[count - 1])
            found.append(int(np.flatnonzero(gaps > _FAR * widths).max(initial=-1)) + 1)
        return found

    def shared_end(self, own: Floats) -> float:
        """From one side of `extremes`: with enough entities, the mean of several."""
        outermost = own[: self.needed if self.has_enough_entities else 1]
        return math.fsum(outermost) / len(outermost)


def once_for_each_owner(keys: Indices, spans: Spans) -> tuple[Indices, Indices]:
    """The distinct pairs of a span's key and its owner, sorted."""
    base = int(spans.owner.max()) + 1
    return np.divmod(np.unique(keys * base + spans.owner), base)


def blurred(value: float, center: float) -> float:
    """From 1 to 3% nearer to the centre, on a grid, so that the exact value is lost."""
    if not (distance := abs(value - center)):
        return value
    level = math.floor(_STEPS_PER_OCTAVE * math.log2(distance)) - 0.5
    return center + math.copysign(2 ** (level / _STEPS_PER_OCTAVE), value - center)
