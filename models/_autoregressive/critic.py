"""The critic of the autoregressive generator: does this row follow from the rows before it?"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from seqwgan._field import Field
from seqwgan.models._autoregressive.row import feature_count
from seqwgan.models._blocks import Body, Conditions, LeakyReLU, mean_over_steps


class OneStepCritic(nn.Module):
    """Recurrent layers read the real rows so far, and a head scores a candidate for the next."""

    def __init__(self, body: Body, conditions: Conditions, fields: Sequence[Field]) -> None:
        super().__init__()
        width, size = feature_count(fields), max(body.head_size, 8)
        self.join = conditions.module()
        self.rnn = body.rnn(width + self.join.size)
        first, second = nn.Linear(body.hidden_size + width, size), nn.Linear(size, size)
        self.hidden = nn.Sequential(first, LeakyReLU(), second, LeakyReLU())
        self.output = nn.Linear(size, 1)

    def forward(self, x: Tensor, labels: Tensor | None, lengths: Tensor | None) -> Tensor:
        """(B, T, 2 width) to (B,). A step holds the real row before it, and then the candidate."""
        before, candidates = x.transpose(0, 1).chunk(2, -1)
        states, _ = self.rnn(self.join([before], labels, lengths))
        hidden = self.hidden(torch.cat((states, candidates), -1).flatten(0, 1))
        return self.output(mean_over_steps(hidden.view(*states.shape[:2], -1), lengths)).squeeze(1)
