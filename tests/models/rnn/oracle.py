"""The float64 oracle, which the GPU checks share, and the small models that tests put around it."""

import copy

import torch
from torch import nn

import seqwgan
from benchmarks.oracle import (
    KINDS,
    TOLERANCE,
    assert_matches,
    call,
    derivatives,
    pair,
    randn,
    random_states,
)

__all__ = [
    "KINDS",
    "TOLERANCE",
    "Critic",
    "assert_matches",
    "call",
    "converted",
    "derivatives",
    "gradients",
    "pair",
    "penalty",
    "randn",
    "random_states",
]


def converted(model, backend, dtype=torch.float64):
    """A converted copy of a model, and a float64 one left as it is."""
    ours = seqwgan.convert(copy.deepcopy(model).to(dtype), backend=backend)
    return ours, copy.deepcopy(model).double()


class Critic(nn.Module):
    def __init__(self, rnn):
        super().__init__()
        self.rnn, self.head = rnn, nn.Linear(rnn.hidden_size, 1)

    def forward(self, x):
        return self.head(self.rnn(x)[0].tanh()).mean(1)


def penalty(critic, x):
    """As users write it."""
    x = x.detach().requires_grad_()
    (gradient,) = torch.autograd.grad(critic(x).sum(), x, create_graph=True)
    return (gradient.flatten(1).norm(dim=1) - 1).square().mean()


def gradients(loss, model):
    model.zero_grad()
    loss.backward()
    return {name: p.grad for name, p in model.named_parameters() if p.grad is not None}
