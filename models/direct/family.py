"""The direct generator's parts. A user's own generator takes the place of its network."""

import functools

import torch
from torch import Tensor, nn

from seqwgan._config.schema import Config
from seqwgan.data.sequences import DatasetSpec, Sequences
from seqwgan.data.standardising import standardised
from seqwgan.models.blocks import Body, Conditions
from seqwgan.models.calibration import blurred_quantiles, measure_quantiles
from seqwgan.models.direct.guided_generator import GuidedGenerator
from seqwgan.models.direct.guides import Anchors, Shaper, merge_small_clusters
from seqwgan.models.direct.mapped_generator import MappedGenerator
from seqwgan.models.direct.objective import DirectObjective
from seqwgan.models.direct.scaling import Scaling, measure_rests, measure_spread
from seqwgan.models.direct.synthesizer import DirectSynthesizer
from seqwgan.models.family import CriticInput, Family, Measured
from seqwgan.models.generator import Generator
from seqwgan.models.noise import Noise

_MAX_SEQUENCES_FOR_GUIDES = 8192


class DirectFamily(Family):
    own_keys = (
        *("model.noise_size", "model.step_noise_size", "model.generator.calibrated"),
        *(f"model.generator.{key}" for key in ("mapped", "level_size", "anchors", "shaped")),
    )

    @classmethod
    def refusal(cls, config: Config, spec: DatasetSpec) -> str | None:
        return "cannot follow data.known_columns" if config.data.known_columns else None

    @classmethod
    def measure(cls, config: Config, data: Sequences) -> Measured:
        spec, network = data.spec, config.model.generator
        spread, rests = [1.0] * spec.features, [[False, False]] * spec.features
        if not spec.image_shape:  # pixels are of one size already, and a tanh reaches their ends
            spread = measure_spread(data.with_values(standardised(spec.columns, data.values)))
            rests = measure_rests(data)
        return {"spread": spread, "rests": rests, "quantiles": measure_quantiles(network, data)}

    @property
    def noise(self) -> Noise:
        return Noise(self.config.model.noise_size, self.config.model.step_noise_size)

    @property
    def critic_input(self) -> CriticInput:
        conditions = Conditions.of(self.config, self.spec, positions=not self.spec.image_shape)
        return CriticInput(self.spec.features, self.spec.steps, conditions)

    @functools.cached_property
    def scaling(self) -> Scaling:
        return Scaling(self.spec.columns, self.measured["spread"], self.measured["rests"])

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

    def fit_generator(self, generator: nn.Module, data: Sequences) -> None:
        if isinstance(generator, GuidedGenerator):
            which = data.evenly_spaced(_MAX_SEQUENCES_FOR_GUIDES)
            x, labels, lengths, _ = data.take(which)
            x = self.scaling.encode(standardised(self.spec.columns, x), lengths)
            separate = min(len(data), len(data.values) * len(data) // int(data.lengths.sum()))
            generator.fit(x, labels, data.lengths[which], min(separate, self.spec.independent))
            if generator.anchors is not None:
                merge_small_clusters(generator.anchors.centers, generator.anchors.ends, self.spec)

    def objective(
        self, generator: nn.Module, data: Sequences, device: torch.device
    ) -> DirectObjective:
        return DirectObjective(generator, self.noise, self.scaling, data, device)

    def synthesizer(self, generator: nn.Module) -> DirectSynthesizer:
        quantiles = self.measured["quantiles"]
        return DirectSynthesizer(generator, self.noise, self.spec, quantiles, self.scaling)

    def redact(self, weights: dict[str, Tensor]) -> Measured:
        if self.config.model.generator._target_ is None and "anchors.centers" in weights:
            merge_small_clusters(weights["anchors.centers"], weights["anchors.ends"], self.spec)
        quantiles = blurred_quantiles(self.measured["quantiles"], self.spec)
        return self.measured | {"quantiles": quantiles}
