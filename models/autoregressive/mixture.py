"""The distribution of a number: logistic components, point masses, and a blank.

Tensors are (columns, ..., rows), so that sums over components run along whole rows of memory.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import hardtanh, threshold

from seqwgan.models.autoregressive.grid import FAR

IMPOSSIBLE = -1e4  # a log-probability; it is finite so that no gradient is NaN
_MIN_EXPONENT = -30  # lower ones lead to denormal numbers, which are very slow on a CPU


class Mixture(NamedTuple):
    logits: Tensor  # (C, K + A + 1, N): the components, the point masses, and a blank
    means: Tensor  # (C, K, N)
    log_scales: Tensor  # (C, K, N)
    masses: Tensor  # (C, A, N)
    lower: Tensor  # (C, 1, N): what falls beyond a bound lands on it
    upper: Tensor
    margin: Tensor  # (C, 1, 1): values that are this close count as equal

    def log_prob(self, x: Tensor, blank: Tensor, low: Tensor, high: Tensor) -> Tensor:
        """Of `x`, whose cell is from `low` to `high`, or of a blank. (C, 1, N) to (C, N)."""
        low = torch.where(x - self.margin <= self.lower, -FAR, low)
        high = torch.where(x + self.margin >= self.upper, FAR, high)
        rate = (-self.log_scales).exp()
        above, below = (high - self.means) * rate, (self.means - low) * rate
        # This is log(sigmoid(above) - sigmoid(-below)), in a form that is exact for narrow and far
        # cells. It avoids logsigmoid and expm1, which are 30 times as slow as a sigmoid, and clamp,
        # whose gradient is as much slower than hardtanh's.
        half = hardtanh((high - low) / 2 * rate, 1e-12, -_MIN_EXPONENT).tanh()
        sides = [hardtanh(x, _MIN_EXPONENT, -_MIN_EXPONENT).sigmoid() for x in (above, below)]
        cells = (sides[0] * sides[1] * 2 * half / (1 + half)).log()
        cells = cells - (_MIN_EXPONENT - above).relu() - (_MIN_EXPONENT - below).relu()
        points = torch.cat((((x - self.masses).abs() <= self.margin) & ~blank, blank), 1)
        each = torch.cat((cells + IMPOSSIBLE * blank, IMPOSSIBLE * ~points), 1)
        return _log_sum_exp(self.logits + each) - _log_sum_exp(self.logits)

    def draw(self, choice: Tensor, spread: Tensor) -> tuple[Tensor, Tensor]:
        """From standard logistic noise: values, and the option that each came from."""
        chosen = pick(self.logits, choice)
        options = torch.cat((self.means + self.log_scales.exp() * spread, self.masses), 1)
        return options.gather(1, chosen.clamp(max=options.shape[1] - 1)), chosen


def _log_sum_exp(x: Tensor) -> Tensor:
    top = x.detach().amax(1, keepdim=True)
    return threshold(x - top, _MIN_EXPONENT, _MIN_EXPONENT).exp().sum(1).log() + top[:, 0]


def logistic(normal: Tensor) -> Tensor:
    """Standard normal noise to standard logistic noise, within 0.0002 in probability."""
    normal = normal.clamp(-4, 4)
    return normal * (1.5976 + 0.070566 * normal.square())


def pick(logits: Tensor, noise: Tensor) -> Tensor:
    """Draws along axis 1 of (C, options, N), from standard logistic noise (C, 1, N)."""
    ends = logits.softmax(1).cumsum(1)
    return (ends < noise.sigmoid() * ends[:, -1:]).sum(1, keepdim=True)
