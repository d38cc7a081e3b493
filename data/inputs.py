"""Data that comes from Python. Holding it needs no pandas."""

from typing import Any, NamedTuple


class InMemory(NamedTuple):
    """Data from Python, in place of data.path: a DataFrame, or an array of (N, T, F)."""

    data: Any
    labels: Any = None
    lengths: Any = None
