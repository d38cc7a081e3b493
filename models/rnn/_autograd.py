"""Ties a backend's three sweeps into autograd, with two chained Functions for a whole stack.

`_Forward` returns its traces as extra outputs, and its backward applies `_Reverse`. That one's
backward is the tangent sweep, which sends its injections back as the extra outputs' "gradients".
So a penalty costs forward, reverse, tangent, and one reverse sweep that it shares with whatever
else depends on the stack's output.

When a backward pass must itself be differentiated further than that, or be batched, it is
recomputed from the stack's inputs with the reference sweeps, which autograd can see through.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd import Function

from seqwgan.models.rnn._backends import REFERENCE
from seqwgan.models.rnn._backends.interface import (
    WEIGHTS,
    Backend,
    OutputDeltas,
    Outputs,
    Stack,
    StackDeltas,
    Traces,
    Wanted,
    no_injections,
)
from seqwgan.models.rnn._context import (
    needs_visible_operations,
    never_compiled,
    will_be_read,
)

Gradients = tuple[Tensor | None, ...]


class _Plan(NamedTuple):
    """Both Functions take this first, and then x, the weights, h0, c0 and the lengths."""

    backend: Backend
    cell: str
    depth: int
    wanted: Wanted = Wanted()  # of `_Reverse`

    def unpack(self, tensors: Sequence[Any]) -> tuple[Stack, Traces, Sequence[Any]]:
        """Also gives the traces, if they follow, and whatever follows them."""
        depth, after_weights = self.depth, 1 + WEIGHTS * self.depth
        h0, c0, lengths, *rest = tensors[after_weights:]
        stack = Stack(self.cell, tensors[0], tensors[1:after_weights], h0, c0, lengths)
        return stack, Traces(rest[:depth], rest[depth : 2 * depth]), rest[2 * depth :]


def run_stack(backend: Backend, stack: Stack) -> tuple[Outputs, Backend]:
    """Run it differentiably. Also returns the backend that did."""
    tensors = [stack.x, *stack.weights, stack.h0, stack.c0]
    if needs_visible_operations(tensors):
        return REFERENCE.forward(stack, keep=False)[0], REFERENCE
    if stack.x.layout is torch.strided and stack.x.stride(-1) != 1:  # once, not in every sweep
        stack = stack._replace(x=stack.x.contiguous())
        tensors[0] = stack.x
    if not torch.is_grad_enabled() or not any(
        tensor is not None and tensor.requires_grad for tensor in tensors
    ):
        return backend.forward(stack, keep=False)[0], backend
    # An alias keeps the values that were used, even if the user then rebinds a tensor's `.data`.
    tensors[:-2] = [None if tensor is None else tensor.view_as(tensor) for tensor in tensors[:-2]]
    y, h, c, *_ = _Forward.apply(_Plan(backend, stack.cell, stack.depth), *tensors, stack.lengths)
    # A hook on a Function's own output would be called with None when that output is unused.
    return Outputs(y, h.clone(), c.clone()), backend


class _Forward(Function):
    """(plan, stack) -> (y, h, c, traces)"""

    @staticmethod
    def forward(ctx: Any, plan: _Plan, *tensors: Any) -> Gradients:
        outputs, traces = plan.backend.forward(plan.unpack(tensors)[0], keep=True)
        # Each trace is an output of its own, so what `_Reverse` sends it passes no user's hook.
        kept = (*[y.detach() for y in traces.y], *traces.saved)
        ctx.plan = plan
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*tensors, *kept)
        return (*outputs, *kept)

    @staticmethod
    @never_compiled
    def backward(ctx: Any, *incoming: Tensor | None) -> Gradients:
        plan, tensors = ctx.plan, ctx.saved_tensors
        stack, traces, _ = plan.unpack(tensors)
        d, wanted = OutputDeltas(*incoming[:3]), _wanted(ctx, stack)
        injections = Traces(incoming[3 : -plan.depth], incoming[-plan.depth :])
        recording = torch.is_grad_enabled()
        is_injected = recording and any(each is not None for each in incoming[3:])
        if is_injected or needs_visible_operations(incoming):
            grads, _ = REFERENCE.reverse(stack, _retrace(stack), d, injections, wanted, keep=False)
        elif recording:
            return (None, *_Reverse.apply(plan._replace(wanted=wanted), *tensors, *d), None)
        else:
            grads, _ = plan.backend.reverse(stack, traces, d, injections, wanted, keep=False)
        return (None, *_flat(grads), None)


class _Reverse(Function):
    """(plan, stack, traces, dy, dh, dc) -> the gradients of x, the weights, h0 and c0"""

    @staticmethod
    def forward(ctx: Any, plan: _Plan, *tensors: Any) -> Gradients:
        stack, traces, d = plan.unpack(tensors)
        grads, adjoints = plan.backend.reverse(
            stack, traces, OutputDeltas(*d), no_injections(stack), plan.wanted, keep=True
        )
        ctx.plan = plan
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*tensors, *adjoints)
        return _flat(grads)

    @staticmethod
    @never_compiled
    def backward(ctx: Any, *incoming: Tensor | None) -> Gradients:
        stack, traces, rest = ctx.plan.unpack(ctx.saved_tensors)
        d, adjoints, backend = OutputDeltas(*rest[:3]), rest[3:], ctx.plan.backend
        if torch.is_grad_enabled() or needs_visible_operations(incoming):
            backend, traces = REFERENCE, _retrace(stack)
            _, adjoints = backend.reverse(
                stack, traces, d, no_injections(stack), Wanted(), keep=True
            )
        t = StackDeltas(incoming[0], incoming[1:-2], incoming[-2], incoming[-1])
        outputs, (jy, injections), direct = backend.tangent(
            stack, traces, adjoints, t, _wanted(ctx, stack)
        )
        for_d = [None if given is None else grad for given, grad in zip(d, outputs, strict=True)]
        return (None, *_flat(direct), None, *jy, *injections, *for_d)


def _flat(grads: StackDeltas) -> Gradients:
    return (grads.x, *grads.weights, grads.h0, grads.c0)


def _retrace(stack: Stack) -> Traces:
    return REFERENCE.forward(stack, keep=True)[1]


def _wanted(ctx: Any, stack: Stack) -> Wanted:
    # Only tensors have edges, so an absent bias has none.
    count = 1 + sum(each is not None for each in stack.weights)
    x, *weights = [node for node, _ in ctx.next_functions[:count]]
    needs = ctx.plan.unpack(ctx.needs_input_grad[1:])[0]
    return Wanted(will_be_read(x), any(map(will_be_read, weights)), needs.h0 or needs.c0)
