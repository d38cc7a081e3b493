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


def stream(
    seed: int, purpose: Purpose, counter: int = 0, device: torch.device | str = "cpu"
) -> torch.Generator:
    entropy = np.random.SeedSequence(seed, spawn_key=(purpose, counter))
    return torch.Generator(device).manual_seed(int(entropy.generate_state(1, np.uint64)[0]))


@contextlib.contextmanager
def seeded_weights(seed: int) -> Iterator[None]:
    """torch initialises modules from its global generator. This borrows it and gives it back."""
    with torch.random.fork_rng(devices=[]):
        torch.set_rng_state(stream(seed, Purpose.WEIGHTS).get_state())
        yield
