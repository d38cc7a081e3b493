"""The direct generator's parts. A user's own generator takes the place of its network."""

from torch import Tensor, nn

from seqwgan._config.schema import Config
from seqwgan.data.profile import Profile, blurred_quantiles
from seqwgan.data.spec import DatasetSpec
from seqwgan.models.blocks import Body, Conditions
from seqwgan.models.direct.guided_generator import GuidedGenerator
from seqwgan.models.direct.guides import Anchors, Shaper, merge_small_clusters
from seqwgan.models.direct.mapped_generator import MappedGenerator
from seqwgan.models.direct.objective import DirectObjective
from seqwgan.models.direct.scaling import Scaling
from seqwgan.models.direct.synthesizer import DirectSynthesizer
from seqwgan.models.family import CriticInput, Family
from seqwgan.models.generator import Generator
from seqwgan.models.noise import Noise
from seqwgan.models.objective import Measured


class DirectFamily(Family):
    objective_class = DirectObjective
    own_keys = (
        *("model.noise_size", "model.step_noise_size", "model.generator.calibrated"),
        *(f"model.generator.{key}" for key in ("mapped", "level_size", "anchors", "shaped")),
    )

    @classmethod
    def refusal(cls, config: Config, spec: DatasetSpec) -> str | None:
        return "cannot follow data.known_columns" if config.data.known_columns else None

    @classmethod
    def measure(cls, config: Config, profile: Profile) -> Measured:
        network = config.model.generator
        quantiles = profile.quantiles() if network.calibrated and not network._target_ else None
        return {"spread": profile.spreads(), "rests": profile.rests(), "quantiles": quantiles}

    @property
    def noise(self) -> Noise:
        return Noise(self.config.model.noise_size, self.config.model.step_noise_size)

    @property
    def critic_input(self) -> CriticInput:
        conditions = Conditions.of(self.config, self.spec, positions=not self.spec.image_shape)
        return CriticInput(self.spec.features, self.spec.steps, conditions)

    def build_generator(self) -> Generator:
        spec, network = self.spec, self.config.model.generator
        parts = Body.of(self.config.model, network), Conditions.of(self.config, spec), self.noise
        features, bounded = spec.features, bool(spec.image_shape)
        if network.mapped and not network.level_size:
            return MappedGenerator(*parts, steps=spec.steps, features=features, bounded=bounded)
        if not network.level_size:
            return Generator(*parts, features=features, bounded=bounded)
        count = min(network.anchors, spec.sequences)
        anchors = Anchors(count, len(spec.classes), features) if count else None
        shaper = Shaper(spec.steps, features) if network.shaped else None
        return GuidedGenerator(
            *parts, features=features, bounded=bounded, anchors=anchors, shaper=shaper
        )

    def synthesizer(self, generator: nn.Module) -> DirectSynthesizer:
        quantiles, scaling = self.measured["quantiles"], Scaling(self.spec.columns, self.measured)
        return DirectSynthesizer(generator, self.noise, self.spec, quantiles, scaling)

    def redact(self, weights: dict[str, Tensor]) -> Measured:
        if self.config.model.generator._target_ is None and "anchors.centers" in weights:
            merge_small_clusters(weights["anchors.centers"], weights["anchors.ends"], self.spec)
        quantiles = blurred_quantiles(self.measured["quantiles"], self.spec)
        return self.measured | {"quantiles": quantiles}
