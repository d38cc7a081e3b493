"""Detection: how well boosted trees tell real sequences from generated ones.

The score is the held-out accuracy less 0.5. So 0 is chance, and 0.5 means always caught. It is
clearly negative for a copier, whose copies teach the trees that held-out originals are generated.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from seqwgan._evaluation.scores.features import Array, Summariser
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

    features: Array  # (N, D). The last is the label, if both sides have one.
    blocks: Array  # sequences in different blocks share no row

    def select(self, which: Array) -> "Side":
        return Side(self.features[which], self.blocks[which])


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
        self._summarise, self._most, self._seed = summarise, count, seed
        self._real, self._names = self._side(real, 2 * seed)
        self.count, self.width = self._real.features.shape
        self.width -= real.labels is not None
        self.folds = FOLDS  # that are tested on. Fewer are quicker and less exact.
        self.threads = 1  # more gain little, and lose much when other work shares the cores
        self.trees: dict[str, Any] = {"max_iter": ROUNDS[summarise.kind]}  # for scikit-learn
        if self.width > MAX_FINE_FEATURES:
            self.trees["max_bins"] = COARSE_BINS

    def __call__(self, generated: SequenceSet) -> Detection:
        """`generated` is in a random order."""
        return self._detection(self._real, self._side(generated, 2 * self._seed + 1)[0])

    def against_itself(self) -> Detection:
        """Between two random halves of the real sequences, which share no row."""
        blocks = np.random.default_rng(self._seed).permutation(np.unique(self._real.blocks))
        is_first = np.isin(self._real.blocks, blocks[::2])
        return self._detection(self._real.select(is_first), self._real.select(~is_first))

    def soft_score(self, generated: SequenceSet) -> float:
        """The mean probability that the trees give to the right side, less 0.5."""
        side, _ = self._side(generated, 2 * self._seed + 1)
        x, _, folds = _balanced_folds(self._real, side, self._seed)
        return float(np.nanmean(self._confidence(x, folds)) - 0.5)

    def _side(self, sequences: SequenceSet, seed: int) -> tuple[Side, list[tuple[str, str]]]:
        blocks = sequences.blocks()
        which = np.flatnonzero(blocks >= 0)[: self._most]
        chosen = sequences[torch.from_numpy(which)]
        values, names = self._summarise(chosen, seed)
        if chosen.labels is not None:
            values, names = np.c_[values, chosen.labels.float().numpy()], [*names, ("", "label")]
        return Side(values, blocks[which]), names

    def _detection(self, real: Side, generated: Side) -> Detection:
        x, blocks, folds = _balanced_folds(real, generated, self._seed)
        confidence = self._confidence(x, folds)
        is_tested = ~np.isnan(confidence[0])
        is_right = (np.sign(confidence[:, is_tested] - 0.5) + 1) / 2  # a tie counts as half
        variance = sum(map(_variance_of_mean, is_right, blocks[:, is_tested]))
        # Folds train on each other's test sequences, which can double the variance.
        error = math.sqrt(variance / 4 * (1 + (len(set(folds[is_tested])) - 1) / (FOLDS - 1)))
        return Detection(float(is_right.mean() - 0.5), error, len(folds), list(self._giveaways(x)))

    def _confidence(self, x: Array, folds: Array) -> Array:
        """The probability that trees give to the right side, (2, N), without having seen its fold.

        It is NaN in the folds that are not tested.
        """
        said = np.full(x.shape[:2], np.nan)
        for fold in np.unique(folds)[: self.folds]:
            known, unseen = (np.concatenate(x[:, rows]) for rows in (folds != fold, folds == fold))
            found = _chance_of_generated(
                known, unseen, self.threads, random_state=self._seed, **self.trees
            )
            said[:, folds == fold] = found.reshape(2, -1)
        return np.stack((1 - said[0], said[1]))

    def _giveaways(self, x: Array) -> Iterator[Giveaway]:
        """The features whose distributions differ most, by the Kolmogorov-Smirnov distance."""
        from scipy.stats import ks_2samp  # noqa: PLC0415 (slow to import)

        real, generated = np.nan_to_num(x, nan=_BLANK).swapaxes(1, 2)
        scores = ks_2samp(real, generated, method="asymp", axis=1).statistic / 2
        for k in np.argsort(-scores, kind="stable")[: min(MAX_GIVEAWAYS, np.count_nonzero(scores))]:
            column, statistic = self._names[k]
            units = self._summarise.units_of(column, statistic)
            bands = _bands(real[k], *units), _bands(generated[k], *units)
            direction = _direction(real[k], generated[k])
            yield Giveaway(column, statistic, float(scores[k]), direction, *bands)


def can_split(sequences: SequenceSet) -> bool:
    """Whether there are enough to train on some blocks and test on others."""
    blocks = sequences.blocks()
    return bool((blocks >= 0).sum() >= MIN_SEQUENCES and blocks.max() + 1 >= FOLDS)


def _dealt(blocks: Array, rng: np.random.Generator) -> Array:
    """Deals neighbouring blocks to different folds, so that each fold spans all of a series."""
    found, numbers = np.unique(blocks, return_inverse=True)
    rounds = np.tile(np.arange(FOLDS), (len(found) // FOLDS + 1, 1))
    return rng.permuted(rounds, axis=1).ravel()[numbers]


def _balanced_folds(real: Side, generated: Side, seed: int) -> tuple[Array, Array, Array]:
    """Features (2, N, D), blocks (2, N) and folds (N,), with as many of each side in every fold."""
    rng = np.random.default_rng(seed)
    folds = [_dealt(real.blocks, rng)]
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
    real, generated = real.select(chosen[0]), generated.select(chosen[1])
    width = min(real.features.shape[1], generated.features.shape[1])  # one may lack labels
    x = np.stack((real.features[:, :width], generated.features[:, :width]))
    return x, np.stack((real.blocks, generated.blocks)), np.repeat(np.arange(FOLDS), sizes)


def _chance_of_generated(known: Array, unseen: Array, threads: int, **trees: Any) -> Array:
    """The first half of `known` is real."""
    from sklearn.ensemble import HistGradientBoostingClassifier  # noqa: PLC0415 (slow to import)

    varies = np.fmin.reduce(known) < np.fmax.reduce(known)
    varies |= np.isnan(known).any(0) & ~np.isnan(known).all(0)
    if not varies.any():
        return np.full(len(unseen), 0.5)
    leaf = min(20, max(2, len(known) // 10))  # the default of 20 cannot split tiny sets
    model = HistGradientBoostingClassifier(early_stopping=False, min_samples_leaf=leaf, **trees)
    with threadpool_limits(threads, "openmp"):
        model.fit(known[:, varies], np.repeat([False, True], len(known) // 2))
        return model.predict_proba(unseen[:, varies])[:, 1]


def _variance_of_mean(values: Array, blocks: Array) -> float:
    """Windows of one block tend to agree, so each block counts as one observation."""
    _, numbers = np.unique(blocks, return_inverse=True)
    sums = np.bincount(numbers, values - values.mean())
    return float((sums**2).sum() / len(values) ** 2 * len(sums) / max(len(sums) - 1, 1))


def _bands(cells: Array, center: float, scale: float) -> list[float]:
    """In the data's units, rounded to a hundredth of a deviation or so."""
    given = cells[cells != np.float32(_BLANK)]
    found = np.quantile(given, _BANDS).mean(1).tolist() if len(given) else []
    return [round(center + scale * x, 2 - math.floor(math.log10(scale))) + 0.0 for x in found]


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
