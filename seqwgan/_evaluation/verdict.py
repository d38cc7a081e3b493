"""All the scores of a set of samples, each beside what real data scores on the same test."""

import contextlib
import statistics
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor

from seqwgan._evaluation import classifier, moments, timegan
from seqwgan._evaluation.neighbours import QUERIES, Neighbours, coverage, variety
from seqwgan._evaluation.sets import Set, affordable
from seqwgan._runs.files import write_text
from seqwgan.data._sequences import Sequences, fingerprint
from seqwgan.data._transforms import ImageTransform

MOST_SERIES, MOST_TO_TEACH = 20_000, 10_000
_MOST_TO_JUDGE_BY, _STRONG_UNITS = 60_000, 32
_COLLAPSED, _UNCOVERED, _COPYING = 0.2, 0.3, 0.2
Scores = dict[str, dict[str, float]]  # name, then generated, real and perhaps their spreads


@dataclass
class Verdict:
    scores: Scores = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    nearest: dict[str, Tensor] = field(default_factory=dict)  # distances, for a plot

    def add(self, name: str, generated: float, real: float) -> None:
        self.scores[name] = {"generated": generated, "real": real}


def judge(
    training: Sequences, test: Set | None, generated: Set, *, judges: int, cache: Path
) -> Verdict:
    """`test` is real data that the generator has not seen. `generated` is in a random order."""
    verdict, data = Verdict(), training.spec
    _add_neighbours(verdict, training, test, generated)
    if len(data.classes) > 1:
        _add_classifiers(verdict, training, test, generated, cache)
    if not isinstance(data.transform, ImageTransform):
        _add_series(verdict, training, generated, judges, cache)
    return verdict


