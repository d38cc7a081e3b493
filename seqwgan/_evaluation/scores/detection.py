"""Detection: how well boosted trees tell real sequences from generated ones.

The score is the held-out accuracy less 0.5. So 0 is chance, and 0.5 means always caught. It is
clearly negative for a copier, whose copies teach the trees that held-out originals are generated.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch

from seqwgan._evaluation.scores.features import Array, Features, Summariser
from seqwgan._evaluation.sets import SequenceSet

MAX_SEQUENCES, MIN_SEQUENCES = 6000, 8  # on each side
FOLDS = 4
ROUNDS = {"windows": 100, "entities": 60, "images": 100}
MAX_GIVEAWAYS = 5
MAX_FINE_FEATURES, COARSE_BINS = 1000, 31  # with more features, the trees try fewer thresholds
_BLANK = 1e30  # in place of a feature that a sequence lacks, it ranks above all values
# The 10th, 50th and 90th percentile are means over these bands, so that none is one record's.
_BANDS = np.linspace((0.02, 0.42, 0.82), (0.18, 0.58, 0.98), 9).T
MIN_ENTITIES_IN_BANDS = 30


class TooFewError(ValueError):
    """There are too few separate sequences to train a classifier and test it on others."""


class Side(NamedTuple):
    """The real or the generated sequences, as the classifier sees them."""

    features: Features
    labels: Array | None
    blocks: Array  # sequences in different blocks share no row

    def select(self, which: Array) -> "Side":
        features = self.features._replace(values=self.features.values[which])
        labels = None if self.labels is None else self.labels[which]
        return Side(features, labels, self.blocks[which])

    def with_labels(self) -> "Side":
        values, names = self.features
        values = np.c_[values, self.labels].astype(np.float32)
        return self._replace(features=Features(values, [*names, ("", "label")]))


@dataclass(frozen=True)
class Giveaway:
    column: str
    statistic: str
    score: float  # the detection that the best threshold on this one feature reaches
    direction: str  # how the samples differ: "higher", "lower", "more varied" or "less varied"
    real: list[float]  # its 10th, 50th and 90th percentile
    generated: list[float]


@dataclass(frozen=True)
class Detection:
    score: float
    error: float  # the standard error of the score
    count: int  # sequences on each side
    giveaways: list[Giveaway]


class Detector:
    """Holds the features of the real sequences, to judge any number of samples against."""

    def __init__(
        self, real: SequenceSet, summarise: Summariser, count: int = MAX_SEQUENCES, seed: int = 0
    ) -> None:
        """`real` is in a random order, and up to `count` of it is used."""
        self._summarise, self._count, self._seed = summarise, count, seed
        self._real = self._side(real, 2 * seed)
        self.count, self.width = self._real.features.values.shape
        self.trees = {"max_iter": ROUNDS[summarise.kind]}
        if self.width > MAX_FINE_FEATURES:
            self.trees["max_bins"] = COARSE_BINS

    def __call__(self, generated: SequenceSet, tested_folds: int = FOLDS) -> Detection:
        """`generated` is in a random order."""
        sides = self._real, self._side(generated, 2 * self._seed + 1)
        found = detect(*sides, tested_folds, self._seed, self.trees)
        return replace(found, giveaways=list(map(self._in_data_units, found.giveaways)))

    def soft_score(self, generated: SequenceSet, tested_folds: int, trees: dict[str, Any]) -> float:
        """The mean probability that these trees give to the right side, less 0.5."""
        side = self._side(generated, 2 * self._seed + 1)
        sides, folds = _balanced_folds(self._real, side, self._seed)
        return float(np.nanmean(_confidence(sides, folds, tested_folds, self._seed, trees)) - 0.5)

    def _in_data_units(self, each: Giveaway) -> Giveaway:
        """Rounded to a hundredth of a deviation or so."""
        center, scale = self._summarise.units_of(each.column, each.statistic)
        real, generated = (
            [round(center + scale * x, 2 - math.floor(math.log10(scale))) + 0.0 for x in side]
            for side in (each.real, each.generated)
        )
        return replace(each, real=real, generated=generated)

    def against_itself(self, tested_folds: int = FOLDS) -> Detection:
        """Between two random halves of the real sequences, which share no row."""
        blocks = self._real.blocks
        found = np.random.default_rng(self._seed).permutation(np.unique(blocks))
        is_first = np.isin(blocks, found[::2])
        sides = self._real.select(is_first), self._real.select(~is_first)
        return detect(*sides, tested_folds, self._seed, self.trees)

    def _side(self, sequences: SequenceSet, seed: int) -> Side:
        blocks = sequences.blocks()
        which = np.flatnonzero(blocks >= 0)[: self._count]
        chosen = sequences[torch.from_numpy(which)]
        labels = None if chosen.labels is None else chosen.labels.numpy()
        features = self._summarise(chosen.x.numpy(), chosen.lengths.numpy(), seed)
        return Side(features, labels, blocks[which])


def can_split(sequences: SequenceSet) -> bool:
    """Whether there are enough to train on some blocks and test on others."""
    blocks = sequences.blocks()
    return bool((blocks >= 0).sum() >= MIN_SEQUENCES and blocks.max() + 1 >= FOLDS)


def detect(
    real: Side, generated: Side, tested_folds: int, seed: int, trees: dict[str, Any]
) -> Detection:
    """`trees` are arguments of scikit-learn's classifier."""
    sides, folds = _balanced_folds(real, generated, seed)
    confidence = _confidence(sides, folds, tested_folds, seed, trees)
    is_tested = ~np.isnan(confidence[0])
    is_right = (np.sign(confidence[:, is_tested] - 0.5) + 1) / 2  # a tie counts as half
    variance = sum(map(_variance_of_mean, is_right, [side.blocks[is_tested] for side in sides]))
    # Folds train on each other's test sequences, which can double the variance.
    error = math.sqrt(variance / 4 * (1 + (len(set(folds[is_tested])) - 1) / (FOLDS - 1)))
    giveaways = _giveaways(*(side.features for side in sides))
    return Detection(float(is_right.mean() - 0.5), error, len(folds), giveaways)


