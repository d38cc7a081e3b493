"""The infilling generator's parts."""

from typing import Any

from seqwgan._config.schema import Config
from seqwgan.data.profile import Profile
from seqwgan.data.spec import DatasetSpec
from seqwgan.models.blocks import Body, Conditions
from seqwgan.models.family import CriticInput, Family
from seqwgan.models.infilling.generator import InfillingGenerator
from seqwgan.models.infilling.linear import LinearModel
from seqwgan.models.infilling.objective import InfillingObjective, read_steps
from seqwgan.models.infilling.reading import Channels
from seqwgan.models.infilling.synthesizer import InfillingSynthesizer
from seqwgan.models.noise import Noise
from seqwgan.models.objective import Measured


class InfillingFamily(Family):
    objective_class = InfillingObjective
    own_keys = ("model.segment_length", "likelihood.critic_weight")

    @classmethod
    def defaults(cls, config: Config, spec: DatasetSpec) -> dict[str, Any]:
        return {
            "loss.penalty": "one_sided",
            "model.segment_length": 72,
            "model.generator.hidden_size": 64,
            "model.critic.hidden_size": 32,
            "model.critic.level_size": 0,
            "model.critic.bidirectional": True,
            "train.critic_iterations": 1,
        }

    @classmethod
    def measure(cls, config: Config, profile: Profile) -> Measured:
        return {"changes": profile.changes(), "autoregressions": profile.autoregressions()}

    @property
    def noise(self) -> Noise:
        return Noise(0, 0)  # the generator says what it needs

    @property
    def critic_input(self) -> CriticInput:
        conditions = Conditions(len(self.spec.classes), self.config.model.embedding_size, None, 0)
        width = (2 if self.spec.image_shape else 4) * len(self._channels().columns)
        return CriticInput(width, read_steps(self.config, self.spec), conditions)

    def build_generator(self) -> InfillingGenerator:
        model, classes = self.config.model, len(self.spec.classes)
        body = Body.of(model, model.generator)
        channels, steps = self._channels(), read_steps(self.config, self.spec)
        linear = [
            LinearModel(channels, columns, factor, steps)
            for columns, factor in self.measured["autoregressions"]
        ]
        return InfillingGenerator(body, channels, linear, classes, model.embedding_size)

    def synthesizer(self, generator: InfillingGenerator) -> InfillingSynthesizer:
        steps = read_steps(self.config, self.spec)
        return InfillingSynthesizer(generator, self.noise, self.spec, steps)

    def _channels(self) -> Channels:
        is_whole = self.config.data.window is None
        return Channels(self.spec, self.measured["changes"], is_whole=is_whole)
