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

_MIN_SPREAD = 1e-3  # magnifying more would bring up float32's rounding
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
            cells = column[training]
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
        _, movement = _apart(standardised.double(), lengths)
        spread = live_rows(movement, lengths).square().mean(0).sqrt().clamp(_MIN_SPREAD, 1)
        return dataclasses.replace(self, spread=spread.tolist())

    def standardised(self, values: NDArray[np.float64]) -> Tensor:
        """(R, F) in float32. The centre is taken off in float64, which keeps small changes."""
        result, center = np.empty(values.shape, np.float32), np.array(self.center)
        scale, rows = np.array([scale or np.inf for scale in self.scale]), 1 + 2**17 // len(center)
        with np.errstate(over="ignore"):  # held-out rows may lie far outside
            for start in range(0, len(values), rows):
                result[start : start + rows] = (values[start : start + rows] - center) / scale
        return torch.from_numpy(result)

    def unmagnified(self, x: Tensor, lengths: Tensor | None) -> Tensor:
        """From the networks' units to standardised ones, in float64 on the CPU."""
        x, lengths = x.cpu().double(), None if lengths is None else lengths.cpu()
        return _magnified(x, lengths, None if min(self.spread) == 1 else x.new_tensor(self.spread))

    def to_data_units(self, standardised: Tensor, lengths: Tensor | None) -> Tensor:
        """(B, T, F) on the CPU to float64, within the training data's range. Padding is zero."""
        center, scale, low, high = torch.tensor(
            [self.center, self.scale, self.low, self.high], dtype=torch.float64
        )
        return zero_padded((center + standardised * scale).clamp(low, high), lengths)


class Magnifier:
    """Between standardised sequences and the networks', both (B, T, F) and zero-padded."""

    def __init__(self, scaling: Scaling, device: torch.device) -> None:
        spread = torch.tensor(scaling.spread, dtype=torch.float32, device=device)
        self._spread = spread if min(scaling.spread) < 1 else None
        self._gain = None if self._spread is None else 1 / spread
        bounds = scaling.standardised(np.array([scaling.low, scaling.high]))
        rests, beyond = torch.tensor(scaling.rests).T, torch.tensor([[-torch.inf], [torch.inf]])
        self._range = bounds.where(rests, beyond).to(device) if rests.any() else None

    def apply(self, x: Tensor, lengths: Tensor | None) -> Tensor:
        return _magnified(x, lengths, self._gain)

    def undo(self, x: Tensor, lengths: Tensor | None) -> Tensor:
        return _magnified(x, lengths, self._spread)

    def clipped(self, x: Tensor, lengths: Tensor | None) -> Tensor:
        """At the bounds where a column rests, as rain does at 0: clipping is how samples can.

        Elsewhere it would only stop the gradient that brings a stray value back.
        """
        if self._range is None:
            return x
        plain = self.undo(x, lengths)
        return x + self.apply(plain.clamp(*self._range) - plain, lengths)


def _magnified(x: Tensor, lengths: Tensor | None, factor: Tensor | None) -> Tensor:
    if factor is None:
        return zero_padded(x, lengths)
    means, movement = _apart(x, lengths)
    return zero_padded(means + movement * factor, lengths)


def _apart(x: Tensor, lengths: Tensor | None) -> tuple[Tensor, Tensor]:
    steps = x.shape[1] if lengths is None else lengths[:, None, None]
    means = zero_padded(x, lengths).sum(1, keepdim=True) / steps
    return means, x - means


def live_rows(x: Tensor, lengths: Tensor | None) -> Tensor:
    """(B, T, F) on the CPU to (R, F), without the padding."""
    return x.flatten(0, 1) if lengths is None else x[torch.arange(x.shape[1]) < lengths[:, None]]


def zero_padded(x: Tensor, lengths: Tensor | None) -> Tensor:
    if lengths is None:
        return x
    live = torch.arange(x.shape[1], device=x.device) < lengths[:, None]
    return torch.where(live[..., None], x, 0)
