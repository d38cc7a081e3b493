"""Puts what the tests found into plain words. Each warning begins with the name of its fault."""

import dataclasses
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from seqwgan._evaluation.checks.cycles import Cycle
from seqwgan._evaluation.checks.labels import Agreement
from seqwgan._evaluation.checks.prediction import Prediction
from seqwgan._evaluation.checks.privacy import Copies, Membership
from seqwgan._evaluation.checks.relations import Relation
from seqwgan._evaluation.checks.static_columns import StaticLeaks
from seqwgan._evaluation.checks.validity import BrokenRule, Pattern
from seqwgan._evaluation.scores.detection import Detection, Giveaway
from seqwgan._plots.value_text import amount_text
from seqwgan.data.rules import Bounds
from seqwgan.data.schema import Column

# Detection warns above the first, and means copying below the second, if it is also this many
# standard errors from 0.
MAX_DETECTION, MIN_DETECTION, STANDARD_ERRORS = 0.1, -0.05, 3
MIN_LEAD = 0.01  # over a baseline, in detection
MIN_CLUE = 1.4  # over the root of the count; chance takes one feature in 1,000 this far
MAX_LISTED = 4
MAX_DIVERGENCE = 0.05  # in bits, beyond a Markov chain's
NO_GUARANTEE = (
    "These tests compare whole sequences and static columns, and are no guarantee of privacy."
)
LEAKS = ("Copying", "Membership", "Leak")  # the faults of samples that give real data away
CYCLES = {"day": "daily", "week": "weekly", "year": "yearly"}
BASELINES = {
    "copula": "a Gaussian copula",
    "markov": "a Markov chain",
    "untrained": "the untrained generator",
}
RELATIONS = {"Lost relations": "lose much of", "False relations": "make up or exaggerate"}
# The fault if the samples have too little of a statistic, if they have too much, and its name.
PATTERNS = {
    "roughness": ("Too smooth", "Too rough", "the roughness"),
    "step": ("Small steps", "Large steps", "the mean step"),
    "zeros": ("Zeros", "Zeros", "the share of exact zeros"),
    "blanks": ("Blanks", "Blanks", "the share of blanks"),
    "level": ("Categories", "Categories", "the share"),
    "extreme_values": ("Light tails", "Heavy tails", "the share of extreme values"),
    "extreme_moves": ("Light tails", "Heavy tails", "the share of extreme moves"),
    "clustering": ("Clustering", "Clustering", "the share of large moves that another follows"),
}


def headline(warnings: Sequence[str], detection: Detection | None, could_leak_unseen: bool) -> str:
    if warnings:
        faults = dict.fromkeys(warning.split(":")[0].lower() for warning in warnings)
        return f"The samples fail these checks: {', '.join(faults)}."
    if detection is None or STANDARD_ERRORS * detection.error > 2 * MAX_DETECTION:
        return "No check failed, but there is too little data for that to mean much."
    if could_leak_unseen:
        return "No check failed, but too few entities are held out to tell whether samples leak."
    return "The samples passed every check."


def is_detected(detection: Detection) -> bool:
    return detection.score > max(MAX_DETECTION, STANDARD_ERRORS * detection.error)


def of_detection(detection: Detection) -> Iterator[str]:
    if not is_detected(detection):
        return
    text = (
        f"Detection: a classifier tells the samples from real data {0.5 + detection.score:.1%} of "
        "the time, where chance is 50%."
    )
    chance = MIN_CLUE / math.sqrt(detection.count)
    clues = "; ".join(
        describe_giveaway(each) for each in detection.giveaways[:3] if each.score > chance
    )
    yield f"{text} They differ most in {clues or 'how their features combine'}."


def describe_giveaway(giveaway: Giveaway) -> str:
    where = f"{giveaway.column}: " if giveaway.column else ""
    return f"{where}{giveaway.statistic} ({giveaway.direction})"


def of_baselines(detection: Detection, baselines: Mapping[str, Detection]) -> Iterator[str]:
    unbeaten = [
        f"{BASELINES[name]} ({other.score:.3f})"
        for name, other in baselines.items()
        if other.score - detection.score < max(MIN_LEAD, math.hypot(other.error, detection.error))
    ]
    if unbeaten:
        rivals = " or ".join(unbeaten)
        yield f"in detection, the samples ({detection.score:.3f}) do not beat {rivals}."


def of_privacy(
    copies: Copies | None, membership: Membership | None, detection: Detection | None
) -> Iterator[str]:
    if copies is not None and copies.significant:
        text = (
            f"Copying: {copies.exact + copies.near:,} of {copies.checked:,} samples are copies of "
            f"real sequences ({copies.exact:,} exact, {copies.near:,} near), where chance explains "
            f"{copies.expected:,.0f}."
        )
        if copies.of_held_out:
            text += f" The originals of {copies.of_held_out:,} were held out of training."
        yield text
    elif detection and detection.score < min(MIN_DETECTION, -STANDARD_ERRORS * detection.error):
        yield (
            f"Copying: detection is {detection.score:.2f}. It falls clearly below 0 when samples "
            "lie closer to the training sequences than new real ones would."
        )
    if membership is not None and membership.significant:
        yield (
            "Membership: the samples show which sequences were in the training data. The distance "
            f"to the nearest sample tells them from unseen ones with an AUC of {membership.auc:.2f}"
            ", where chance is 0.5."
        )


def of_static_columns(profiles: StaticLeaks | None) -> Iterator[str]:
    if profiles is not None and profiles.significant:
        yield (
            f"Leak: the samples repeat real entities' {', '.join(profiles.columns)}. "
            f"{describe_matches(dataclasses.asdict(profiles))} One entity is matched "
            f"{profiles.most_matches:.2g} times as often as an even spread would give."
        )


