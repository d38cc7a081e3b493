"""The direct generator's parts. A user's own generator takes the place of its network."""

import dataclasses
import functools
from typing import Any

import torch
from torch import Tensor, nn

from seqwgan._config.schema import Config
from seqwgan.data.profile import Profile, blurred_quantiles, some_signals, why_signals
from seqwgan.data.sequences import Sequences
from seqwgan.data.spec import DatasetSpec
from seqwgan.losses import Loss
from seqwgan.models.blocks import Body, Conditions
from seqwgan.models.direct.guided_generator import (
    Anchors,
    GuidedGenerator,
    Shaper,
    merge_small_clusters,
)
from seqwgan.models.direct.mapped_generator import MappedGenerator
from seqwgan.models.direct.objective import DirectObjective
from seqwgan.models.direct.private import critic_gradients
from seqwgan.models.direct.scaling import Scaling
from seqwgan.models.direct.synthesizer import DirectSynthesizer, WaveformSynthesizer
from seqwgan.models.direct.tokens import TokenObjective, TokenSynthesizer
from seqwgan.models.direct.waveforms.features import Features, shape_of_features
from seqwgan.models.direct.waveforms.generator import WaveformGenerator
from seqwgan.models.direct.waveforms.objective import WaveformObjective, reads_columns
from seqwgan.models.family import CriticInput, EntityGradients, Family
from seqwgan.models.generator import Generator
from seqwgan.models.noise import Noise
from seqwgan.models.objective import Measured, Objective, Setup
from seqwgan.models.synthesizer import Synthesizer


class DirectFamily(Family):
    """As it is, it serves images and users' own generators."""

    objective_class: type[Objective[Any]] = DirectObjective
    own_keys: tuple[str, ...] = (
        *("model.noise_size", "model.step_noise_size"),
        *("model.generator.calibrated", "model.generator.mapped"),
    )
    private_network = "critic"

    @classmethod
    def refusal(cls, config: Config, spec: DatasetSpec) -> str | None:
        return "cannot follow data.known_columns" if config.data.known_columns else None

    @classmethod
    def variant(cls, config: Config, spec: DatasetSpec, measured: Measured | None) -> type[Family]:
        if spec.schema.tokens:
            return TokenFamily
        is_new = not (measured or spec.image_shape or config.model.generator._target_)
        return WaveformFamily if is_new or "spectra" in (measured or ()) else cls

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

    def build_generator(self) -> nn.Module:
        spec, network, guides = self.spec, self.config.model.generator, self.measured.get("guides")
        body = Body.of(self.config.model, network, guides["level_size"] if guides else 0)
        parts = body, Conditions.of(self.config, spec), self.noise
        features, bounded = self.generated_features, bool(spec.image_shape)
        if guides:
            count = min(guides["anchors"], spec.sequences)
            anchors = Anchors(count, len(spec.classes), features) if count else None
            shaper = Shaper(spec.steps, features) if guides["shaped"] else None
            return GuidedGenerator(
                *parts, features=features, bounded=bounded, anchors=anchors, shaper=shaper
            )
        if network.mapped:
            return MappedGenerator(*parts, steps=spec.steps, features=features, bounded=bounded)
        return Generator(*parts, features=features, bounded=bounded)

    def entity_gradients(
        self, generator: Any, critic: nn.Module, loss: Loss, data: Sequences, device: torch.device
    ) -> EntityGradients:
        objective = self.objective(generator, dataclasses.replace(data, whole=None), device)
        return functools.partial(critic_gradients, objective, critic, loss)

    def synthesizer(self, generator: nn.Module) -> Synthesizer:
        quantiles, scaling = self.measured["quantiles"], Scaling(self.spec.columns, self.measured)
        return DirectSynthesizer(generator, self.noise, self.spec, quantiles, scaling)

    def redact(self, weights: dict[str, Tensor]) -> Measured:
        if self.config.model.generator._target_ is None and "anchors.centers" in weights:
            merge_small_clusters(weights["anchors.centers"], weights["anchors.ends"], self.spec)
        quantiles = blurred_quantiles(self.measured.get("quantiles"), self.spec)
        return self.measured | {"quantiles": quantiles}


class WaveformFamily(DirectFamily):
    objective_class = WaveformObjective
    own_keys = ("model.noise_size", "model.generator.calibrated")
    _features: Features | None = None

    @classmethod
    def defaults(cls, config: Config, spec: DatasetSpec) -> dict[str, Any]:
        return {
            "loss.penalty": "one_sided",
            "model.generator.hidden_size": 64,
            "model.critic.hidden_size": 48,
            "model.critic.head_size": 128,
            "model.critic.level_size": 0,
            "model.critic.score": "joint",
            "train.critic_iterations": 2,
        }

    @classmethod
    def measure(cls, config: Config, profile: Profile) -> Measured:
        """Calibration gives a table its levels and point masses, and would cut a signal's peaks."""
        is_table = not why_signals(profile.spec, config.data.window)
        quantiles = profile.quantiles() if config.model.generator.calibrated and is_table else None
        return profile.signals() | {"spread": profile.spreads(), "quantiles": quantiles}

    @property
    def noise(self) -> Noise:
        return Noise(self.config.model.noise_size, self.spec.features)

    @property
    def critic_input(self) -> CriticInput:
        if reads_columns(self.config):
            return super().critic_input
        cells, width = shape_of_features(self.spec.steps, self.spec.features)
        return CriticInput(
            width,
            cells,
            Conditions(len(self.spec.classes), self.config.model.embedding_size, None, 0),
        )

    def build_generator(self) -> WaveformGenerator:
        model, spec = self.config.model, self.spec
        body, conditions = Body.of(model, model.generator), Conditions.of(self.config, spec)
        return WaveformGenerator(body, conditions, self.noise, spec, self.measured)

    def objective(self, generator: Any, data: Sequences, device: torch.device) -> Objective[Any]:
        """The critic's units come from the first data, which is the training part."""
        if self._features is None and not reads_columns(self.config):
            self._features = Features(generator, some_signals(data)).to(device)
        setup = Setup(self.config, self.measured, self.noise, device)
        return WaveformObjective(generator, setup, data, self._features)

    def synthesizer(self, generator: nn.Module) -> Synthesizer:
        is_table = not why_signals(self.spec, self.config.data.window)
        parts = (
            generator,
            self.noise,
            self.spec,
            self.measured["quantiles"],
            self.measured["spread"],
        )
        return WaveformSynthesizer(*parts, is_clipped=is_table or self.config.data.clip)


class TokenFamily(DirectFamily):
    objective_class = TokenObjective
    own_keys = ("model.noise_size", "model.step_noise_size", "model.generator.mapped")

    @classmethod
    def defaults(cls, config: Config, spec: DatasetSpec) -> dict[str, Any]:
        return {"model.critic.level_size": 0, "train.batch_size": 64}

    @classmethod
    def measure(cls, config: Config, profile: Profile) -> Measured:
        return {}

    @property
    def generated_features(self) -> int:
        return len(self.spec.columns[0].levels)

    @property
    def critic_input(self) -> CriticInput:
        return super().critic_input._replace(features=self.generated_features)

    def synthesizer(self, generator: nn.Module) -> Synthesizer:
        return TokenSynthesizer(generator, self.noise, self.spec)
