"""Judges a set of samples: every score, beside what real data and the baselines get."""

import dataclasses
import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torch import Tensor

from seqwgan._evaluation.checks import findings, privacy, validity
from seqwgan._evaluation.checks.cycles import Cycle, compare_cycles
from seqwgan._evaluation.checks.labels import Agreement, Gain, compare_labels
from seqwgan._evaluation.checks.prediction import (
    HELD_OUT,
    Prediction,
    compare_predictions,
    mean_errors,
)
from seqwgan._evaluation.checks.relations import Relation, compare_relations
from seqwgan._evaluation.checks.static_columns import StaticLeaks, compare_static_columns
from seqwgan._evaluation.checks.views import MAX_COLUMNS, views_of
from seqwgan._evaluation.reference import MAX_SERIES, Reference
from seqwgan._evaluation.scores import published
from seqwgan._evaluation.scores.detection import (
    FOLDS,
    MAX_SEQUENCES,
    MIN_ENTITIES_IN_BANDS,
    Detection,
    Detector,
    TooFewError,
)
from seqwgan._evaluation.scores.neighbours import Neighbours, coverage, variety
from seqwgan._evaluation.scores.published import Scores
from seqwgan._evaluation.sets import SequenceSet
from seqwgan.data.rules import rules_of

log = logging.getLogger(__name__)

MAX_POINTS = 2000  # whose distances to one another are measured
MIN_VARIETY, MIN_COVERAGE = 0.2, 0.3  # as shares of the real data's
MIN_QUERIES, MAX_QUERIES, SEARCH_BUDGET = 500, 10_000, 10**11  # the budget is of multiplications
# One fit of the trees costs about features x (sequences on a side + FIT_OVERHEAD).
FIT_BUDGET, FIT_OVERHEAD, MIN_DETECTED = 3_500_000, 1500, 1000
QUIET_SECONDS = 3  # before any progress is logged


class Progress:
    """Logs each stage of an evaluation that is taking a while."""

    def __init__(self) -> None:
        self._started = time.monotonic()

    def begin(self, stage: str) -> None:
        if time.monotonic() - self._started > QUIET_SECONDS:
            log.info("Evaluating: %s.", stage)


@dataclass
class Verdict:
    """`scores` has the samples' figure as "generated", beside "real" and each baseline's name."""

    scores: Scores = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    detections: dict[str, Detection] = field(default_factory=dict)
    copies: privacy.Copies | None = None
    membership: privacy.Membership | None = None
    profiles: StaticLeaks | None = None
    could_leak_unseen: bool = False  # there are entities, and too few held out to test for that
    nearest: dict[str, Tensor] = field(default_factory=dict)  # distances to the training data
    rules: int = 0  # that hold in the data
    broken_rules: list[validity.BrokenRule] = field(default_factory=list)
    patterns: list[validity.Pattern] = field(default_factory=list)
    cycles: list[Cycle] = field(default_factory=list)
    relations: list[Relation] | None = None  # None if the check could not run
    predictions: list[Prediction] | None = None
    agreements: list[Agreement] | None = None
    gains: list[Gain] | None = None

    def as_dict(self) -> dict[str, Any]:
        """The part of `evaluate --json` that is about the samples' quality."""
        scores = {name: dict(score) for name, score in self.scores.items()}
        baselines = {
            baseline: {
                name: each.pop(baseline) for name, each in scores.items() if baseline in each
            }
            for baseline in findings.BASELINES
        }
        detection = self.detections.get("generated")
        distances = {
            name: {"fifth_percentile": float(each.quantile(0.05)), "median": float(each.median())}
            for name, each in self.nearest.items()
        }
        return {
            "verdict": findings.headline(self.warnings, detection, self.could_leak_unseen),
            "scores": scores,
            "baselines": {name: each for name, each in baselines.items() if each},
            "warnings": self.warnings,
            "notes": self.notes,
            "giveaways": list(map(dataclasses.asdict, detection.giveaways if detection else [])),
            "privacy": {
                "copies": self.copies and dataclasses.asdict(self.copies),
                "membership": self.membership and dataclasses.asdict(self.membership),
                "profiles": self.profiles and dataclasses.asdict(self.profiles),
                "distances": distances,
            },
            "validity": {
                "rules": self.rules,
                "broken_rules": list(map(dataclasses.asdict, self.broken_rules)),
                "patterns": list(map(dataclasses.asdict, self.patterns)),
                "cycles": list(map(dataclasses.asdict, self.cycles)),
            },
            "analyses": {
                "relations": self.relations and list(map(dataclasses.asdict, self.relations)),
                "predictions": self.predictions and list(map(dataclasses.asdict, self.predictions)),
                "labels": self.agreements and list(map(dataclasses.asdict, self.agreements)),
                "augmentation": self.gains and list(map(dataclasses.asdict, self.gains)),
            },
        }


