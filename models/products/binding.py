"""MKL, which multiplies for torch on x86, leaves AVX-512 unused on AMD's CPUs.

There, the kernel stands in for torch's four products, below autograd. So it serves every network,
a user's too, and torch's own formulas still give all derivatives. Without AVX-512 it gains only
the cost of a call, so it serves only the small products of a replay.
"""

import contextlib
import ctypes
import functools
import struct
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from seqwgan.models.rnn import BackendUnavailableError, load_library, torch_parallel_for

_ARGUMENTS = struct.Struct("19q2d")  # mirrors `Product` in kernel.cpp
_MIN_SIDE = 2  # torch is faster with a vector
_MIN_WORK = 1 << 21  # multiply-adds. For less, making the call would cost what it saves.
_MAX_SMALL_WORK = 1 << 23
_SERVES_ALL = torch.backends.cpu.get_cpu_capability() == "AVX512"
# Each with its number of axes.
_PRODUCTS: dict[Any, int] = {torch.mm: 2, torch.addmm: 2, torch.bmm: 3, torch.baddbmm: 3}
_REPLACED = threading.Lock()


@contextlib.contextmanager
def faster_products(device: torch.device, backend: str) -> Iterator[None]:
    """For the block, in the whole process. `backend` is the one that the layers are to use."""
    library = _library() if device.type == "cpu" and backend in ("auto", "cpp") else None
    if library is None or not _REPLACED.acquire(blocking=False):
        yield
        return
    operators = torch.library.Library("aten", "IMPL")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # that a kernel is replaced
            for stock in _PRODUCTS if _SERVES_ALL else ():
                own = functools.partial(_either, library, stock)
                operators.impl(stock.__name__, own, "CPU", allow_override=True)
        yield
    finally:
        operators._destroy()
        _REPLACED.release()


def bound_product(
    func: Any, args: Any, factors: dict[str, Any], out: Tensor
) -> Callable[[], object] | None:
    """A call that repeats this operator on these tensors, if the kernel is to serve."""
    stock = getattr(torch, func.overloadpacket.__name__, None)
    if (
        stock in _PRODUCTS
        and _REPLACED.locked()
        and (library := _library())
        and _suits(stock, args)
        and (_SERVES_ALL or _work(args) <= _MAX_SMALL_WORK)
    ):
        return product(library, out, args, **factors)
    return None


def _either(
    library: ctypes.CDLL, stock: Callable[..., Tensor], *parts: Tensor, **factors: Any
) -> Tensor:
    """With `out`, torch's product is another operator, which stays its own and checks all else."""
    a, b = parts[-2:]
    if not (_suits(stock, parts) and _work(parts) >= _MIN_WORK):
        return stock(*parts, **factors, out=a.new_empty(0))
    product(library, out := a.new_empty((*a.shape[:-1], b.shape[-1])), parts, **factors)()
    return out


def _work(parts: Sequence[Tensor]) -> int:
    return parts[-2].numel() * parts[-1].shape[-1]


def _suits(stock: Any, parts: Sequence[Tensor]) -> bool:
    *addend, a, b = parts
    if not a.dim() == b.dim() == _PRODUCTS[stock]:
        return False
    (*batch, m, k), (*others, depth, n) = a.shape, b.shape
    return (
        min(m, n, k) >= _MIN_SIDE
        and (batch, k) == (others, depth)
        and all(
            x.dtype is torch.float32 and x.is_cpu and x.data_ptr() and not x.is_neg() for x in parts
        )
        and all(x.dim() and (x.stride(-1) <= 1 or x.shape[-1] == 1) for x in addend)
    )


def product(
    library: ctypes.CDLL, out: Tensor, parts: Sequence[Tensor], *, beta: float = 1, alpha: float = 1
) -> Callable[[], object]:
    """A call that writes the product of the last two `parts`, plus any first one."""
    *addend, a, b = parts
    third = _described(addend[0].expand(out.shape)) if addend and beta else (0, 0, 0, 0)
    sizes = *(1, *out.shape)[-3:], a.shape[-1], torch.get_num_threads(), torch_parallel_for()
    packed = _ARGUMENTS.pack(
        *sizes, *_described(a), *_described(b), *third, out.data_ptr(), beta, alpha
    )

    def run(_alive: object = (out, parts)) -> None:
        if library.seqwgan_product(packed):
            raise MemoryError("a matrix product ran out of threads")

    return run


def _described(x: Tensor) -> tuple[int, ...]:
    return x.data_ptr(), *(0, *x.stride())[-3:]


@functools.cache
def _library() -> ctypes.CDLL | None:
    info = Path("/proc/cpuinfo")
    is_amd = info.exists() and "AuthenticAMD" in info.read_text()
    if is_amd and torch.backends.mkl.is_available():
        with contextlib.suppress(BackendUnavailableError):  # the layers have warned of that
            return load_kernel()
    return None


def load_kernel() -> ctypes.CDLL:
    def fault(library: ctypes.CDLL) -> str | None:
        rng = torch.Generator().manual_seed(0)
        a, b, c = (
            torch.randn(2, *shape, generator=rng, dtype=torch.float32)
            for shape in ((200, 150), (70, 150), (1, 70))
        )
        product(library, out := a.new_empty(2, 200, 70), (c, a, b.mT))()
        is_right = torch.allclose(out, c + a @ b.mT, atol=1e-3)
        return None if is_right else "its products differ from torch's"

    return load_library("products", Path(__file__).with_name("kernel.cpp"), torch.float32, fault)
