"""How the numbers of a few consecutive rows vary together."""

import numpy as np
import torch

from seqwgan.data.sequences import Sequences
from seqwgan.data.spans import Rows
from seqwgan.data.standardising import standardised

_GROUP, _MAX_LAG, _ROWS_FOR_A_WEIGHT, _MAX_RUNS, _MAX_SIZE = 14, 26, 20, 20_000, 8


def autoregressions(data: Sequences) -> list[tuple[list[int], torch.Tensor]]:
    """Groups of columns, each with the inverse Cholesky factor of its standardised rows' moments.

    The rows are few enough that no single record shows.
    """
    if data.whole is None:  # pixels
        return []
    rows, columns, found = Rows(data.whole), data.spec.columns, []
    numbers = [f for f, c in enumerate(columns) if c.deviation and not (c.is_category or c.static)]
    values, at = data.values[rows.index], np.arange(len(rows.index))
    x = standardised(columns, values).clamp(-_MAX_SIZE, _MAX_SIZE).double().numpy()
    for cells, is_known in zip(x.T, ~values.isnan().numpy().T, strict=True):
        cells[:] = np.interp(at, at[is_known], cells[is_known]) if is_known.any() else 0
    for group in (numbers[k : k + _GROUP] for k in range(0, len(numbers), _GROUP)):
        room = len(at) // (_ROWS_FOR_A_WEIGHT * len(group))
        if lag := min(_MAX_LAG, room, int(np.median(data.whole.length)) // 2):
            ends = at[rows.step >= lag]
            runs = x[:, group][ends[:: 1 + len(ends) // _MAX_RUNS, None] + np.arange(-lag, 1)]
            found.append((group, _factor(torch.from_numpy(runs).flatten(1), len(group)).float()))
    return found


_FREEDOM, _ROUNDS = 3, 4


def _factor(runs: torch.Tensor, width: int) -> torch.Tensor:
    """Runs that end in a surprise count less, as in a fit of Student's t distribution."""
    weights, ridge = runs.new_ones(len(runs), 1), 1e-4 * torch.eye(runs.shape[1])
    for _ in range(_ROUNDS):
        factor = torch.linalg.cholesky(runs.T @ (weights * runs) / weights.sum() + ridge).inverse()
        weights = 1 / (_FREEDOM + (runs @ factor[-width:].T).square().sum(1, keepdim=True))
    return factor
