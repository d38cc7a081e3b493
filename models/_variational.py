"""The generator for images: the decoder of a variational autoencoder, behind a fitted prior."""

import dataclasses
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from seqwgan.models._blocks import Body, Conditions
from seqwgan.models._clusters import gaussian_mixture, pick_cluster
from seqwgan.models._generator import Generator
from seqwgan.models._noise import Noise

_CODES_PER_COMPONENT = 300  # or more; fewer could not fix a covariance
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
        labels, centers = _classes(labels, mean), self.prior.means.weight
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


class Prior(nn.Module):
    """For each class, a mixture of Gaussians about a learned mean. It is standard until `fit`."""

    ends: Tensor  # (classes, K): the components' cumulative shares
    centers: Tensor  # (classes, K, size)
    roots: Tensor  # (classes, K, size, size)

    def __init__(self, classes: int, components: int, size: int) -> None:
        super().__init__()
        self.components, shape = components, (classes, components)
        self.means = nn.Embedding.from_pretrained(torch.randn(classes, size) / 4, freeze=False)
        self.register_buffer("ends", torch.ones(shape))
        self.register_buffer("centers", torch.zeros(*shape, size))
        self.register_buffer("roots", torch.eye(size).repeat(*shape, 1, 1))

    def forward(self, noise: Tensor, labels: Tensor | None) -> Tensor:
        """Standard normal (B, 1 + size) to codes (B, size)."""
        labels = _classes(labels, noise)
        which = labels * self.components + pick_cluster(self.ends[labels], noise[:, 0])
        spread = (self.roots.flatten(0, 1)[which] @ noise[:, 1:, None])[..., 0]
        return self.means(labels) + self.centers.flatten(0, 1)[which] + spread

    @torch.no_grad()
    def fit(self, means: Tensor, log_deviations: Tensor, labels: Tensor | None) -> None:
        """To the encoder's outputs, each (N, size)."""
        labels = _classes(labels, means)
        means, variances = (means - self.means(labels)).cpu(), (2 * log_deviations).exp().cpu()
        for label in labels.unique().tolist():
            own = labels.cpu() == label
            count = min(max(int(own.sum()) // _CODES_PER_COMPONENT, 1), self.components)
            shares, centers, roots = gaussian_mixture(means[own], variances[own], count)
            self.ends[label] = 1
            self.ends[label, : count - 1] = shares.cumsum(0)[:-1]
            self.centers[label, :count], self.roots[label, :count] = centers, roots


def _classes(labels: Tensor | None, rows: Tensor) -> Tensor:
    return torch.zeros_like(rows[:, 0], dtype=torch.long) if labels is None else labels
