"""The critic of every family: a sequence, its label and its length to a score."""

import dataclasses
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from seqwgan._config.schema import CriticConfig
from seqwgan._padding import zero_padded
from seqwgan.models.blocks import Body, Conditions, at_steps, mean_over_steps

_JOINT_STATES = 14  # that a joint score reads from each recurrent network
_USUAL_SIZE = 0.7  # of an input of about unit variance


class Critic(nn.Module):
    """Recurrent networks read the sequence, and a head scores their states.

    The score is the mean over the steps, or the last step's, or joint: one hidden layer reads
    evenly spaced states together, and the label enters by projection (Miyato and Koyama 2018).
    With `body.level_size`, a feed-forward network adds a score of the sequence's mean.

    Or it is the mean of running scores. Each of those judges the sequence up to one step, from
    that step and from sums over the steps so far, so that small faults can add up.
    """

    def __init__(
        self,
        body: Body,
        conditions: Conditions,
        config: CriticConfig,
        *,
        features: int,
        image_shape: Sequence[int] = (),
    ) -> None:
        super().__init__()
        self.score, self._is_bidirectional = config.score, config.bidirectional
        self._transposed = image_shape if config.by_columns else ()
        views = (1 + self._is_bidirectional) * (1 + bool(self._transposed))
        told = 0 if self.score == "joint" else conditions.classes
        self.join = dataclasses.replace(conditions, classes=told).module()
        self.rnn = body.rnn(features + self.join.size)
        self.other_rnns = nn.ModuleList(body.rnn(self.rnn.input_size) for _ in range(views - 1))
        width = views * body.hidden_size * (_JOINT_STATES if self.score == "joint" else 1)
        width = 2 * width + 3 * features if self.score == "running" else width
        self.is_causal = self.score == "running" and views == 1
        self.hidden, self.output = body.hidden_layer(width), body.output_layer(1, width)
        size, self.projection, self.level = self.output.in_features, None, None
        if self.score == "joint" and conditions.classes:
            self.projection = nn.Embedding(conditions.classes, size)
            nn.init.normal_(self.projection.weight, std=size**-0.5)
        if body.level_size and self.score != "running":
            self.level = body.level_network(features + size, 1)

    def forward(self, x: Tensor, labels: Tensor | None, lengths: Tensor | None) -> Tensor:
        """(B, T, F) to (B,). Whatever lies beyond a length is not read, and gets no gradient."""
        if self.score == "running":
            scores = self.running_scores(x, labels, lengths)
            return mean_over_steps(scores.T[..., None], lengths)[:, 0]
        x, read = self._read(x, labels, lengths)
        if self.score == "mean":  # the output layer is linear, so the mean can come first
            hidden = self.hidden(read.flatten(0, 1)).view(*read.shape[:2], -1)
            summary = mean_over_steps(hidden, lengths)
        else:
            summary = self.hidden(read.transpose(0, 1).flatten(1))
        score = self.output(summary)
        if self.projection is not None:
            score = score + (summary * self.projection(labels)).sum(1, keepdim=True)
        if self.level is not None:
            score = score + self.level(torch.cat((mean_over_steps(x, lengths), summary), 1))
        return score.squeeze(1)

    def running_scores(self, x: Tensor, labels: Tensor | None, lengths: Tensor | None) -> Tensor:
        """(B, T). If the critic `is_causal`, no score depends on a later step.

        Beyond a length, the last score repeats.
        """
        x, states = self._read(x, labels, lengths)
        sizes = x.abs()
        counts = torch.arange(1, len(x) + 1, dtype=x.dtype, device=x.device)[:, None, None]
        sums = torch.cat((3 * states, x, sizes - _USUAL_SIZE), 2).cumsum(0) / (5 * counts.sqrt())
        hidden = self.hidden(torch.cat((states, sizes, sums), 2).flatten(0, 1))
        scores = self.output(hidden).view(len(x), -1, 1)
        if lengths is not None:
            steps = torch.arange(len(x), device=x.device)[:, None]
            scores = at_steps(scores, steps.minimum(lengths - 1))
        return scores[..., 0].T

    def _read(
        self, x: Tensor, labels: Tensor | None, lengths: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """The sequence, and the states that are scored. Both are time-major."""
        x = zero_padded(x.transpose(0, 1), lengths, time_major=True)
        # The layers need no lengths: the padding comes last in each view, and changes no state.
        states = [
            self._scored_states(rnn(self.join([view], labels, lengths))[0], lengths)
            for rnn, view in zip((self.rnn, *self.other_rnns), self._views(x, lengths), strict=True)
        ]
        return x, states[0] if len(states) == 1 else torch.cat(states, 2)

    def _views(self, x: Tensor, lengths: Tensor | None) -> list[Tensor]:
        """(T, B, F) as it is, perhaps column by column too, and perhaps each of them backwards."""
        views = [x]
        if self._transposed:
            images = x.transpose(0, 1).reshape(x.shape[1], *self._transposed[:2], -1)
            views.append(images.transpose(1, 2).reshape(-1, len(x), x.shape[2]).transpose(0, 1))
        if self._is_bidirectional:
            views += [_backwards(view, lengths) for view in views]
        return views

    def _scored_states(self, states: Tensor, lengths: Tensor | None) -> Tensor:
        if self.score in ("mean", "running"):
            return states
        count = _JOINT_STATES if self.score == "joint" else 1
        if lengths is None and len(states) % count == 0:
            return states[len(states) // count - 1 :: len(states) // count]
        nth = torch.arange(1, count + 1, device=states.device)[:, None]
        return at_steps(states, (nth * (len(states) if lengths is None else lengths) - 1) // count)


def _backwards(x: Tensor, lengths: Tensor | None) -> Tensor:
    if lengths is None:
        return x.flip(0)
    steps = torch.arange(len(x), device=x.device)[:, None]
    return at_steps(x, torch.where(steps < lengths, lengths - 1 - steps, steps))
