"""Detection: how well boosted trees tell real sequences from generated ones.

The score is the held-out accuracy less 0.5. So 0 is chance, and 0.5 means always caught. It is
clearly negative for a copier, whose copies teach the trees that held-out originals are generated.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from seqwgan._evaluation.features import Array, Features, Kind, Summariser

MAX_SEQUENCES, MIN_SEQUENCES = 6000, 8  # on each side
FOLDS, BLOCK_WINDOWS = 4, 5
ROUNDS = {"windows": 100, "entities": 60, "images": 100}
MAX_GIVEAWAYS = 5


class TooFewError(ValueError):
    """There are too few separate sequences to train a classifier and test it on others."""


class Side(NamedTuple):
    """The real or the generated sequences, as the classifier sees them."""

    features: Features
    blocks: Array | None = None  # from `blocks_of`; None if no two sequences share a row

    def select(self, which: Array) -> "Side":
        features = self.features._replace(values=self.features.values[which])
        return Side(features, None if self.blocks is None else self.blocks[which])


@dataclass(frozen=True)
class Giveaway:
    column: str
    statistic: str
    score: float  # the detection that the best threshold on this one feature reaches
    direction: str  # how the samples differ: "higher", "lower", "more varied" or "less varied"


@dataclass(frozen=True)
class Detection:
    score: float
    error: float  # the standard error of the score
    soft_score: float  # the mean probability given to the right side, less 0.5
    count: int  # sequences on each side
    giveaways: list[Giveaway]


def detect_arrays(
    real: Array,
    generated: Array,
    *,
    kind: Kind = "windows",
    starts: Array | None = None,
    lengths: tuple[Array | None, Array | None] = (None, None),
    columns: Sequence[str] | None = None,
    categorical: Collection[int] = (),
    tested_folds: int = FOLDS,
    seed: int = 0,
) -> Detection:
    """Detection between two arrays (N, T, F) in the same units.

    Args:
        real: The real sequences. NaN is a blank.
        generated: Samples that are independent of one another.
        kind: Which features to take.
        starts: The row at which each real window starts. Windows that overlap need it.
        lengths: Those of the real and of the generated sequences, if they are padded.
        columns: Names for the giveaways.
        categorical: The positions of the columns that hold integer codes.
        tested_folds: How many of the four folds to test on. Fewer are quicker and less exact.
        seed: For the subsample, the noise and the folds.
    """
    steps = [
        np.full(len(x), x.shape[1]) if given is None else given
        for x, given in zip((real, generated), lengths, strict=True)
    ]
    blocks = np.arange(len(real)) if starts is None else blocks_of(starts, steps[0])
    chosen = np.random.default_rng(seed).permutation(np.flatnonzero(blocks >= 0))[:MAX_SEQUENCES]
    real, real_steps, count = real[chosen], steps[0][chosen], len(chosen)
    summarise = Summariser(kind, real, real_steps, columns=columns, categorical=categorical)
    return detect(
        Side(summarise(real, real_steps, seed=2 * seed), blocks[chosen]),
        Side(summarise(generated[:count], steps[1][:count], seed=2 * seed + 1)),
        tested_folds=tested_folds,
        seed=seed,
        max_iter=ROUNDS[kind],
    )


def blocks_of(starts: Array, lengths: Array) -> Array:
    """A block's number for each sequence, or -1 for a window that crosses a block's border.

    Sequences in different blocks share no row. A block is five windows long, or shorter if the
    series would otherwise have fewer than two blocks for each fold.
    """
    order = np.argsort(starts, kind="stable")
    first, ends = starts[order], (starts + lengths)[order]
    begins_run = np.r_[True, first[1:] >= np.maximum.accumulate(ends)[:-1]]
    origin = first[begins_run][begins_run.cumsum() - 1]
    blocks = np.full(len(starts), -1)
    for windows in range(BLOCK_WINDOWS, 0, -1):
        size = windows * int(lengths.max())
        block_start = first - (first - origin) % size
        is_inside = ends <= block_start + size
        found, numbers = np.unique(block_start[is_inside], return_inverse=True)
        if len(found) >= 2 * FOLDS:
            break
    blocks[order[is_inside]] = numbers
    return blocks


def detect(
    real: Side, generated: Side, *, tested_folds: int = FOLDS, seed: int = 0, **trees: Any
) -> Detection:
    """Both sides are in a random order. `trees` are arguments of scikit-learn's classifier."""
    (real, generated), folds = _balanced_folds(real, generated, np.random.default_rng(seed))
    count = len(folds)
    if count < MIN_SEQUENCES or len(np.unique(folds)) < 2:
        raise TooFewError(
            f"Detection needs {MIN_SEQUENCES} real and {MIN_SEQUENCES} generated sequences, and "
            "some of each that share no row with the rest."
        )
    x = np.concatenate((real.features.values, generated.features.values))
    is_generated = np.arange(2 * count) >= count
    tested = np.unique(folds)[:tested_folds]
    said = _held_out_probabilities(x, is_generated, np.tile(folds, 2), tested, seed, trees)
    confidence = np.where(is_generated, said, 1 - said).reshape(2, count)[:, np.isin(folds, tested)]
    is_right = (np.sign(confidence - 0.5) + 1) / 2  # a tie counts as half

    variance = sum(
        _variance_of_mean(hits, None if blocks is None else blocks[np.isin(folds, tested)])
        for hits, blocks in zip(is_right, (real.blocks, generated.blocks), strict=True)
    )
    # Folds train on each other's test sequences, which can double the variance.
    error = math.sqrt(variance / 4 * (1 + (len(tested) - 1) / (FOLDS - 1)))
    giveaways = _giveaways(real.features, generated.features)
    return Detection(
        float(is_right.mean() - 0.5), error, float(confidence.mean() - 0.5), count, giveaways
    )