def _dealt(blocks: Array, rng: np.random.Generator) -> Array:
    """Deals neighbouring blocks to different folds, so that each fold spans all of a series."""
    found, numbers = np.unique(blocks, return_inverse=True)
    rounds = np.tile(np.arange(FOLDS), (len(found) // FOLDS + 1, 1))
    return rng.permuted(rounds, axis=1).ravel()[numbers]


def _balanced_folds(real: Side, generated: Side, seed: int) -> tuple[list[Side], Array]:
    """As many of one side as of the other in every fold, and the fold of each pair."""
    if real.labels is not None and generated.labels is not None:
        real, generated = real.with_labels(), generated.with_labels()
    rng = np.random.default_rng(seed)
    sides, folds = (real, generated), [_dealt(real.blocks, rng)]
    if len(np.unique(generated.blocks)) == len(generated.blocks):  # any sample fits in any fold
        folds.append(folds[0][: len(generated.blocks)])
    else:
        folds.append(_dealt(generated.blocks, rng))
    sizes = np.minimum(*(np.bincount(each, minlength=FOLDS) for each in folds))
    if sizes.sum() < MIN_SEQUENCES or np.count_nonzero(sizes) < 2:
        raise TooFewError(
            f"Detection needs {MIN_SEQUENCES} real and {MIN_SEQUENCES} generated sequences, and "
            "some of each that share no row with the rest."
        )
    chosen = [
        np.concatenate([np.flatnonzero(each == k)[:size] for k, size in enumerate(sizes)])
        for each in folds
    ]
    selected = [side.select(which) for side, which in zip(sides, chosen, strict=True)]
    return selected, np.repeat(np.arange(FOLDS), sizes)


def _confidence(
    sides: list[Side], folds: Array, tested_folds: int, seed: int, trees: dict[str, Any]
) -> Array:
    """The probability that trees give to the right side, (2, N), without having seen its fold.

    It is NaN in the folds that are not tested.
    """
    from sklearn.ensemble import HistGradientBoostingClassifier  # noqa: PLC0415 (slow to import)
    from threadpoolctl import threadpool_limits  # noqa: PLC0415

    x, said = np.stack([side.features.values for side in sides]), np.full((2, len(folds)), np.nan)
    # Trees this small gain little from threads, and lose much when other work shares the cores.
    with threadpool_limits(1, "openmp"):
        for fold in np.unique(folds)[:tested_folds]:
            known, unseen = (np.concatenate(x[:, rows]) for rows in (folds != fold, folds == fold))
            varies = np.fmin.reduce(known) < np.fmax.reduce(known)
            varies |= np.isnan(known).any(0) & ~np.isnan(known).all(0)
            if not varies.any():
                said[:, folds == fold] = 0.5
                continue
            leaf = min(20, max(2, len(known) // 10))  # the default of 20 cannot split tiny sets
            model = HistGradientBoostingClassifier(
                early_stopping=False, min_samples_leaf=leaf, random_state=seed, **trees
            )
            model.fit(known[:, varies], np.repeat([False, True], len(known) // 2))
            said[:, folds == fold] = model.predict_proba(unseen[:, varies])[:, 1].reshape(2, -1)
    return np.stack((1 - said[0], said[1]))


def _variance_of_mean(values: Array, blocks: Array) -> float:
    """Windows of one block tend to agree, so each block counts as one observation."""
    _, numbers = np.unique(blocks, return_inverse=True)
    sums = np.bincount(numbers, values - values.mean())
    return float((sums**2).sum() / len(values) ** 2 * len(sums) / max(len(sums) - 1, 1))


def _giveaways(real: Features, generated: Features) -> list[Giveaway]:
    """The features whose distributions differ most, by the Kolmogorov-Smirnov distance."""
    from scipy.stats import ks_2samp  # noqa: PLC0415 (slow to import)

    ours, theirs = (np.nan_to_num(each.values, nan=_BLANK).T for each in (real, generated))
    scores = ks_2samp(ours, theirs, method="asymp", axis=1).statistic / 2

    found = []
    for k in np.argsort(-scores, kind="stable")[: min(MAX_GIVEAWAYS, np.count_nonzero(scores))]:
        how = _direction(ours[k], theirs[k]), _bands(ours[k]), _bands(theirs[k])
        column, statistic = real.names[k]
        found.append(Giveaway(column, statistic, float(scores[k]), *how))
    return found


def _bands(cells: Array) -> list[float]:
    given = cells[cells != np.float32(_BLANK)]
    return np.quantile(given, _BANDS).mean(1).tolist() if len(given) else []


def _direction(real: Array, generated: Array) -> str:
    ordered = np.sort(real)
    real_ranks, ranks = (
        (ordered.searchsorted(x, "left") + ordered.searchsorted(x, "right")) / (2 * len(real)) - 0.5
        for x in (real, generated)
    )
    shift, spread = ranks.mean(), np.abs(ranks).mean() - np.abs(real_ranks).mean()
    if abs(shift) >= abs(spread):
        return "higher" if shift > 0 else "lower"
    return "more varied" if spread > 0 else "less varied"
