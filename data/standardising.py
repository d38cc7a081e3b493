"""Between the data's units and standard deviations from each column's mean in the training part."""

from collections.abc import Sequence

import torch
from torch import Tensor

from seqwgan.data.schema import Column

_VALUES_AT_ONCE = 1 << 17  # which stay in the processor's cache


def standardised(columns: Sequence[Column], x: Tensor) -> Tensor:
    """(..., F) on the CPU, to float32. A blank becomes the column's mean.

    The mean is taken off in float64, which keeps small changes.
    """
    mean, deviation = _each(columns, "mean", "deviation")
    deviation = deviation.where(deviation > 0, torch.inf)
    parts = x.flatten(0, -2).split(1 + _VALUES_AT_ONCE // len(columns))
    scaled = torch.cat([((part - mean) / deviation).float() for part in parts])
    return scaled.nan_to_num_(0.0, torch.inf, -torch.inf).view(x.shape)


def unstandardised(columns: Sequence[Column], x: Tensor) -> Tensor:
    """(..., F) on the CPU, to float64 within the training part's range."""
    mean, deviation, least, greatest = _each(columns, "mean", "deviation", "least", "greatest")
    # A value that differs from an end only by float32's rounding becomes that end.
    x, slack = mean + x * deviation, 1e-6 * deviation
    return torch.where(x < least + slack, least, torch.where(x > greatest - slack, greatest, x))


def _each(columns: Sequence[Column], *statistics: str) -> Tensor:
    table = [[getattr(column, name) for column in columns] for name in statistics]
    return torch.tensor(table, dtype=torch.float64)


def standardised_range(columns: Sequence[Column]) -> Tensor:
    """(2, F): each column's least and greatest value."""
    ends = [[column.least, column.greatest] for column in columns]
    return standardised(columns, torch.tensor(ends, dtype=torch.float64).T)
