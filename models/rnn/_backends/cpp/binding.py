"""Turns tensors into the kernel's arguments. No pointer reaches the kernel unchecked."""

import ctypes
import enum
import functools
from ctypes import c_int64, c_void_p
from pathlib import Path

import torch
from torch import Tensor

from seqwgan.models.rnn._backends.cpp import memory
from seqwgan.models.rnn._backends.interface import CELLS, InputDeltas, Inputs, Layer, Outputs

Shape = tuple[int, ...]


class Sweep(enum.IntEnum):
    FORWARD = 0
    REVERSE = 1
    TANGENT = 2


class _View(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("step_stride", c_int64), ("row_stride", c_int64))


class _Call(ctypes.Structure):
    """Mirrors call.h."""

    _fields_ = (
        *((name, c_int64) for name in ("sweep", "steps", "batch", "features", "hidden", "threads")),
        *((name, c_void_p) for name in ("parallel_for", "lengths", "workspace")),
        *((name, _View * len(Inputs._fields)) for name in ("inputs", "t_inputs", "d_inputs")),
        *((name, _View * len(Outputs._fields)) for name in ("outputs", "t_outputs", "d_outputs")),
        *((name, _View * 1) for name in ("saved", "adjoints", "injection", "jy")),
    )


@functools.cache
def torch_parallel_for() -> int | None:
    """The address of torch's parallel_for, in its C interface from version 2.10 on.

    Threads of our own, which the kernel starts without it, compete with torch's idle ones.
    """
    for library in (Path(torch.__file__).parent / "lib").glob("libtorch_cpu.*"):
        function = getattr(ctypes.CDLL(str(library)), "torch_parallel_for", None)
        if function is not None:
            return ctypes.cast(function, c_void_p).value
    return None


class Call:
    """One call of the kernel: name what it reads, make what it writes, then run it."""

    def __init__(self, sweep: Sweep, layer: Layer, cell: str, dtype: torch.dtype) -> None:
        x, h0 = layer.inputs.x, layer.inputs.h0
        if layer.cell != cell:
            raise ValueError(f"the {cell} kernel cannot run a {layer.cell} layer")
        if x.dim() != 3 or h0.dim() != 2 or 0 in (x.shape[0], x.shape[2], h0.shape[1]):
            raise ValueError(f"cannot run a layer on x {tuple(x.shape)} and h0 {tuple(h0.shape)}")
        (steps, batch, features), hidden = x.shape, h0.shape[1]
        gates, slots = CELLS[cell]
        state, width = (batch, hidden), gates * hidden
        weights = ((width, features), (width, hidden), (width,), (width,))
        inputs = ((steps, batch, features), *weights, state, state)
        outputs, record = ((steps, *state), state, state), ((steps, batch, (slots + 1) * hidden),)
        self._shapes: dict[str, tuple[Shape, ...]] = {
            **dict.fromkeys(("inputs", "t_inputs", "d_inputs"), inputs),
            **dict.fromkeys(("outputs", "t_outputs", "d_outputs"), outputs),
            **dict.fromkeys(("saved", "injection"), record),
            "adjoints": ((steps, batch, 2 * hidden),),
            "jy": outputs[:1],
        }
        self._dtype = dtype
        self._alive: list[Tensor] = []
        self._call = _Call(sweep, steps, batch, features, hidden, torch.get_num_threads())
        self._call.parallel_for = torch_parallel_for()
        # The kernel writes nothing beyond a row's length, and is not called with no rows.
        self._has_gaps = layer.lengths is not None or batch == 0
        if layer.lengths is not None:
            lengths = self._checked("lengths", layer.lengths, (batch,), torch.int64)
            if not all(0 <= length <= steps for length in lengths.tolist()):
                raise ValueError(f"lengths must lie between 0 and {steps}")
            self._call.lengths = lengths.data_ptr()
        self.read("inputs", *layer.inputs)

    def read(self, field: str, *tensors: Tensor | None) -> None:
        for index, tensor in enumerate(tensors):
            if tensor is not None:
                shape = self._shapes[field][index]
                self._point(field, index, self._checked(field, tensor, shape, self._dtype))

    def make(self, field: str, index: int = 0) -> Tensor:
        tensor = memory.empty(self._shapes[field][index], self._dtype)
        self._point(field, index, tensor)
        return tensor.zero_() if self._has_gaps else tensor

    def make_outputs(self, field: str) -> Outputs:
        return Outputs(*(self.make(field, index) for index in range(len(Outputs._fields))))

    def make_gradients(self, **wanted: bool) -> InputDeltas:
        names = enumerate(InputDeltas._fields)
        return InputDeltas(*(self.make("d_inputs", i) if wanted.get(n) else None for i, n in names))

    def run(self, kernel: ctypes.CDLL) -> None:
        if self._call.batch == 0:
            return
        sweep = kernel.seqwgan_sweep
        sweep.restype = c_int64
        result = sweep(ctypes.byref(self._call))
        if result > 0:
            workspace = memory.empty((result,), torch.uint8)
            self._call.workspace = workspace.data_ptr()
            result = sweep(ctypes.byref(self._call))
        if result != 0:
            raise MemoryError("the cpp kernel ran out of memory or threads")

    def _checked(self, field: str, tensor: Tensor, shape: Shape, dtype: torch.dtype) -> Tensor:
        if tensor.shape != shape or tensor.dtype != dtype or not tensor.is_cpu:
            raise ValueError(
                f"the cpp kernel needs {shape} of {dtype} on cpu for its {field}, "
                f"but got {tuple(tensor.shape)} of {tensor.dtype} on {tensor.device}"
            )
        if tensor.layout != torch.strided:
            tensor = tensor.to_dense()
        if tensor.stride(-1) != 1 or tensor.is_neg():
            tensor = memory.empty(shape, dtype).copy_(tensor)
        if tensor.data_ptr() == 0 and tensor.numel() > 0:
            raise ValueError(f"the cpp kernel was given a tensor with no storage for its {field}")
        self._alive.append(tensor)
        return tensor

    def _point(self, field: str, index: int, tensor: Tensor) -> None:
        step_stride, row_stride = (0, 0, *tensor.stride())[-3:-1]
        getattr(self._call, field)[index] = (tensor.data_ptr(), step_stride, row_stride)
