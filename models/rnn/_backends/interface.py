"""What a backend is: three sweeps over one direction of one layer.

Dimensions: T steps, B batch rows, I inputs, H hidden units, G gates (blocks of H rows in a
weight), S slots (blocks of H values that a cell keeps for each step).

Every cell is a map `(a, c_p) -> (h, c)` from pre-activations and the previous carry. An LSTM's
carry is its cell state; for the other cells it is `h` itself. docs/derivation.md has the maths.
"""

import operator
from collections.abc import Mapping
from typing import NamedTuple, Protocol

import torch
from torch import Tensor


class BackendUnavailableError(RuntimeError):
    """A backend that was asked for by name cannot run here."""


class CellShape(NamedTuple):
    gates: int
    slots: int


CELLS: Mapping[str, CellShape] = {
    "lstm": CellShape(gates=4, slots=4),
    "gru": CellShape(gates=3, slots=4),
    "rnn_tanh": CellShape(gates=1, slots=1),
    "rnn_relu": CellShape(gates=1, slots=1),
}


class Inputs(NamedTuple):
    """Everything that a layer is a differentiable function of."""

    x: Tensor  # (T, B, I)
    w_ih: Tensor  # (G H, I)
    w_hh: Tensor  # (G H, H)
    b_ih: Tensor | None  # (G H,)
    b_hh: Tensor | None  # (G H,)
    h0: Tensor  # (B, H)
    c0: Tensor  # (B, H)


class InputDeltas(NamedTuple):
    """Gradients or tangents of `Inputs`. None stands for zero, or for not wanted."""

    x: Tensor | None = None
    w_ih: Tensor | None = None
    w_hh: Tensor | None = None
    b_ih: Tensor | None = None
    b_hh: Tensor | None = None
    h0: Tensor | None = None
    c0: Tensor | None = None

    def has_weights(self) -> bool:
        return any(part is not None for part in (self.w_ih, self.w_hh, self.b_ih, self.b_hh))


class Outputs(NamedTuple):
    y: Tensor  # (T, B, H), zero beyond a row's length
    h: Tensor  # (B, H), after each row's last step
    c: Tensor  # (B, H)


class OutputDeltas(NamedTuple):
    """Gradients of `Outputs`. None stands for zero."""

    y: Tensor | None = None
    h: Tensor | None = None
    c: Tensor | None = None


class Layer(NamedTuple):
    cell: str
    inputs: Inputs
    lengths: Tensor | None  # (B,) int64 in [1, T], on the inputs' device


class Trace(NamedTuple):
    """What the forward sweep leaves for the other two."""

    y: Tensor  # (T, B, H); finite, but not always zero, beyond a row's length
    saved: Tensor  # (T, B, (S + 1) H): the gates, then the carry


class Wanted(NamedTuple):
    """Which gradients somebody will read. A backend may leave the others out."""

    x: bool = False
    weights: bool = False
    states: bool = False


class Tangents(NamedTuple):
    """The result of the tangent sweep: the gradients of all that the reverse sweep read."""

    outputs: Outputs  # tangents of the outputs, which are the gradients of `OutputDeltas`
    injection: Tensor  # (T, B, (S + 1) H): Ja, then Jc_p, for one more reverse sweep
    y: Tensor | None  # likewise for that sweep, as an addition to dy
    inputs: InputDeltas  # the terms that reach the inputs without another sweep


class Backend(Protocol):
    name: str

    def forward(self, layer: Layer, *, keep: bool) -> tuple[Outputs, Tensor | None]:
        """Run the layer. With `keep`, also return `Trace.saved`."""

    def reverse(
        self,
        layer: Layer,
        trace: Trace,
        d: OutputDeltas,
        injection: Tensor | None,
        wanted: Wanted,
        *,
        keep: bool,
    ) -> tuple[InputDeltas, Tensor | None]:
        """Backpropagate. With `keep`, also return the steps' dh and dc, for its own `tangent`."""

    def tangent(
        self, layer: Layer, trace: Trace, adjoints: Tensor, t: InputDeltas, wanted: Wanted
    ) -> Tangents:
        """Backpropagate through `reverse`, given the gradients `t` of its results."""


def or_zeros(delta: Tensor | None, like: Tensor) -> Tensor:
    return torch.zeros_like(like) if delta is None else delta


def checked(
    backend: str,
    name: str,
    tensor: Tensor,
    shape: tuple[int, ...],
    dtype: torch.dtype,
    device: torch.device,
) -> Tensor:
    """A dense tensor that a kernel may read through its pointer and strides."""
    if tensor.shape != shape or tensor.dtype is not dtype or tensor.device != device:
        raise ValueError(
            f"the {backend} kernel needs {shape} of {dtype} on {device} for its {name}, "
            f"but got {tuple(tensor.shape)} of {tensor.dtype} on {tensor.device}"
        )
    if tensor.layout is not torch.strided:
        tensor = tensor.to_dense()
    if not _is_backed(tensor):
        raise ValueError(f"the {backend} kernel was given a tensor with no storage for its {name}")
    return tensor


def _is_backed(tensor: Tensor) -> bool:
    """Whether its storage holds all of it. Sharding and offloading free a live tensor's storage."""
    if not (count := tensor.numel()):
        return True
    if not tensor.is_contiguous():
        count = 1 + sum(map(operator.mul, tensor.shape, tensor.stride())) - sum(tensor.stride())
    needed = int(tensor.storage_offset() + count) * tensor.itemsize
    return needed <= tensor.untyped_storage().nbytes()
