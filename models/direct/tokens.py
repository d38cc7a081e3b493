"""Tokens by the method of Gulrajani et al. 2017. The critic reads real tokens as one-hot rows, and
the generator's as its softmax. A sample takes the likeliest token of each step."""

import torch
from torch import Tensor, nn

from seqwgan._errors import UserError
from seqwgan._padding import zero_padded
from seqwgan.data.batches import BatchSource
from seqwgan.data.sequences import Sequences
from seqwgan.models.direct.objective import NoiseBatch
from seqwgan.models.objective import Objective, Pair, Setup
from seqwgan.models.synthesizer import Synthesizer


class TokenObjective(Objective[NoiseBatch]):
    recordable = ("critic", "generator")

    def __init__(self, generator: nn.Module, setup: Setup, data: Sequences) -> None:
        super().__init__(generator, setup, data)
        self._data = data.to(setup.device)
        self._tokens = torch.arange(len(data.spec.columns[0].levels), device=setup.device)

    def batch(self, source: BatchSource, *, with_real: bool) -> NoiseBatch:
        x, labels, lengths, _ = self._data.take(source.order.next(source.size))
        real = zero_padded((x == self._tokens).float(), lengths)
        noise = self._noise.draw(source.size, x.shape[1], source.rng)
        return source.own(NoiseBatch(real, labels, lengths, noise))

    def pair(self, batch: NoiseBatch) -> Pair:
        real, labels, lengths, noise = batch
        fake = self._generator(noise, labels, lengths).softmax(2)
        return Pair(real, zero_padded(fake, lengths), labels, lengths)


class TokenSynthesizer(Synthesizer):
    def strangeness(self, data: Sequences, *, is_windowed: bool) -> Tensor:
        raise UserError("To score text, train with model.generator.kind=autoregressive.")

    def to_data_units(self, x: Tensor, lengths: Tensor | None) -> Tensor:
        return x.argmax(2, keepdim=True).double()
