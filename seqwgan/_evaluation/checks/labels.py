"""Whether samples look like their label, and what adding them to the real data does for a class.

Both use a ridge classifier on random convolutions (Dempster et al. 2020), or on an image's pixels.
It needs no tuning, and gives each real sequence a verdict from all the others, so that a class of
ten is enough.
"""

from dataclasses import dataclass

import torch
from scipy import stats
from torch import Tensor
from torch.nn import functional

from seqwgan._evaluation.checks.privacy import SIGNIFICANCE
from seqwgan._evaluation.reference import Reference
from seqwgan._evaluation.sets import SequenceSet

MAX_SEQUENCES = 2000  # on each side
MIN_SKILL = 0.6  # the share of real data's lead over chance that samples must have
_KERNELS, _TAPS, _MAX_STEPS, _AT_ONCE = 48, 9, 256, 256
_PENALTIES, _JITTER = (0.1, 1, 10, 100, 1e3, 1e4), 0.05  # the latter in standard deviations


@dataclass(frozen=True)
class Agreement:
    label: str | None  # None for all classes together
    real: float  # the share that is read as its label
    generated: float
    significant: bool


@dataclass(frozen=True)
class Gain:
    label: str
    real: int  # sequences that the classifier learns from
    added: int
    tested: int
    accuracy: dict[str, float | None]  # with the real ones "alone", and with "samples" or "jitter"


def features_of(data: Reference, sequences: SequenceSet) -> Tensor:
    """Of standardised sequences: how often each convolution is above 0, and its maximum."""
    x = sequences.stretched(min(data.training.spec.steps, _MAX_STEPS)).mT
    if not data.columns:
        return x.flatten(1)
    rng, batches = torch.Generator().manual_seed(0), x.split(_AT_ONCE)
    parts = [functional.adaptive_avg_pool1d(x[:, :64], 4).flatten(1)]
    for dilation in (1 << k for k in range(6) if not k or 6 << k <= x.shape[2]):
        kernels = torch.randn(_KERNELS, x.shape[1], _TAPS, generator=rng) / x.shape[1] ** 0.5
        kernels[_KERNELS // 4 :] -= kernels[_KERNELS // 4 :].mean(2, keepdim=True)
        biases = 0.7 * torch.randn(_KERNELS, generator=rng)
        maps = (functional.conv1d(some, kernels, biases, 1, "same", dilation) for some in batches)
        parts.append(torch.cat([torch.cat(((y > 0).float().mean(2), y.amax(2)), 1) for y in maps]))
    return torch.cat(parts, 1)


class Ridge:
    """Its penalty is chosen by leaving one out. `unseen` are the classes that it then says."""

    def __init__(self, x: Tensor, labels: Tensor, classes: int) -> None:
        self._mean, self._scale = x.mean(0), x.std(0) + 0.01 * x.std(0).mean() + 1e-9
        z, targets = self._inputs(x), functional.one_hot(labels, classes).double()
        left, sizes, right = torch.linalg.svd(z, full_matrices=False)
        self._base = targets.mean(0)
        projected, best = left.T @ (targets - self._base), torch.inf
        for penalty in _PENALTIES:
            kept = sizes**2 / (sizes**2 + penalty)
            rest = (1 - left**2 @ kept - 1 / len(x)).clamp(min=1e-9)  # 1 less the leverage
            errors = (targets - self._base - (left * kept) @ projected) / rest[:, None]
            if (error := float(errors.square().mean())) < best:
                best, self.unseen = error, (targets - errors).argmax(1)
                self._weights = right.T * (sizes / (sizes**2 + penalty)) @ projected

    def _inputs(self, x: Tensor) -> Tensor:
        return ((x - self._mean) / self._scale).double()

    def __call__(self, x: Tensor) -> Tensor:
        return (self._inputs(x) @ self._weights + self._base).argmax(1)


def compare_labels(
    data: Reference, real: SequenceSet, generated: SequenceSet, test: SequenceSet | None
) -> tuple[list[Agreement], list[Gain] | None]:
    """Each class is filled up to twice the largest, as far as the samples go."""
    classes = data.training.spec.classes
    real, generated = (data.standardise(each[:MAX_SEQUENCES]) for each in (real, generated))
    assert real.labels is not None
    assert generated.labels is not None
    ours, theirs = features_of(data, real), features_of(data, generated)
    ridge = Ridge(ours, real.labels, len(classes))
    sides = (real.labels, ridge.unseen), (generated.labels, ridge(theirs))
    found = (_agreement(classes, label, *sides) for label in (None, *range(len(classes))))
    agreements = [each for each in found if each is not None]
    if test is None or test.labels is None:
        return agreements, None

    counts, added, copied = real.labels.bincount(minlength=len(classes)), [], []
    for k, size in enumerate(counts.tolist()):
        added.append((generated.labels == k).nonzero()[: 2 * counts.max() - size, 0][: 100 * size])
        copied.append((real.labels == k).nonzero()[torch.arange(len(added[k])) % max(size, 1), 0])
    copies, rng = real[torch.cat(copied)], torch.Generator().manual_seed(0)
    copies.x.add_(_JITTER * torch.randn(copies.x.shape, generator=rng))
    more = {"samples": theirs[torch.cat(added)]}
    more["jitter"] = features_of(data, copies) if len(copies) else ours[:0]
    labels = torch.cat((real.labels, real.labels[torch.cat(copied)]))
    ridges = {name: Ridge(torch.cat((ours, x)), labels, len(classes)) for name, x in more.items()}
    truth = test.labels[:MAX_SEQUENCES]
    tested = features_of(data, data.standardise(test[:MAX_SEQUENCES]))
    said = {name: each(tested) for name, each in ({"alone": ridge} | ridges).items()}
    gains = []
    for k, name in enumerate(classes):
        count = int((truth == k).sum())
        hits = {way: int((own[truth == k] == k).sum()) for way, own in said.items()}
        accuracy = {way: own / count if count else None for way, own in hits.items()}
        gains.append(Gain(name, int(counts[k]), len(added[k]), count, accuracy))
    return agreements, gains


def _agreement(
    classes: list[str], label: int | None, *sides: tuple[Tensor, Tensor]
) -> Agreement | None:
    """Each side is labels, and what the classifier says. Chance is what shuffled labels get."""
    table, leads = [], []
    for labels, said in sides:
        chosen = labels >= 0 if label is None else labels == label
        if not chosen.any():
            return None
        is_right = (said == labels)[chosen]
        chance = (said.bincount(minlength=len(classes)) / len(said))[labels[chosen]].mean()
        table.append([int(is_right.sum()), int((~is_right).sum())])
        leads.append(float(is_right.double().mean() - chance))
    name, tests = (None, 1) if label is None else (classes[label], len(classes))
    is_sure = stats.fisher_exact(table, alternative="greater").pvalue * tests < SIGNIFICANCE
    real, generated = (right / (right + wrong) for right, wrong in table)
    return Agreement(name, real, generated, bool(is_sure and leads[1] < MIN_SKILL * leads[0]))
