"""Ties a backend's three sweeps into autograd, with two chained Functions.

`_Forward` returns what it saved as extra outputs, and its backward applies `_Reverse`. That
one's backward is the tangent sweep, which sends its injections back as the extra outputs'
"gradients". So a penalty costs forward, reverse, tangent, and one reverse sweep that it shares with
whatever else depends on the layer's output.

When a backward pass must itself be differentiated further than that, or be batched, it is
recomputed from the layer's inputs with the reference sweeps, which autograd can see through.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function

from seqwgan.models.rnn._backends import REFERENCE
from seqwgan.models.rnn._backends.interface import (
    Backend,
    InputDeltas,
    Inputs,
    Layer,
    OutputDeltas,
    Outputs,
    Trace,
    Wanted,
)
from seqwgan.models.rnn._context import (
    needs_visible_operations,
    never_compiled,
    will_be_read,
)

Gradients = tuple[Tensor | None, ...]
_INPUTS = len(Inputs._fields)


def run_layer(backend: Backend, layer: Layer) -> tuple[Outputs, Backend]:
    """Run one direction of one layer, differentiably. Also returns the backend that did."""
    if needs_visible_operations(layer.inputs):
        return REFERENCE.forward(layer, keep=False)[0], REFERENCE
    if not torch.is_grad_enabled() or not any(
        tensor is not None and tensor.requires_grad for tensor in layer.inputs
    ):
        return backend.forward(layer, keep=False)[0], backend
    # An alias keeps the values that were used, even if the user then rebinds a tensor's `.data`.
    aliases = (None if tensor is None else tensor.view_as(tensor) for tensor in layer.inputs[:5])
    y, h, c, *_ = _Forward.apply(*aliases, *layer.inputs[5:], layer.lengths, layer.cell, backend)
    return Outputs(y, h, c), backend


class _Forward(Function):
    """(inputs, lengths, cell, backend) -> (y, h, c, trace.y, trace.saved)"""

    @staticmethod
    def forward(ctx: Any, *args: Any) -> Gradients:
        *inputs, lengths, ctx.cell, ctx.backend = args
        outputs, saved = ctx.backend.forward(Layer(ctx.cell, Inputs(*inputs), lengths), keep=True)
        # The trace's y is an output of its own, so what `_Reverse` sends it passes no user's hook.
        # Where the carry is h, it is read from there, and the user's y is free to change in place.
        y = outputs.y if ctx.cell == "lstm" else saved[..., -outputs.y.shape[-1] :]
        trace = Trace(y.detach(), saved)
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*inputs, lengths, *trace)
        return (*outputs, *trace)

    @staticmethod
    @never_compiled
    def backward(ctx: Any, *incoming: Tensor | None) -> Gradients:
        layer, trace, _ = _unpack(ctx.cell, ctx.saved_tensors)
        dy, dh, dc, jy, injection = incoming
        if jy is not None:
            dy = jy if dy is None else dy + jy
        d, wanted = OutputDeltas(dy, dh, dc), _wanted(ctx, layer)
        recording = torch.is_grad_enabled()
        if needs_visible_operations(incoming) or (recording and injection is not None):
            grads, _ = REFERENCE.reverse(layer, _retrace(layer), d, injection, wanted, keep=False)
        elif recording:
            options = (layer.cell, ctx.backend, wanted)
            grads = _Reverse.apply(*layer.inputs, layer.lengths, *trace, *d, *options)
        else:
            grads, _ = ctx.backend.reverse(layer, trace, d, injection, wanted, keep=False)
        return (*grads, None, None, None)


class _Reverse(Function):
    """(inputs, lengths, y, saved, dy, dh, dc, cell, backend, wanted) -> gradients of the inputs"""

    @staticmethod
    def forward(ctx: Any, *args: Any) -> Gradients:
        *tensors, ctx.cell, ctx.backend, wanted = args
        layer, trace, d = _unpack(ctx.cell, tensors)
        grads, adjoints = ctx.backend.reverse(
            layer, trace, OutputDeltas(*d), None, wanted, keep=True
        )
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*tensors, adjoints)
        return tuple(grads)

    @staticmethod
    @never_compiled
    def backward(ctx: Any, *incoming: Tensor | None) -> Gradients:
        layer, trace, (*rest, adjoints) = _unpack(ctx.cell, ctx.saved_tensors)
        d, backend = OutputDeltas(*rest), ctx.backend
        if torch.is_grad_enabled() or needs_visible_operations(incoming):
            backend, trace = REFERENCE, _retrace(layer)
            _, adjoints = REFERENCE.reverse(layer, trace, d, None, Wanted(), keep=True)
        t = backend.tangent(layer, trace, adjoints, InputDeltas(*incoming), _wanted(ctx, layer))
        for_d = (None if given is None else grad for given, grad in zip(d, t.outputs, strict=True))
        return (*t.inputs, None, t.y, t.injection, *for_d, None, None, None)


def _unpack(cell: str, tensors: Sequence[Any]) -> tuple[Layer, Trace, list[Any]]:
    lengths, y, saved, *rest = tensors[_INPUTS:]
    return Layer(cell, Inputs(*tensors[:_INPUTS]), lengths), Trace(y, saved), rest


def _retrace(layer: Layer) -> Trace:
    outputs, saved = REFERENCE.forward(layer, keep=True)
    assert saved is not None
    return Trace(outputs.y, saved)


def _wanted(ctx: Any, layer: Layer) -> Wanted:
    # Both Functions take x and the weights first. An absent bias has no edge.
    count = sum(tensor is not None for tensor in layer.inputs[:5])
    x, *weights = (node for node, _ in ctx.next_functions[:count])
    states = any(ctx.needs_input_grad[5:_INPUTS])
    return Wanted(will_be_read(x), any(map(will_be_read, weights)), states)
