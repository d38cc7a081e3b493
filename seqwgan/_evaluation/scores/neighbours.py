"""What nearest neighbours show: coverage, collapse and copying.

A window that overlaps a real one is nearly a copy of it, so the two never count as neighbours.
Nor do two whole series of one entity.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from seqwgan._evaluation.sets import SequenceSet, shuffled
from seqwgan._evaluation.standardiser import Standardiser
from seqwgan.data.sequences import Sequences

MAX_DIMENSIONS = 2048  # longer sequences are compared at fewer steps
MAX_VALUES = 1 << 26  # in all of the real sequences that are searched
# A near copy is within NEAR times the distance from its original to the next real sequence, and an
# exact one within EXACT. Distances are root mean squares of standardised values.
NEAR, EXACT = 1 / 3, 1e-5
MIN_EXCESS = 1.5  # copies count if they are this many times as common as among real sequences
_NEIGHBOURS, _ROUNDS = 5, 10
_VALUES_AT_ONCE, _CANDIDATES_AT_ONCE = 1 << 19, 2048


class Nearness(NamedTuple):
    """One entry for each sequence. Its match is the nearest training or held-out sequence."""

    distances: Tensor  # to the nearest training sequence, as a root mean square
    is_copy: Tensor  # it lies much nearer to its match than any other real sequence does
    is_exact: Tensor
    is_unique: Tensor  # no other real sequence equals its match
    is_held_out: Tensor  # its match is
    match: Tensor  # which of the searched sequences that is


class Neighbours:
    """Searches the training and held-out sequences."""

    def __init__(
        self, training: Sequences, standardise: Standardiser, max_values: int = MAX_VALUES
    ) -> None:
        self._standardise = standardise
        steps = int(training.lengths.median())
        self.steps = min(steps, max(2, MAX_DIMENSIONS // standardise.width))
        parts = [training] if training.held_out is None else [training, training.held_out]
        self.total, dimensions = sum(map(len, parts)), self.steps * standardise.width
        share = min(1, max_values / dimensions / self.total)
        chosen = [shuffled(len(part))[: max(2, int(share * len(part)))] for part in parts]
        self._training_count, self.searched = len(chosen[0]), sum(map(len, chosen))
        pairs = list(zip(parts, chosen, strict=True))
        self._starts = torch.cat([part.starts[which] for part, which in pairs])
        self._lengths = torch.cat([part.lengths[which] for part, which in pairs])
        self._owners = None
        is_whole = training.whole is not None and len(training.whole.start) == len(training)
        if is_whole and training.spec.has_enough_entities:
            self._owners = torch.cat([part.owners[which] for part, which in pairs])
        self._points, filled = torch.empty(self.searched, dimensions), 0
        size = max(1, _VALUES_AT_ONCE // (int(self._lengths.max()) * standardise.width))
        for part, which in pairs:
            for some in which.split(size):
                self._points[filled : filled + len(some)] = self.points(SequenceSet.of(part, some))
                filled += len(some)

    @property
    def cost(self) -> int:
        """The multiplications that it takes to search for one sequence."""
        return self._points.numel()

    def points(self, sequences: SequenceSet) -> Tensor:
        x = self._standardise(sequences).stretched(self.steps).flatten(1)
        return x / x.shape[1] ** 0.5

    def nearness(self, sequences: SequenceSet, *, is_real: bool = False) -> Nearness:
        """`is_real` says that these are among those searched, and must not find themselves."""
        own = sequences if is_real else None
        points, count = self.points(sequences), self._training_count
        distances, match = self._nearest(points, slice(0, count), own)
        to_held_out, held_out = self._nearest(points, slice(count, self.searched), own)
        is_held_out = to_held_out < distances
        least, match = torch.minimum(distances, to_held_out), held_out.where(is_held_out, match)
        usual, _ = self._nearest(self._points[match], slice(0, self.searched), own, but=match)
        is_copy = (least <= NEAR * usual + EXACT) & usual.isfinite()
        is_exact = is_copy & (least <= EXACT) & (sequences.lengths == self._lengths[match])
        return Nearness(distances, is_copy, is_exact, usual > EXACT, is_held_out, match)

    def _nearest(
        self, points: Tensor, among: slice, own: SequenceSet | None, but: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """The distance and position of the nearest that neither overlaps `own` nor is `but`."""
        best, nearest = torch.full((len(points),), torch.inf), torch.zeros(len(points)).long()
        for start in range(among.start, among.stop, _CANDIDATES_AT_ONCE):
            part = slice(start, min(start + _CANDIDATES_AT_ONCE, among.stop))
            candidates, starts = self._points[part], self._starts[part]
            # The squared distance, less a term that is the same for all candidates.
            rough = torch.addmm(candidates.square().sum(1), points, candidates.T, alpha=-2)
            if own is not None and own.starts is not None:
                overlaps = own.starts[:, None] < starts + self._lengths[part]
                overlaps &= starts < (own.starts + own.lengths)[:, None]
                if self._owners is not None and own.owners is not None:
                    overlaps |= own.owners[:, None] == self._owners[part]
                rough.masked_fill_(overlaps, torch.inf)
            if but is not None and self._owners is not None:
                rough.masked_fill_(self._owners[but, None] == self._owners[part], torch.inf)
            elif but is not None:
                rows = ((part.start <= but) & (but < part.stop)).nonzero()[:, 0]
                rough[rows, but[rows] - start] = torch.inf
            least, index = rough.min(1)
            exact = (points - candidates[index]).norm(dim=1)  # the product loses small distances
            is_nearer = least.isfinite() & (exact < best)
            best, nearest = exact.where(is_nearer, best), (start + index).where(is_nearer, nearest)
        return best, nearest


def coverage(real: Tensor, others: Tensor) -> float:
    """The share of real points with another within their five nearest (Naeem et al. 2020).

    It grows with the number of others, so it is a mean over groups as large as `real`.
    """
    real = real[: len(others)]
    radii = _distances(real, real).kthvalue(min(_NEIGHBOURS + 1, len(real)), 1).values
    groups = [group for group in others.split(len(real)) if len(group) == len(real)][:_ROUNDS]
    covered = [distance_to_nearest(real, group) <= radii + EXACT for group in groups]
    return float(torch.stack(covered).float().mean())


def variety(points: Tensor) -> float:
    """The median distance from a point to the nearest other."""
    return float(_distances(points, points).fill_diagonal_(torch.inf).min(1).values.median())


def distance_to_nearest(points: Tensor, others: Tensor) -> Tensor:
    return _distances(points, others).min(1).values


def _distances(first: Tensor, second: Tensor) -> Tensor:
    return torch.cdist(first.double(), second.double())
