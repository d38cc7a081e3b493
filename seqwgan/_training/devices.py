"""Which device a run trains on."""

import logging

import torch

from seqwgan._errors import UserError

log = logging.getLogger(__name__)


def choose_device(
    name: str, backend: str, local_rank: int = 0, job_number: int = 0
) -> torch.device:
    """Jobs that run side by side take the GPUs in turn, by `job_number`."""
    wants_gpu = name.startswith("cuda") or (name == "auto" and backend != "cpp")
    if wants_gpu and not torch.cuda.is_available() and torch.cuda.device_count():
        cause = (
            f"There is a GPU, but torch's build for CUDA {torch.version.cuda} cannot use it. "
            "Update the driver, or install a torch that is built for an older CUDA."
        )
        if name != "auto":
            raise UserError(cause)
        log.warning("Warning: Training on the CPU. %s", cause)
    if name == "auto":
        name = "cuda" if wants_gpu and torch.cuda.is_available() else "cpu"
    found = torch.get_device_module(torch.device(name)).device_count()
    index = local_rank + job_number % max(found, 1)
    device = torch.device(f"cuda:{index}" if name == "cuda" else name)
    if (device.index or 0) >= found:
        raise UserError(
            f"device={device} is not available: torch sees {found} {device.type} device(s). "
            f"Use {'fewer processes' if local_rank else 'device=auto'} or device=cpu."
        )
    return device
