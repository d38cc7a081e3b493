"""Judges a set of samples: every score, beside what real data and the baselines get."""

import logging
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from torch import Tensor

from seqwgan._evaluation.checks import findings, prediction, privacy, validity
from seqwgan._evaluation.checks.cycles import Cycle, compare_cycles, has_dates
from seqwgan._evaluation.checks.findings import Finding
from seqwgan._evaluation.checks.labels import Agreement, Gain, compare_labels
from seqwgan._evaluation.checks.relations import Relation, compare_relations
from seqwgan._evaluation.checks.static_columns import StaticLeaks, compare_static_columns
from seqwgan._evaluation.checks.views import MAX_COLUMNS, views_of
from seqwgan._evaluation.reference import MAX_SERIES, Reference
from seqwgan._evaluation.scores import detection, published
from seqwgan._evaluation.scores.detection import FOLDS, MAX_SEQUENCES, Detection, Detector
from seqwgan._evaluation.scores.neighbours import Neighbours, coverage, variety
from seqwgan._evaluation.sets import SequenceSet
from seqwgan.data.rules import rules_of

log = logging.getLogger(__name__)

MAX_POINTS = 2000  # whose distances to one another are measured
MIN_VARIETY, MIN_COVERAGE = 0.2, 0.3  # as shares of the real data's
MIN_QUERIES, MAX_QUERIES, SEARCH_BUDGET = 500, 10_000, 10**11  # the budget is of multiplications
# One fit of the trees costs about features x (sequences on a side + FIT_OVERHEAD).
FIT_BUDGET, FIT_OVERHEAD, MIN_DETECTED = 3_500_000, 1500, 1000
QUIET_SECONDS = 3  # before any progress is logged
_SIDES = ("generated", "real")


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

    data: Reference
    samples: Mapping[str, SequenceSet]  # "generated", then each baseline's, in a random order
    progress: Progress = field(default_factory=Progress)
    notes: list[str] = field(default_factory=list)
    scores: published.Scores = field(default_factory=dict)
    faults: list[Finding] = field(default_factory=list)
    detections: dict[str, Detection] = field(default_factory=dict)
    copies: privacy.Copies | None = None
    membership: privacy.Membership | None = None
    profiles: StaticLeaks | None = None
    nearest: dict[str, Tensor] = field(default_factory=dict)  # distances to the training data
    rules: int = 0  # that hold in the data
    broken_rules: list[validity.BrokenRule] = field(default_factory=list)
    patterns: list[validity.Pattern] = field(default_factory=list)
    cycles: list[Cycle] = field(default_factory=list)
    relations: list[Relation] | None = None  # None if the check could not run
    predictions: list[prediction.Prediction] | None = None
    labels: list[Agreement] | None = None
    augmentation: list[Gain] | None = None

    @property
    def generated(self) -> SequenceSet:
        return self.samples["generated"]

    @property
    def warnings(self) -> list[str]:
        return [f"{each.fault}: {each.text}" for each in self.faults]

    @property
    def could_leak_unseen(self) -> bool:
        """There are entities, and too few held out to test for that."""
        could_tell = self.membership is not None and self.membership.could_tell
        return self.data.training.spec.entities > 1 and not could_tell

    def headline(self) -> str:
        if faults := dict.fromkeys(each.fault.lower() for each in self.faults):
            return f"The samples fail these checks: {', '.join(faults)}."
        found = self.detections.get("generated")
        if found is None or findings.STANDARD_ERRORS * found.error > 2 * findings.MAX_DETECTION:
            return "No check failed, but there is too little data for that to mean much."
        if self.could_leak_unseen:
            return (
                "No check failed, but too few entities are held out to tell whether samples leak."
            )
        return "The samples passed every check."

    def as_dict(self) -> dict[str, Any]:
        """The part of `evaluate --json` that is about the samples' quality."""
        scores = {name: dict(score) for name, score in self.scores.items()}
        baselines = {
            side: {name: each.pop(side) for name, each in scores.items() if side in each}
            for side in findings.BASELINES
        }
        distances = {
            name: {"fifth_percentile": float(each.quantile(0.05)), "median": float(each.median())}
            for name, each in self.nearest.items()
        }
        found = self.detections.get("generated")
        return {
            "verdict": self.headline(),
            "scores": scores,
            "baselines": {name: each for name, each in baselines.items() if each},
            "warnings": self.warnings,
            "notes": self.notes,
            "giveaways": _plain(found.giveaways if found else []),
            "privacy": self._section("copies", "membership", "profiles") | {"distances": distances},
            "validity": {"rules": self.rules} | self._section("broken_rules", "patterns", "cycles"),
            "analyses": self._section("relations", "predictions", "labels", "augmentation"),
        }

    def _section(self, *names: str) -> dict[str, Any]:
        return {name: _plain(getattr(self, name)) for name in names}

    def judge(self, test: SequenceSet | None, judges: int, *, share: bool = False) -> None:
        """Runs every test that suits the data.

        Args:
            test: Real data that the generator has not seen, in place of the held-out part.
            judges: How many of TimeGAN's judges to train.
            share: Whether the verdict must hold no real value.
        """
        data, samples, notes, begin = self.data, self.samples, self.notes, self.progress.begin
        real, held_out = SequenceSet.drawn_from(data.training, MAX_SERIES), data.training.held_out
        if problem := data.held_out_problem():
            vague = "it has a value far beyond all others, so no score uses it."
            self.faults.append(Finding("Held-out data", vague if share else problem))
            held_out = None
        unseen = None if held_out is None else SequenceSet.drawn_from(held_out, MAX_SEQUENCES)
        if len(real) < (total := len(data.training)):
            notes.append(f"The scores use a random {len(real):,} of {total:,} training sequences.")
        self.add_detection(real)
        if share and data.training.spec.independent < detection.MIN_ENTITIES_IN_BANDS:
            for giveaway in (g for each in self.detections.values() for g in each.giveaways):
                giveaway.real.clear()
        begin("copies and coverage")
        self.add_neighbours(real, unseen, test)
        self._add_entities()
        self._add_detection_warnings()
        if share:  # the remaining scores, and the report, could reveal an outlier
            self.data = data = replace(data, training=data.training.learnable())
            real = SequenceSet.drawn_from(data.training, MAX_SERIES)
            if unseen is not None and data.training.held_out is not None:
                unseen = SequenceSet.drawn_from(data.training.held_out, MAX_SEQUENCES)
        test = unseen if test is None else test
        if data.columns:
            begin("rules, patterns and relations")
            self._add_validity(real)
            self.add_analyses(real, test)
        if len(data.training.spec.classes) > 1:
            begin("classifiers")
            self.scores |= published.classifier_scores(data, test, samples, notes)
            if self.generated.labels is not None:
                self.labels, self.augmentation = compare_labels(data, real, self.generated, test)
                self.faults += findings.of_labels(self.labels)
        if data.schema.tokens:
            begin("n-grams")
            self.scores |= published.token_scores(data, real, test, samples, notes)
            self.faults += findings.of_ngrams(self.scores["ngrams_4"])
        elif data.columns:
            begin("moments and TimeGAN's judges (--judges 0 skips the judges)")
            real = data.standardise(real)
            samples = {name: data.standardise(each) for name, each in samples.items()}
            self.scores |= published.moment_scores(real, samples)
            self.scores |= published.timegan_scores(real, samples, judges, notes)

    def add_detection(self, real: SequenceSet) -> None:
        detector, found = affordable_detector(self.data, real), self.detections
        try:
            for name, each in self.samples.items():
                self.progress.begin(f"detection of the {name} samples")
                found[name] = detector(each)
            self.progress.begin("detection between halves of the real data")
            found["real"] = detector.against_itself()
        except detection.TooFewError as error:
            what = "between halves of the real data " if found else ""
            self.notes.append(f"Detection {what}cannot be computed. {error}")
        if not found:
            return
        scores = {name: each.score for name, each in found.items()}
        errors = {f"{name}_spread": found[name].error for name in _SIDES if name in found}
        self.scores["detection"] = dict.fromkeys(_SIDES) | scores | errors
        self.notes.append(
            f"Detection compares {found['generated'].count:,} real and as many generated "
            f"{self.data.kind}, and tests on {detector.folds} of {FOLDS} folds. "
            "Its ± is a standard error."
        )
        if bins := detector.trees.get("max_bins"):
            self.notes.append(f"There are many features, so the trees cut each into {bins} bins.")

    def _add_detection_warnings(self) -> None:
        if (found := self.detections.get("generated")) is None:
            return
        self.faults += findings.of_detection(found)
        baselines = {k: each for k, each in self.detections.items() if k in findings.BASELINES}
        for text in findings.of_baselines(found, baselines):
            if findings.is_detected(found):
                self.faults.append(Finding("Baselines", text))
            else:  # a baseline that is as good as real data cannot be beaten
                self.notes.append(f"The samples are not detected, but {text}")

    def add_neighbours(
        self, real: SequenceSet, held_out: SequenceSet | None, test: SequenceSet | None
    ) -> None:
        apart = real.apart()[:MAX_POINTS]
        if (half := min(len(apart) // 2, len(self.generated))) < 2:
            note = "There are too few non-overlapping sequences to test collapse or copying."
            self.notes.append(note)
            return
        neighbours = Neighbours(self.data.training, self.data.standardise)
        self._add_privacy(neighbours, real, held_out, test)

        points = neighbours.points(apart)
        first, second = points[:half], points[half : 2 * half]
        covered = {"real": coverage(first, second)}
        varied = {"real": variety(points[: min(2 * half, len(self.generated))])}
        for name, each in self.samples.items():
            points = neighbours.points(each[: 10 * half])
            covered[name], varied[name] = coverage(first, points), variety(points[: 2 * half])
        self.scores |= {"coverage": covered, "variety": varied}
        # A copier of few sequences repeats itself as well, and that is no collapse.
        is_copier = self.copies is not None and self.copies.significant
        is_covered = covered["generated"] >= 0.7 * covered["real"]
        if varied["generated"] < MIN_VARIETY * varied["real"] and not (is_copier and is_covered):
            self.faults.append(Finding("Collapse", "the samples repeat a few sequences."))
        elif covered["generated"] < MIN_COVERAGE * covered["real"]:
            text = "most of the real data has no sample near it."
            self.faults.append(Finding("Poor coverage", text))

    def _add_privacy(
        self,
        neighbours: Neighbours,
        real: SequenceSet,
        held_out: SequenceSet | None,
        test: SequenceSet | None,
    ) -> None:
        training = self.data.training
        count = min(MAX_QUERIES, max(MIN_QUERIES, SEARCH_BUDGET // neighbours.cost))
        generated, members = self.generated[:count], real[: min(count, 2 * MAX_POINTS)]
        found = {
            name: neighbours.nearness(generated if name == "generated" else each[:MIN_QUERIES])
            for name, each in self.samples.items()
        }
        found["real"] = neighbours.nearness(members, is_real=True)
        self.copies = privacy.count_copies(generated, found["generated"], members, found["real"])
        if self.data.schema.tokens:
            share = len(training) / neighbours.total
            self.copies = privacy.against_held_out(self.copies, found["generated"], share)
        self.scores["copies"] = {
            name: float((each.is_copy & ~each.is_held_out).double().mean())
            for name, each in found.items()
        }

        self.nearest = {name: found[name].distances for name in _SIDES}
        nearest = {name: float(each.distances.median()) for name, each in found.items()}
        if (unseen := held_out if test is None else test) is not None:
            distances = neighbours.nearness(unseen[: 2 * MIN_QUERIES]).distances
            self.nearest["held_out"], nearest["real"] = distances, float(distances.median())
        self.scores["nearest_training"] = nearest

        if (others := test if held_out is None else held_out) is not None:
            # Only whole series that were held out at random are sure to be like the training ones.
            is_alike = others is held_out and not training.is_split_by_time
            sides = members[:MAX_POINTS], others[:MAX_POINTS]
            self.membership = privacy.membership(neighbours, generated, *sides, conclusive=is_alike)
        detected = self.detections.get("generated")
        self.faults += findings.of_privacy(self.copies, self.membership, detected)
        if neighbours.searched < neighbours.total:
            self.notes.append(
                f"Copies are looked for among a random {neighbours.searched:,} of "
                f"{neighbours.total:,} real sequences."
            )
        if neighbours.steps < int(training.lengths.median()):
            self.notes.append(f"Distances compare sequences at {neighbours.steps:,} even steps.")

    def _add_entities(self) -> None:
        self.profiles = compare_static_columns(self.data, self.generated)
        self.faults += findings.of_static_columns(self.profiles)
        if self.could_leak_unseen:
            self.notes.append(
                "Too few entities are held out to tell whether the samples show who was in "
                "training. The test needs at least 4 whole entities. Raise data.holdout."
            )

    def _add_validity(self, real: SequenceSet) -> None:
        schema, generated = self.data.schema, self.generated
        self.rules = len(rules_of(schema))
        self.broken_rules = validity.broken_rules(schema, real, generated)
        self.patterns = validity.compare_patterns(schema.columns, real, generated)
        self.faults += findings.of_rules(self.broken_rules)
        self.faults += findings.of_patterns(self.patterns, schema.columns)
        if has_dates(schema, real) and has_dates(schema, generated):
            self.cycles = list(compare_cycles(schema, real, generated))
            self.faults += findings.of_cycles(self.cycles)
        elif real.ticks is not None and generated.ticks is None:
            self.notes.append("The samples have no times, so their cycles are not checked.")

    def add_analyses(self, real: SequenceSet, test: SequenceSet | None) -> None:
        sets = {"real": real, **self.samples}
        views = views_of(self.data, sets if test is None else sets | {prediction.HELD_OUT: test})
        self.relations = compare_relations(views)
        self.predictions = prediction.compare_predictions(views)
        self.faults += findings.of_relations(self.relations or ())
        if self.predictions:
            self.faults += findings.of_predictions(self.predictions)
            errors = prediction.mean_errors(self.predictions)
            self.scores["column_prediction"] = errors | {"constant": 1.0}
            if not views[0].by_entity:
                self.notes.append("There are few series, so poor predictions raise no warning.")
        if self.data.width > MAX_COLUMNS:
            self.notes.append(f"Relations and predictions use the first {MAX_COLUMNS} columns.")


def affordable_detector(data: Reference, real: SequenceSet) -> Detector:
    """Many features leave room for fewer sequences, and for fewer folds to test on."""
    width = data.detector(real[:2], 2).width
    count = min(MAX_SEQUENCES, max(MIN_DETECTED, 2 * FIT_BUDGET // width - FIT_OVERHEAD))
    detector = data.detector(real, count)
    detector.folds = min(FOLDS, max(1, FIT_BUDGET // (width * (detector.count + FIT_OVERHEAD))))
    return detector


def _plain(found: Any) -> Any:
    return list(map(asdict, found)) if isinstance(found, list) else found and asdict(found)
