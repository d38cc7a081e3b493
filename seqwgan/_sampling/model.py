"""The whole way from noise to the data's units, as one module."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from seqwgan.data._calibration import calibrated
from seqwgan.data._sequences import DatasetSpec
from seqwgan.data._tables.projection import Projection
from seqwgan.models._autoregressive.generator import AutoregressiveGenerator
from seqwgan.models._noise import Noise


class Model(nn.Module):
    """A trained generator, and all that sampling does to its output."""

    def __init__(self, generator: nn.Module, noise: Noise, spec: DatasetSpec) -> None:
        super().__init__()
        self.generator, self.noise, self.spec = generator, noise, spec
        self.projection = Projection(spec.structure) if spec.structure else None
        self.quantiles: tuple[Tensor, Tensor] | None = None  # the generator's, and the data's
        self.dtype = torch.float32  # of the generator

    def forward(self, normal: Tensor, labels: Tensor | None, lengths: Tensor | None) -> Tensor:
        """From independent standard normal values, (B, T, noise size), to float64 (B, T, F)."""
        noise = self.noise.of(normal).to(self.dtype)
        return self.finish(self.generator(noise, labels, lengths), lengths)

    def portable(self) -> "Model":
        """The same model in a form on which two runtimes agree.

        A roll-out reads small differences of its own values, so float32's rounding would grow
        until it tips a discrete choice. The copy has only its recurrent layers in float32.
        """
        if not isinstance(self.generator, AutoregressiveGenerator):
            return self
        generator: Any = copy.deepcopy(self.generator).double()
        generator.rnn = _InFloat32(generator.rnn)
        model = Model(generator, self.noise, self.spec)
        model.quantiles, model.dtype = self.quantiles, torch.float64
        return model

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


class _InFloat32(nn.Module):
    """onnxruntime has recurrent layers only in float32."""

    def __init__(self, rnn: nn.Module) -> None:
        super().__init__()
        self.rnn = rnn.float()

    def forward(self, x: Tensor, state: Any) -> tuple[Tensor, Any]:
        output, state = self.rnn(x.float(), state)
        return output.double(), state
