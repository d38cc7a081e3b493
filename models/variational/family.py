"""The variational generator's parts."""

from torch import Tensor

from seqwgan._config.schema import Config
from seqwgan.data.profile import Profile, blurred_quantiles
from seqwgan.data.spec import DatasetSpec
from seqwgan.models.blocks import Body, Conditions
from seqwgan.models.calibration import CalibratedSynthesizer
from seqwgan.models.family import CriticInput, Family
from seqwgan.models.noise import Noise
from seqwgan.models.objective import WARM_START_KEYS, Measured
from seqwgan.models.synthesizer import Synthesizer
from seqwgan.models.variational.networks import VariationalGenerator
from seqwgan.models.variational.objective import VariationalObjective

_USUAL_COMPONENTS = 16


class VariationalFamily(Family):
    objective_class = VariationalObjective
    own_keys = (
        *("model.noise_size", "model.step_noise_size", "model.generator.calibrated"),
        *("model.generator.prior_components", *WARM_START_KEYS),
    )

    @classmethod
    def refusal(cls, config: Config, spec: DatasetSpec) -> str | None:
        return super().refusal(config, spec) if spec.image_shape else "is for images"

    @classmethod
    def measure(cls, config: Config, profile: Profile) -> Measured:
        return {"quantiles": profile.quantiles() if config.model.generator.calibrated else None}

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

    def synthesizer(self, generator: VariationalGenerator) -> Synthesizer:
        quantiles, spreads = self.measured["quantiles"], [1.0] * self.spec.features
        return CalibratedSynthesizer(generator, self.noise, self.spec, quantiles, spreads)

    def redact(self, weights: dict[str, Tensor]) -> Measured:
        return {"quantiles": blurred_quantiles(self.measured["quantiles"], self.spec)}
