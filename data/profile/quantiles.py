"""The quantiles of standardised columns, to which a generator's values are calibrated."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from seqwgan.data.spans import MIN_ENTITIES
from seqwgan.data.spec import DatasetSpec
from seqwgan.data.standardising import standardised_range

_SHARES = (1 - np.cos(np.linspace(0, np.pi, 257))) / 2  # closer together in the tails
_MIN_MASS_SHARE = 0.02


def quantiles_of(rows: Tensor) -> Tensor:
    """(R, F) to (257, F)."""
    levels = np.quantile(rows.numpy().T.astype(np.float64, order="C"), _SHARES, axis=1)
    return torch.from_numpy(levels).float().contiguous()


def blurred_quantiles(quantiles: Tensor | None, spec: DatasetSpec) -> Tensor | None:
    """A quantile is often one measurement. Only those that are point masses stay as they are."""
    if quantiles is None:
        return None
    bounds = standardised_range(spec.columns).numpy()
    min_share = max(_MIN_MASS_SHARE, MIN_ENTITIES / spec.independent)
    columns = [
        _blurred_column(levels, min_share).clip(low, high)
        for levels, low, high in zip(quantiles.numpy().T, *bounds, strict=True)
    ]
    return torch.from_numpy(np.stack(columns, 1)).float()


def _blurred_column(levels: NDArray[np.float32], min_share: float) -> NDArray[np.float64]:
    """Each level becomes a mean over its distinct neighbours, rounded to 0.001 deviations."""
    values, first, which, counts = np.unique(
        levels, return_index=True, return_inverse=True, return_counts=True
    )
    is_mass = _SHARES[first + counts - 1] - _SHARES[first] >= min_share
    means = np.convolve(np.pad(values, 1, "edge"), [0.25, 0.5, 0.25], "valid").round(3)
    return np.sort(np.where(is_mass, values, means)[which])
