"""A generator that makes each sequence's mean apart from its movement."""

import torch
from torch import Tensor, nn

from seqwgan.models._blocks import Body, Conditions, mean_over_steps
from seqwgan.models._generator import Generator
from seqwgan.models._guides import Anchors, Shaper
from seqwgan.models._noise import Noise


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
        self._body, self._sequence_noise = body, noise.per_sequence
        self._embedding_size = size = conditions.embedding_size
        self._center_size = 0 if anchors is None else features
        super().__init__(
            body, conditions, noise, features=features, bounded=bounded, extra_inputs=size
        )
        self.anchors, self.shaper = anchors, shaper

    def _add_layers(self) -> None:
        features = self.output.out_features
        inputs = self._sequence_noise + self._center_size + self.join.size
        self.level = self._body.level_network(inputs, features)
        self.tell_level = nn.Linear(features, self._embedding_size)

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
