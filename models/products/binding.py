"""MKL, which multiplies for torch on x86, leaves AVX-512 unused on AMD's CPUs.

There, the kernel stands in for torch's four products, below autograd. So it serves every network,
a user's too, and torch's own formulas still give all derivatives.
"""

import contextlib
import ctypes
import functools
import struct
import threading
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from seqwgan.models.rnn import BackendUnavailableError, load_library, torch_parallel_for

_ARGUMENTS = struct.Struct("19q2d")  # mirrors `Product` in kernel.cpp
_MIN_WORK, _MIN_SIDE = 1 << 19, 8  # multiply-adds. For less, the call would cost what it saves.
_BATCHED = torch.bmm, torch.baddbmm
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
            for name in ("mm", "bmm", "addmm", "baddbmm"):
                own = functools.partial(_either, library, getattr(torch, name))
                operators.impl(name, own, "CPU", allow_override=True)
        yield
    finally:
        operators._destroy()
        _REPLACED.release()


def _either(
    library: ctypes.CDLL, stock: Callable[..., Tensor], *parts: Tensor, **factors: Any
) -> Tensor:
    """With `out`, torch's product is another operator, which stays its own and checks all else."""
    a, b = parts[-2:]
    if a.dtype is b.dtype is parts[0].dtype is torch.float32 and a.dim() == b.dim() == 2 + (
        stock in _BATCHED
    ):
        (*batch, m, k), (*others, depth, n) = a.shape, b.shape
        is_large = min(m, n, k) >= _MIN_SIDE and a.numel() * n >= _MIN_WORK
        if is_large and (batch, k) == (others, depth) and all(map(_is_plain, parts)):
            return product(library, a, b, *parts[:-2], **factors)
    return stock(*parts, **factors, out=a.new_empty(0))


def _is_plain(x: Tensor) -> bool:
    return x.is_cpu and x.data_ptr() != 0 and not x.is_neg()


def product(
    library: ctypes.CDLL,
    a: Tensor,
    b: Tensor,
    addend: Tensor | None = None,
    *,
    beta: float = 1,
    alpha: float = 1,
) -> Tensor:
    """Of float32 matrices that fit each other, or of batches of them."""
    out = a.new_empty((*a.shape[:-1], b.shape[-1]))
    third: tuple[int, ...] = (0, 0, 0, 0)
    if addend is not None and beta:
        addend = addend.expand(out.shape)
        third = _described(addend := addend if addend.stride(-1) <= 1 else addend.contiguous())
    sizes = (1, *out.shape)[-3:], a.shape[-1], torch.get_num_threads(), torch_parallel_for()
    parts = *sizes[0], *sizes[1:], *_described(a), *_described(b), *third, out.data_ptr()
    if library.seqwgan_product(_ARGUMENTS.pack(*parts, beta, alpha)):
        raise MemoryError("a matrix product ran out of threads")
    return out


def _described(x: Tensor) -> tuple[int, ...]:
    return x.data_ptr(), *(0, *x.stride())[-3:]


@functools.cache
def _library() -> ctypes.CDLL | None:
    info = Path("/proc/cpuinfo")
    is_amd = info.exists() and "AuthenticAMD" in info.read_text()
    if (
        is_amd
        and torch.backends.mkl.is_available()
        and torch.backends.cpu.get_cpu_capability() == "AVX512"
    ):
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
        is_right = torch.allclose(product(library, a, b.mT, c), c + a @ b.mT, atol=1e-3)
        return None if is_right else "its products differ from torch's"

    return load_library("products", Path(__file__).with_name("kernel.cpp"), torch.float32, fault)
