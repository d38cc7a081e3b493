"""Statistics of the training data, by which its columns are standardised."""

import dataclasses
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from seqwgan._padding import live_rows, zero_padded

_MIN_SPREAD = 1e-3  # magnifying more would magnify float32's rounding errors too
_RESTING_SHARE = 0.01


@dataclass(frozen=True)
class Scaling:
    """All from the training part. A list has one number for each column."""

    center: list[float]
    scale: list[float]  # 0 for a constant column
    low: list[float]
    high: list[float]
    rests: list[list[bool]]  # for each column: whether many rows equal its low, and its high
    spread: list[float]  # of a standardised sequence about its mean

    @classmethod
    def of_pixels(cls, count: int) -> "Scaling":
        center, scale, low, high, spread = ([value] * count for value in (0.5, 0.5, 0.0, 1.0, 1.0))
        return cls(center, scale, low, high, [[False, False]] * count, spread)

    @classmethod
    def fit(cls, values: NDArray[np.float64], training: NDArray[np.bool_]) -> "Scaling":
        """On the chosen rows of (R, F). `with_spread` completes it."""
        facts = []
        for column in values.T:
            cells = column[training & ~np.isnan(column)]
            cells = cells if len(cells) else np.zeros(1)
            low, high = float(cells.min()), float(cells.max())
            unit = (cells - low) / ((high - low) or 1)  # whose squares cannot underflow
            mean, deviation = (high - low) * float(unit.mean()), (high - low) * float(unit.std())
            many = max(2, _RESTING_SHARE * len(cells))
            rests = [bool(np.count_nonzero(cells == bound) >= many) for bound in (low, high)]
            facts.append((low + mean, deviation, low, high, rests, 1.0))
        center, scale, lows, highs, all_rests, spread = map(list, zip(*facts, strict=True))
        return cls(center, scale, lows, highs, all_rests, spread)

    def with_spread(self, standardised: Tensor, lengths: Tensor) -> "Scaling":
        """From a padded batch, (B, T, F)."""
        _, movement = means_and_movement(standardised.double(), lengths)
        spread = live_rows(movement, lengths).square().mean(0).sqrt().clamp(_MIN_SPREAD, 1)
        return dataclasses.replace(self, spread=spread.tolist())

    def standardised(self, values: NDArray[np.float64]) -> Tensor:
        """(R, F) in float32. The centre is taken off in float64, which keeps small changes.

        A blank becomes the column's mean.
        """
        result, center = np.empty(values.shape, np.float32), np.array(self.center)
        scale, rows = np.array([scale or np.inf for scale in self.scale]), 1 + 2**17 // len(center)
        with np.errstate(over="ignore"):  # held-out rows may lie far outside
            for start in range(0, len(values), rows):
                result[start : start + rows] = (values[start : start + rows] - center) / scale
        return torch.from_numpy(result).nan_to_num_(0.0, torch.inf, -torch.inf)

    def to_data_units(self, standardised: Tensor, lengths: Tensor | None) -> Tensor:
        """(B, T, F) on the CPU to float64, within the training data's range. Padding is zero."""
        center, scale, low, high = torch.tensor(
            [self.center, self.scale, self.low, self.high], dtype=torch.float64
        )
        # A value that differs from a bound only by float32's rounding becomes that bound.
        x, slack = center + standardised * scale, 1e-6 * scale
        x = torch.where(x < low + slack, low, torch.where(x > high - slack, high, x))
        return zero_padded(x, lengths)


def means_and_movement(x: Tensor, lengths: Tensor | None) -> tuple[Tensor, Tensor]:
    """Each sequence's mean, (B, 1, F), and its movement about that, (B, T, F)."""
    steps = x.shape[1] if lengths is None else lengths[:, None, None]
    means = zero_padded(x, lengths).sum(1, keepdim=True) / steps
    return means, x - means
