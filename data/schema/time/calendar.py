"""The time of day, the day of the week and the time of year, by the data's own clock.

They are computed from the time, and never generated.
"""

import math
from collections.abc import Sequence

import numpy as np

from seqwgan.data.schema.column import TimeScale
from seqwgan.data.spans import Floats, Indices

_DAY = 86_400
SECONDS = {"day": _DAY, "week": 7 * _DAY, "year": 365.2425 * _DAY}
SLOTS = {"day": 24, "week": 7, "year": 12}
_MIN_REPEATS = {"day": 3.0, "week": 3.0, "year": 0.9}
HARMONICS = {"day": 4, "year": 4}  # more would let a network learn one year's weather by heart
WEEKDAY_SIZE = 3  # a large input needs only small weights, which the prior favours


def wall_clock(ticks: Floats, scale: TimeScale) -> Floats:
    """Seconds since 1970 on the data's own clock, which daylight saving moves."""
    if scale.unit == "second" and scale.zone is None:
        return ticks
    from seqwgan.data.schema.time.ticks import from_ticks  # noqa: PLC0415 (pandas is slow to import)

    times = from_ticks(ticks.ravel(), scale).dt.tz_localize(None).to_numpy("datetime64[us]")
    return (times.astype(np.int64) / 1e6).reshape(ticks.shape)


def slots_of(seconds: Floats, cycle: str) -> Indices:
    """The hour, the weekday from Monday, or the month from January."""
    if cycle == "year":
        return months_of(seconds) % 12
    return (seconds // 3600 % 24 if cycle == "day" else (seconds // _DAY + 3) % 7).astype(np.intp)


def width_of(cycles: Sequence[str]) -> int:
    return sum(7 if cycle == "week" else 2 * HARMONICS[cycle] for cycle in cycles)


def features_of(seconds: Floats, cycles: Sequence[str]) -> Floats:
    """(..., width): waves for the day and the year, and a flag for each weekday."""
    parts = []
    for cycle in cycles:
        if cycle == "week":
            parts.append(WEEKDAY_SIZE * np.eye(7)[slots_of(seconds, cycle)])
        else:
            turns = seconds[..., None] / SECONDS[cycle] % 1 * np.arange(1, HARMONICS[cycle] + 1)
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


def months_of(seconds: Floats) -> Indices:
    return seconds.astype("datetime64[s]").astype("datetime64[M]").astype(np.intp)
