"""The Gaussian prior on the weights, and how held-out entities set its strength.

It is divided by the size of the data, so it is strongest on small data, where a network would
otherwise learn the records by heart. It then weakens while entities in training are hardly likelier
than held-out ones, and grows once they are. First rows and later ones have a strength each.
"""

import torch
from torch import Tensor, nn

from seqwgan.data.spans import ENOUGH_ENTITIES, MIN_ENTITIES
from seqwgan.models.autoregressive.generator import AutoregressiveGenerator

_SMALL_DATA = 2000  # rows; beyond this the prior fades, as there is more to learn
# Linear effects are too simple to hold records, and small data needs them as much as large data
# does. A later row's effects on levels are not so free: they would starve the recurrent layers.
_LINEAR = ("embedding.", "first.effects.", "next.effects.shortcut")
_INHERITED = 100  # times as strong, since those weights are a far better guess than zeros
_LINEAR_SHARE, _SHORTCUT_SHARE = 0.02, 0.2  # a shortcut goes to each component of a mixture
# In nats a value. A first row has a wider gap even without networks, from its many linear effects.
_ALLOWED_GAPS = [0.4, 0.2]
_RATE, _MAX_LOG_FACTOR = 0.25, 1.0  # a far stronger prior would leave no network, and no less gap


def smallness(rows: int) -> float:
    return min(_SMALL_DATA / rows, 1)


class Prior(nn.Module):
    def __init__(
        self,
        generator: AutoregressiveGenerator,
        counts: tuple[int, int],
        held_out: int,
        *,
        is_inherited: bool = False,
    ) -> None:
        """`counts` are of distinct first rows and later rows, and `held_out` is of entities. If
        the generator `is_inherited`, the prior lies about its present weights, and not about 0."""
        super().__init__()
        self.centers = nn.ParameterDict()
        self.log_factors = nn.Buffer(torch.zeros(2))  # that the two strengths have gained
        self._groups: dict[tuple[int | None, float], list[tuple[Tensor, Tensor | None]]] = {}
        for name, weight in generator.named_parameters():
            center = None
            if is_inherited:
                center = self.centers[name.replace(".", "_")] = nn.Parameter(
                    weight.detach().clone(), False
                )
            part = int(not name.startswith("first."))
            share = smallness(counts[part]) / counts[part] * (_INHERITED if is_inherited else 1)
            if name.startswith(_LINEAR):
                self._groups.setdefault((None, share * _LINEAR_SHARE), []).append((weight, center))
            elif "bias" not in name:
                share *= _SHORTCUT_SHARE if name.endswith("shortcut") else 1
                self._groups.setdefault((part, share), []).append((weight, center))
        self.can_adapt = held_out >= MIN_ENTITIES
        self._least = -_MAX_LOG_FACTOR * (held_out >= ENOUGH_ENTITIES)  # a few may mislead

    def penalty(self) -> Tensor:
        terms = []
        for (part, share), weights in self._groups.items():
            x = torch.cat(
                [(x if center is None else x - center).flatten() for x, center in weights]
            )
            size = share * x.dot(x)
            terms.append(size if part is None else size * self.log_factors[part].exp())
        return torch.stack(terms).sum()

    def adapt(self, gaps: Tensor) -> None:
        """`gaps` say how much likelier a value in training is than a held-out one, in nats."""
        excess = (gaps / gaps.new_tensor(_ALLOWED_GAPS) - 1).nan_to_num(0).clamp(-1, 1)
        self.log_factors.add_(_RATE * excess).clamp_(self._least, _MAX_LOG_FACTOR)
