"""Trains a judge, the same way every time."""

from collections.abc import Callable
from typing import TypeVar

import torch
from torch import Tensor, nn
from tqdm import trange

from seqwgan._console import hides_progress

_Network = TypeVar("_Network", bound=nn.Module)
BATCH = 128


def fit(
    what: str,
    build: Callable[[], _Network],
    loss: Callable[[_Network], Tensor],
    steps: int,
    seed: int,
    peak_rate: float | None = None,
) -> _Network:
    """With Adam's defaults, or one cycle up to `peak_rate`. `loss` draws its own batch."""
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(seed)
        network = build()
        optimizer = torch.optim.Adam(network.parameters(), fused=True)
        for step in trange(steps, desc=what, leave=False, disable=hides_progress()):
            if peak_rate is not None:
                past = (step + 0.5) / steps
                optimizer.param_groups[0]["lr"] = peak_rate * min(past / 0.2, (1 - past) / 0.8)
            optimizer.zero_grad()
            loss(network).backward()
            optimizer.step()
    return network.eval().requires_grad_(False)


def batch_of(count: int) -> Tensor:
    return torch.randint(count, (BATCH,))
