"""The time of day, the day of the week and the time of year, by the data's own clock.

They are computed from the time, and never generated.
"""

import math
from collections.abc import Sequence

import numpy as np

from seqwgan.data.schema.column import Column, TimeScale
from seqwgan.data.spans import Floats, Indices, Rows

_DAY = 86_400
SECONDS = {"day": _DAY, "week": 7 * _DAY, "year": 365.2425 * _DAY}
SLOTS = {"day": 24, "week": 7, "year": 12}
_MIN_REPEATS = {"day": 3.0, "week": 3.0, "year": 0.9}
_HARMONICS = {"day": 4, "year": 4}  # more would let a network learn one year's weather by heart
_WEEKDAY_SIZE = 3  # a large input needs only small weights, which the prior favours
_CHANCE, _MIN_EXPLAINED = 1e-4, 0.005
_MIN_YEARLY_EXPLAINED = 0.9  # in one year, only so smooth a wave can be told from a random walk
_MAX_TESTED_ROWS, _MAX_TESTED_LEVELS = 200_000, 8


def wall_clock(ticks: Floats, scale: TimeScale) -> Floats:
    """Seconds since 1970 on the data's own clock, which daylight saving moves."""
    if scale.unit == "second" and scale.zone is None:
        return ticks
    from seqwgan.data.schema.ticks import from_ticks  # noqa: PLC0415 (pandas is slow to import)

    times = from_ticks(ticks.ravel(), scale).dt.tz_localize(None).to_numpy("datetime64[us]")
    return (times.astype(np.int64) / 1e6).reshape(ticks.shape)


def slots_of(seconds: Floats, cycle: str) -> Indices:
    """The hour, the weekday from Monday, or the month from January."""
    if cycle == "year":
        return _months(seconds) % 12
    return (seconds // 3600 % 24 if cycle == "day" else (seconds // _DAY + 3) % 7).astype(np.intp)


def width_of(cycles: Sequence[str]) -> int:
    return sum(7 if cycle == "week" else 2 * _HARMONICS[cycle] for cycle in cycles)


def features_of(seconds: Floats, cycles: Sequence[str]) -> Floats:
    """(..., width): waves for the day and the year, and a flag for each weekday."""
    parts = []
    for cycle in cycles:
        if cycle == "week":
            parts.append(_WEEKDAY_SIZE * np.eye(7)[slots_of(seconds, cycle)])
        else:
            turns = seconds[..., None] / SECONDS[cycle] % 1 * np.arange(1, _HARMONICS[cycle] + 1)
            parts += [np.sin(2 * math.pi * turns), np.cos(2 * math.pi * turns)]
    return np.concatenate(parts, -1)


def covered_cycles(seconds: Floats) -> list[str]:
    """Those that the times run through often enough, and fall in several slots of."""
    return [
        cycle
        for cycle, length in SECONDS.items()
        if np.ptp(seconds) >= _MIN_REPEATS[cycle] * length
        and len(np.unique(slots_of(seconds, cycle))) > 2
    ]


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
    months, which = np.unique(_months(seconds[given]), return_inverse=True)
    means = np.bincount(which, cells[given]) / np.bincount(which)
    waves = features_of(months * SECONDS["year"] / 12, ["year"])
    waves = waves[:, np.arange(waves.shape[1]) % _HARMONICS["year"] < 2]  # the longest two
    if len(months) >= 10 and _fit(waves, means)[0] > _MIN_YEARLY_EXPLAINED:
        return True
    return _fit(np.diff(waves, axis=0), np.diff(means))[1] < chance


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


def _months(seconds: Floats) -> Indices:
    return seconds.astype("datetime64[s]").astype("datetime64[M]").astype(np.intp)
