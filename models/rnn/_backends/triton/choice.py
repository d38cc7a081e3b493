"""Finds the triton backend for a layer, or the reason why there is none."""

import contextlib
import functools
from collections.abc import Iterator

import torch

from seqwgan.models.rnn._backends.interface import Backend
from seqwgan.models.rnn._backends.self_check import find_fault

_CELLS = ("lstm", "gru")
# One program reads the whole recurrent weight at every step, which suits only small layers.
_MOST_HIDDEN_UNASKED = 512
_MOST_HIDDEN = 16384  # offsets into a weight have 32 bits
_TOLERANCE = {torch.float32: 1e-4, torch.float64: 1e-9}
_TF32_TOLERANCE = 2e-2


def suits(cell: str, hidden: int) -> bool:
    return cell in _CELLS and hidden <= _MOST_HIDDEN_UNASKED


def find(
    cell: str, hidden: int, device: torch.device, dtype: torch.dtype, *, tried: bool
) -> Backend | str:
    """With `tried`, only a configuration that has passed a trial on this device is returned."""
    tf32 = dtype is torch.float32 and torch.backends.cuda.matmul.fp32_precision == "tf32"
    return _find(cell, hidden, device, dtype, tf32, tried)


@functools.cache
def _find(
    cell: str, hidden: int, device: torch.device, dtype: torch.dtype, tf32: bool, tried: bool
) -> Backend | str:
    remedy = "Use the auto or torch backend."
    if cell not in _CELLS:
        return f"it has kernels for LSTM and GRU, not for RNN. {remedy}"
    if hidden > _MOST_HIDDEN:
        return f"it takes up to {_MOST_HIDDEN} hidden units, not {hidden}. {remedy}"
    try:
        from seqwgan.models.rnn._backends.triton import sweeps  # noqa: PLC0415 (optional)
    except Exception as error:  # a broken installation can fail in any way
        return f"Triton cannot be imported ({error})."
    on_device = device.type == "cuda" or (device.type == "cpu" and sweeps.INTERPRETED)
    if not on_device or dtype not in _TOLERANCE:
        return f"it runs real numbers on CUDA, not {dtype} on {device}. {remedy}"
    backend = sweeps.TritonSweeps(cell, hidden, dtype, "tf32" if tf32 else "ieee")
    if not tried:
        return backend
    tolerance = _TF32_TOLERANCE if tf32 else _TOLERANCE[dtype]
    with _allowed_to_wait(device):
        return find_fault(backend, cell, hidden, device, dtype, tolerance) or backend


@contextlib.contextmanager
def _allowed_to_wait(device: torch.device) -> Iterator[None]:
    """A trial reads its results. Where that is impossible, it must not count as a failure."""
    if device.type != "cuda" or not torch.cuda.is_initialized():
        yield
        return
    if torch.cuda.is_current_stream_capturing():
        raise RuntimeError("Run a seqwgan layer once before you capture it in a CUDA graph")
    if mode := torch.cuda.get_sync_debug_mode():
        torch.cuda.set_sync_debug_mode(0)
    try:
        yield
    finally:
        if mode:
            torch.cuda.set_sync_debug_mode(mode)
