"""Finds the triton backend for a layer, or the reason why there is none."""

import contextlib
import functools
from collections.abc import Iterator

import torch

from seqwgan.models.rnn._backends.interface import Backend
from seqwgan.models.rnn._backends.self_check import TOLERANCE, find_fault

_CELLS = ("lstm", "gru")
# One program reads the whole recurrent weight at every step, which suits only small layers.
_MAX_AUTO_HIDDEN = 512
_MAX_HIDDEN = 16384  # offsets into a weight have 32 bits
_TF32_TOLERANCE = 2e-2
ROWS = (1, 2, 4, 8, 16)  # the batch rows that one program can take


def suits(cell: str, hidden: int) -> bool:
    return cell in _CELLS and hidden <= _MAX_AUTO_HIDDEN


def find(
    cell: str,
    hidden: int,
    device: torch.device,
    dtype: torch.dtype,
    batch: int | None,
    *,
    tried: bool,
) -> Backend | str:
    """With `tried`, only a configuration that has passed a trial on this device is returned."""
    tf32 = dtype is torch.float32 and torch.backends.cuda.matmul.fp32_precision == "tf32"
    rows = ROWS[-1] if batch is None else rows_per_program(batch, _multiprocessors(device))
    return _find(cell, hidden, device, dtype, rows, tf32, tried)


def rows_per_program(batch: int, multiprocessors: int) -> int:
    """The fewest with which every program still has a multiprocessor to itself."""
    return next((rows for rows in ROWS if batch <= rows * multiprocessors), ROWS[-1])


@functools.cache
def _multiprocessors(device: torch.device) -> int:
    """The interpreter runs programs one after another, so it counts as having none."""
    if device.type != "cuda" or not torch.cuda.is_available():
        return 0
    return torch.cuda.get_device_properties(device).multi_processor_count


@functools.cache
def _find(
    cell: str,
    hidden: int,
    device: torch.device,
    dtype: torch.dtype,
    rows: int,
    tf32: bool,
    tried: bool,
) -> Backend | str:
    remedy = "Use the auto or torch backend."
    if cell not in _CELLS:
        return f"it has kernels for LSTM and GRU, not for RNN. {remedy}"
    if hidden > _MAX_HIDDEN:
        return f"it takes up to {_MAX_HIDDEN} hidden units, not {hidden}. {remedy}"
    try:
        from seqwgan.models.rnn._backends.triton import sweeps  # noqa: PLC0415 (optional)
    except Exception as error:  # a broken installation can fail in any way
        return f"Triton cannot be imported ({error})."
    on_device = device.type == "cuda" or (device.type == "cpu" and sweeps.INTERPRETED)
    if not on_device or dtype not in TOLERANCE:
        return f"it runs real numbers on CUDA, not {dtype} on {device}. {remedy}"
    try:
        sweeps.load_driver()
    except Exception as error:  # so can the compiler that Triton calls
        return (
            f"Triton cannot start ({type(error).__name__}: {error}). It needs a C compiler and "
            "Python.h at run time: on Debian, install gcc and python3-dev."
        )
    backend = sweeps.TritonSweeps(cell, hidden, dtype, "tf32" if tf32 else "ieee", rows)
    if not tried:
        return backend
    tolerance = _TF32_TOLERANCE if tf32 else TOLERANCE[dtype]
    with _allowed_to_wait(device):
        return find_fault(backend, cell, hidden, device, dtype, tolerance) or backend


@contextlib.contextmanager
def _allowed_to_wait(device: torch.device) -> Iterator[None]:
    """A trial reads its results. Where that is impossible, it must not count as a failure."""
    if device.type != "cuda" or not torch.cuda.is_initialized():
        yield
        return
    if torch.cuda.is_current_stream_capturing():
        raise RuntimeError(
            "Run a seqwgan layer once at this batch size before you capture it in a CUDA graph"
        )
    if mode := torch.cuda.get_sync_debug_mode():
        torch.cuda.set_sync_debug_mode(0)
    try:
        yield
    finally:
        if mode:
            torch.cuda.set_sync_debug_mode(mode)