def halves(real: Side, seed: int = 0) -> tuple[Side, Side]:
    """Two parts that share no row, to see what real data scores against real data."""
    blocks = np.arange(len(real.features.values)) if real.blocks is None else real.blocks
    half = _dealt(blocks, 2, np.random.default_rng(seed + 1))
    return real.select(half == 0), real.select(half == 1)


def _dealt(blocks: Array, parts: int, rng: np.random.Generator) -> Array:
    """Deals neighbouring blocks to different parts, so that each part spans all of a series."""
    found, numbers = np.unique(blocks, return_inverse=True)
    rounds = np.tile(np.arange(parts), (len(found) // parts + 1, 1))
    return rng.permuted(rounds, axis=1).ravel()[numbers]


def _balanced_folds(
    real: Side, generated: Side, rng: np.random.Generator
) -> tuple[list[Side], Array]:
    """As many of one side as of the other in every fold, and the fold of each pair."""
    sides, count = (real, generated), min(len(real.features.values), len(generated.features.values))
    folds = [_dealt(np.arange(count) if real.blocks is None else real.blocks, FOLDS, rng)]
    blocks = generated.blocks
    folds.append(folds[0][:count] if blocks is None else _dealt(blocks, FOLDS, rng))
    sizes = np.minimum(*(np.bincount(each, minlength=FOLDS) for each in folds))
    chosen = [
        np.concatenate([np.flatnonzero(each == k)[:size] for k, size in enumerate(sizes)])
        for each in folds
    ]
    selected = [side.select(which) for side, which in zip(sides, chosen, strict=True)]
    return selected, np.repeat(np.arange(FOLDS), sizes)


def _held_out_probabilities(
    x: Array, y: Array, folds: Array, tested: Array, seed: int, trees: dict[str, Any]
) -> Array:
    """That each sequence of the tested folds is generated, by trees that did not see its fold."""
    from sklearn.ensemble import HistGradientBoostingClassifier  # noqa: PLC0415 (slow to import)
    from threadpoolctl import threadpool_limits  # noqa: PLC0415

    said = np.full(len(x), 0.5)
    # Trees this small gain little from threads, and lose much when other work shares the cores.
    with threadpool_limits(1, "openmp"):
        for fold in tested:
            known = x[folds != fold]
            varies = np.fmin.reduce(known) < np.fmax.reduce(known)
            varies |= np.isnan(known).any(0) & ~np.isnan(known).all(0)
            if not varies.any():
                continue
            leaf = min(20, max(2, len(known) // 10))  # the default of 20 cannot split tiny sets
            model = HistGradientBoostingClassifier(
                early_stopping=False, min_samples_leaf=leaf, random_state=seed, **trees
            )
            model.fit(known[:, varies], y[folds != fold])
            said[folds == fold] = model.predict_proba(x[folds == fold][:, varies])[:, 1]
    return said


def _variance_of_mean(values: Array, blocks: Array | None) -> float:
    """Windows of one block tend to agree, so each block counts as one observation."""
    _, numbers = np.unique(range(len(values)) if blocks is None else blocks, return_inverse=True)
    sums = np.bincount(numbers, values - values.mean())
    return float((sums**2).sum() / len(values) ** 2 * len(sums) / max(len(sums) - 1, 1))


def _giveaways(real: Features, generated: Features) -> list[Giveaway]:
    """The features whose distributions differ most, by the Kolmogorov-Smirnov distance."""
    both = np.nan_to_num(np.concatenate((real.values, generated.values)), nan=np.inf).T
    count, scores = len(real.values), np.zeros(len(both))
    for index, values in enumerate(both):
        order = values.argsort()
        gaps = np.where(order < count, 1, -1).cumsum()[:-1]
        is_threshold = values[order[1:]] > values[order[:-1]]
        scores[index] = np.abs(gaps[is_threshold]).max(initial=0) / count / 2
    return [
        Giveaway(*real.names[k], float(scores[k]), _direction(both[k, :count], both[k, count:]))
        for k in np.argsort(-scores, kind="stable")[:MAX_GIVEAWAYS]
        if scores[k] > 0
    ]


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
