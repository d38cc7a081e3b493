"""Generated sequences, as arrays that a table is made from."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from seqwgan.data.spans import Floats, Indices


class Sampled(NamedTuple):
    x: np.ndarray  # (N, T, F), with the columns that users see
    lengths: Indices
    labels: Indices | None  # positions among the classes
    ticks: Floats | None  # (N, T), if the table has times
    rest: Floats | None = None  # (N, T, K): the matrix's other columns, which hold dates and times
    began: float | None = None  # the first time of the history that they go on from

    @classmethod
    def concatenate(cls, parts: Iterable["Sampled"], *, out: np.ndarray) -> "Sampled":
        """`out` receives `x` part by part, so that it is never held twice."""
        others: list[tuple[Any, ...]] = []
        start, began = 0, None
        for part in parts:
            out[start : start + len(part.x)] = part.x
            others.append((part.lengths, part.labels, part.ticks, part.rest))
            start, began = start + len(part.x), part.began
        parts_of = zip(*others, strict=True)
        joined: list[Any] = [None if own[0] is None else np.concatenate(own) for own in parts_of]
        return cls._make((out, *joined, began))
