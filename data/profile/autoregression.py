"""How the numbers of a few consecutive rows vary together."""

import numpy as np
import torch

from seqwgan.data.schema import Column
from seqwgan.data.spans import Floats, Rows, Spans

_GROUP, _MAX_LAG, _ROWS_FOR_A_WEIGHT, _MAX_RUNS, _MAX_SIZE = 14, 26, 20, 20_000, 8
_FREEDOM, _ROUNDS = 3, 4


def autoregressions(
    columns: list[Column], series: Spans, values: Floats
) -> list[tuple[list[int], torch.Tensor]]:
    """Groups of columns, each with the inverse Cholesky factor of its standardised rows' moments.

    The rows are few enough that no single record shows.
    """
    numbers = [f for f, c in enumerate(columns) if c.deviation and not (c.is_category or c.static)]
    found, step = [], Rows(series).step
    for group in (numbers[k : k + _GROUP] for k in range(0, len(numbers), _GROUP)):
        room = len(values) // (_ROWS_FOR_A_WEIGHT * len(group))
        if lag := min(_MAX_LAG, room, int(np.median(series.length)) // 2):
            ends = np.flatnonzero(step >= lag)
            at = ends[:: 1 + len(ends) // _MAX_RUNS, None] + np.arange(-lag, 1)
            runs = np.stack([_without_blanks(columns[f], values[:, f])[at] for f in group], 2)
            found.append((group, _factor(torch.from_numpy(runs).flatten(1), len(group)).float()))
    return found


def _without_blanks(column: Column, cells: Floats) -> Floats:
    """Standardised, and interpolated."""
    x = ((cells - column.mean) / column.deviation).clip(-_MAX_SIZE, _MAX_SIZE)
    blank, known = np.flatnonzero(np.isnan(x)), np.flatnonzero(~np.isnan(x))
    x[blank] = np.interp(blank, known, x[known]) if len(known) else 0
    return x


def _factor(runs: torch.Tensor, width: int) -> torch.Tensor:
    """Runs that end in a surprise count less, as in a fit of Student's t distribution."""
    weights, ridge = runs.new_ones(len(runs), 1), 1e-4 * torch.eye(runs.shape[1])
    for _ in range(_ROUNDS):
        factor = torch.linalg.cholesky(runs.T @ (weights * runs) / weights.sum() + ridge).inverse()
        weights = 1 / (_FREEDOM + (runs @ factor[-width:].T).square().sum(1, keepdim=True))
    return factor
