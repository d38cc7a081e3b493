"""Give a model that you already have an exact gradient penalty, in your own training loop.

python examples/convert_a_model.py [STEPS]
"""

import sys

import torch
from torch import nn

import seqwgan


class Critic(nn.Module):
    def __init__(self):
        super().__init__()
        self.rnn, self.score = nn.LSTM(3, 32, batch_first=True), nn.Linear(32, 1)

    def forward(self, x):
        return self.score(self.rnn(x)[0][:, -1])


torch.manual_seed(0)
critic = seqwgan.convert(Critic())  # the same parameters and state_dict, on fused layers
penalty = seqwgan.GradientPenalty(weight=10)
optimizer = torch.optim.Adam(critic.parameters(), lr=3e-3, betas=(0.0, 0.9))

for _ in range(int(sys.argv[1]) if len(sys.argv) > 1 else 300):
    real, fake = torch.randn(64, 20, 3) + 0.5, torch.randn(64, 20, 3)
    distance = critic(real).mean() - critic(fake).mean()
    optimizer.zero_grad()
    (penalty(critic, real, fake) - distance).backward()
    optimizer.step()
print(f"Wasserstein estimate: {distance.item():.2f}, on the {critic.rnn.last_backend} backend")