def describe_matches(profiles: Mapping[str, Any]) -> str:
    text = (
        "In the static columns, each entity in training is matched by "
        f"{profiles['matches_in_training']:.2g} of 1,000 samples"
    )
    if (held_out := profiles["matches_held_out"]) is None:
        copies = profiles["copies"]
        count = copies["exact"] + copies["near"]
        return f"{text}. Chance explains {copies['expected']:,.0f} of all {count:,} matches."
    return f"{text}, and each held-out one by {held_out:.2g}."


def of_rules(rules: Sequence[BrokenRule]) -> Iterator[str]:
    """Extra decimals do no harm, so they are only in the report. Rules of form come last."""
    broken = [
        f'"{each.rule}" in {percent(each.share)}'
        for each in sorted(rules, key=lambda each: each.kind in Bounds.FORMS)
        if each.is_fault
    ]
    if broken:
        yield (
            "Broken rules: these hold in every training row, and fail in a share of the generated "
            f"rows: {_listed(broken, 2 * MAX_LISTED)}."
        )


def of_patterns(patterns: Sequence[Pattern], columns: Sequence[Column]) -> Iterator[str]:
    by_name = {column.name: column for column in columns}
    faults: dict[tuple[str, str], list[str]] = {}
    for pattern in (each for each in patterns if each.significant):
        too_little, too_much, name = PATTERNS[pattern.statistic]
        fault = too_little if pattern.generated < pattern.real else too_much
        real, generated = figures(pattern, by_name[pattern.column])
        where = "" if pattern.level is None else f"for {pattern.level!r} "
        faults.setdefault((fault, name), []).append(
            f"{generated} against {real} {where}in {pattern.column}"
        )
    for (fault, name), cases in faults.items():
        yield f"{fault}: {name}, in the samples against the data, is {_listed(cases)}."


def of_labels(agreements: Sequence[Agreement]) -> Iterator[str]:
    cases = [
        f"{percent(each.generated)} against {percent(each.real)} "
        + ("in all" if each.label is None else f"for the label {each.label!r}")
        for each in agreements
        if each.significant
    ]
    if cases:
        yield (
            "Labels: the samples do not look like their label. The share that a classifier reads "
            f"rightly, in the samples against the data, is {_listed(cases)}."
        )


def of_ngrams(score: Mapping[str, float | None]) -> Iterator[str]:
    """Of the longest n-grams."""
    ours, real, chain = (score[name] or 0.0 for name in ("generated", "real", "markov"))
    if ours > max(real, chain) + MAX_DIVERGENCE:
        yield (
            f"N-grams: runs of four tokens diverge from real ones by {ours:.2f}, where a Markov "
            f"chain's do by {chain:.2f}, and other real ones by {real:.2f}."
        )


def of_cycles(cycles: Sequence[Cycle]) -> Iterator[str]:
    if lost := [f"the {CYCLES[c.cycle]} profile of {c.column}" for c in cycles if c.significant]:
        yield f"Lost cycles: the samples miss most of {_listed(lost)}."


def of_relations(relations: Sequence[Relation]) -> Iterator[str]:
    for fault, verb in RELATIONS.items():
        if found := [each for each in relations if each.significant and fault_of(each) == fault]:
            worst = max(found, key=lambda each: abs(each.real - each.generated))
            yield (
                f"{fault}: the samples {verb} the relation of {_listed(_by_column(found), 6)}. "
                f"{describe_relation(worst)}"
            )


def fault_of(relation: Relation) -> str:
    return "Lost relations" if relation.is_weaker else "False relations"


def describe_relation(relation: Relation) -> str:
    return (
        f"In {relation.rows}, the correlation of {' with '.join(terms_of(relation))} is "
        f"{relation.real:.2f} in the data and {relation.generated:.2f} in the samples."
    )


def terms_of(relation: Relation) -> list[str]:
    pairs = zip(relation.columns, relation.levels, strict=True)
    return [name if level is None else f"{name} = {level}" for name, level in pairs]


def _by_column(relations: Sequence[Relation]) -> list[str]:
    """The column that is in most pairs with all its partners, and so on for the remaining pairs."""
    pairs, texts = [each.columns for each in relations], []
    while pairs:
        [(name, _)] = Counter(column for pair in pairs for column in pair).most_common(1)
        partners = [a if b == name else b for a, b in pairs if name in (a, b)]
        texts.append(f"{name} with {_listed(partners, 4 * MAX_LISTED, ', ')}")
        pairs = [pair for pair in pairs if name not in pair]
    return texts


def of_predictions(predictions: Sequence[Prediction]) -> Iterator[str]:
    if poor := [describe_prediction(each) for each in predictions if each.significant]:
        yield (
            "Poor predictions: a model that learns from the samples fails on held-out real data. "
            f"Where a constant's error is 1, its error is {_listed(poor)}."
        )


def describe_prediction(prediction: Prediction) -> str:
    errors, where = prediction.errors, f"{prediction.column} in {prediction.rows}"
    return f"{errors['generated']:.2f} against real data's {errors['real']:.2f} for {where}"


def figures(pattern: Pattern, column: Column) -> list[str]:
    """The real one, and the generated one."""
    values = pattern.real, pattern.generated
    if pattern.statistic == "step":
        return [amount_text(column, value, digits=3) for value in values]
    return [
        f"{value:.3g}" if pattern.statistic == "roughness" else percent(value) for value in values
    ]


def percent(share: float) -> str:
    return f"{100 * share:.2g}%" if share < 0.1 else f"{share:.0%}"


def _listed(items: Sequence[str], limit: int = MAX_LISTED, between: str = "; ") -> str:
    more = [f"and {len(items) - limit:,} more"] if len(items) > limit else []
    return between.join([*items[:limit], *more])
