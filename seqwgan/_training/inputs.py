"""The data and the noise of one training step."""

from dataclasses import dataclass

import torch
from torch import Tensor

from seqwgan.data._batches import BatchStream
from seqwgan.data._sequences import DatasetSpec
from seqwgan.models._noise import Noise

LIKELIHOOD_BATCHES = 3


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

    def for_likelihood(self) -> list[Tensor | None]:
        """Real sequences of equal lengths, their labels, and noise: several batches of them."""
        count = LIKELIHOOD_BATCHES * self.batch_size
        x, labels, _ = self.batches.next(count)
        parts = x, labels, self.noise.draw(count, x.shape[1], self.rng)
        shape = self.batch_size, LIKELIHOOD_BATCHES
        return [p if p is None else p.unflatten(0, shape)[self.rows].flatten(0, 1) for p in parts]

    def _own_rows(self, *parts: Tensor | None) -> list[Tensor | None]:
        return [None if part is None else part[self.rows] for part in parts]
