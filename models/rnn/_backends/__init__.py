"""Chooses the backend that runs a layer."""

import functools
import warnings

import torch

from seqwgan.models.rnn._backends.cpp.build import REAL_TYPES
from seqwgan.models.rnn._backends.cpp.sweeps import CppSweeps, load_sweeps
from seqwgan.models.rnn._backends.interface import Backend, BackendUnavailableError
from seqwgan.models.rnn._backends.reference_sweeps import ReferenceSweeps
from seqwgan.models.rnn._backends.self_check import TOLERANCE, find_fault
from seqwgan.models.rnn._backends.torch_sweeps import TorchSweeps
from seqwgan.models.rnn._backends.triton import choice as triton_choice
from seqwgan.models.rnn._context import may_multiply_in_bfloat16

BACKEND_NAMES = ("auto", "cpp", "triton", "torch")
TORCH, REFERENCE = TorchSweeps(), ReferenceSweeps()
_TRUSTED_DEVICES = ("cpu", "cuda", "meta")
_TRIAL_HIDDEN = 5
_DEVICE_TOLERANCE = 2e-2  # some accelerators multiply float32 matrices in bfloat16
_warned: set[str] = set()


def check_name(name: str) -> str:
    if name not in BACKEND_NAMES:
        raise ValueError(f"backend must be one of {', '.join(BACKEND_NAMES)}, not {name!r}")
    return name


def select(
    name: str,
    cell: str,
    hidden: int,
    device: torch.device,
    dtype: torch.dtype,
    batch: int | None = None,
) -> Backend:
    named = check_name(name) != "auto"
    if not named:
        name = _fastest(cell, hidden, device, dtype)
    if name == "torch":
        return _torch(cell, device, dtype)
    if name == "cpp":
        bfloat16 = dtype is torch.float32 and may_multiply_in_bfloat16()
        sweeps: Backend | str = _cpp(cell, device.type, dtype, bfloat16)
    else:
        sweeps = triton_choice.find(cell, hidden, device, dtype, batch, tried=not named)
    if not isinstance(sweeps, str):
        return sweeps
    if named:
        raise BackendUnavailableError(f"The {name} backend cannot run: {sweeps}")
    if name not in _warned:
        _warned.add(name)
        message = f"seqwgan is using its slower torch backend, since {name} cannot run: {sweeps}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return _torch(cell, device, dtype)


def _fastest(cell: str, hidden: int, device: torch.device, dtype: torch.dtype) -> str:
    if dtype in REAL_TYPES and device.type == "cpu":
        return "cpp"
    if dtype in REAL_TYPES and device.type == "cuda" and triton_choice.suits(cell, hidden):
        return "triton"
    return "torch"


@functools.cache
def _torch(cell: str, device: torch.device, dtype: torch.dtype) -> Backend:
    """The in-place sweeps write through strided views, which not every device does correctly."""
    if device.type in _TRUSTED_DEVICES or dtype not in TOLERANCE:
        return TORCH
    faults = []
    for sweeps in (TORCH, REFERENCE):
        faults.append(find_fault(sweeps, cell, _TRIAL_HIDDEN, device, dtype, _DEVICE_TOLERANCE))
        if faults[-1] is None:
            return sweeps
    raise BackendUnavailableError(
        f"The torch backend cannot run on {device}: {faults[-1]}. Use the CPU, or a newer torch."
    )


@functools.cache
def _cpp(cell: str, device: str, dtype: torch.dtype, bfloat16: bool) -> CppSweeps | str:
    """The backend, or why it cannot be had: a failed build is not tried again at every call."""
    if device != "cpu" or dtype not in REAL_TYPES:
        return (
            f"it runs real numbers on the CPU, not {dtype} on {device}. "
            "Use the auto or torch backend."
        )
    try:
        return load_sweeps(cell, dtype, bfloat16=bfloat16)
    except BackendUnavailableError as error:  # an older compiler may lack only bfloat16
        return _cpp(cell, device, dtype, False) if bfloat16 else str(error)
