"""Gives a column's generated values the distribution of its real ones, keeping their order.

A critic is nearly blind to a spread that is a few percent short, or to values that fall between a
sensor's steps, but a user sees both at once.
"""

import numpy as np
import torch
from torch import Tensor

from seqwgan._padding import live_rows
from seqwgan.data._scaling import Scaling
from seqwgan.data._sequences import Sequences

SHARES = (1 - np.cos(np.linspace(0, np.pi, 257))) / 2  # closer together in the tails
# A column that moves less within a sequence has values that show mostly where the few sequences
# lie. Matching those would distort the movement.
_MIN_SPREAD = 0.25
_MAX_VALUES = 1 << 14


def quantiles_of(data: Sequences) -> Tensor | None:
    """None for sequences so large that only a few could be measured."""
    if data.spec.steps * data.spec.features > _MAX_VALUES:
        return None
    which = data.evenly_spaced(most=1 << 16)
    return quantiles(live_rows(data.standardised(which), data.lengths[which]))


def quantiles(rows: Tensor) -> Tensor:
    """(R, F) to (257, F)."""
    levels = np.quantile(rows.numpy().T.astype(np.float64, order="C"), SHARES, axis=1)
    return torch.from_numpy(levels).float().contiguous()


def calibrated(x: Tensor, generated: Tensor, real: Tensor, scaling: Scaling) -> Tensor:
    """Maps standardised values, (..., F), from the first quantiles to the second."""
    columns = [
        _interpolated(x[..., f], generated[:, f].to(x.dtype), real[:, f].to(x.dtype))
        if spread >= _MIN_SPREAD
        else x[..., f]
        for f, spread in enumerate(scaling.spread)
    ]
    return torch.stack(columns, -1)


def _interpolated(x: Tensor, knots: Tensor, values: Tensor) -> Tensor:
    """As np.interp, in operations that export to ONNX."""
    above = torch.bucketize(x.contiguous(), knots, right=True).clamp(1, len(SHARES) - 1)
    left, right = knots[above - 1], knots[above]
    share = torch.where(
        x >= right, 1.0, ((x - left) / (right - left).clamp(min=1e-30)).clamp(min=0)
    )
    return values[above - 1] + share * (values[above] - values[above - 1])
