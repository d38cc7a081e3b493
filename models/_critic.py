"""The critic: a sequence, its label and its length to a score."""

import torch
from torch import Tensor, nn

from seqwgan.models._blocks import Body, Conditions, zero_padded

SCORES = ("mean", "last")


class Critic(nn.Module):
    """Scores every step and takes the mean, or scores only the last step."""

    def __init__(self, body: Body, conditions: Conditions, *, features: int, score: str) -> None:
        super().__init__()
        self.score = score
        self.join = conditions.module()
        self.rnn = body.rnn(features + self.join.size)
        self.hidden, self.output = body.hidden_layer(), body.output_layer(1)

    def forward(self, x: Tensor, labels: Tensor | None, lengths: Tensor | None) -> Tensor:
        """(B, T, F) to (B,). Whatever lies beyond a length is not read, and gets no gradient."""
        # The layers run forwards only, so they need no lengths: later steps change no earlier one.
        states, _ = self.rnn(self.join([zero_padded(x.transpose(0, 1), lengths)], labels, lengths))
        if self.score == "last":
            rows = None if lengths is None else (lengths - 1, torch.arange(len(x), device=x.device))
            return self.output(self.hidden(states[-1] if rows is None else states[rows])).squeeze(1)
        hidden = self.hidden(states.flatten(0, 1)).view(*states.shape[:2], -1)
        # The output layer is linear, so the mean can come first. A sum's gradient needs no copy.
        total = zero_padded(hidden, lengths).sum(0)
        return self.output(total / (len(hidden) if lengths is None else lengths[:, None])).squeeze(
            1
        )
