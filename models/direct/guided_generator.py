"""A generator that makes each sequence's mean apart from its movement."""

import torch
from torch import Tensor, nn

from seqwgan.models.blocks import Body, Conditions, mean_over_steps
from seqwgan.models.direct.guides import Anchors, Shaper
from seqwgan.models.generator import Generator
from seqwgan.models.noise import Noise


class GuidedGenerator(Generator):
    """A feed-forward network makes the mean, and the recurrent layers the movement about it.

    `anchors` guide the mean, and `shaper` the movement. Both need `fit`.
    """

    def __init__(
        self,
        body: Body,
        conditions: Conditions,
        noise: Noise,
        *,
        features: int,
        bounded: bool,
        anchors: Anchors | None,
        shaper: Shaper | None,
    ) -> None:
        size = conditions.embedding_size
        super().__init__(
            body, conditions, noise, features=features, bounded=bounded, extra_inputs=size
        )
        self._sequence_noise, center = noise.per_sequence, 0 if anchors is None else features
        self.level = body.level_network(noise.per_sequence + center + self.join.size, features)
        self.tell_level = nn.Linear(features, size)
        self.anchors, self.shaper = anchors, shaper

    def fit(self, x: Tensor, labels: Tensor | None, lengths: Tensor, separate: int) -> None:
        """Measures real sequences, (B, T, F), from data with `separate` that do not overlap."""
        x = x.transpose(0, 1).double()
        if self.anchors is not None:
            self.anchors.fit(mean_over_steps(x, lengths), labels, separate)
        if self.shaper is not None:
            self.shaper.fit(x, lengths)

    def _values(
        self, noise: Tensor, labels: Tensor | None, lengths: Tensor | None, *extra: Tensor
    ) -> Tensor:
        level = self._level(noise[0, :, : self._sequence_noise], labels, lengths)
        embedded = self.tell_level(level).expand(len(noise), -1, -1)
        x = super()._values(noise, labels, lengths, embedded)
        if self.shaper is not None:
            x = self.shaper(x, lengths)
        return x + (level - mean_over_steps(x, lengths))

    def _level(self, noise: Tensor, labels: Tensor | None, lengths: Tensor | None) -> Tensor:
        inputs = self.join([noise[None]], labels, lengths)[0]
        if self.anchors is None:
            return self.level(inputs)
        center = self.anchors.pick(noise[:, 0], labels)
        return center + self.anchors.offset(self.level(torch.cat((inputs, center), 1)))
