"""Turns tensors into the kernel's arguments. No pointer reaches the kernel unchecked.

This runs six times for each layer of a critic step, while the other threads wait, so it is kept
lean: the arguments are one flat list of integers, and all that follows from the sizes is cached.
"""

import ctypes
import enum
import functools
import math
import struct
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from seqwgan.models.rnn._backends.cpp import memory
from seqwgan.models.rnn._backends.interface import CELLS, Layer, checked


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
_LENGTHS, _HEADER = 7, 8
_ARGUMENTS = struct.Struct(f"{_HEADER + 3 * (3 * 7 + 3 * 3 + 4)}q")


@functools.lru_cache(maxsize=1024)
def _layout(
    cell: str, steps: int, batch: int, features: int, hidden: int
) -> dict[str, list[_Slot]]:
    """Mirrors the views of `Call` in call.h."""
    gates, slots = CELLS[cell]
    state, width = (batch, hidden), gates * hidden
    weights = [(width, features), (width, hidden), (width,), (width,)]
    inputs = [(steps, batch, features), *weights, state, state]
    outputs, record = [(steps, *state), state, state], [(steps, batch, (slots + 1) * hidden)]
    fields: dict[str, list[Any]] = {
        **dict.fromkeys(("inputs", "t_inputs", "d_inputs"), inputs),
        **dict.fromkeys(("outputs", "t_outputs", "d_outputs"), outputs),
        "saved": record,
        "adjoints": [(steps, batch, 2 * hidden)],
        "injection": record,
        "jy": outputs[:1],
    }
    offsets = iter(range(_HEADER, _ARGUMENTS.size, 3))

    def slot(shape: tuple[int, ...]) -> _Slot:
        strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        return _Slot(next(offsets), shape, (0, 0, *strides)[-3:-1])

    return {field: [slot(shape) for shape in shapes] for field, shapes in fields.items()}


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

    def __init__(self, kernel: Kernel, sweep: Sweep, layer: Layer) -> None:
        x, h0 = layer.inputs.x.shape, layer.inputs.h0.shape
        if layer.cell != kernel.cell:
            raise ValueError(f"the {kernel.cell} kernel cannot run a {layer.cell} layer")
        if len(x) != 3 or len(h0) != 2 or 0 in (x[0], x[2], h0[1]):
            raise ValueError(f"cannot run a layer on x {tuple(x)} and h0 {tuple(h0)}")
        self._kernel, self._layout = kernel, _layout(kernel.cell, *x, h0[1])
        self._arguments = [sweep, *x, h0[1], torch.get_num_threads(), torch_parallel_for()]
        self._arguments += [0] * (_ARGUMENTS.size // 8 - len(self._arguments))
        self._alive: list[Tensor] = []
        steps, self._batch, _ = x
        # The kernel writes nothing beyond a row's length, and is not called with no rows.
        self._has_gaps = layer.lengths is not None or self._batch == 0
        if layer.lengths is not None:
            lengths = self._usable("lengths", layer.lengths, (self._batch,), torch.int64)
            if not all(0 <= length <= steps for length in lengths.tolist()):
                raise ValueError(f"lengths must lie between 0 and {steps}")
            self._arguments[_LENGTHS] = lengths.data_ptr()
        self.read("inputs", layer.inputs)

    def read(self, field: str, tensors: Iterable[Tensor | None]) -> None:
        dtype = self._kernel.dtype
        for (offset, shape, _), given in zip(self._layout[field], tensors, strict=False):
            if given is not None:
                tensor = self._usable(field, given, shape, dtype)
                strides = (0, 0, *tensor.stride())
                self._arguments[offset : offset + 3] = tensor.data_ptr(), strides[-3], strides[-2]

    def make(self, field: str, wanted: Iterable[bool] = (True, True, True)) -> list[Any]:
        """A field's tensors, with None for those that are not wanted."""
        made: list[Tensor | None] = []
        for (offset, shape, strides), want in zip(self._layout[field], wanted, strict=False):
            made.append(tensor := memory.empty(shape, self._kernel.dtype) if want else None)
            if tensor is not None:
                self._arguments[offset : offset + 3] = tensor.data_ptr(), *strides
                self._alive.append(tensor.zero_() if self._has_gaps else tensor)
        return made

    def run(self) -> None:
        if self._batch == 0:
            return
        arguments, workspace = _ARGUMENTS.pack(*self._arguments), memory.borrow_workspace()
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
