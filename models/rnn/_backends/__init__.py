"""Chooses the backend that runs a layer."""

import functools
import warnings

import torch

from seqwgan.models.rnn._backends.cpp.build import REAL_TYPES
from seqwgan.models.rnn._backends.cpp.sweeps import CppSweeps
from seqwgan.models.rnn._backends.interface import Backend, BackendUnavailableError
from seqwgan.models.rnn._backends.torch_sweeps import TorchSweeps

BACKEND_NAMES = ("auto", "cpp", "torch")
TORCH = TorchSweeps()


def check_name(name: str) -> str:
    if name not in BACKEND_NAMES:
        raise ValueError(f"backend must be one of {', '.join(BACKEND_NAMES)}, not {name!r}")
    return name


def select(name: str, cell: str, device: torch.device, dtype: torch.dtype) -> Backend:
    if check_name(name) == "torch":
        return TORCH
    if device.type != "cpu" or dtype not in REAL_TYPES:
        if name == "auto":
            return TORCH
        raise BackendUnavailableError(
            f"The cpp backend runs real numbers on the CPU, not {dtype} on {device}. "
            "Use the auto or torch backend."
        )
    sweeps = _cpp(cell, dtype)
    if not isinstance(sweeps, str):
        return sweeps
    if name == "cpp":
        raise BackendUnavailableError(f"The cpp backend cannot run: {sweeps}")
    if not _warned:
        _warned.append(sweeps)
        message = f"seqwgan is using its slower torch backend, since cpp cannot run: {sweeps}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return TORCH


_warned: list[str] = []


@functools.cache
def _cpp(cell: str, dtype: torch.dtype) -> CppSweeps | str:
    """The backend, or why it cannot be had: a failed build is not tried again at every call."""
    try:
        return CppSweeps(cell, dtype)
    except BackendUnavailableError as error:
        return str(error)
