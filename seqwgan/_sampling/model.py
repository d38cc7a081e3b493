"""The whole way from noise to the data's units, as one module."""

from torch import Tensor, nn

from seqwgan.data._calibration import calibrated
from seqwgan.data._sequences import DatasetSpec
from seqwgan.data._tables.projection import Projection
from seqwgan.models._noise import Noise


class Model(nn.Module):
    """A trained generator, and all that sampling does to its output."""

    def __init__(self, generator: nn.Module, noise: Noise, spec: DatasetSpec) -> None:
        super().__init__()
        self.generator, self.noise, self.spec = generator, noise, spec
        self.projection = Projection(spec.structure) if spec.structure else None
        self.quantiles: tuple[Tensor, Tensor] | None = None  # the generator's, and the data's

    def forward(self, normal: Tensor, labels: Tensor | None, lengths: Tensor | None) -> Tensor:
        """From independent standard normal values, (B, T, noise size), to float64 (B, T, F)."""
        return self.finish(self.generator(self.noise.of(normal), labels, lengths), lengths)

    def finish(self, x: Tensor, lengths: Tensor | None) -> Tensor:
        """From the generator's output to the data's units, with the data's rules kept."""
        return self.project(self.to_data_units(x, lengths), lengths)

    def to_data_units(self, x: Tensor, lengths: Tensor | None) -> Tensor:
        scaling, transform = self.spec.scaling, self.spec.transform
        if self.quantiles is None:
            return transform.to_data_units(x, lengths)
        x = calibrated(transform.decode(x.double(), lengths), *self.quantiles, scaling)
        return scaling.to_data_units(x, lengths)

    def project(self, x: Tensor, lengths: Tensor | None) -> Tensor:
        return x if self.projection is None else self.projection(x, lengths)
