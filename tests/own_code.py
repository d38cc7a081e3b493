"""Networks and losses as a user might write them, and the cheapest `fit`."""

import numpy as np
import torch
from torch import nn

import seqwgan

WALKS = np.random.default_rng(0).normal(size=(24, 6, 2)).cumsum(1)
QUICK = {
    "experiment": "smoke",
    "train.steps": 4,
    "train.critic_iterations": 2,
    "eval.every": 0,
    "log.samples_every": 0,
}


def fit(data=WALKS, config=None, **arguments):
    return seqwgan.fit(data, QUICK | (config or {}), **arguments)


class Generator(nn.Module):
    """With buffers, dropout, a lazy layer, and a frozen and an unused parameter."""

    def __init__(self, spec):
        super().__init__()
        self.rnn = nn.GRU(spec.noise_size, 5, batch_first=True)
        self.norm, self.dropout = nn.BatchNorm1d(5), nn.Dropout(0.5)
        self.output = nn.LazyLinear(spec.features)
        self.frozen = nn.Parameter(torch.ones(1), requires_grad=False)
        self.unused = nn.Parameter(torch.ones(1))

    def forward(self, noise, labels, lengths):
        states = self.norm(self.rnn(noise)[0].transpose(1, 2)).transpose(1, 2)
        return self.frozen * self.output(self.dropout(states))


class Critic(nn.Module):
    def __init__(self, spec, batch_first=True):
        super().__init__()
        self.rnn = nn.LSTM(spec.features, 5, batch_first=batch_first, bidirectional=True)
        self.head = nn.Sequential(nn.Dropout(0.2), nn.utils.spectral_norm(nn.Linear(10, 1)))
        self.unused = nn.Linear(1, 1)

    def forward(self, x, labels, lengths):
        return self.head(self.rnn(x)[0]).mean((1, 2))


class LeastSquares(seqwgan.Loss):
    def critic_term(self, real_scores, fake_scores):
        return (real_scores - 1).square().mean() + fake_scores.square().mean()

    def generator_loss(self, critic, real, fake):
        gap = (real.mean() - fake.mean()).abs()
        return (critic(fake) - 1).square().mean(), {"gap": gap, "plain": 7, "odd": float("nan")}
