"""The decoder of a variational autoencoder, behind a fitted prior, and its encoder."""

import dataclasses
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from seqwgan.models.blocks import Body, Conditions
from seqwgan.models.generator import Generator
from seqwgan.models.noise import Noise
from seqwgan.models.variational.prior import Prior, labels_or_zeros

_MAX_READ_STATES = 28


class Evidence(NamedTuple):
    """Each is (B,), in nats. The first two add up to minus the evidence lower bound."""

    reconstruction: Tensor  # the pixels' cross-entropy, given their code
    divergence: Tensor  # of the code's distribution from the Gaussian about its class's mean
    confusion: Tensor  # the label's cross-entropy, given the code and those Gaussians


class VariationalGenerator(Generator):
    """Noise becomes a code from its class's prior, and recurrent layers decode that.

    The first noise value picks a component of the prior. The decoder is not told the label, or it
    would draw each class as more typical than it is. Only training uses the encoder.
    """

    def __init__(
        self, body: Body, conditions: Conditions, noise: Noise, *, features: int, components: int
    ) -> None:
        self.code_size = size = noise.per_sequence - 1
        unlabelled = dataclasses.replace(conditions, classes=0)
        super().__init__(
            body, unlabelled, Noise(size, noise.per_step), features=features, bounded=True
        )
        self.prior = Prior(max(conditions.classes, 1), components, size)
        self.encoder = Encoder(body, conditions.positions, features, size)

    def _values(
        self, noise: Tensor, labels: Tensor | None, lengths: Tensor | None, *extra: Tensor
    ) -> Tensor:
        return self._decode(self.prior(noise[0, :, : 1 + self.code_size], labels), noise)

    def _decode(self, code: Tensor, noise: Tensor) -> Tensor:
        """Time-major, and before the tanh. Of `noise` it reads what is fresh at each step."""
        inputs = code.expand(len(noise), -1, -1)
        if self.skip is not None:
            inputs = torch.cat((inputs, noise[..., 1 + self.code_size :]), -1)
        return super()._values(inputs, None, None)

    def evidence(self, x: Tensor, labels: Tensor | None, noise: Tensor) -> Evidence:
        """Encodes real images (B, T, F), and decodes a draw of each one's code."""
        x, noise = x.transpose(0, 1), noise.transpose(0, 1)
        mean, log_deviation = self.encoder(x)
        deviation = log_deviation.exp()
        code = mean + deviation * noise[0, :, 1 : 1 + self.code_size]
        # tanh(v) is 2 sigmoid(2 v) - 1.
        entropy = functional.binary_cross_entropy_with_logits(
            2 * self._decode(code, noise), (x + 1) / 2, reduction="none"
        )
        labels, centers = labels_or_zeros(labels, mean), self.prior.means.weight
        offset = mean - self.prior.means(labels)
        divergence = (offset.square() + deviation.square() - 1) / 2 - log_deviation
        logits = code @ centers.T - centers.square().sum(1) / 2
        confusion = functional.cross_entropy(logits, labels, reduction="none")
        return Evidence(entropy.sum((0, 2)), divergence.sum(1), confusion)


class Encoder(nn.Module):
    """A recurrent network, and a linear map from its states at up to 28 evenly spaced steps."""

    def __init__(self, body: Body, steps: int, features: int, code_size: int) -> None:
        super().__init__()
        body = dataclasses.replace(body, hidden_size=max(body.hidden_size // 2, 1), num_layers=1)
        self._stride = -(-steps // _MAX_READ_STATES)
        self._first = (steps - 1) % self._stride
        self.rnn = body.rnn(features)
        self.output = nn.Linear(body.hidden_size * -(-steps // self._stride), 2 * code_size)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """(T, B, F) to the mean and the log deviation of each code."""
        states = self.rnn(x)[0][self._first :: self._stride].transpose(0, 1).flatten(1)
        # Adam moves all weights alike, which is too much for a layer with so many inputs.
        mean, log_deviation = (self.output(states) / 3).chunk(2, 1)
        return mean, (log_deviation - 1).clamp(max=2)
