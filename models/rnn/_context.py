"""What torch is doing around a layer. Every use of torch's private interface is here."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from typing import Any, ParamSpec, TypeVar

import torch
from torch import Tensor
from torch._C._dynamo.eval_frame import get_eval_frame_callback
from torch.autograd import forward_ad
from torch.nn.utils._expanded_weights import ExpandedWeight
from torch.utils._python_dispatch import TorchDispatchMode, _get_current_dispatch_mode

_P = ParamSpec("_P")
_R = TypeVar("_R")


def never_compiled(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Keep torch.compile out: tracing a custom Function silently drops its second derivative.

    This is `torch.compiler.disable`, but costs neither an import nor time until someone compiles.
    """
    disabled = torch._disable_dynamo(function)

    @functools.wraps(function)
    def guarded(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        if torch.compiler.is_compiling() or get_eval_frame_callback() is not None:
            return disabled(*args, **kwargs)
        return function(*args, **kwargs)

    return guarded


def in_new_thread(function: Callable[[], _R]) -> _R:
    """Call `function` apart from this thread's state, such as autocast and the floating-point mode.

    An executor would refuse once the main thread has ended, while others may still be training.
    """
    future: Future[_R] = Future()

    def run() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run).start()
    return future.result()


def is_autocasting(device: torch.device) -> bool:
    return torch.amp.is_autocast_available(device.type) and torch.is_autocast_enabled(device.type)


def without_autocast(device: torch.device) -> contextlib.AbstractContextManager[Any]:
    if is_autocasting(device):
        return torch.autocast(device.type, enabled=False)
    return contextlib.nullcontext()


def may_multiply_in_bfloat16() -> bool:
    """Whether the user has asked for "medium" precision, on a CPU where that is faster."""
    products = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    return products.fp32_precision == "bf16" and has_fast_bfloat16()


@functools.cache
def has_fast_bfloat16() -> bool:
    """CPUs with AMX are left out: their fast bfloat16 unit is that one, which the kernel lacks."""
    return (
        torch.backends.cpu.get_cpu_capability() == "AVX512"
        and torch.cpu._is_avx512_bf16_supported()
        and not torch.cpu._is_amx_tile_supported()
    )


class Recorder(TorchDispatchMode):
    """A dispatch mode under which the layers keep their kernels, and add those calls to its own."""

    def __init__(self) -> None:
        super().__init__()
        self.calls: list[Callable[[], object]] = []
        self.bytes = 0  # that they keep

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # that would import the compiler


def recorder() -> Recorder | None:
    """The one that is at work, if no other mode is."""
    mode = _get_current_dispatch_mode() if torch._C._len_torch_dispatch_stack() == 1 else None
    return mode if isinstance(mode, Recorder) else None


def needs_visible_operations(tensors: Iterable[Tensor | None]) -> bool:
    """Whether something must see each operation: torch.func, forward mode, a tracer, a subclass.

    Complex numbers count too, as the hand-derived sweeps take no conjugates.
    """
    if (
        torch._C._are_functorch_transforms_active()
        or (torch._C._len_torch_dispatch_stack() and recorder() is None)
        or torch.jit.is_tracing()
    ):
        return True
    forward_mode = forward_ad._current_level >= 0
    for tensor in tensors:
        if tensor is not None and (
            type(tensor) not in (Tensor, torch.nn.Parameter)
            or not torch._C._has_storage(tensor)  # batched, or wrapped by torch.func
            or tensor.is_complex()
            or tensor._is_zerotensor()
            or (forward_mode and forward_ad.unpack_dual(tensor).tangent is not None)
        ):
            return True
    return False


def is_exporting_onnx() -> bool:
    is_recorded = torch.jit.is_tracing() or torch.compiler.is_exporting()
    return is_recorded and torch.onnx.is_in_onnx_export()  # torch.onnx is imported on first use


def are_expanded(weights: Iterable[Tensor]) -> bool:
    """Whether `call_for_per_sample_grads` has replaced any of the weights."""
    return ExpandedWeight in map(type, weights)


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
