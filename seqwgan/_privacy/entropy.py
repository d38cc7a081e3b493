"""Randomness that no seed can repeat. Whoever could repeat the noise could subtract it.

The bytes are from OpenSSL's cryptographic generator, which the system's entropy seeds.
"""

import math
from ssl import RAND_bytes

import numpy as np
import torch
from torch import Tensor

_TWISTER = slice(24, 24 + 8 * 624)  # of a CPU generator's state: 32 bits in every 8 bytes


def _integers(count: int) -> Tensor:
    return torch.from_numpy(np.frombuffer(RAND_bytes(8 * count), np.int64).copy())


def uniform(count: int) -> Tensor:
    """Above 0 and at most 1, in float64, and finer near 0."""
    return (_integers(count) & (2**63 - 1)).double().add_(0.5).mul_(2.0**-63)


def normal(*shape: int) -> Tensor:
    """By the method of Box and Muller, in float64. It reaches 9 standard deviations."""
    half = (math.prod(shape) + 1) // 2
    radius, angle = uniform(half).log_().mul_(-2).sqrt_(), uniform(half).mul_(2 * math.pi)
    pairs = torch.stack((angle.cos(), angle.sin_())).mul_(radius)
    return pairs.flatten()[: math.prod(shape)].view(shape)


def laplace() -> float:
    return float(uniform(2).log().diff())


def poisson_sample(count: int, rate: float) -> Tensor:
    """Each of so many indices, by itself, with that chance."""
    return (uniform(count) <= rate).nonzero()[:, 0]


def generator(device: torch.device) -> torch.Generator:
    """A seed sets only 32 bits of a CPU generator, which could be searched, so its state is set."""
    rng = torch.Generator(device).manual_seed(int(_integers(1)))
    if device.type == "cpu":
        state = rng.get_state()
        state[_TWISTER] = (_integers(624) & (2**32 - 1)).view(torch.uint8)
        rng.set_state(state)
    return rng
