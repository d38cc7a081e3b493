"""The critic of every family: a sequence, its label and its length to a score."""

import torch
from torch import Tensor, nn

from seqwgan._padding import zero_padded
from seqwgan.models.blocks import Body, Conditions, mean_over_steps


class Critic(nn.Module):
    """Scores every step and takes the mean, or scores only the last step.

    With `body.level_size`, a feed-forward network adds a score of the sequence's mean.
    """

    def __init__(self, body: Body, conditions: Conditions, *, features: int, score: str) -> None:
        super().__init__()
        self.score = score
        self.join = conditions.module()
        self.rnn = body.rnn(features + self.join.size)
        self.hidden, self.output = body.hidden_layer(), body.output_layer(1)
        self.level = None
        if body.level_size:
            self.level = body.level_network(features + self.output.in_features, 1)

    def forward(self, x: Tensor, labels: Tensor | None, lengths: Tensor | None) -> Tensor:
        """(B, T, F) to (B,). Whatever lies beyond a length is not read, and gets no gradient."""
        x = zero_padded(x.transpose(0, 1), lengths, time_major=True)
        # The layers run forwards only, so they need no lengths: later steps change no earlier one.
        states, _ = self.rnn(self.join([x], labels, lengths))
        if self.score == "mean":  # the output layer is linear, so the mean can come first
            hidden = self.hidden(states.flatten(0, 1)).view(*states.shape[:2], -1)
            summary = mean_over_steps(hidden, lengths)
        elif lengths is None:
            summary = self.hidden(states[-1])
        else:
            summary = self.hidden(states[lengths - 1, torch.arange(len(lengths), device=x.device)])
        score = self.output(summary)
        if self.level is not None:
            score = score + self.level(torch.cat((mean_over_steps(x, lengths), summary), 1))
        return score.squeeze(1)
