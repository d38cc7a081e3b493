"""The autoregressive generator's parts."""

import dataclasses
import functools
from typing import Any

import torch
from torch import nn

from seqwgan._config.schema import Config
from seqwgan._config.validation import build
from seqwgan.data.profile import Profile, moved_codec
from seqwgan.data.rules import Changes, Copies, Orders
from seqwgan.data.schema import Codec, Schema, calendar
from seqwgan.data.sequences import Sequences
from seqwgan.data.spec import DatasetSpec
from seqwgan.losses import Loss
from seqwgan.models.autoregressive.generator import NOISE_PER_COLUMN, AutoregressiveGenerator
from seqwgan.models.autoregressive.objective import AutoregressiveObjective
from seqwgan.models.autoregressive.policy_gradient import seen_width
from seqwgan.models.autoregressive.private import LikelihoodGradients
from seqwgan.models.autoregressive.regression_batches import fit_regressions
from seqwgan.models.autoregressive.synthesizer import AutoregressiveSynthesizer
from seqwgan.models.blocks import Body, Conditions
from seqwgan.models.family import CriticInput, EntityGradients, Family
from seqwgan.models.noise import Noise
from seqwgan.models.objective import WARM_START_KEYS, Measured

MAX_COLUMNS = 256  # a roll-out draws them one after another
_MAX_CONTEXT, _CONTEXT_WINDOWS = 256, 4
_MAX_TOKEN_SEGMENT, _TOKENS_IN_A_BATCH, _MANY_SEQUENCES = 256, 3200, 10_000


class AutoregressiveFamily(Family):
    objective_class = AutoregressiveObjective
    own_keys = ("model.segment_length", "likelihood.prior", *WARM_START_KEYS)
    private_network = "generator"
    trained_schema: Schema | None = None  # if a history has broken some of its rules

    @classmethod
    def refusal(cls, config: Config, spec: DatasetSpec) -> str | None:
        if spec.image_shape:
            return "is for series"
        if spec.features > MAX_COLUMNS:
            return f"takes up to {MAX_COLUMNS} columns"
        return super().refusal(config, spec)

    @classmethod
    def defaults(cls, config: Config, spec: DatasetSpec) -> dict[str, Any]:
        """After the warm start, real and generated series are too near for the Wasserstein loss."""
        own = {"loss.kind": "relativistic", "loss.penalty": "one_sided", "loss.lambda_gp": 0.1}
        own["model.critic.score"] = "running"
        if spec.schema.tokens:  # a step takes about as many tokens, however long the sequences are
            steps = min(spec.steps, _MAX_TOKEN_SEGMENT)
            own["model.segment_length"], own["likelihood.warm_start"] = max(steps, 2), 1.0
            own["train.batch_size"] = min(max(16 * round(_TOKENS_IN_A_BATCH / 16 / steps), 16), 256)
            own["model.generator.hidden_size"] = 256 if spec.sequences > _MANY_SEQUENCES else 96
        if config.privacy.epsilon:  # every weight gets noise, so fewer do better
            own |= {"model.generator.hidden_size": 32, "model.generator.head_size": 64}
            own["likelihood.warm_start"] = 1.0
        return own

    @classmethod
    def measure(cls, config: Config, profile: Profile) -> Measured:
        """The context is how many rows the networks see at times, if more than a window."""
        window, context = config.data.window, 0
        if window is not None and not profile.spec.has_lengths:
            context = min(_CONTEXT_WINDOWS * window, _MAX_CONTEXT, profile.usual_length() // 2)
            context *= context >= 2 * window
        codecs = profile.codecs(is_whole=window is None)
        return {"codecs": [dataclasses.asdict(codec) for codec in codecs], "context": context}

    @classmethod
    def inherited(cls, config: Config, profile: Profile, source: Measured) -> Measured:
        own = cls.measure(config, profile)
        old, new = ([build(Codec, codec) for codec in each["codecs"]] for each in (source, own))
        codecs = _under(profile.spec.schema, list(map(moved_codec, old, new)))
        return own | {"codecs": list(map(dataclasses.asdict, codecs))}

    @property
    def label_place(self) -> int | None:
        return 1 + self.config.model.embedding_size * (self.config.data.window is None)

    @functools.cached_property
    def codecs(self) -> list[Codec]:
        return [build(Codec, own) for own in self.measured["codecs"]]

    def with_schema(self, schema: Schema) -> Family:
        family = super().with_schema(schema)
        assert isinstance(family, AutoregressiveFamily)
        family.codecs = _under(schema, self.codecs)
        family.trained_schema = self.spec.schema
        return family

    @property
    def noise(self) -> Noise:
        """With a calendar, one more value picks the start."""
        return Noise(0, NOISE_PER_COLUMN * self.spec.features + bool(self.spec.schema.cycles))

    @property
    def critic_input(self) -> CriticInput:
        """Segments of a long sequence may begin anywhere, so they have no positions."""
        steps = min(self.spec.steps, self.config.model.segment_length)
        conditions = Conditions.of(self.config, self.spec, positions=steps == self.spec.steps)
        conditions = dataclasses.replace(conditions, longest=conditions.longest and steps)
        return CriticInput(seen_width(self.codecs), steps, conditions)

    def build_generator(self) -> AutoregressiveGenerator:
        body = Body.of(self.config.model, self.config.model.generator)
        conditions = Conditions.of(self.config, self.spec)
        drivers = calendar.width_of(self.spec.schema.cycles)
        return AutoregressiveGenerator(body, conditions, self.codecs, drivers, self.spec.schema)

    def fit_generator(self, generator: AutoregressiveGenerator, data: Sequences) -> None:
        fit_regressions(generator, data)

    def entity_gradients(
        self, generator: Any, critic: nn.Module, loss: Loss, data: Sequences, device: torch.device
    ) -> EntityGradients:
        return LikelihoodGradients(generator, data, self.config.model.segment_length, device)

    def synthesizer(self, generator: AutoregressiveGenerator) -> AutoregressiveSynthesizer:
        return AutoregressiveSynthesizer(
            generator,
            self.noise,
            self.spec,
            is_clipped=self.config.data.clip,
            context=self.measured["context"],
            trained=self.trained_schema,
        )


def _under(schema: Schema, codecs: list[Codec]) -> list[Codec]:
    """Without the bounds whose rules the schema has lost."""
    pairs, directions = Orders(schema).pairs, Changes(schema).directions
    pairs = pairs + [[a, b][::k] for a, b in Copies(schema).originals.items() for k in (1, -1)]
    return [
        dataclasses.replace(
            codec,
            at_least=[low for low in codec.at_least if [low, f] in pairs],
            at_most=[high for high in codec.at_most if [f, high] in pairs],
            direction=codec.direction * (f in directions),
        )
        for f, codec in enumerate(codecs)
    ]
