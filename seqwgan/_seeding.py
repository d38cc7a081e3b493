"""Random streams that depend on the seed, their purpose and a counter, and on nothing else.

So a checkpoint needs no generator state, and neither logging nor an earlier job of a sweep can
change what a run computes.
"""

import contextlib
import enum
from collections.abc import Iterator

import numpy as np
import torch


class Purpose(enum.IntEnum):
    """Runs are reproduced from these numbers: never change one."""

    WEIGHTS = 0
    EPOCH = 1
    STEP = 2
    GRID = 3
    SAMPLES = 4
    DROPOUT = 5
    HEALTH = 6


def stream(
    seed: int, purpose: Purpose, counter: int = 0, device: torch.device | str = "cpu"
) -> torch.Generator:
    entropy = np.random.SeedSequence(seed, spawn_key=(purpose, counter))
    return torch.Generator(device).manual_seed(int(entropy.generate_state(1, np.uint64)[0]))


@contextlib.contextmanager
def seeded_globally(
    seed: int, purpose: Purpose, counter: int = 0, device: torch.device | str = "cpu"
) -> Iterator[None]:
    """Seeds torch's global generators for the block, and then restores the caller's state.

    Initial weights and dropout masks are drawn from those.
    """
    device, seeded = torch.device(device), stream(seed, purpose, counter)
    accelerators = [] if device.type == "cpu" else [device]
    with torch.random.fork_rng(accelerators, device_type=device.type if accelerators else "cuda"):
        torch.set_rng_state(seeded.get_state())
        for each in accelerators:
            state = stream(seed, purpose, counter, each).get_state()
            torch.get_device_module(each).set_rng_state(state, each)
        yield
