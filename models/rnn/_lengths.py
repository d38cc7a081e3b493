"""Batches of unequal lengths, as padded time-major tensors: (T, B, ...)."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.utils.rnn import PackedSequence


def checked_lengths(given: Tensor | Sequence[int], x: Tensor) -> Tensor:
    steps, batch = x.shape[:2]
    lengths: Tensor = torch.atleast_1d(torch.as_tensor(given))
    if lengths.shape != (batch,):
        raise ValueError(f"lengths must have shape ({batch},), not {tuple(lengths.shape)}")
    if batch and (lengths.is_floating_point() or lengths.dtype == torch.bool):
        raise TypeError(f"lengths must be integers, not {lengths.dtype}")
    lengths = lengths.to(torch.int64, copy=True)  # backward reads them, perhaps much later
    outside = (lengths < 1) | (lengths > steps)
    if x.is_cuda and torch.cuda.is_current_stream_capturing():
        if not lengths.is_cuda:
            raise ValueError("To capture a CUDA graph, pass lengths as a tensor on the GPU")
        torch._assert_async(~outside.any())  # a graph cannot wait for the answer
    elif outside.any():
        first = int(lengths[outside][0])
        raise ValueError(f"lengths must lie between 1 and {steps}, but one is {first}")
    return lengths.to(x.device, non_blocking=x.is_cuda)


def flip(sequences: Tensor, lengths: Tensor | None) -> Tensor:
    """Reverse each sequence within its own length. The padding stays where it is."""
    if lengths is None:
        return sequences.flip(0)
    steps, batch = sequences.shape[:2]
    step = torch.arange(steps, device=lengths.device)[:, None]
    source = torch.where(step < lengths, lengths - 1 - step, step)
    rows = (source * batch + torch.arange(batch, device=lengths.device)).flatten()
    return sequences.flatten(0, 1).index_select(0, rows).view(sequences.shape)


class Packing:
    """Converts between a PackedSequence's data and the padded batch, longest sequence first."""

    def __init__(self, packed: PackedSequence) -> None:
        sizes, device = packed.batch_sizes, packed.data.device
        live = torch.arange(int(sizes[0]), device=sizes.device) < sizes[:, None]
        self.lengths = live.sum(0).to(device)
        self.sorted_indices, self.unsorted_indices = packed.sorted_indices, packed.unsorted_indices
        self._shape = live.shape
        self._rows = live.flatten().nonzero().flatten().to(device)

    def pad(self, data: Tensor) -> Tensor:
        padded = data.new_zeros(self._shape.numel(), data.shape[-1])
        return padded.index_copy(0, self._rows, data).unflatten(0, self._shape)

    def pack(self, padded: Tensor) -> Tensor:
        return padded.flatten(0, 1).index_select(0, self._rows)
