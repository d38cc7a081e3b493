"""Which cycles of the calendar the values follow."""

from collections.abc import Iterator, Sequence

import numpy as np

from seqwgan.data.schema import Column, calendar
from seqwgan.data.schema.time.calendar import HARMONICS, SECONDS, SLOTS
from seqwgan.data.spans import Floats, Indices, Rows

_CHANCE, _MIN_EXPLAINED = 1e-4, 0.005
_MIN_YEARLY_EXPLAINED = 0.9  # in one year, only so smooth a wave can be told from a random walk
_MIN_MONTHS_WITH_TREND, _MIN_EXPLAINED_BESIDE_TREND, _WEAK_CHANCE = 15, 0.7, 0.01
_MAX_TESTED_ROWS, _MAX_TESTED_LEVELS = 200_000, 8


def find_cycles(
    columns: Sequence[Column], values: list[Floats], seconds: Floats, rows: Rows, *, is_even: bool
) -> list[str]:
    """Those that the times cover and resolve, and that some column shows."""
    step = np.median(np.diff(seconds, prepend=0)[rows.step > 0]) if rows.step.any() else 0
    levels = [range(len(column.levels))[:_MAX_TESTED_LEVELS] for column in columns]
    chance = _CHANCE / sum(len(own) or 1 for own in levels)

    def series() -> Iterator[Floats]:
        for cells, own in zip(values, levels, strict=True):
            if not (is_blank := np.isnan(cells)).all():
                yield from (np.where(is_blank, np.nan, cells == k) for k in own) if own else [cells]

    def shows(cycle: str) -> bool:
        if cycle == "year":
            months = calendar.months_of(seconds)
            return any(_has_seasons(cells, months, chance) for cells in series())
        later = np.flatnonzero(rows.step[:_MAX_TESTED_ROWS])
        slots, count = calendar.slots_of(seconds[later], cycle), SLOTS[cycle]
        return any(_differs_by_slot(cells, later, slots, count, chance) for cells in series())

    covered = calendar.covered_cycles(seconds)
    return [c for c in covered if (step < SECONDS[c] / 2 or not is_even) and shows(c)]


def _differs_by_slot(
    cells: Floats, later: Indices, slots: Indices, count: int, chance: float
) -> bool:
    """Tests what the row before does not explain, which is nearly independent from row to row."""
    now, before = cells[np.stack((later, later - 1))] - np.nanmean(cells)
    given, now, before = ~np.isnan(now + before), np.nan_to_num(now), np.nan_to_num(before)
    changes, slots = (now - before * (now @ before) / (before @ before or 1))[given], slots[given]
    if len(changes) < 2 * len(sizes := np.bincount(slots, minlength=count)):
        return False
    means = np.bincount(slots, changes, count) / sizes.clip(1)
    explained, p_value = _f_test(means[slots], changes, len(sizes[sizes > 0]) - 1)
    return explained > _MIN_EXPLAINED and p_value < chance


def _has_seasons(cells: Floats, month_of_row: Indices, chance: float) -> bool:
    given, first = ~np.isnan(cells), month_of_row.min()
    sizes, sums = (np.bincount(month_of_row[given] - first, x) for x in (None, cells[given]))
    months, means = first + np.flatnonzero(sizes), sums[sizes > 0] / sizes[sizes > 0]
    waves = calendar.features_of(months * SECONDS["year"] / 12, ["year"])
    waves = waves[:, np.arange(waves.shape[1]) % HARMONICS["year"] < 2]  # the longest two
    if len(months) >= 10 and _fit(waves, means)[0] > _MIN_YEARLY_EXPLAINED:
        return True
    if _fit(np.diff(waves, axis=0), np.diff(means))[1] < chance:
        return True
    # Once a season has come twice, weaker evidence serves, and the years may differ in level.
    both, trend = np.c_[means, waves[:, ::2]], np.vander(months - months.mean(), 2)
    rest = both - trend @ np.linalg.lstsq(trend, both, rcond=None)[0]
    is_clear = _fit(rest[:, 1:], rest[:, 0])[0] > _MIN_EXPLAINED_BESIDE_TREND
    p_value = _fit(np.diff(both[:, 1:], axis=0), np.diff(means))[1]
    return len(months) >= _MIN_MONTHS_WITH_TREND and is_clear and p_value < _WEAK_CHANCE


def _fit(terms: Floats, cells: Floats) -> tuple[float, float]:
    """`_f_test` of a regression."""
    if len(cells) < 2 * terms.shape[1]:
        return 0.0, 1.0
    terms = terms - terms.mean(0)
    slopes, _, rank, _ = np.linalg.lstsq(terms, cells - cells.mean(), rcond=3e-5)
    return _f_test(terms @ slopes, cells, int(rank))


def _f_test(fitted: Floats, cells: Floats, rank: int) -> tuple[float, float]:
    """The share of the variance that a fit explains, and its p-value."""
    from scipy import special  # noqa: PLC0415 (slow to import)

    if not (rank and (size := np.ptp(cells))):
        return 0.0, 1.0
    explained = min(float(np.var(fitted / size) / np.var(cells / size)), 1 - 1e-12)
    freedom = len(cells) - rank - 1
    return explained, special.fdtrc(rank, freedom, explained / (1 - explained) * freedom / rank)
