"""Privacy: copies of real sequences among the samples, and a membership test.

They run on whole sequences, and on static columns alone. Passing them is no guarantee of privacy.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy import stats
from sklearn.metrics import roc_auc_score
from torch import Tensor

from seqwgan._evaluation.scores.neighbours import (
    MIN_EXCESS,
    Nearness,
    Neighbours,
    distance_to_nearest,
)
from seqwgan._evaluation.sets import SequenceSet

SIGNIFICANCE = 0.002  # the p-value below which copies or membership raise a warning
MIN_MEMBERSHIP_AUC = 0.55  # for a warning; chance is 0.5
# With more in a column, and no near copies among real sequences, one exact copy is a warning.
MIN_DISTINCT_VALUES = 100
_EVENTS_PER_WINDOW = 2  # how many overlapping windows of one length count as separate evidence


@dataclass(frozen=True)
class Copies:
    """Only copies of a sequence with no twin in the data count: a dry week belongs to no one."""

    checked: int
    exact: int
    near: int  # not exact
    of_held_out: int  # of both kinds; the others copy training sequences
    expected: float  # of both kinds, at the rate at which real sequences resemble each other
    p_value: float
    most_by_chance: float  # at the highest rate that so few real sequences leave possible

    @property
    def significant(self) -> bool:
        return self.p_value < SIGNIFICANCE


@dataclass(frozen=True)
class Membership:
    auc: float  # 0.5 is chance
    error: float
    conclusive: bool  # False if the two groups may differ for other reasons, such as drift

    @property
    def significant(self) -> bool:
        return self.conclusive and self.auc > 0.5 + self._margin

    @property
    def could_tell(self) -> bool:
        """Whether a generator that copies would have been caught."""
        return self.conclusive and self._margin < 0.5

    @property
    def _margin(self) -> float:
        return max(float(stats.norm.isf(SIGNIFICANCE)) * self.error, MIN_MEMBERSHIP_AUC - 0.5)


def count_copies(
    samples: SequenceSet, found: Nearness, real: SequenceSet, usual: Nearness
) -> Copies:
    """`found` is of the samples, and `usual` of training sequences against the rest of the data."""
    exact = [each.is_exact & each.is_unique for each in (found, usual)]
    either = [each.is_copy & each.is_unique for each in (found, usual)]
    weights = [min(1, _EVENTS_PER_WINDOW * each.separate() / len(each)) for each in (samples, real)]
    p_value = min(2 * _excess_p_value(each, weights) for each in (exact, either))
    # Where no two real sequences of measurements are equal, no sample equals one by chance.
    if exact[0].any() and not usual.is_copy.any() and _is_continuous(real):
        p_value = 0.0
    return Copies(
        checked=len(samples),
        exact=int(exact[0].sum()),
        near=int((either[0] & ~exact[0]).sum()),
        of_held_out=int((either[0] & found.is_held_out).sum()),
        expected=len(samples) * float(either[1].float().mean()),
        p_value=min(p_value, 1.0),
        most_by_chance=len(samples) * _highest_rate(either[1], weights[1]),
    )


def against_held_out(copies: Copies, found: Nearness, training_share: float) -> Copies:
    """Short strings recur by right, as words do. Held-out ones show how often."""
    if not copies.of_held_out:
        return copies
    is_copy, odds = found.is_copy & found.is_unique, training_share / (1 - training_share)
    seen = len(found.match[is_copy & ~found.is_held_out].unique())
    total = len(found.match[is_copy].unique())
    p_value = stats.binom.sf(seen - 1, total, MIN_EXCESS * odds / (MIN_EXCESS * odds + 1))
    expected, p_value = copies.of_held_out * (1 + odds), max(copies.p_value, float(p_value))
    return replace(copies, expected=expected, most_by_chance=MIN_EXCESS * expected, p_value=p_value)


def membership(
    neighbours: Neighbours,
    samples: SequenceSet,
    members: SequenceSet,
    others: SequenceSet,
    *,
    conclusive: bool,
) -> Membership:
    """How well the distance to the nearest sample tells training sequences from unseen ones.

    If the test is `conclusive`, the two are of different entities, and each entity counts once.
    """
    points = neighbours.points(samples)
    near, far = (distance_to_nearest(neighbours.points(s), points) for s in (members, others))
    a, b = members.separate(), others.separate()
    if conclusive:
        near, far = _by_owner(near, members), _by_owner(far, others)
        a, b = len(near), len(far)
    auc = float(roc_auc_score(np.repeat([0, 1], [len(near), len(far)]), torch.cat((near, far))))
    return Membership(auc, math.sqrt((a + b + 1) / (12 * a * b)), conclusive)


def _by_owner(distances: Tensor, sequences: SequenceSet) -> Tensor:
    assert sequences.owners is not None
    _, owners = sequences.owners.unique(return_inverse=True)
    return owners.bincount(distances) / owners.bincount()


def _excess_p_value(is_copy: list[Tensor], weights: list[float]) -> float:
    """Fisher's exact test that copies are commoner among the samples, which come first."""
    ours, theirs = (float(each.float().mean()) for each in is_copy)
    if ours <= MIN_EXCESS * theirs:
        return 1.0
    table = [
        [round(weight * int(each.sum())), round(weight * int((~each).sum()))]
        for each, weight in zip(is_copy, weights, strict=True)
    ]
    return float(stats.fisher_exact(table, alternative="greater").pvalue)


def _highest_rate(is_copy: Tensor, weight: float) -> float:
    copies, others = (weight * int(each.sum()) for each in (is_copy, ~is_copy))
    return min(MIN_EXCESS * float(stats.beta.isf(SIGNIFICANCE, copies + 1, max(others, 1))), 1)


def _is_continuous(real: SequenceSet) -> bool:
    rows = real.rows().numpy()
    return real.x.shape[1] > 1 and any(len(np.unique(c)) > MIN_DISTINCT_VALUES for c in rows.T)
