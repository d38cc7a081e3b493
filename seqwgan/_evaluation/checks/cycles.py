"""Compares daily, weekly and yearly profiles: of each number, and of how many rows there are."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from seqwgan._evaluation.scores.features import Array, mean
from seqwgan._evaluation.sets import SequenceSet
from seqwgan.data.schema import Schema, calendar

ROWS = "the share of rows"
MAX_COLUMNS, MAX_VALUES = 32, 1 << 20
_GROUPS = 8  # of sequences, whose profiles show the noise
_MIN_ERRORS, _MIN_SWING = 3, 0.05  # a profile counts beyond its noise, and this many deviations
_MAX_MISSED = 0.5  # of a profile's swing


@dataclass(frozen=True)
class Cycle:
    """A profile that the real data clearly has. A slot is an hour, a weekday or a month."""

    cycle: str
    column: str
    real: list[float | None]  # each slot's mean, less the mean of all; None if it has too few rows
    generated: list[float | None]
    missed: float  # the difference beyond noise, as a share of the real profile's swing
    significant: bool


def has_dates(schema: Schema, sequences: SequenceSet) -> bool:
    timeline = schema.timeline
    return timeline is not None and timeline.scale.kind == "date" and sequences.ticks is not None


def compare_cycles(schema: Schema, real: SequenceSet, generated: SequenceSet) -> Iterator[Cycle]:
    """Of sets that have dates."""
    timeline = schema.timeline
    assert timeline is not None
    sides = [each[: max(MAX_VALUES // each.x[0].numel(), 200)] for each in (real, generated)]
    seconds = [calendar.wall_clock(np.asarray(each.ticks), timeline.scale) for each in sides]
    numbers = [f for f, c in enumerate(schema.value_columns) if not (c.is_category or c.static)]
    for cycle in calendar.covered_cycles(seconds[0][sides[0].live().numpy()]):
        real_slots, slots = (calendar.slots_of(each, cycle) for each in seconds)
        for position in [*numbers[:MAX_COLUMNS], *([None] if timeline.step is None else [])]:
            ours, our_noise = _profile(sides[0], real_slots, cycle, position)
            theirs, their_noise = _profile(sides[1], slots, cycle, position)
            if (both := ~np.isnan(ours + theirs + our_noise + their_noise)).sum() < 3:
                continue
            column = None if position is None else schema.columns[position]
            name, unit = (column.name, column.deviation) if column else (ROWS, 1 / len(ours))
            ours, theirs = ours - ours[both].mean(), theirs - theirs[both].mean()
            swing, noise = np.mean(ours[both] ** 2), np.mean(our_noise[both])
            if swing <= max(_MIN_ERRORS**2 * noise, (_MIN_SWING * unit) ** 2):
                continue
            gap, noise = np.mean((ours - theirs)[both] ** 2), noise + np.mean(their_noise[both])
            missed = float(np.sqrt(max(gap - noise, 0) / swing))
            is_lost = bool(missed > _MAX_MISSED and gap > _MIN_ERRORS * noise)
            profiles = np.where(both, [ours, theirs], np.array(None)).tolist()
            yield Cycle(cycle, name, profiles[0], profiles[1], missed, is_lost)


def _profile(
    sequences: SequenceSet, slots: Array, cycle: str, position: int | None
) -> tuple[Array, Array]:
    """Each slot's mean of a column, or else its share of the rows; and the variance of that."""
    live, count = sequences.live().numpy(), calendar.SLOTS[cycle]
    cells = np.where(live, 0.0 if position is None else sequences.x[..., position].numpy(), np.nan)
    if cycle != "year":  # the levels of whole sequences would drown it
        cells = cells - mean(cells)[:, None]
    blocks = sequences.blocks()
    used = ~np.isnan(cells) & (blocks >= 0)[:, None]
    keys = (blocks[:, None] % _GROUPS * count + slots)[used]
    sums, sizes = (
        np.bincount(keys, w, _GROUPS * count).reshape(_GROUPS, count) for w in (cells[used], None)
    )
    if position is None:
        sums, sizes = sizes, np.broadcast_to(sizes.sum(1, keepdims=True), sizes.shape)
    groups = (sizes > 0).sum(0)
    total = np.where(groups > 2, sizes.sum(0), np.nan)
    profile = sums.sum(0) / total
    squares = (((sums - profile * sizes) / total) ** 2).sum(0)
    return profile, squares * groups / np.maximum(groups - 1, 1)
