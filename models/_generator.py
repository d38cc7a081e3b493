"""The generator: noise, a label and a length to a sequence."""

import torch
from torch import Tensor, nn

from seqwgan.models._blocks import Body, Conditions, zero_padded


class Generator(nn.Module):
    """Every step sees its noise, the conditions, and a learned term that tells it where it is."""

    def __init__(
        self,
        body: Body,
        conditions: Conditions,
        *,
        steps: int,
        features: int,
        noise_size: int,
        step_noise_size: int,
        bounded: bool,
    ) -> None:
        super().__init__()
        self.noise_size, self.step_noise_size, self.bounded = noise_size, step_noise_size, bounded
        self.position = nn.Parameter(torch.randn(steps, conditions.embedding_size))
        self.join = conditions.module()
        inputs = noise_size + step_noise_size + conditions.embedding_size + self.join.size
        self.rnn = body.rnn(inputs)
        self.hidden, self.output = body.hidden_layer(), body.output_layer(features)

    def draw_noise(self, count: int, steps: int, rng: torch.Generator) -> Tensor:
        """(B, T, N): some values are the same at every step, and the rest are fresh."""

        def draw(*shape: int) -> Tensor:
            return torch.randn(shape, generator=rng, device=rng.device).to(self.position.device)

        noise = draw(count, 1, self.noise_size).expand(-1, steps, -1)
        if not self.step_noise_size:
            return noise
        return torch.cat((noise, draw(count, steps, self.step_noise_size)), -1)

    def forward(self, noise: Tensor, labels: Tensor | None, lengths: Tensor | None) -> Tensor:
        """To (B, T, F), which is zero beyond a length, and if `bounded` between -1 and 1."""
        count, steps, _ = noise.shape
        position: Tensor = self.position
        if steps != len(position):  # steps beyond the trained length repeat its last term
            position = position[
                torch.arange(steps, device=noise.device).clamp(max=len(position) - 1)
            ]
        parts = [noise.transpose(0, 1), position[:, None].expand(-1, count, -1)]
        states, _ = self.rnn(self.join(parts, labels, lengths))
        x = self.output(self.hidden(states.flatten(0, 1)))
        x = (x.tanh_() if self.bounded else x).view(steps, count, -1)
        return zero_padded(x, lengths).transpose(0, 1)
