"""The critic: a sequence and its label to a score."""

from torch import Tensor, nn

from seqwgan.models._blocks import Body, LabelInput

SCORES = ("mean", "last")


class Critic(nn.Module):
    """Scores every step and takes the mean, or scores only the last step."""

    def __init__(
        self, body: Body, *, features: int, classes: int, embedding_size: int, score: str
    ) -> None:
        super().__init__()
        self.score = score
        self.label = LabelInput(classes, embedding_size)
        self.rnn = body.rnn(features + self.label.size)
        self.hidden, self.output = body.hidden_layer(), body.output_layer(1)

    def forward(self, x: Tensor, labels: Tensor | None) -> Tensor:
        """(B, T, F) and (B,) to (B,)."""
        states, _ = self.rnn(self.label([x.transpose(0, 1)], labels))
        scored = states if self.score == "mean" else states[-1:]
        hidden = self.hidden(scored.flatten(0, 1)).view(*scored.shape[:2], -1)
        # The output layer is linear, so the mean can come first. A sum's gradient needs no copy.
        return self.output(hidden.sum(0) / len(hidden)).squeeze(1)