def judge(
    data: Reference,
    test: SequenceSet | None,
    samples: Mapping[str, SequenceSet],
    *,
    judges: int,
    cache: Path,
    progress: Progress,
    share: bool = False,
) -> Verdict:
    """Runs every test that suits the data.

    Args:
        data: What the generator was trained on.
        test: Real data that it has not seen, in place of the held-out part.
        samples: Those to judge as "generated", then each baseline's. All are in a random order.
        judges: How many of TimeGAN's judges to train.
        cache: Where the image classifier is kept.
        progress: Is told of each stage.
        share: Whether the verdict must hold no real value.
    """
    verdict = Verdict()
    real, held_out = SequenceSet.drawn_from(data.training, MAX_SERIES), data.training.held_out
    if problem := data.held_out_problem():
        problem = "it has a value far beyond all others, so no score uses it." if share else problem
        verdict.warnings.append(f"Held-out data: {problem}")
        held_out = None
    unseen = None if held_out is None else SequenceSet.drawn_from(held_out, MAX_SEQUENCES)
    if len(real) < len(data.training):
        verdict.notes.append(
            f"The scores use a random {len(real):,} of {len(data.training):,} training sequences."
        )
    _add_detection(verdict, data, real, samples, progress)
    progress.begin("copies and coverage")
    _add_neighbours(verdict, data, real, unseen, test, samples)
    _add_entities(verdict, data, samples["generated"])
    _add_detection_warnings(verdict)
    if share and data.training.spec.independent < MIN_ENTITIES_IN_BANDS:
        for giveaway in (g for each in verdict.detections.values() for g in each.giveaways):
            giveaway.real.clear()
    if share:  # the remaining scores could reveal an outlier
        data = dataclasses.replace(data, training=data.training.learnable())
        real = SequenceSet.drawn_from(data.training, MAX_SERIES)
        if unseen is not None and data.training.held_out is not None:
            unseen = SequenceSet.drawn_from(data.training.held_out, MAX_SEQUENCES)
    test = unseen if test is None else test
    if data.columns:
        progress.begin("rules, patterns and relations")
        _add_validity(verdict, data, real, samples["generated"])
        _add_analyses(verdict, data, {"real": real, **samples}, test)
    if len(data.training.spec.classes) > 1:
        progress.begin("classifiers")
        verdict.scores |= published.classifier_scores(data, test, samples, cache, verdict.notes)
        if samples["generated"].labels is not None:
            verdict.agreements, verdict.gains = compare_labels(
                data, real, samples["generated"], test
            )
            verdict.warnings += findings.of_labels(verdict.agreements)
    if data.schema.tokens:
        progress.begin("n-grams")
        verdict.scores |= published.token_scores(data, real, test, samples, verdict.notes)
        verdict.warnings += findings.of_ngrams(verdict.scores["ngrams_4"])
    elif data.columns:
        progress.begin("moments and TimeGAN's judges (--judges 0 skips the judges)")
        real = data.standardise(real)
        samples = {name: data.standardise(each) for name, each in samples.items()}
        verdict.scores |= published.moment_scores(real, samples)
        verdict.scores |= published.timegan_scores(real, samples, judges, verdict.notes)
    return verdict


