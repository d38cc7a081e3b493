"""What a backend is: three sweeps over a stack of layers.

Dimensions: L layers, T steps, B batch rows, I inputs, H hidden units, G gates (blocks of H rows in
a weight), S slots (blocks of H values that a cell keeps for each step).

Every cell is a map `(a, c_p) -> (h, c)` from pre-activations and the previous carry. An LSTM's
carry is its cell state; for the other cells it is `h` itself. docs/derivation.md has the maths.
"""

import operator
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor


class BackendUnavailableError(RuntimeError):
    """A backend that was asked for by name cannot run here."""


class CellShape(NamedTuple):
    gates: int
    slots: int


WEIGHTS = 4  # tensors of a layer
CELLS: Mapping[str, CellShape] = {
    "lstm": CellShape(gates=4, slots=4),
    "gru": CellShape(gates=3, slots=4),
    "rnn_tanh": CellShape(gates=1, slots=1),
    "rnn_relu": CellShape(gates=1, slots=1),
}


class Stack(NamedTuple):
    """Layers that run forward in time, each on the output of the one below."""

    cell: str
    x: Tensor  # (T, B, I)
    weights: Sequence[Any]  # of each layer in turn: w_ih, w_hh, and b_ih and b_hh or None twice
    h0: Tensor | None  # (L, B, H), or None for zeros
    c0: Tensor | None
    lengths: Tensor | None  # (B,) int64 in [1, T], on the inputs' device

    @property
    def depth(self) -> int:
        return len(self.weights) // WEIGHTS


class StackDeltas(NamedTuple):
    """Gradients or tangents of a stack's tensors. None stands for zero, or for not wanted."""

    x: Tensor | None
    weights: Sequence[Any]
    h0: Tensor | None
    c0: Tensor | None
    # Of the bottom layer, if `Wanted.gates`: those of the input's projection and of the hidden
    # state's, each (T, B, G H), and zero beyond a row's length.
    gates: Sequence[Tensor] = ()


class Outputs(NamedTuple):
    y: Tensor  # (T, B, H), zero beyond a row's length
    h: Tensor  # after each row's last step: (L, B, H), or (B, H) of a single layer
    c: Tensor


class OutputDeltas(NamedTuple):
    """Gradients of `Outputs`. None stands for zero."""

    y: Tensor | None = None
    h: Tensor | None = None
    c: Tensor | None = None


class Traces(NamedTuple):
    """What the forward sweep leaves of each layer, or the injections that are their gradients.

    An injection for y adds to dy. One for `saved` is Ja, then Jc_p. Either may be None.
    """

    y: Sequence[Any]  # (T, B, H); finite, but not always zero, beyond a row's length
    saved: Sequence[Any]  # (T, B, (S + 1) H): the gates, then the carry


class Wanted(NamedTuple):
    """Which gradients somebody will read. A backend may leave the others out."""

    x: bool = False
    weights: bool = False
    states: bool = False
    gates: bool = False


class Backend(Protocol):
    name: str

    def forward(self, stack: Stack, *, keep: bool) -> tuple[Outputs, Traces]:
        """Run the stack. The traces mean something only with `keep`."""

    def reverse(
        self,
        stack: Stack,
        traces: Traces,
        d: OutputDeltas,
        injections: Traces,
        wanted: Wanted,
        *,
        keep: bool,
    ) -> tuple[StackDeltas, Sequence[Any]]:
        """Backpropagate. With `keep`, also return each layer's dh and dc, for its own `tangent`."""

    def tangent(
        self,
        stack: Stack,
        traces: Traces,
        adjoints: Sequence[Tensor],
        t: StackDeltas,
        wanted: Wanted,
    ) -> tuple[Outputs, Traces, StackDeltas]:
        """Backpropagate through `reverse`, given the gradients `t` of its results.

        Returns the outputs' tangents, which are the gradients of `d`; the injections for one more
        reverse sweep; and the terms that reach the inputs without another sweep.
        """


def no_injections(stack: Stack) -> Traces:
    return Traces(*[[None] * stack.depth] * 2)


def carry_of(saved: Tensor, hidden: int) -> Tensor:
    """Where the carry is h, a trace's y is read from there, so the user's y may change in place."""
    return saved[..., -hidden:]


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
