"""The data and the noise of one training step."""

from dataclasses import dataclass

import torch
from torch import Tensor

from seqwgan.data._batches import BatchStream
from seqwgan.data._sequences import DatasetSpec
from seqwgan.models._noise import Noise


@dataclass(frozen=True)
class StepInputs:
    """Every process draws the whole batch from the same `rng`, and keeps its own `rows`."""

    batches: BatchStream
    spec: DatasetSpec
    noise: Noise
    batch_size: int
    rows: slice
    rng: torch.Generator

    def for_critic(self) -> list[Tensor | None]:
        """A real batch with its labels and lengths, noise, and the penalty's epsilon."""
        real = self.batches.next(self.batch_size)
        noise = self.noise.draw(self.batch_size, real.x.shape[1], self.rng)
        epsilon = torch.rand(self.batch_size, generator=self.rng, device=self.rng.device)
        return self._own_rows(*real, noise, epsilon)

    def for_generator(self, *, with_real: bool) -> list[Tensor | None]:
        """A real batch or None, labels, lengths and noise."""
        real = None
        if with_real:
            real, labels, lengths = self.batches.next(self.batch_size)
        else:
            labels, lengths = self.spec.draw(self.batch_size, self.rng)
        noise = self.noise.draw(self.batch_size, self.spec.steps_for(lengths), self.rng)
        return self._own_rows(real, labels, lengths, noise)

    def _own_rows(self, *parts: Tensor | None) -> list[Tensor | None]:
        return [None if part is None else part[self.rows] for part in parts]
