"""What noisy sums cost together, by Opacus's PRV accountant (Gopi et al. 2021)."""

import dataclasses
import functools
import math
import warnings
from collections.abc import Iterable

from seqwgan._errors import UserError

_ERROR = 0.01  # of the accountant, as a share of the epsilon in question. It errs upwards.


@dataclasses.dataclass(frozen=True)
class Charge:
    """So many sums, each over a Poisson sample of the entities."""

    noise: float  # its standard deviation, over the most that one entity adds
    rate: float
    count: int
    epsilon: float = 0.0  # these two are spent on top, and add up plainly
    delta: float = 0.0


def epsilon_of(charges: Iterable[Charge], delta: float, about: float) -> float:
    """An upper bound. `about` is its rough size, which sets the precision."""
    spent = sorted(dataclasses.astuple(each) for each in charges if each.count)
    plain_epsilon, plain_delta = (sum(each[k] for each in spent) for k in (3, 4))
    history = tuple(each[:3] for each in spent)
    if plain_delta >= delta:
        return math.inf
    return plain_epsilon + _composed(history, delta - plain_delta, _ERROR * about) if spent else 0.0


@functools.lru_cache
def _composed(history: tuple[tuple[float, float, int], ...], delta: float, error: float) -> float:
    try:
        from opacus.accountants import PRVAccountant  # noqa: PLC0415 (an extra)
    except ModuleNotFoundError:
        raise UserError(
            "privacy.epsilon needs Opacus. Install seqwgan with its [privacy] extra."
        ) from None
    accountant = PRVAccountant()
    accountant.history = list(history)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about the logarithm of 0, for a rate of 1
        found = float(accountant.get_epsilon(delta, eps_error=error))
    return max(found, 0.0) if math.isfinite(found) else math.inf


def precision_of(epsilon: float, delta: float) -> float:
    """1/s^2 of the one Gaussian sum that would cost this much (Balle and Wang 2018)."""
    from scipy import optimize, special  # noqa: PLC0415 (slow to import)

    def excess(mu: float) -> float:
        tail = math.exp(epsilon + special.log_ndtr(-epsilon / mu - mu / 2))
        return special.ndtr(-epsilon / mu + mu / 2) - tail - delta

    return optimize.brentq(excess, 1e-9, 100) ** 2


def least_noise(
    spent: list[Charge], rate: float, count: int, epsilon: float, delta: float, most: float
) -> float | None:
    """To within 0.5%, for so many more sums. None if even the `most` is too little."""

    def is_enough(noise: float) -> bool:
        return epsilon_of([*spent, Charge(noise, rate, count)], delta, epsilon) <= epsilon

    if not is_enough(most):
        return None
    # By the central limit theorem. The accountant is slow for a noise that is far too small.
    high = math.log1p(precision_of(epsilon, delta) / (rate**2 * count)) ** -0.5
    while not is_enough(high):
        high = min(1.3 * high, most)
    while is_enough(low := high / 1.3):
        high = low
    for _ in range(6):
        middle = math.sqrt(low * high)
        low, high = (low, middle) if is_enough(middle) else (middle, high)
    return high