def affordable_detector(data: Reference, real: SequenceSet) -> tuple[Detector, int]:
    """Also returns how many folds to test on. Many features leave room for fewer of both."""
    width = data.detector(real[:2], 2).width
    count = min(MAX_SEQUENCES, max(MIN_DETECTED, 2 * FIT_BUDGET // width - FIT_OVERHEAD))
    detector = data.detector(real, count)
    return detector, min(FOLDS, max(1, FIT_BUDGET // (width * (detector.count + FIT_OVERHEAD))))


def _add_detection(
    verdict: Verdict,
    data: Reference,
    real: SequenceSet,
    samples: Mapping[str, SequenceSet],
    progress: Progress,
) -> None:
    (detector, folds), found = affordable_detector(data, real), verdict.detections
    try:
        for name, each in samples.items():
            progress.begin(f"detection of the {name} samples")
            found[name] = detector(each, folds)
        progress.begin("detection between halves of the real data")
        found["real"] = detector.against_itself(folds)
    except TooFewError as error:
        what = "between halves of the real data " if found else ""
        verdict.notes.append(f"Detection {what}cannot be computed. {error}")
    if not found:
        return
    score: dict[str, float | None] = {"generated": None, "real": None}
    score |= {name: each.score for name, each in found.items()}
    score |= {
        f"{name}_spread": found[name].error for name in ("generated", "real") if name in found
    }
    verdict.scores["detection"] = score
    verdict.notes.append(
        f"Detection compares {found['generated'].count:,} real and as many generated {data.kind}, "
        f"and tests on {folds} of {FOLDS} folds. Its ± is a standard error."
    )
    if bins := detector.trees.get("max_bins"):
        verdict.notes.append(f"There are many features, so the trees cut each into {bins} bins.")


def _add_detection_warnings(verdict: Verdict) -> None:
    if (detection := verdict.detections.get("generated")) is None:
        return
    verdict.warnings += findings.of_detection(detection)
    baselines = {k: each for k, each in verdict.detections.items() if k in findings.BASELINES}
    for text in findings.of_baselines(detection, baselines):
        if findings.is_detected(detection):
            verdict.warnings.append(f"Baselines: {text}")
        else:  # a baseline that is as good as real data cannot be beaten
            verdict.notes.append(f"The samples are not detected, but {text}")


def _add_neighbours(
    verdict: Verdict,
    data: Reference,
    real: SequenceSet,
    held_out: SequenceSet | None,
    test: SequenceSet | None,
    samples: Mapping[str, SequenceSet],
) -> None:
    apart = real.apart()[:MAX_POINTS]
    half = min(len(apart) // 2, len(samples["generated"]))
    if half < 2:
        verdict.notes.append(
            "There are too few non-overlapping sequences to test collapse or copying."
        )
        return
    neighbours = Neighbours(data.training, data.standardise)
    _add_privacy(verdict, data, neighbours, real, held_out, test, samples)

    points = neighbours.points(apart)
    first, second = points[:half], points[half : 2 * half]
    covered = {"real": coverage(first, second)}
    varied = {"real": variety(points[: min(2 * half, len(samples["generated"]))])}
    for name, each in samples.items():
        points = neighbours.points(each[: 10 * half])
        covered[name], varied[name] = coverage(first, points), variety(points[: 2 * half])
    verdict.scores |= {"coverage": dict(covered), "variety": dict(varied)}
    # A copier of few sequences repeats itself as well, and that is no collapse.
    is_copier = verdict.copies is not None and verdict.copies.significant
    is_covered = covered["generated"] >= 0.7 * covered["real"]
    if varied["generated"] < MIN_VARIETY * varied["real"] and not (is_copier and is_covered):
        verdict.warnings.append("Collapse: the samples repeat a few sequences.")
    elif covered["generated"] < MIN_COVERAGE * covered["real"]:
        verdict.warnings.append("Poor coverage: most of the real data has no sample near it.")


def _add_privacy(
    verdict: Verdict,
    data: Reference,
    neighbours: Neighbours,
    real: SequenceSet,
    held_out: SequenceSet | None,
    test: SequenceSet | None,
    samples: Mapping[str, SequenceSet],
) -> None:
    count = min(MAX_QUERIES, max(MIN_QUERIES, SEARCH_BUDGET // neighbours.cost))
    generated, members = samples["generated"][:count], real[: min(count, 2 * MAX_POINTS)]
    found = {
        name: neighbours.nearness(generated if name == "generated" else each[:MIN_QUERIES])
        for name, each in samples.items()
    }
    found["real"] = neighbours.nearness(members, is_real=True)
    verdict.copies = privacy.count_copies(generated, found["generated"], members, found["real"])
    if data.schema.tokens:
        share = len(data.training) / neighbours.total
        verdict.copies = privacy.against_held_out(verdict.copies, found["generated"], share)
    verdict.scores["copies"] = {
        name: float((each.is_copy & ~each.is_held_out).double().mean())
        for name, each in found.items()
    }

    verdict.nearest = {"generated": found["generated"].distances, "real": found["real"].distances}
    nearest = {name: float(each.distances.median()) for name, each in found.items()}
    if (unseen := held_out if test is None else test) is not None:
        distances = neighbours.nearness(unseen[: 2 * MIN_QUERIES]).distances
        verdict.nearest["held_out"], nearest["real"] = distances, float(distances.median())
    verdict.scores["nearest_training"] = dict(nearest)

    if (others := test if held_out is None else held_out) is not None:
        # Only whole series that were held out at random are sure to be like the training ones.
        is_alike = others is held_out and not data.training.is_split_by_time
        verdict.membership = privacy.membership(
            neighbours, generated, members[:MAX_POINTS], others[:MAX_POINTS], conclusive=is_alike
        )
    detection = verdict.detections.get("generated")
    verdict.warnings += findings.of_privacy(verdict.copies, verdict.membership, detection)
    if neighbours.searched < neighbours.total:
        verdict.notes.append(
            f"Copies are looked for among a random {neighbours.searched:,} of "
            f"{neighbours.total:,} real sequences."
        )
    if neighbours.steps < int(data.training.lengths.median()):
        verdict.notes.append(f"Distances compare sequences at {neighbours.steps:,} even steps.")


def _add_entities(verdict: Verdict, data: Reference, generated: SequenceSet) -> None:
    verdict.profiles = compare_static_columns(data, generated)
    verdict.warnings += findings.of_static_columns(verdict.profiles)
    if data.training.spec.entities > 1 and not (
        verdict.membership and verdict.membership.could_tell
    ):
        verdict.could_leak_unseen = True
        verdict.notes.append(
            "Too few entities are held out to tell whether the samples show who was in training. "
            "The test needs at least 4 whole entities. Raise data.holdout."
        )


def _add_validity(
    verdict: Verdict, data: Reference, real: SequenceSet, generated: SequenceSet
) -> None:
    verdict.rules = len(rules_of(data.schema))
    verdict.broken_rules = validity.broken_rules(data.schema, real, generated)
    verdict.patterns = validity.compare_patterns(data.schema.columns, real, generated)
    verdict.warnings += findings.of_rules(verdict.broken_rules)
    verdict.warnings += findings.of_patterns(verdict.patterns, data.schema.columns)
    verdict.cycles = compare_cycles(data.schema, real, generated)
    verdict.warnings += findings.of_cycles(verdict.cycles)
    if real.ticks is not None and generated.ticks is None:
        verdict.notes.append("The samples have no times, so their cycles are not checked.")


def _add_analyses(
    verdict: Verdict, data: Reference, sets: dict[str, SequenceSet], test: SequenceSet | None
) -> None:
    views = views_of(data, sets if test is None else sets | {HELD_OUT: test})
    verdict.relations, verdict.predictions = compare_relations(views), compare_predictions(views)
    verdict.warnings += findings.of_relations(verdict.relations or ())
    verdict.warnings += findings.of_predictions(verdict.predictions or ())
    if verdict.predictions:
        verdict.scores["column_prediction"] = {**mean_errors(verdict.predictions), "constant": 1.0}
        if not views[0].by_entity:
            verdict.notes.append("There are few series, so poor predictions raise no warning.")
    if data.width > MAX_COLUMNS:
        verdict.notes.append(f"Relations and predictions use the first {MAX_COLUMNS} columns.")
