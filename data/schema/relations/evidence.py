"""How much it takes to rule out chance.

If unrelated columns would have broken a rule k times, it holds by chance with about exp(-k).
"""

import math

import numpy as np

from seqwgan.data.spans import Indices, Mask, Rows

_ODDS = 1000  # against any false rule of one kind in a table


def needed_breaks(candidates: float) -> float:
    """The k that a rule needs, as one of so many that were tried."""
    return math.log(_ODDS * max(candidates, 1))


def arrivals(cells: np.ndarray, rows: Rows) -> Mask:
    """The rows that are new evidence. One that repeats the row before is none."""
    before = np.roll(cells, 1)
    return (rows.step == 0) | ((cells != before) & ~(np.isnan(cells) & np.isnan(before)))


def spread_over(count: int, most: int) -> Indices:
    """Up to `most` of so many rows, in a random order that never changes."""
    rng = np.random.RandomState(0)
    return rng.permutation(count) if count <= most else rng.randint(count, size=most)