def _add_neighbours(verdict: Verdict, training: Sequences, test: Set | None, made: Set) -> None:
    neighbours = Neighbours(training)
    apart = neighbours.apart(affordable(training, 2 * QUERIES))
    half = min(len(apart) // 2, len(made))
    if half < 2:
        verdict.notes.append("There are too few separate sequences to test collapse or copying.")
        return
    real, fake = neighbours.points(Set.of(training, apart)), neighbours.points(made[: 10 * half])
    first, second = real[:half], real[half : 2 * half]
    verdict.add("coverage", coverage(first, fake), coverage(first, second))
    verdict.add("variety", variety(fake[: 2 * half]), variety(real[: min(2 * half, len(fake))]))

    own = apart[:QUERIES]
    ours = neighbours.nearness(made[:QUERIES])
    theirs = neighbours.nearness(Set.of(training, own), own)
    unseen = theirs if test is None else neighbours.nearness(test[:QUERIES])
    verdict.add("nearest_training", *(float(each.distances.median()) for each in (ours, unseen)))
    verdict.add("copies", ours.copies, theirs.copies)
    verdict.nearest = {"real": unseen.distances, "generated": ours.distances}

    def is_below(name: str, share: float) -> bool:
        return verdict.scores[name]["generated"] < share * verdict.scores[name]["real"]

    if ours.copies > theirs.copies + _COPYING:
        verdict.warnings.append(f"Copying: {ours.copies:.0%} of the samples copy training data.")
    # A copier of few sequences repeats itself as well, and that is no collapse.
    if is_below("variety", _COLLAPSED) and (not verdict.warnings or is_below("coverage", 0.7)):
        verdict.warnings.append("Collapse: the samples repeat a few sequences.")
    elif is_below("coverage", _UNCOVERED):
        verdict.warnings.append("Poor coverage: most of the real data has no sample near it.")


def _add_classifiers(
    verdict: Verdict, training: Sequences, test: Set | None, made: Set, cache: Path
) -> None:
    data, real = training.spec, Set.drawn_from(training, _MOST_TO_JUDGE_BY)
    if test is None or test.labels is None:
        verdict.notes.append(
            "With no test data, classifiers are tested on a fifth of the training."
        )
        test, real = real[: max(1, len(real) // 5)], real[max(1, len(real) // 5) :]
    if isinstance(data.transform, ImageTransform):
        name = f"{fingerprint(real.x.numpy())}-{data.fingerprint}-{classifier.RECIPE}.pt"
        expert = classifier.cached(data, real, cache / name)
    else:
        expert = classifier.trained(data, real)
    count = min(len(real), len(made), MOST_TO_TEACH)
    real, lesson = real[:count], made[:count]
    truth = expert.all_features(test)
    verdict.add(
        "frechet", *(classifier.frechet(expert.all_features(s), truth) for s in (lesson, real))
    )
    if made.labels is None:
        verdict.notes.append("The samples have no labels, so the scores that need them are absent.")
        return
    verdict.add("label_agreement", expert.accuracy(made), expert.accuracy(test))
    pupils = (classifier.trained(data, each, seed=1) for each in (lesson, real))
    verdict.add("train_on_synthetic", *(pupil.accuracy(test) for pupil in pupils))
    verdict.notes.append(
        f"Classifiers learn from {count:,} sequences, and are tested on {len(test):,}."
    )


def _add_series(verdict: Verdict, training: Sequences, made: Set, judges: int, cache: Path) -> None:
    real = Set.drawn_from(training, MOST_SERIES)
    halves = real[0::2], real[1::2]
    baseline = moments.distances(*halves)
    for name, distance in moments.distances(real, made).items():
        if name in baseline:
            verdict.add(name, distance, baseline[name])
    if not judges:
        return

    def add(name: str, ours: Callable[[int], float], theirs: Callable[[int], float]) -> None:
        verdict.scores[name] = {}
        seeds = range(judges)
        known = [_remembered(cache / f"{key}-{name}-{seed}.txt", theirs, seed) for seed in seeds]
        for side, values in (("generated", list(map(ours, seeds))), ("real", known)):
            mean, spread = statistics.fmean(values), statistics.pstdev(values)
            verdict.scores[name] |= {side: mean, f"{side}_spread": spread}

    def add_discriminative(name: str, units: int) -> None:
        add(
            name,
            lambda seed: timegan.discriminative(real, made, units, seed),
            lambda seed: timegan.discriminative(real[0::2], real[1::2], units, seed),
        )

    real, made = (_between_0_and_1(each, training) for each in (real, made))
    recipe = torch.tensor([timegan.RECIPE, timegan.DISCRIMINATIVE_STEPS, timegan.PREDICTIVE_STEPS])
    key = fingerprint(real.x.numpy(), real.lengths.numpy(), recipe.numpy())
    if min(len(real) // 2, len(made)) >= 2:
        add_discriminative("discriminative", timegan.usual_units(real))
        add_discriminative(f"discriminative_{_STRONG_UNITS}", _STRONG_UNITS)
    if min(real.lengths.max(), made.lengths.max()) > 1:
        add(
            "predictive",
            lambda seed: timegan.predictive(made, real, seed),
            lambda seed: timegan.predictive(real, real, seed),
        )
        verdict.scores["predictive"]["constant"] = timegan.constant_predictive(real)


def _remembered(path: Path, score: Callable[[int], float], seed: int) -> float:
    """What real data scores is the same for every run on it. A cache that fails only costs time."""
    with contextlib.suppress(OSError, ValueError):
        return float(path.read_text())
    value = score(seed)
    with contextlib.suppress(OSError):
        write_text(path, repr(value))
    return value


def _between_0_and_1(sequences: Set, training: Sequences) -> Set:
    scaling = training.spec.scaling
    center, scale, low, high = torch.tensor(
        [scaling.center, scaling.scale, scaling.low, scaling.high], dtype=torch.float64
    )
    span = torch.where(high > low, high - low, 1)
    x = sequences.x * (scale / span).float() + ((center - low) / span).float()
    return Set(x * sequences.live()[..., None], sequences.labels, sequences.lengths)
