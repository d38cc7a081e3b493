"""Shows the critic whole real sequences beside whole generated ones."""

from typing import NamedTuple

from torch import Tensor, nn

from seqwgan.data.batches import BatchSource
from seqwgan.data.sequences import Sequences
from seqwgan.models.direct.scaling import Scaling
from seqwgan.models.objective import Objective, Pair, Setup


class NoiseBatch(NamedTuple):
    real: Tensor | None
    labels: Tensor | None
    lengths: Tensor | None
    noise: Tensor


class DirectObjective(Objective[NoiseBatch]):
    recordable = ("critic", "generator")

    def __init__(self, generator: nn.Module, setup: Setup, data: Sequences) -> None:
        super().__init__(generator, setup, data)
        self._scaling = Scaling(data.spec.columns, setup.measured)
        self._data = data.standardised().to(setup.device)

    def batch(self, source: BatchSource, *, with_real: bool) -> NoiseBatch:
        spec, real = self._data.spec, None
        if with_real:
            x, labels, lengths, _ = self._data.take(source.order.next(source.size))
            real = self._scaling.encode(x, lengths)
        else:
            labels, lengths = spec.draw(source.size, source.rng)
        noise = self._noise.draw(source.size, spec.steps_for(lengths), source.rng)
        return source.own(NoiseBatch(real, labels, lengths, noise))

    def pair(self, batch: NoiseBatch) -> Pair:
        real, labels, lengths, noise = batch
        fake = self._scaling.constrain(self._generator(noise, labels, lengths), lengths)
        return Pair(real, fake, labels, lengths)
