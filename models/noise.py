"""The noise that a generator reads."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class Noise:
    per_sequence: int  # values that are the same at every step; they come first
    per_step: int  # values that are fresh at each step

    @property
    def size(self) -> int:
        return self.per_sequence + self.per_step

    def draw(self, count: int, steps: int, rng: torch.Generator) -> Tensor:
        """Standard normal, (B, T, size), on the device of `rng`."""

        def normal(*shape: int) -> Tensor:
            return torch.randn(shape, generator=rng, device=rng.device)

        noise = normal(count, 1, self.per_sequence).expand(-1, steps, -1)
        if not self.per_step:
            return noise
        return torch.cat((noise, normal(count, steps, self.per_step)), -1)

    def of(self, normal: Tensor) -> Tensor:
        """From independent values, (B, T, size). Those per sequence are taken from step 0."""
        if not self.per_sequence:
            return normal
        shared, fresh = normal[..., : self.per_sequence], normal[..., self.per_sequence :]
        shared = shared[:, :1].expand_as(shared)
        return torch.cat((shared, fresh), -1) if self.per_step else shared


@torch.no_grad()
def generate(
    generator: nn.Module, noise: Tensor, labels: Tensor | None, lengths: Tensor | None
) -> Tensor:
    """Runs the generator on its own device. The arguments and the result are on the CPU."""
    device = next(generator.parameters()).device
    inputs = (None if part is None else part.to(device) for part in (noise, labels, lengths))
    return generator(*inputs).cpu()
