"""The autoregressive generator's parts."""

import dataclasses
import functools

from seqwgan._config.schema import Config
from seqwgan._config.validation import build
from seqwgan.data.profile import Profile
from seqwgan.data.schema import Codec, calendar
from seqwgan.data.spec import DatasetSpec
from seqwgan.models.autoregressive.generator import NOISE_PER_COLUMN, AutoregressiveGenerator
from seqwgan.models.autoregressive.objective import AutoregressiveObjective
from seqwgan.models.autoregressive.policy_gradient import seen_width
from seqwgan.models.autoregressive.synthesizer import AutoregressiveSynthesizer
from seqwgan.models.blocks import Body, Conditions
from seqwgan.models.family import AdversarialDefaults, CriticInput, Family
from seqwgan.models.noise import Noise
from seqwgan.models.objective import WARM_START_KEYS, Measured

MAX_COLUMNS = 256  # a roll-out draws them one after another
_MAX_CONTEXT, _CONTEXT_WINDOWS = 256, 4


class AutoregressiveFamily(Family):
    objective_class = AutoregressiveObjective
    own_keys = ("model.segment_length", "likelihood.prior", *WARM_START_KEYS)
    # After the warm start, real and generated series are too near for the Wasserstein loss.
    defaults = AdversarialDefaults("relativistic", "one_sided", 0.1, "running")

    @classmethod
    def refusal(cls, config: Config, spec: DatasetSpec) -> str | None:
        if spec.image_shape:
            return "is for series"
        if spec.features > MAX_COLUMNS:
            return f"takes up to {MAX_COLUMNS} columns"
        return super().refusal(config, spec)

    @classmethod
    def measure(cls, config: Config, profile: Profile) -> Measured:
        """The context is how many rows the networks see at times, if more than a window."""
        window, context = config.data.window, 0
        if window is not None and not profile.spec.has_lengths:
            context = min(_CONTEXT_WINDOWS * window, _MAX_CONTEXT, profile.usual_length() // 2)
            context *= context >= 2 * window
        codecs = profile.codecs(is_whole=window is None)
        return {"codecs": [dataclasses.asdict(codec) for codec in codecs], "context": context}

    @functools.cached_property
    def codecs(self) -> list[Codec]:
        return [build(Codec, own) for own in self.measured["codecs"]]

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

    def synthesizer(self, generator: AutoregressiveGenerator) -> AutoregressiveSynthesizer:
        return AutoregressiveSynthesizer(
            generator,
            self.noise,
            self.spec,
            is_clipped=self.config.data.clip,
            context=self.measured["context"],
        )
