"""The direct generator's units.

Columns are standardised, so that pixels go from -1 to 1. Then each sequence's movement about its
own mean is magnified: a window of prices moves far less than windows differ from each other, which
is too little for a critic to see. Sequences are (B, T, F), and zero beyond their lengths.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from seqwgan._padding import means_and_movement, zero_padded
from seqwgan.data.schema import Column
from seqwgan.data.standardising import standardised_range


class _Constants(NamedTuple):
    spread: Tensor | None  # None if no column is magnified
    gain: Tensor | None
    bounds: Tensor | None  # (2, F), infinite where a column has no point mass; None if none has


class Scaling:
    def __init__(self, columns: Sequence[Column], measured: Mapping[str, Any]) -> None:
        self.columns, self.spread, self._rests = columns, measured["spread"], measured["rests"]
        self._constants: dict[tuple[torch.device, torch.dtype], _Constants] = {}

    def encode(self, x: Tensor, lengths: Tensor | None) -> Tensor:
        """From standardised values."""
        return _scale_movement(x, lengths, self._like(x).gain)

    def decode(self, x: Tensor, lengths: Tensor | None) -> Tensor:
        """To standardised values."""
        return _scale_movement(x, lengths, self._like(x).spread)

    def constrain(self, x: Tensor, lengths: Tensor | None) -> Tensor:
        """Clips columns that have a point mass at a bound, so that samples can reach it exactly.

        Clipping other columns would only stop the gradient that brings a stray value back.
        """
        x, bounds = zero_padded(x, lengths), self._like(x).bounds
        if bounds is None:
            return x
        plain = self.decode(x, lengths)
        return x + self.encode(plain.clamp(*bounds) - plain, lengths)

    def _like(self, x: Tensor) -> _Constants:
        """Cached, since a copy to a GPU waits for all that is queued on it."""
        if (key := (x.device, x.dtype)) not in self._constants:
            spread = x.new_tensor(self.spread) if min(self.spread) < 1 else None
            has_mass = torch.tensor(self._rests).T
            infinite = torch.tensor([[-torch.inf], [torch.inf]])
            bounds = standardised_range(self.columns).where(has_mass, infinite)
            gain = None if spread is None else 1 / spread
            self._constants[key] = _Constants(
                spread, gain, bounds.to(x) if has_mass.any() else None
            )
        return self._constants[key]


def _scale_movement(x: Tensor, lengths: Tensor | None, factor: Tensor | None) -> Tensor:
    if factor is None:
        return zero_padded(x, lengths)
    means, movement = means_and_movement(x, lengths)
    return zero_padded(means + movement * factor, lengths)
