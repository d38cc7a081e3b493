"""The generator: noise, a label and a length to a sequence."""

import torch
from torch import Tensor, nn

from seqwgan.models._blocks import Body, Conditions, mean_over_steps, zeroed_after
from seqwgan.models._guides import Anchors, Shaper


class Generator(nn.Module):
    """Recurrent layers read the noise and the conditions, and a head makes each step's values.

    With `body.level_size`, those are only the movement about the sequence's mean, which a
    feed-forward network makes. Fresh noise also reaches the output directly, so that a noisy column
    need not be squeezed through the recurrent state. `anchors` guide the mean, and `shaper` the
    movement; both need `fit`.
    """

    def __init__(
        self,
        body: Body,
        conditions: Conditions,
        *,
        features: int,
        noise_size: int,
        step_noise_size: int,
        bounded: bool,
        anchors: Anchors | None = None,
        shaper: Shaper | None = None,
    ) -> None:
        super().__init__()
        self.noise_size, self.step_noise_size, self.bounded = noise_size, step_noise_size, bounded
        self.join, told = conditions.module(), conditions.embedding_size if body.level_size else 0
        self.rnn = body.rnn(noise_size + step_noise_size + told + self.join.size)
        self.hidden, self.output = body.hidden_layer(), body.output_layer(features)
        self.anchors, self.shaper = anchors, shaper
        center = 0 if anchors is None else features
        self.level = body.level_network(noise_size + center + self.join.size, features)
        self.tell_level = nn.Linear(features, told) if told else None
        self.skip = None
        if step_noise_size:
            self.skip = nn.Linear(noise_size + step_noise_size, features, bias=False)

    def fit(self, x: Tensor, labels: Tensor | None, lengths: Tensor, separate: int) -> None:
        """Measures real sequences, (B, T, F), from data with `separate` that do not overlap."""
        x = x.transpose(0, 1).double()
        if self.anchors is not None:
            self.anchors.fit(mean_over_steps(x, lengths), labels, separate)
        if self.shaper is not None:
            self.shaper.fit(x, lengths)

    def draw_noise(self, count: int, steps: int, rng: torch.Generator) -> Tensor:
        """(B, T, N): some values are the same at every step, and the rest are fresh."""

        def draw(*shape: int) -> Tensor:
            return torch.randn(shape, generator=rng, device=rng.device).to(self.output.bias.device)

        noise = draw(count, 1, self.noise_size).expand(-1, steps, -1)
        if not self.step_noise_size:
            return noise
        return torch.cat((noise, draw(count, steps, self.step_noise_size)), -1)

    def forward(self, noise: Tensor, labels: Tensor | None, lengths: Tensor | None) -> Tensor:
        """To (B, T, F), which is zero beyond a length, and if `bounded` between -1 and 1."""
        noise = noise.transpose(0, 1)
        parts, level = [noise], None
        if self.tell_level is not None:
            level = self._level(noise[0, :, : self.noise_size], labels, lengths)
            parts.append(self.tell_level(level).expand(len(noise), -1, -1))
        states, _ = self.rnn(self.join(parts, labels, lengths))
        x = self.output(self.hidden(states.flatten(0, 1))).view(*noise.shape[:2], -1)
        if self.skip is not None:
            x = x + self.skip(noise)
        if self.shaper is not None:
            x = self.shaper(x, lengths)
        if level is not None:
            x = x + (level - mean_over_steps(x, lengths))
        return zeroed_after(x.tanh() if self.bounded else x, lengths).transpose(0, 1)

    def _level(self, noise: Tensor, labels: Tensor | None, lengths: Tensor | None) -> Tensor:
        assert self.level is not None
        told = self.join([noise[None]], labels, lengths)[0]
        if self.anchors is None:
            return self.level(told)
        center = self.anchors.pick(noise[:, 0], labels)
        return center + self.anchors.offset(self.level(torch.cat((told, center), 1)))
