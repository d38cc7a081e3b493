"""Gives a column's generated values the distribution of its real ones, keeping their order.

A critic is nearly blind to a spread that is a few percent short, or to values that fall between a
sensor's steps, but a user sees both at once.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from seqwgan._config.schema import GeneratorConfig
from seqwgan._padding import live_rows
from seqwgan._seeding import Purpose, stream
from seqwgan.data.sequences import DatasetSpec, Sequences
from seqwgan.data.sharing import MIN_ENTITIES
from seqwgan.data.standardising import standardised, standardised_range, unstandardised
from seqwgan.models.noise import Noise
from seqwgan.models.synthesizer import Synthesizer

_SHARES = (1 - np.cos(np.linspace(0, np.pi, 257))) / 2  # closer together in the tails
# A column that moves less within a sequence has values that show mostly where the few sequences
# lie. Matching those would distort the movement.
_MIN_SPREAD = 0.25
_MAX_VALUES = 1 << 14  # in one sequence; larger ones are not calibrated
_MEASURED_STEPS, _OWN_SEED = 1 << 19, 1 << 64  # a seed that nobody draws
_MIN_MASS_SHARE = 0.02


class CalibratedSynthesizer(Synthesizer):
    """For a generator of standardised values. Its samples keep within the training range."""

    def __init__(
        self,
        generator: nn.Module,
        noise: Noise,
        spec: DatasetSpec,
        real: Tensor | None,
        spreads: Sequence[float],
    ) -> None:
        """`real` is from `measure_quantiles`, and with None nothing is calibrated. `spreads` say
        how far each standardised column moves within a sequence."""
        super().__init__(generator, noise, spec)
        self._spreads = spreads
        self._quantiles = None if real is None else (self._own_quantiles(), real)

    def to_standardised(self, x: Tensor, lengths: Tensor | None) -> Tensor:
        """From the generator's output."""
        return x

    def to_data_units(self, x: Tensor, lengths: Tensor | None) -> Tensor:
        x = self.to_standardised(x.double(), lengths)
        if self._quantiles is not None:
            x = _calibrated(x, *self._quantiles, self._spreads)
        return unstandardised(self.spec.columns, x)

    def _own_quantiles(self) -> Tensor:
        """From many more sequences than the data has, if that is quick."""
        spec, rng = self.spec, stream(_OWN_SEED, Purpose.SAMPLES)
        affordable = _MEASURED_STEPS // (spec.steps * math.ceil(spec.features / 16))
        count = min(max(affordable, 256), 16 * spec.sequences)
        rows = [
            live_rows(self.to_standardised(x.double(), lengths).float(), lengths)
            for x, _, lengths, _ in self.raw_batches(count, spec.steps, *spec.draw(count, rng), rng)
        ]
        return _quantiles(torch.cat(rows))


def measure_quantiles(network: GeneratorConfig, data: Sequences) -> Tensor | None:
    """Of the standardised columns. None unless asked for, or if sequences are too large."""
    spec = data.spec
    if not network.calibrated or network._target_ or spec.steps * spec.features > _MAX_VALUES:
        return None
    which = data.evenly_spaced(most=1 << 16)
    rows = live_rows(data.padded(which), data.lengths[which])
    return blurred_quantiles(_quantiles(standardised(spec.columns, rows)), spec)


def _quantiles(rows: Tensor) -> Tensor:
    """(R, F) to (257, F)."""
    levels = np.quantile(rows.numpy().T.astype(np.float64, order="C"), _SHARES, axis=1)
    return torch.from_numpy(levels).float().contiguous()


def _calibrated(x: Tensor, generated: Tensor, real: Tensor, spreads: Sequence[float]) -> Tensor:
    """Maps standardised values, (..., F), from the first quantiles to the second."""
    columns = [
        _interpolated(x[..., f], generated[:, f].to(x.dtype), real[:, f].to(x.dtype))
        if spread >= _MIN_SPREAD
        else x[..., f]
        for f, spread in enumerate(spreads)
    ]
    return torch.stack(columns, -1)


def _interpolated(x: Tensor, knots: Tensor, values: Tensor) -> Tensor:
    """As np.interp, in operations that export to ONNX."""
    above = torch.bucketize(x.contiguous(), knots, right=True).clamp(1, len(_SHARES) - 1)
    left, right = knots[above - 1], knots[above]
    share = ((x - left) / (right - left).clamp(min=1e-30)).clamp(min=0)
    share = torch.where(x >= right, 1.0, share)
    return values[above - 1] + share * (values[above] - values[above - 1])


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
