"""The adversarial losses, against their formulas."""

import pytest
import torch
from torch.nn.functional import logsigmoid

import seqwgan
from seqwgan.losses import LOSSES
from tests.models.rnn.oracle import assert_matches, gradients

# From real and fake scores: what the critic minimises, and what the generator does.
FORMULAS = {
    "wasserstein": lambda real, fake: (fake - real, -fake),
    "hinge": lambda real, fake: ((1 - real).clamp(min=0) + (1 + fake).clamp(min=0), -fake),
    "relativistic": lambda real, fake: (-logsigmoid(real - fake), -logsigmoid(fake - real)),
}


class Critic(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.rnn = torch.nn.LSTM(2, 3, batch_first=True, dtype=torch.float64)

    def forward(self, x):
        return 20 * self.rnn(x)[0][:, -1, 0]  # some scores lie beyond the hinge's margin


@pytest.mark.parametrize("kind", LOSSES)
def test_a_loss_and_its_gradients(kind, backend):
    stock, ours = Critic(), seqwgan.convert(Critic(), backend=backend)
    ours.load_state_dict(stock.state_dict())
    real, fake, epsilon = *torch.randn(2, 9, 4, 2).double(), torch.rand(9).double()
    loss = LOSSES[kind](seqwgan.GradientPenalty(3))
    actual, metrics = loss.critic_loss(ours, real, fake, epsilon)

    between = (fake + epsilon[:, None, None] * (real - fake)).requires_grad_()
    (slope,) = torch.autograd.grad(stock(between).sum(), between, create_graph=True)
    norms = slope.flatten(1).norm(dim=1)
    critic_term, generator_term = FORMULAS[kind](stock(real), stock(fake))
    expected = critic_term.mean() + 3 * (norms - 1).square().mean()

    assert_matches(actual, expected, 1e-9)
    assert_matches(metrics["gradient_norm"], norms.mean(), 1e-9)
    assert_matches(gradients(actual, ours), gradients(expected, stock), 1e-9)
    assert_matches(loss.generator_loss(ours, real, fake)[0], generator_term.mean(), 1e-9)
    assert ours.rnn.last_backend == backend
