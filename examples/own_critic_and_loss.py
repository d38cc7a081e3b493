"""Train with a critic and a loss of your own.

python examples/own_critic_and_loss.py [STEPS]
"""

import sys

import torch
from torch import nn

import seqwgan


class BidirectionalCritic(nn.Module):
    """Its torch.nn.GRU becomes a fused one when training starts."""

    def __init__(self, spec):
        super().__init__()
        self.rnn = nn.GRU(spec.features, spec.hidden_size, batch_first=True, bidirectional=True)
        self.score = nn.Linear(2 * spec.hidden_size, 1)

    def forward(self, x, labels, lengths):
        return self.score(self.rnn(x)[0]).mean((1, 2))


class DriftLoss(seqwgan.WassersteinLoss):
    """Keeps the real scores near zero. TensorBoard shows the new term as custom/drift."""

    def critic_loss(self, critic, real, fake, epsilon):
        loss, metrics = super().critic_loss(critic, real, fake, epsilon)
        drift = critic(real).square().mean()
        return loss + 1e-3 * drift, metrics | {"drift": drift}


if __name__ == "__main__":
    torch.manual_seed(0)
    waves = torch.sin(torch.arange(16)[:, None] / 3 + 6.28 * torch.rand(500, 1, 2))  # (N, T, F)
    steps = int(sys.argv[1]) if len(sys.argv) > 1 else 300
    config = {"train.steps": steps, "optim.critic_lr": 4e-3}
    sampler = seqwgan.fit(waves, config, critic=BidirectionalCritic, loss=DriftLoss)
    print(sampler.sample(1, seed=0).x[0].round(2))
