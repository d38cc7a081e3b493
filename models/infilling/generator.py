"""Two two-way recurrent layers: one makes the best estimate, and one adds a random deviation."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from seqwgan._padding import means_and_movement
from seqwgan.models.blocks import Body
from seqwgan.models.infilling.linear import LinearModel
from seqwgan.models.infilling.reading import Channels, Known, squashed

SHARED_NOISE = 8  # values in each row that change slowly, and as many that are fresh
_TAILS, _DROPOUT = 0.4, 0.1  # the first is the spread of the logarithm of a draw's size


class Estimate(NamedTuple):
    x: Tensor  # (B, T, channels)
    states: Tensor
    doubt: Tensor
    bend: Tensor  # what the linear model adds to the line


class InfillingGenerator(nn.Module):
    """The estimate adds to a straight line across the gap, and to a linear model's bend in it.

    Each layer has an offset for a channel, and a course, from which the line between its values at
    the anchors is taken off. So a column can follow another through a gap, and still meet the
    known values at both ends. A picture has sharp edges and no noise, so it has only the offsets.
    """

    def __init__(
        self,
        body: Body,
        channels: Channels,
        linear: list[LinearModel],
        classes: int,
        embedding_size: int,
    ) -> None:
        super().__init__()
        self.channels, self.linear = channels, nn.ModuleList(linear)
        self.embedding = nn.Embedding(classes + 1, embedding_size * bool(classes))
        width, size, is_image = len(channels.columns), body.hidden_size, channels.is_image
        inputs = (
            (2 if is_image else 7) * width + channels.clock_width + self.embedding.embedding_dim
        )
        head, outputs = body.head_size or size, (1 if is_image else 3) * width
        self.reader, self.rnn = nn.Linear(inputs, size), body.rnn(size, bidirectional=True)
        self.hidden, self.output = nn.Linear(3 * size, head), nn.Linear(head, outputs)
        for weight in self.output.parameters():
            nn.init.zeros_(weight)
        size, head = (size, head) if is_image else (-(-size // 2), -(-head // 2))
        self.guide = nn.Linear(self.hidden.out_features, size)
        self.noise_rnn = replace(body, hidden_size=size).rnn(
            size + 2 * SHARED_NOISE, bidirectional=True
        )
        self.noise_hidden, self.noise_output = nn.Linear(3 * size, head), nn.Linear(head, outputs)
        self.noise_size = 2 * SHARED_NOISE + width * (not is_image)

    def matrices(self) -> list[Tensor]:
        """Those between hidden units."""
        layers = self.reader, self.rnn, self.hidden, self.guide, self.noise_rnn, self.noise_hidden
        return [weight for layer in layers for weight in layer.parameters() if weight.dim() == 2]

    def forward(self, known: Known) -> Estimate:
        channels, line, is_blank = self.channels, known.line, known.is_blank
        doubt, bend = channels.doubt(known), torch.zeros_like(line)
        for model in cast("Iterable[LinearModel]", self.linear):
            bend[..., model.channels] = model(known)
        views = [squashed(line), is_blank, known.clock]
        if not channels.is_image:
            _, movement = means_and_movement(line, known.lengths)
            views += map(squashed, (bend / doubt, movement / channels.change.sqrt()))
            views += [
                channels.changes(line),
                *(known.anchors.distances.clamp(max=1000).log1p() / 3),
            ]
        views.append(self.embedding(known.labels)[:, None].expand(-1, line.shape[1], -1))
        read = functional.dropout(self.reader(torch.cat(views, 2)), _DROPOUT, self.training)
        states = _head(self.hidden, self.rnn, functional.silu(read), read, known.lengths)
        if channels.is_image:
            return Estimate(line + is_blank * self.output(states).tanh(), states, doubt, bend)
        offset, course, trust = self.output(states).chunk(3, 2)
        added = doubt * offset + channels.change.sqrt() * known.bridged(course)
        return Estimate(
            line + is_blank * (added + 1.25 * (trust + 1).sigmoid() * bend), states, doubt, bend
        )

    def draw(self, known: Known, estimate: Estimate, noise: Tensor) -> Tensor:
        """`noise` is (B, T, noise_size). Its last values go straight to the channels."""
        guide = self.guide(estimate.states)
        (shared, own) = noise.tensor_split([2 * SHARED_NOISE], 2)
        inputs = torch.cat((guide, shared), 2)
        added = self.noise_output(
            _head(self.noise_hidden, self.noise_rnn, inputs, guide, known.lengths)
        )
        if self.channels.is_image:
            return known.line + known.is_blank * added.tanh()
        offset, course, loudness = added.chunk(3, 2)
        moves = known.bridged(course) + (loudness + 0.3) * own
        size = (_TAILS * shared[..., :1] - _TAILS**2 / 2).exp()
        return estimate.x + known.is_blank * size * (
            estimate.doubt * offset + self.channels.change * moves
        )


def _head(
    layer: nn.Module, rnn: nn.Module, inputs: Tensor, beside: Tensor, lengths: Tensor | None
) -> Tensor:
    states, _ = rnn(inputs.transpose(0, 1), lengths=lengths)
    return functional.silu(layer(torch.cat((states.transpose(0, 1), beside), 2)))


def noise_of(knots: Tensor, fresh: Tensor, places: Tensor) -> Tensor:
    """The slow values turn from one of the `knots` to the next, with their variance kept.

    `places`, (..., T), count in knots, and `fresh` has the other values of those rows.
    """
    at, angles = places.long(), (places % 1)[..., None].float() * torch.pi / 2
    return torch.cat((angles.cos() * knots[at] + angles.sin() * knots[at + 1], fresh), -1)
