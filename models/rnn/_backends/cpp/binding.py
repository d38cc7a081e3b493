"""Turns tensors into the kernel's arguments. No pointer reaches the kernel unchecked.

This runs six times in a critic step, while the other threads wait, so it is kept
lean: the arguments are one flat list of integers, and all that follows from the sizes is cached.
"""

import ctypes
import enum
import functools
import itertools
import math
import struct
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from seqwgan.models.rnn._backends.cpp import memory
from seqwgan.models.rnn._backends.interface import CELLS, Stack, checked
from seqwgan.models.rnn._context import recorder


class Sweep(enum.IntEnum):
    FORWARD = 0
    REVERSE = 1
    TANGENT = 2


class _Slot(NamedTuple):
    """A tensor's place among the arguments: its address there, then two strides."""

    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # if it is contiguous


_CPU = torch.device("cpu")
_LENGTHS, _HEADER = 8, 9
_ALL = itertools.repeat(True)


@functools.lru_cache(maxsize=1024)
def _layout(
    cell: str, depth: int, steps: int, batch: int, features: int, hidden: int
) -> tuple[dict[str, list[_Slot]], struct.Struct]:
    """Mirrors the views of `StackCall` in call.h. A layer's field lists those of all layers."""
    gates, slots = CELLS[cell]
    y, states, width = (steps, batch, hidden), (depth, batch, hidden), gates * hidden
    inputs = [(steps, batch, features), states, states]
    record = (steps, batch, (slots + 1) * hidden)
    fields: list[tuple[str, Sequence[tuple[int, ...]]]] = [
        *((name, inputs) for name in ("inputs", "t_inputs", "d_inputs")),
        *((name, [y, states, states]) for name in ("outputs", "t_outputs", "d_outputs")),
        ("between", [y]),
    ]
    for layer in range(depth):
        weights = [(width, hidden if layer else features), (width, hidden), (width,), (width,)]
        fields += [(name, weights) for name in ("weights", "t_weights", "d_weights")]
        fields += [("y", [y]), ("saved", [record]), ("adjoints", [(steps, batch, 2 * hidden)])]
        fields += [("injection", [record]), ("jy", [y]), ("gates", [(steps, batch, width)] * 2)]
    layout: dict[str, list[_Slot]] = {name: [] for name, _ in fields}
    offset = _HEADER
    for name, shapes in fields:
        for shape in shapes:
            strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
            layout[name].append(_Slot(offset, shape, (0, 0, *strides)[-3:-1]))
            offset += 3
    return layout, struct.Struct(f"{offset}q")


@functools.cache
def torch_parallel_for() -> int:
    """The address of torch's parallel_for, which is in its C interface from version 2.10 on.

    Given 0, the kernel starts threads of its own, which compete with torch's idle ones.
    """
    for library in (Path(torch.__file__).parent / "lib").glob("libtorch_cpu.*"):
        function = getattr(ctypes.CDLL(str(library)), "torch_parallel_for", None)
        if function is not None:
            return ctypes.cast(function, ctypes.c_void_p).value or 0
    return 0


class Kernel:
    def __init__(self, library: ctypes.CDLL, cell: str, dtype: torch.dtype) -> None:
        self.cell, self.dtype, self.sweep = cell, dtype, library.seqwgan_sweep
        self.sweep.argtypes = (ctypes.c_char_p, ctypes.c_void_p, ctypes.c_int64)
        self.sweep.restype = ctypes.c_int64


class Call:
    """One call of the kernel: name what it reads, make what it writes, then run it."""

    def __init__(self, kernel: Kernel, sweep: Sweep, stack: Stack) -> None:
        x, w_hh = stack.x.shape, stack.weights[1].shape
        if stack.cell != kernel.cell:
            raise ValueError(f"the {kernel.cell} kernel cannot run a {stack.cell} layer")
        if len(x) != 3 or len(w_hh) != 2 or 0 in (x[0], x[2], w_hh[1]):
            raise ValueError(f"cannot run a layer on x {tuple(x)} and w_hh {tuple(w_hh)}")
        sizes = stack.depth, *x, w_hh[1]
        self._kernel, (self._layout, self._struct) = kernel, _layout(kernel.cell, *sizes)
        self._arguments = [sweep, *sizes, torch.get_num_threads(), torch_parallel_for()]
        self._arguments += [0] * (self._struct.size // 8 - len(self._arguments))
        self._alive: list[Tensor] = []
        steps, self._batch, _ = x
        # The kernel writes nothing beyond a row's length, and is not called with no rows.
        self._has_gaps = stack.lengths is not None or self._batch == 0
        if stack.lengths is not None:
            lengths = self._usable("lengths", stack.lengths, (self._batch,), torch.int64)
            if not all(0 <= length <= steps for length in lengths.tolist()):
                raise ValueError(f"lengths must lie between 0 and {steps}")
            self._arguments[_LENGTHS] = lengths.data_ptr()
        self.read("inputs", (stack.x, stack.h0, stack.c0))
        self.read("weights", stack.weights)

    def read(self, field: str, tensors: Iterable[Tensor | None]) -> None:
        dtype = self._kernel.dtype
        for (offset, shape, _), given in zip(self._layout[field], tensors, strict=False):
            if given is not None:
                tensor = self._usable(field, given, shape, dtype)
                strides = (0, 0, *tensor.stride())
                self._arguments[offset : offset + 3] = tensor.data_ptr(), strides[-3], strides[-2]

    def make(self, field: str, wanted: Iterable[bool] = _ALL, *, zeroed: bool = False) -> list[Any]:
        """A field's tensors, with None for those that are not wanted."""
        made: list[Tensor | None] = []
        for (offset, shape, strides), want in zip(self._layout[field], wanted, strict=False):
            made.append(tensor := memory.empty(shape, self._kernel.dtype) if want else None)
            if tensor is not None:
                self._arguments[offset : offset + 3] = tensor.data_ptr(), *strides
                self._alive.append(tensor.zero_() if zeroed or self._has_gaps else tensor)
        return made

    def run(self) -> None:
        if self._batch:
            self._run(arguments := self._struct.pack(*self._arguments))
            if (recording := recorder()) is not None:  # which keeps this call's tensors alive
                recording.calls.append(functools.partial(self._run, arguments))
                recording.bytes += sum(x.nbytes for x in self._alive)

    def _run(self, arguments: bytes) -> None:
        workspace = memory.borrow_workspace()
        while (
            needed := self._kernel.sweep(arguments, workspace.data_ptr(), workspace.numel())
        ) > 0:
            workspace = memory.empty((needed,), torch.uint8)
        memory.return_workspace(workspace)
        if needed != 0:
            raise MemoryError("the cpp kernel ran out of memory or threads")

    def _usable(
        self, field: str, tensor: Tensor, shape: tuple[int, ...], dtype: torch.dtype
    ) -> Tensor:
        tensor = checked("cpp", field, tensor, shape, dtype, _CPU)
        if (tensor.stride()[-1] != 1 and shape[-1] != 1) or tensor.is_neg():
            tensor = memory.empty(shape, dtype).copy_(tensor)
        self._alive.append(tensor)
        return tensor
