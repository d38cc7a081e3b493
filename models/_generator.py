"""The generator: noise and a label to a sequence."""

import torch
from torch import Tensor, nn

from seqwgan.models._blocks import Body, LabelInput


class Generator(nn.Module):
    """Every step sees the same noise and label, and a learned term that tells it where it is."""

    def __init__(
        self,
        body: Body,
        *,
        steps: int,
        features: int,
        classes: int,
        noise_size: int,
        embedding_size: int,
    ) -> None:
        super().__init__()
        self.noise_size = noise_size
        self.position = nn.Parameter(torch.randn(steps, embedding_size))
        self.label = LabelInput(classes, embedding_size)
        self.rnn = body.rnn(noise_size + embedding_size + self.label.size)
        self.hidden, self.output = body.hidden_layer(), body.output_layer(features)

    def draw_noise(self, count: int, rng: torch.Generator) -> Tensor:
        noise = torch.randn(count, self.noise_size, generator=rng, device=rng.device)
        return noise.to(self.position.device)

    def forward(self, noise: Tensor, labels: Tensor | None, steps: int | None = None) -> Tensor:
        """(B, noise_size) and (B,) to (B, T, F), between -1 and 1."""
        position: Tensor = self.position
        if steps is not None:  # steps beyond the trained length repeat its last term
            position = position[torch.arange(steps).clamp(max=len(position) - 1)]
        parts = [noise.expand(len(position), -1, -1), position[:, None].expand(-1, len(noise), -1)]
        states, _ = self.rnn(self.label(parts, labels))
        x = self.output(self.hidden(states.flatten(0, 1))).tanh_()
        return x.view(*states.shape[:2], -1).transpose(0, 1)
