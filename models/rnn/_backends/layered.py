"""The three sweeps over a stack, made of sweeps over one layer at a time.

They change no tensor in place, so autograd can see through them where it can through a layer's.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from seqwgan.models.rnn._backends.interface import (
    WEIGHTS,
    OutputDeltas,
    Outputs,
    Stack,
    StackDeltas,
    Traces,
    Wanted,
    carry_of,
    or_zeros,
)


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
    gates: Sequence[Tensor] = ()

    def has_weights(self) -> bool:
        return any(part is not None for part in (self.w_ih, self.w_hh, self.b_ih, self.b_hh))


class Layer(NamedTuple):
    cell: str
    inputs: Inputs
    lengths: Tensor | None


class Trace(NamedTuple):
    """One layer's part of `Traces`."""

    y: Tensor
    saved: Tensor


class Tangents(NamedTuple):
    """The result of the tangent sweep: the gradients of all that the reverse sweep read."""

    outputs: Outputs  # tangents of the outputs, which are the gradients of `OutputDeltas`
    injection: Tensor  # (T, B, (S + 1) H): Ja, then Jc_p, for one more reverse sweep
    y: Tensor | None  # likewise for that sweep, as an addition to dy
    inputs: InputDeltas  # the terms that reach the inputs without another sweep


class LayeredSweeps(ABC):
    """A subclass does for one layer what `Backend` says of a stack."""

    @abstractmethod
    def forward_layer(self, layer: Layer, *, keep: bool) -> tuple[Outputs, Tensor | None]: ...

    @abstractmethod
    def reverse_layer(
        self,
        layer: Layer,
        trace: Trace,
        d: OutputDeltas,
        injection: Tensor | None,
        wanted: Wanted,
        *,
        keep: bool,
    ) -> tuple[InputDeltas, Tensor | None]: ...

    @abstractmethod
    def tangent_layer(
        self, layer: Layer, trace: Trace, adjoints: Tensor, t: InputDeltas, wanted: Wanted
    ) -> Tangents: ...

    def forward(self, stack: Stack, *, keep: bool) -> tuple[Outputs, Traces]:
        y, states, ys, saveds = stack.x, [], [], []
        for index in range(stack.depth):
            (y, h, c), saved = self.forward_layer(layer_of(stack, index, y), keep=keep)
            states.append((h, c))
            if saved is not None:
                ys.append(y if stack.cell == "lstm" else carry_of(saved, y.shape[-1]))
                saveds.append(saved)
        return Outputs(y, *map(torch.stack, zip(*states, strict=True))), Traces(ys, saveds)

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
        dy, grads, adjoints = d.y, [], []
        for index in reversed(range(stack.depth)):
            own = OutputDeltas(_sum(dy, injections.y[index]), _at(d.h, index), _at(d.c, index))
            needed = wanted._replace(x=wanted.x or index > 0)
            grad, kept = self.reverse_layer(
                *_traced(stack, traces, index), own, injections.saved[index], needed, keep=keep
            )
            dy = grad.x
            grads.append(grad)
            adjoints.append(kept)
        return _joined(grads[::-1]), adjoints[::-1]

    def tangent(
        self,
        stack: Stack,
        traces: Traces,
        adjoints: Sequence[Tensor],
        t: StackDeltas,
        wanted: Wanted,
    ) -> tuple[Outputs, Traces, StackDeltas]:
        ty, states, jy, injections, direct = t.x, [], [], [], []
        for index in range(stack.depth):
            weights = t.weights[WEIGHTS * index : WEIGHTS * (index + 1)]
            own = InputDeltas(ty, *weights)._replace(h0=_at(t.h0, index), c0=_at(t.c0, index))
            needed = wanted._replace(x=wanted.x or index > 0)
            found = self.tangent_layer(*_traced(stack, traces, index), adjoints[index], own, needed)
            ty = found.outputs.y
            states.append(found.outputs[1:])
            jy.append(found.y)
            injections.append(found.injection)
            direct.append(found.inputs)
        # What reaches a layer's input is a gradient of the output below it.
        jy[:-1] = [_sum(own, above.x) for own, above in zip(jy, direct[1:], strict=False)]
        outputs = Outputs(found.outputs.y, *map(torch.stack, zip(*states, strict=True)))
        grads = _joined(direct)
        return outputs, Traces(jy, injections), grads if wanted.states else grads._replace(h0=None)


def layer_of(stack: Stack, index: int, x: Tensor) -> Layer:
    w_ih, w_hh, b_ih, b_hh = stack.weights[WEIGHTS * index : WEIGHTS * (index + 1)]
    h0, c0 = (
        x.new_zeros(x.shape[1], w_hh.shape[1]) if state is None else state[index]
        for state in (stack.h0, stack.c0)
    )
    return Layer(stack.cell, Inputs(x, w_ih, w_hh, b_ih, b_hh, h0, c0), stack.lengths)


def _traced(stack: Stack, traces: Traces, index: int) -> tuple[Layer, Trace]:
    layer = layer_of(stack, index, traces.y[index - 1] if index else stack.x)
    return layer, Trace(traces.y[index], traces.saved[index])


def _joined(layers: Sequence[InputDeltas]) -> StackDeltas:
    weights = [weight for layer in layers for weight in layer[1 : 1 + WEIGHTS]]
    h0, c0 = _stacked([each.h0 for each in layers]), _stacked([each.c0 for each in layers])
    return StackDeltas(layers[0].x, weights, h0, c0, layers[0].gates)


def _stacked(deltas: Sequence[Tensor | None]) -> Tensor | None:
    like = next((delta for delta in deltas if delta is not None), None)
    return None if like is None else torch.stack([or_zeros(delta, like) for delta in deltas])


def _at(states: Tensor | None, index: int) -> Tensor | None:
    return None if states is None else states[index]


def _sum(first: Tensor | None, second: Tensor | None) -> Tensor | None:
    return second if first is None else first if second is None else first + second
