"""The invertible transform between the data and the networks.

It is the one place that knows how images and series differ. Sequences are (B, T, F) and zero
beyond their lengths. `encode` takes them from standardised units to the networks', and `decode`
takes them back.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from seqwgan._field import Field
from seqwgan._padding import zero_padded
from seqwgan.data import _fields
from seqwgan.data._scaling import Scaling, means_and_movement


class Transform:
    """The identity. Each kind of data overrides what it needs."""

    dtype: np.dtype[Any] = np.dtype(np.float64)  # of samples in the data's units
    location_key = "data.path"  # the config key that says where the data is
    is_bounded = False  # whether the networks' values lie between -1 and 1
    critic_reads_position = True

    def __init__(self, scaling: Scaling) -> None:
        self.scaling = scaling

    @property
    def features(self) -> int:
        """The width that the networks read and write."""
        return len(self.scaling.center)

    def encode(self, standardised: Tensor, lengths: Tensor | None) -> Tensor:
        return zero_padded(standardised, lengths)

    def decode(self, x: Tensor, lengths: Tensor | None) -> Tensor:
        return zero_padded(x, lengths)

    def to_data_units(self, x: Tensor, lengths: Tensor | None) -> Tensor:
        """A generator's output to float64, by default within the training data's range."""
        return self.scaling.to_data_units(self.decode(x.double(), lengths), lengths)

    def constrain(self, x: Tensor, lengths: Tensor | None) -> Tensor:
        """What the critic is shown of a generator's output. Both are in the networks' units."""
        return zero_padded(x, lengths)


class ImageTransform(Transform):
    """An image is a sequence of pixels from -1 to 1, in reading order."""

    dtype = np.dtype(np.float32)
    location_key = "data.root"
    is_bounded = True
    critic_reads_position = False

    def __init__(self, scaling: Scaling, shape: list[int]) -> None:
        super().__init__(scaling)
        self.shape, self.pixels = shape, math.prod(shape)

    def as_images(self, x: Tensor) -> Tensor:
        """To (B, 1, height, width)."""
        return x.reshape(len(x), 1, *self.shape)


class FieldTransform(Transform):
    """For the autoregressive generator, which has units of its own for each column."""

    def __init__(self, scaling: Scaling, fields: list[Field], *, is_clipped: bool) -> None:
        super().__init__(scaling)
        self.fields, self.is_clipped = fields, is_clipped

    def encode(self, standardised: Tensor, lengths: Tensor | None) -> Tensor:
        plain = self.scaling.to_data_units(standardised, None)
        return zero_padded(_fields.encode(self.fields, plain), lengths)

    def decode(self, x: Tensor, lengths: Tensor | None) -> Tensor:
        rows = _fields.decode(self.fields, x).flatten(0, 1).numpy()
        return zero_padded(self.scaling.standardised(rows).view(x.shape).double(), lengths)

    def constrain(self, x: Tensor, lengths: Tensor | None) -> Tensor:
        return zero_padded(x.nan_to_num(0), lengths)

    def to_data_units(self, x: Tensor, lengths: Tensor | None) -> Tensor:
        plain = _fields.decode(self.fields, x)
        if self.is_clipped:
            plain = plain.clamp(*plain.new_tensor([self.scaling.low, self.scaling.high]))
        return zero_padded(plain, lengths)


class _Constants(NamedTuple):
    spread: Tensor | None  # None if no column is magnified
    gain: Tensor | None
    bounds: Tensor | None  # (2, F), infinite where a column has no point mass; None if none has


class SeriesTransform(Transform):
    """Magnifies each sequence's movement about its own mean.

    A window of standardised prices moves far less than windows differ from each other, which is
    too little for a critic to see.
    """

    def __init__(self, scaling: Scaling) -> None:
        super().__init__(scaling)
        self._constants: dict[tuple[torch.device, torch.dtype], _Constants] = {}

    def encode(self, standardised: Tensor, lengths: Tensor | None) -> Tensor:
        return _scale_movement(standardised, lengths, self._like(standardised).gain)

    def decode(self, x: Tensor, lengths: Tensor | None) -> Tensor:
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
            scaling = self.scaling
            spread = x.new_tensor(scaling.spread) if min(scaling.spread) < 1 else None
            has_mass = torch.tensor(scaling.rests).T
            bounds = scaling.standardised(np.array([scaling.low, scaling.high]))
            bounds = bounds.where(has_mass, torch.tensor([[-torch.inf], [torch.inf]]))
            self._constants[key] = _Constants(
                spread,
                None if spread is None else 1 / spread,
                bounds.to(x) if has_mass.any() else None,
            )
        return self._constants[key]


def _scale_movement(x: Tensor, lengths: Tensor | None, factor: Tensor | None) -> Tensor:
    if factor is None:
        return zero_padded(x, lengths)
    means, movement = means_and_movement(x, lengths)
    return zero_padded(means + movement * factor, lengths)
