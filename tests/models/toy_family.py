"""A fourth family, as its folder would hold it: a linear map from noise to standardised rows."""

from torch import nn

from seqwgan.data.standardising import unstandardised
from seqwgan.models.blocks import Conditions
from seqwgan.models.family import CriticInput, Family
from seqwgan.models.noise import Noise
from seqwgan.models.objective import Objective, Pair
from seqwgan.models.synthesizer import Synthesizer


class ToyGenerator(nn.Linear):
    def forward(self, noise, labels, lengths):
        return super().forward(noise)


class ToyObjective(Objective):
    def __init__(self, generator, setup, data):
        super().__init__(generator, setup, data)
        self.data = data.standardised().to(setup.device)

    def batch(self, source, *, with_real):
        real = self.data.take(source.order.next(source.size))
        return source.own((real, self._noise.draw(source.size, real.x.shape[1], source.rng)))

    def pair(self, batch):
        (x, labels, lengths, _), noise = batch
        return Pair(x, self._generator(noise, labels, lengths), labels, lengths)


class ToySynthesizer(Synthesizer):
    def to_data_units(self, x, lengths):
        return unstandardised(self.spec.columns, x.double())


class ToyFamily(Family):
    objective_class = ToyObjective

    @classmethod
    def measure(cls, config, profile):
        return {"noise": 3 * profile.spec.features}

    @property
    def noise(self):
        return Noise(0, self.measured["noise"])

    @property
    def critic_input(self):
        return CriticInput(
            self.spec.features, self.spec.steps, Conditions.of(self.config, self.spec)
        )

    def build_generator(self):
        return ToyGenerator(self.noise.size, self.spec.features)

    def synthesizer(self, generator):
        return ToySynthesizer(generator, self.noise, self.spec)
