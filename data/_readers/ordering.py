"""How times run within each series. `ids` says which series a row is of."""

import numpy as np
from numpy.typing import NDArray

from seqwgan.data._readers.dates import DAY

Ids = NDArray[np.intp]


def steps_within(times: NDArray[np.float64], ids: Ids) -> NDArray[np.float64]:
    """The time from each row to the next of its series, in the file's order."""
    order = np.argsort(ids, kind="stable")
    return np.diff(times[order])[np.diff(ids[order]) == 0]


def direction(times: NDArray[np.float64], ids: Ids) -> int:
    """1 if every series runs forwards in the file, -1 if backwards, and else 0."""
    steps = steps_within(times, ids)
    return 1 if (steps >= 0).all() else -1 if (steps <= 0).all() else 0


def _sorted_steps(times: NDArray[np.float64], ids: Ids) -> NDArray[np.float64]:
    order = np.lexsort((times, ids))
    return steps_within(times[order], ids[order])


def is_even(times: NDArray[np.float64], ids: Ids) -> bool:
    steps = _sorted_steps(times, ids)
    return bool(len(steps) and steps[0] > 0 and np.allclose(steps, steps[0], 1e-3, 0))


def repeats(times: NDArray[np.float64], ids: Ids) -> int:
    return int((_sorted_steps(times, ids) == 0).sum())


def are_dates(times: NDArray[np.float64]) -> bool:
    """A spreadsheet's day numbers, 20240131, or Unix time."""
    ranges = ((2e4, 8e4), (19e6, 21e6), (1e8, np.inf))
    return any(low <= times.min() and times.max() <= high for low, high in ranges)


def way_past_midnight(steps: NDArray[np.float64]) -> int:
    """1 if times of day run forwards through midnight, -1 if backwards, and else 0."""
    wrapped = (steps + DAY / 2) % DAY - DAY / 2
    if not (np.abs(steps) > DAY / 2).any():
        return 0
    return 1 if (wrapped >= 0).all() else -1 if (wrapped <= 0).all() else 0
