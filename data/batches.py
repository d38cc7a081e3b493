"""The order in which training goes through the sequences, and one step's share of the batch."""

from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from seqwgan._seeding import Purpose, stream

_Batch = TypeVar("_Batch")


class EpochOrder:
    """A new order each epoch. Batches run on from one epoch into the next, so every batch is full,
    even when the data is smaller than one.

    Its whole state is `position`, which counts the sequences served.
    """

    def __init__(self, count: int, seed: int, device: torch.device) -> None:
        self._count, self._seed, self._device = count, seed, device
        self.position, self._epoch, self._order = 0, -1, torch.empty(0)

    def next(self, size: int) -> Tensor:
        """The indices of the next `size` sequences."""
        parts, end = [], self.position + size
        while self.position < end:
            epoch, start = divmod(self.position, self._count)
            if epoch != self._epoch:
                rng = stream(self._seed, Purpose.EPOCH, epoch)
                order = torch.randperm(self._count, generator=rng)
                if is_cuda := self._device.type == "cuda":
                    order = order.pin_memory()  # or the copy would wait for the GPU
                self._epoch, self._order = epoch, order.to(self._device, non_blocking=is_cuda)
            parts.append(self._order[start : start + end - self.position])
            self.position += len(parts[-1])
        return torch.cat(parts)


class GivenOrder(EpochOrder):
    def __init__(self, which: Tensor) -> None:
        self._order = which

    def next(self, size: int) -> Tensor:
        return self._order


@dataclass(frozen=True)
class BatchSource:
    """What one training step draws its batches from.

    Every process draws each whole batch from the same `rng` and `order`, and keeps its own `rows`.
    So a run does not depend on the number of processes.
    """

    size: int
    rows: slice
    rng: torch.Generator
    order: EpochOrder

    def uniform(self, *shape: int) -> Tensor:
        """A value, or a tensor of this shape, for each sequence of the whole batch."""
        return torch.rand(self.size, *shape, generator=self.rng, device=self.rng.device)

    def own(self, batch: _Batch) -> _Batch:
        """This process's rows of every tensor in it. Each holds one whole batch, or several."""

        def own_rows(x: Tensor) -> Tensor:
            return x.unflatten(0, (-1, self.size))[:, self.rows].flatten(0, 1)

        is_whole = self.rows == slice(0, self.size)
        return batch if is_whole else pytree.tree_map_only(Tensor, own_rows, batch)
