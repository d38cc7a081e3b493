"""The Gaussian prior on the weights, and how held-out entities set its strength.

It is divided by the size of the data, so it is strongest on small data, where a network would
otherwise learn the records by heart. First rows and later ones have a strength each.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from seqwgan.data.sharing import MIN_ENTITIES, is_crowd
from seqwgan.models.autoregressive.generator import AutoregressiveGenerator

_NETWORKS, _LEVELS, _LINEAR = range(3)
_LINEAR_SHARE = 0.02
_SMALL_DATA = 2000  # rows; beyond this the prior and dropout fade, as there is more to learn
_RATE, _MAX_LOG_FACTOR = 0.15, 4.0


def smallness(rows: int) -> float:
    return min(_SMALL_DATA / rows, 1)


class Prior:
    """Linear effects of the conditions, of earlier columns and of the last row are nearly free.

    They are too simple to hold records, and small data needs them as much as large data does.
    Those on categories' levels can be thousands, so they only start out so. The generator keeps
    the logs of the factors: for first and later rows, each of its networks and of those effects.
    """

    def __init__(
        self, generator: AutoregressiveGenerator, counts: tuple[int, int], held_out: int
    ) -> None:
        """`counts` are of distinct first rows and later rows, and `held_out` is of entities."""
        self._factors, self._shares = generator.prior_factors, [smallness(n) / n for n in counts]
        self._groups: dict[tuple[int, int], list[Tensor]] = {}
        for name, weight in generator.named_parameters():
            is_linear = name.startswith(("embedding.", "position.")) or name.endswith("shortcut")
            kind = _LEVELS if name.endswith("on_level") else _LINEAR if is_linear else _NETWORKS
            if "bias" not in name and weight.numel():
                self._groups.setdefault((int(not name.startswith("first.")), kind), []).append(
                    weight
                )
        self.can_adapt = held_out >= MIN_ENTITIES
        self._least = -_MAX_LOG_FACTOR if is_crowd(held_out) else 0  # a few may mislead by chance

    def penalty(self) -> Tensor:
        return torch.stack([self._penalty(*group) for group in self._groups]).sum()

    def _penalty(self, part: int, kind: int) -> Tensor:
        size = torch.stack([weight.square().sum() for weight in self._groups[part, kind]]).sum()
        size = size if kind == _LINEAR else size * self._factors[part, kind].exp()
        return self._shares[part] * (1 if kind == _NETWORKS else _LINEAR_SHARE) * size

    def adapt(self, training: Sequence[Tensor], held_out: Sequence[Tensor], weight: float) -> None:
        """From each side's losses of first rows and of later ones, and the `penalty`'s weight.

        It comes to rest where the model is as sure of new entities as it should be: where the
        held-out loss would neither gain nor lose from smaller weights. The training loss is taken
        off, with the penalty, since their slope is zero but for the optimiser's own noise.
        """
        for part in (part for part in range(2) if held_out[part].requires_grad):
            kinds = [kind for kind in (_NETWORKS, _LEVELS) if (part, kind) in self._groups]
            weights = [each for kind in kinds for each in self._groups[part, kind]]
            grads = iter(
                torch.autograd.grad(
                    held_out[part] - training[part], weights, materialize_grads=True
                )
            )
            with torch.no_grad():
                for kind in kinds:
                    slopes = [(next(grads) * each).sum() for each in self._groups[part, kind]]
                    slope = torch.stack(slopes).sum() - 2 * weight * self._penalty(part, kind)
                    self._factors[part, kind] += _RATE * slope.nan_to_num(0).sign()
        self._factors.clamp_(self._least, _MAX_LOG_FACTOR)
