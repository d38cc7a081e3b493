"""Which cycles of the calendar the values follow."""

from collections.abc import Sequence

import numpy as np

from seqwgan.data.schema import Column
from seqwgan.data.schema.time.calendar import (
    HARMONICS,
    SECONDS,
    SLOTS,
    covered_cycles,
    features_of,
    months_of,
    slots_of,
)
from seqwgan.data.spans import Floats, Rows

_CHANCE, _MIN_EXPLAINED = 1e-4, 0.005
_MIN_YEARLY_EXPLAINED = 0.9  # in one year, only so smooth a wave can be told from a random walk
_MIN_MONTHS_WITH_TREND, _MIN_EXPLAINED_BESIDE_TREND, _WEAK_CHANCE = 15, 0.7, 0.01
_MAX_TESTED_ROWS, _MAX_TESTED_LEVELS = 200_000, 8


def find_cycles(
    columns: Sequence[Column], values: Floats, seconds: Floats, rows: Rows, *, is_even: bool
) -> list[str]:
    """Those that the times cover and resolve, and that some column shows."""
    some = slice(_MAX_TESTED_ROWS)
    step = np.median(np.diff(seconds, prepend=0)[rows.step > 0]) if rows.step.any() else 0
    cycles = [
        cycle for cycle in covered_cycles(seconds) if step < SECONDS[cycle] / 2 or not is_even
    ]
    series = [
        cells if level is None else np.where(np.isnan(cells), np.nan, cells == level)
        for column, cells in zip(columns, values.T, strict=True)
        for level in (range(len(column.levels))[:_MAX_TESTED_LEVELS] or [None])
    ]
    chance, later = _CHANCE / len(series), np.flatnonzero(rows.step[some] > 0)

    def shows(cycle: str, cells: Floats) -> bool:
        if np.isnan(cells).all():
            return False
        if cycle == "year":
            return _has_seasons(cells, seconds, chance)
        # What the row before does not explain is nearly independent from row to row.
        now, before = (np.nan_to_num(cells[at] - np.nanmean(cells)) for at in (later, later - 1))
        changes = now - before * (now @ before) / (before @ before or 1)
        changes[np.isnan(cells[later] + cells[later - 1])] = np.nan
        terms = np.eye(SLOTS[cycle])[slots_of(seconds[later], cycle)]
        explained, p_value = _fit(terms, changes)
        return explained > _MIN_EXPLAINED and p_value < chance

    return [cycle for cycle in cycles if any(shows(cycle, cells) for cells in series)]


def _has_seasons(cells: Floats, seconds: Floats, chance: float) -> bool:
    given = ~np.isnan(cells)
    months, which = np.unique(months_of(seconds[given]), return_inverse=True)
    means = np.bincount(which, cells[given]) / np.bincount(which)
    waves = features_of(months * SECONDS["year"] / 12, ["year"])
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
    """The share of the variance that a regression explains, and the p-value of its F-test."""
    from scipy import stats  # noqa: PLC0415 (slow to import)

    given = ~np.isnan(cells)
    if given.sum() < 2 * terms.shape[1] or not np.ptp(cells[given]):
        return 0.0, 1.0
    terms, cells = terms[given] - terms[given].mean(0), cells[given] - cells[given].mean()
    cells = cells / np.abs(cells).max()
    slopes, _, rank, _ = np.linalg.lstsq(terms.T @ terms, terms.T @ cells, rcond=1e-9)
    explained = min(float(np.var(terms @ slopes) / np.var(cells)), 1 - 1e-12)
    freedom = len(cells) - rank - 1
    ratio = explained / (1 - explained) * freedom / max(rank, 1)
    return explained, float(stats.f.sf(ratio, max(rank, 1), freedom))
