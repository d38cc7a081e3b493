"""Between the data's units and the networks'.

Each column is standardised. A sequence of prices then still moves far less than sequences differ,
too little for a critic to see. So its movement about its own mean is magnified as well.
"""

import dataclasses
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

_LEAST_SPREAD = 1e-3  # magnifying more would bring up float32's rounding


@dataclass(frozen=True)
class Scaling:
    """One number for each column, all from the training part."""

    center: list[float]
    scale: list[float]  # 0 for a constant column
    spread: list[float]  # of a sequence about its mean, once standardised
    low: list[float]
    high: list[float]

    @classmethod
    def of_pixels(cls, count: int) -> "Scaling":
        return cls(*([value] * count for value in (0.5, 0.5, 1.0, 0.0, 1.0)))

    @classmethod
    def fit(cls, values: NDArray[np.float64], training: NDArray[np.bool_]) -> "Scaling":
        """On the chosen rows of (R, F). `with_spread` completes it."""
        facts = []
        for column in values.T:
            cells = column[training]
            low, high = float(cells.min()), float(cells.max())
            unit = (cells - low) / ((high - low) or 1)  # whose squares cannot underflow
            mean, deviation = (high - low) * float(unit.mean()), (high - low) * float(unit.std())
            facts.append((low + mean, deviation, 1.0, low, high))
        return cls(*map(list, zip(*facts, strict=True)))

    def with_spread(self, standardised: Tensor, lengths: Tensor | None) -> "Scaling":
        """From a padded batch, (B, T, F)."""
        x = standardised.double()
        movement = magnified(x, lengths, 1) - magnified(x, lengths, 0)
        steps = x.shape[0] * x.shape[1] if lengths is None else lengths.sum()
        spread = (movement.square().sum((0, 1)) / steps).sqrt().clamp(_LEAST_SPREAD, 1)
        return dataclasses.replace(self, spread=spread.tolist())

    def standardised(self, values: NDArray[np.float64]) -> Tensor:
        """(R, F) in float32. The centre is taken off in float64, which keeps small changes."""
        result, center = np.empty(values.shape, np.float32), np.array(self.center)
        scale, rows = np.array([scale or np.inf for scale in self.scale]), 1 + 2**17 // len(center)
        with np.errstate(over="ignore"):  # held-out rows may lie far outside
            for start in range(0, len(values), rows):
                result[start : start + rows] = (values[start : start + rows] - center) / scale
        return torch.from_numpy(result)

    def to_data_units(self, x: Tensor, lengths: Tensor | None) -> Tensor:
        """(B, T, F) to float64 on the CPU, within the training data's range. Padding is zero."""
        center, scale, spread, low, high = torch.tensor(
            [self.center, self.scale, self.spread, self.low, self.high], dtype=torch.float64
        )
        x, lengths = x.cpu().double(), None if lengths is None else lengths.cpu()
        if min(self.spread) < 1:
            x = magnified(x, lengths, spread)
        return zero_padded((center + x * scale).clamp(low, high), lengths)


def magnified(x: Tensor, lengths: Tensor | None, factor: Tensor | float) -> Tensor:
    """Multiplies each sequence's movement about its mean. 1 / factor undoes it."""
    steps = x.shape[1] if lengths is None else lengths[:, None, None]
    mean = zero_padded(x, lengths).sum(1, keepdim=True) / steps
    return zero_padded(mean + (x - mean) * factor, lengths)


def zero_padded(x: Tensor, lengths: Tensor | None) -> Tensor:
    if lengths is None:
        return x
    live = torch.arange(x.shape[1], device=x.device) < lengths[:, None]
    return torch.where(live[..., None], x, 0)
