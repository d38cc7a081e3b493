"""The variational generator's parts."""

import torch
from torch import Tensor

from seqwgan._config.schema import Config
from seqwgan.data.sequences import DatasetSpec, Sequences
from seqwgan.models.blocks import Body, Conditions
from seqwgan.models.calibration import CalibratedSynthesizer, blurred_quantiles, measure_quantiles
from seqwgan.models.family import CriticInput, Family, Measured
from seqwgan.models.noise import Noise
from seqwgan.models.objective import WARM_START_KEYS
from seqwgan.models.synthesizer import Synthesizer
from seqwgan.models.variational.networks import VariationalGenerator
from seqwgan.models.variational.objective import VariationalObjective

_USUAL_COMPONENTS = 16


class VariationalFamily(Family):
    own_keys = (
        *("model.noise_size", "model.step_noise_size", "model.generator.calibrated"),
        *("model.generator.prior_components", *WARM_START_KEYS),
    )

    @classmethod
    def refusal(cls, config: Config, spec: DatasetSpec) -> str | None:
        return super().refusal(config, spec) if spec.image_shape else "is for images"

    @classmethod
    def measure(cls, config: Config, data: Sequences) -> Measured:
        return {"quantiles": measure_quantiles(config.model.generator, data)}

    @property
    def noise(self) -> Noise:
        """One more value than a code has picks a Gaussian of the prior."""
        return Noise(self.config.model.noise_size + 1, self.config.model.step_noise_size)

    @property
    def critic_input(self) -> CriticInput:
        conditions = Conditions.of(self.config, self.spec, positions=False)
        return CriticInput(self.spec.features, self.spec.steps, conditions)

    def build_generator(self) -> VariationalGenerator:
        model = self.config.model
        return VariationalGenerator(
            Body.of(model, model.generator),
            Conditions.of(self.config, self.spec),
            self.noise,
            features=self.spec.features,
            components=model.generator.prior_components or _USUAL_COMPONENTS,
        )

    def objective(
        self, generator: VariationalGenerator, data: Sequences, device: torch.device
    ) -> VariationalObjective:
        return VariationalObjective(generator, self.noise, data.to(device), self.config)

    def synthesizer(self, generator: VariationalGenerator) -> Synthesizer:
        quantiles, spreads = self.measured["quantiles"], [1.0] * self.spec.features
        return CalibratedSynthesizer(generator, self.noise, self.spec, quantiles, spreads)

    def redact(self, weights: dict[str, Tensor]) -> Measured:
        return {"quantiles": blurred_quantiles(self.measured["quantiles"], self.spec)}
