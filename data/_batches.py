"""An endless stream of batches, whose whole state is one number."""

from collections.abc import Callable

import torch

from seqwgan.data._sequences import Batch, Sequences


class BatchStream:
    """Goes through the data in a new order each epoch. Batches run on from one epoch into the next,
    so every batch is full, even when the data is smaller than one.

    `position` counts the sequences served. `rng_for_epoch` must depend on its argument alone.
    """

    def __init__(
        self, data: Sequences, rng_for_epoch: Callable[[int], torch.Generator], position: int = 0
    ) -> None:
        self._data, self._rng_for_epoch, self.position = data, rng_for_epoch, position
        self._epoch, self._order = -1, torch.empty(0)

    def next(self, size: int) -> Batch:
        rows, end = [], self.position + size
        while self.position < end:
            epoch, start = divmod(self.position, len(self._data))
            if epoch != self._epoch:
                order = torch.randperm(len(self._data), generator=self._rng_for_epoch(epoch))
                if (values := self._data.values).is_cuda:  # else the copy would wait for the GPU
                    order = order.pin_memory()
                self._epoch, self._order = (
                    epoch,
                    order.to(values.device, non_blocking=values.is_cuda),
                )
            rows.append(self._order[start : start + end - self.position])
            self.position += len(rows[-1])
        return self._data.take(torch.cat(rows))
