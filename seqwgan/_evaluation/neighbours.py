"""What nearest neighbours show: coverage, collapse and copying.

Windows that share rows are near copies of each other, so they never count as neighbours.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from seqwgan._evaluation.sets import Set, shuffled
from seqwgan.data._sequences import Sequences

QUERIES = 1000
_NEIGHBOURS, _ROUNDS = 5, 10
_VALUES_AT_ONCE = 1 << 22
_NEAR = 1 / 3


class Nearness(NamedTuple):
    distances: Tensor  # from each sequence to its nearest training one, as a root mean square
    copies: float  # the share that lie much nearer to it than any other training sequence does


class Neighbours:
    def __init__(self, training: Sequences) -> None:
        self._training, self._steps = training, int(training.lengths.median())

    def points(self, sequences: Set) -> Tensor:
        x = sequences.stretched(self._steps).flatten(1)
        return x / x.shape[1] ** 0.5

    def apart(self, most: int) -> Tensor:
        """Training sequences that share no row, in a random order."""
        chosen, free = [], 0
        spans = zip(self._training.starts.tolist(), self._training.lengths.tolist(), strict=True)
        for index, (start, length) in enumerate(spans):
            if start >= free:
                chosen.append(index)
                free = start + length
        return torch.tensor(chosen)[shuffled(len(chosen))[:most]]

    def nearness(self, sequences: Set, own: Tensor | None = None) -> Nearness:
        """`own` says which training sequences these are, if they are."""
        avoided = [] if own is None else [own]
        distances, nearest = self._nearest(self.points(sequences), avoided)
        found = self.points(Set.of(self._training, nearest))
        usual, _ = self._nearest(found, [*avoided, nearest])
        is_copy = (distances <= _NEAR * usual + 1e-5) & usual.isfinite()
        return Nearness(distances, float(is_copy.float().mean()))

    def _nearest(self, points: Tensor, avoided: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        data, ends = self._training, self._training.starts + self._training.lengths
        best, nearest = torch.full((len(points),), torch.inf), torch.zeros(len(points)).long()
        size = int(data.lengths.max()) * data.spec.features
        for part in torch.arange(len(data)).split(max(1, min(4096, _VALUES_AT_ONCE // size))):
            candidates = self.points(Set.of(data, part))
            distances = torch.cdist(points, candidates)
            for own in avoided:
                overlap = (data.starts[own, None] < ends[part]) & (
                    data.starts[part] < ends[own, None]
                )
                distances[overlap] = torch.inf
            rough, index = distances.min(1)
            exact = (points - candidates[index]).norm(dim=1)  # cdist loses small distances
            is_nearer = rough.isfinite() & (exact < best)
            best, nearest = exact.where(is_nearer, best), part[index].where(is_nearer, nearest)
        return best, nearest


def coverage(real: Tensor, others: Tensor) -> float:
    """The share of real points with another within their five nearest (Naeem et al. 2020).

    It grows with the number of others, so it is a mean over groups as large as `real`.
    """
    real = real[: len(others)]
    radii = _distances(real, real).kthvalue(min(_NEIGHBOURS + 1, len(real)), 1).values
    groups = [group for group in others.split(len(real)) if len(group) == len(real)][:_ROUNDS]
    covered = [_distances(real, group).min(1).values <= radii for group in groups]
    return float(torch.stack(covered).float().mean())


def variety(points: Tensor) -> float:
    """The median distance from a point to the nearest other."""
    return float(_distances(points, points).fill_diagonal_(torch.inf).min(1).values.median())


def _distances(first: Tensor, second: Tensor) -> Tensor:
    return torch.cdist(first.double(), second.double())
