"""What torch is doing around a layer. Every use of torch's private interface is here."""

import contextlib
from collections.abc import Callable, Iterable
from typing import Any, ParamSpec, TypeVar, cast

import torch
from torch import Tensor
from torch.autograd import forward_ad

_P = ParamSpec("_P")
_R = TypeVar("_R")


def never_compiled(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Keep torch.compile out: tracing a custom Function silently drops its second derivative.

    This is `torch.compiler.disable`, without importing the compiler along with seqwgan.
    """
    return cast("Callable[_P, _R]", torch._disable_dynamo(function))


def is_autocasting(device: torch.device) -> bool:
    return torch.amp.is_autocast_available(device.type) and torch.is_autocast_enabled(device.type)


def without_autocast(device: torch.device) -> contextlib.AbstractContextManager[Any]:
    if is_autocasting(device):
        return torch.autocast(device.type, enabled=False)
    return contextlib.nullcontext()


def needs_visible_operations(tensors: Iterable[Tensor | None]) -> bool:
    """Whether something must see each operation: torch.func, forward mode, a tracer, a subclass.

    Complex numbers count too, as the hand-derived sweeps take no conjugates.
    """
    if (
        torch._C._are_functorch_transforms_active()
        or torch._C._len_torch_dispatch_stack()
        or torch.jit.is_tracing()
    ):
        return True
    forward_mode = forward_ad._current_level >= 0
    return any(
        type(tensor) not in (Tensor, torch.nn.Parameter)
        or tensor.is_complex()
        or tensor._is_zerotensor()
        or torch._C._functorch.is_legacy_batchedtensor(tensor)
        or torch._C._functorch.is_functorch_wrapped_tensor(tensor)
        or (forward_mode and forward_ad.unpack_dual(tensor).tangent is not None)
        for tensor in tensors
        if tensor is not None
    )


def will_be_read(node: torch.autograd.graph.Node | None) -> bool:
    """Whether the running backward pass has a use for the gradient that is sent to `node`.

    `needs_input_grad` cannot tell: it is true for the weights inside `grad(score, x)`.
    """
    if node is None:
        return False
    try:
        return bool(torch._C._will_engine_execute_node(node))
    except (AttributeError, RuntimeError):  # torch declines to answer for a leaf that grad() wants
        return True
