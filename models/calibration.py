"""Gives a column's generated values the distribution of its real ones, keeping their order.

A critic is nearly blind to a spread that is a few percent short, or to values that fall between a
sensor's steps, but a user sees both at once.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from seqwgan._padding import live_rows
from seqwgan._seeding import Purpose, stream
from seqwgan.data.profile import quantiles_of
from seqwgan.data.spec import DatasetSpec
from seqwgan.data.standardising import unstandardised
from seqwgan.models.noise import Noise
from seqwgan.models.synthesizer import Synthesizer

# A column that moves less within a sequence has values that show mostly where the few sequences
# lie. Matching those would distort the movement.
_MIN_SPREAD = 0.25
_MEASURED_STEPS, _OWN_SEED = 1 << 19, 1 << 64  # a seed that nobody draws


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
        """`real` are the profile's quantiles, and with None nothing is calibrated. `spreads` say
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
        return quantiles_of(torch.cat(rows))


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
    above = torch.bucketize(x.contiguous(), knots, right=True).clamp(1, len(knots) - 1)
    left, right = knots[above - 1], knots[above]
    share = ((x - left) / (right - left).clamp(min=1e-30)).clamp(min=0)
    share = torch.where(x >= right, 1.0, share)
    return values[above - 1] + share * (values[above] - values[above - 1])
