"""Replays an update as a CUDA graph: one launch in place of hundreds."""

import gc
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

Update = Callable[..., dict[str, Tensor]]
_WARM_UP_CALLS = 3


def supports_graphs(device: torch.device) -> bool:
    return device.type == "cuda"


class Replayed:
    """Does what `update` does, once for each call.

    The update must depend on nothing but tensors: those in its arguments, whose shapes never
    change, and others that stay at their addresses. It must never wait for the device.
    """

    def __init__(self, update: Update, device: torch.device) -> None:
        self._update, self._device, self._calls = update, device, 0
        self._stream = torch.cuda.Stream(device)
        self._graph = torch.cuda.CUDAGraph()
        self._inputs: tuple[Any, ...] = ()
        self._outputs: dict[str, Tensor] = {}

    def __call__(self, *inputs: Any) -> dict[str, Tensor]:
        self._calls += 1
        with torch.cuda.device(self._device):
            if self._calls <= _WARM_UP_CALLS:
                return self._warm_up(inputs)
            if not self._outputs:
                self._capture(inputs)
            for held, given in zip(*map(pytree.tree_leaves, (self._inputs, inputs)), strict=True):
                if held is not None:
                    held.copy_(given)
            self._graph.replay()
            return {name: value.clone() for name, value in self._outputs.items()}

    def _warm_up(self, inputs: tuple[Any, ...]) -> dict[str, Tensor]:
        """A real update, which compiles kernels and makes the optimiser's state."""
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            outputs = self._update(*inputs)
        torch.cuda.current_stream().wait_stream(self._stream)
        return outputs

    def _capture(self, inputs: tuple[Any, ...]) -> None:
        """Records the update without running it."""
        self._inputs = pytree.tree_map_only(Tensor, Tensor.clone, inputs)
        gc.collect()  # if an earlier run's graph were freed during the capture, that would end it
        with torch.cuda.graph(self._graph, stream=self._stream):
            self._outputs = self._update(*self._inputs)
