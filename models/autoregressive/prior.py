"""The Gaussian prior on the weights, and how held-out entities set its strength.

It is divided by the size of the data, so it is strongest on small data, where a network would
otherwise learn the records by heart. First rows and later ones have a strength each.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from seqwgan.data.sharing import MIN_ENTITIES, is_crowd
from seqwgan.models.autoregressive.generator import AutoregressiveGenerator

_LINEAR_SHARE = 0.02
_SMALL_DATA = 2000  # rows; beyond this the prior and dropout fade, as there is more to learn
_RATE, _MAX_LOG_FACTOR = 0.15, 4.0


def smallness(rows: int) -> float:
    return min(_SMALL_DATA / rows, 1)


class Prior:
    """Linear effects of the conditions, of earlier columns and of the last row are nearly free.

    They are too simple to hold records, and small data needs them as much as large data does.
    """

    def __init__(
        self, generator: AutoregressiveGenerator, counts: tuple[int, int], held_out: int
    ) -> None:
        """`counts` are of distinct first rows and later rows, and `held_out` is of entities."""
        self._factors, self._shares = generator.prior_factors, [smallness(n) / n for n in counts]
        self._networks: tuple[list[Tensor], ...] = ([], [])
        self._linear: tuple[list[Tensor], ...] = ([], [])
        for name, weight in generator.named_parameters():
            is_linear = name.startswith(("embedding.", "position.")) or name.endswith("shortcut")
            if "bias" not in name:
                groups = self._linear if is_linear else self._networks
                groups[not name.startswith("first.")].append(weight)
        self.can_adapt = held_out >= MIN_ENTITIES
        self._least = -_MAX_LOG_FACTOR if is_crowd(held_out) else 0  # a few may mislead by chance

    def penalty(self) -> Tensor:
        parts = zip(self._shares, self._factors.exp(), self._networks, self._linear, strict=True)
        return torch.stack(
            [
                share * (factor * _size(network) + _LINEAR_SHARE * _size(linear))
                for share, factor, network, linear in parts
            ]
        ).sum()

    def adapt(self, training: Sequence[Tensor], held_out: Sequence[Tensor], weight: float) -> None:
        """From each side's losses of first rows and of later ones, and the `penalty`'s weight.

        It comes to rest where the networks are as sure of new entities as they should be: where
        the held-out loss would neither gain nor lose from smaller weights. The training loss is
        taken off, with the penalty, since their slope is zero but for the optimiser's own noise.
        """
        for k, weights in enumerate(self._networks):
            if held_out[k].requires_grad:
                penalty = weight * self._shares[k] * self._factors[k].exp() * _size(weights)
                grads = torch.autograd.grad(held_out[k] - training[k] - penalty, weights)
                slope = torch.stack(
                    [(g * w).sum() for g, w in zip(grads, weights, strict=True)]
                ).sum()
                self._factors[k] += _RATE * slope.detach().nan_to_num(0).sign()
        self._factors.clamp_(self._least, _MAX_LOG_FACTOR)


def _size(weights: list[Tensor]) -> Tensor:
    return torch.stack([weight.square().sum() for weight in weights]).sum()
