"""Distances that need no judge: between marginals, autocorrelations and cross-correlations."""

import numpy as np
import torch
from torch import Tensor

from seqwgan._evaluation.sets import SequenceSet

MAX_LAGS = 24
_QUANTILES, _VALUES_AT_ONCE = 500, 1 << 17


def quantiles(rows: Tensor) -> Tensor:
    """From (R, F) to (levels, F)."""
    at = ((torch.arange(_QUANTILES) + 0.5).double() / _QUANTILES * len(rows)).long().numpy()
    return torch.from_numpy(np.stack([np.sort(column)[at] for column in rows.T.numpy()], 1))


def autocorrelations(sequences: SequenceSet, lags: int) -> Tensor:
    """(lags, F), from lag 1, of each sequence's movement about its own mean."""
    x, live = sequences.x, sequences.live()[..., None]
    x = (x - (x * live).sum(1, keepdim=True) / sequences.lengths[:, None, None]) * live
    sums = torch.zeros(lags + 1, x.shape[2], dtype=torch.float64)
    for part in x.split(max(1, _VALUES_AT_ONCE // x[0].numel())):  # which stays in the cache
        for lag in range(lags + 1):
            sums[lag] += (part[:, lag:] * part[:, : -lag or None]).sum(0).sum(0)
    return sums[1:] / sums[0].clamp(min=1e-9 * len(x))


def correlations(sequences: SequenceSet) -> Tensor:
    """Of each pair of columns. A constant column has none."""
    rows = sequences.rows().double()
    rows = rows - rows.mean(0)
    rows = rows / rows.norm(dim=0).clamp(min=1e-9)
    first, second = torch.triu_indices(rows.shape[1], rows.shape[1], 1)
    return (rows.T @ rows)[first, second]


def distances(first: SequenceSet, second: SequenceSet) -> dict[str, float]:
    """Mean absolute differences. That of the marginals is in standard deviations."""
    lags = min(MAX_LAGS, int(first.lengths.max()) - 1, int(second.lengths.max()) - 1)
    gaps = {
        "marginal": quantiles(first.rows()) - quantiles(second.rows()),
        "autocorrelation": autocorrelations(first, lags) - autocorrelations(second, lags),
        "cross_correlation": correlations(first) - correlations(second),
    }
    return {name: float(gap.abs().mean()) for name, gap in gaps.items() if gap.numel()}
