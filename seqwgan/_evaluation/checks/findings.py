"""Puts what the tests found into plain words."""

import dataclasses
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from seqwgan._evaluation.checks.cycles import Cycle
from seqwgan._evaluation.checks.labels import Agreement
from seqwgan._evaluation.checks.prediction import Prediction
from seqwgan._evaluation.checks.privacy import Copies, Membership
from seqwgan._evaluation.checks.relations import Relation
from seqwgan._evaluation.checks.static_columns import StaticLeaks
from seqwgan._evaluation.checks.validity import BrokenRule, Pattern
from seqwgan._evaluation.scores.detection import Detection
from seqwgan._plots.value_text import amount_text
from seqwgan.data.rules import Bounds
from seqwgan.data.schema import Column

# Detection warns above the first, and means copying below the second, if it is also this many
# standard errors from 0.
MAX_DETECTION, MIN_DETECTION, STANDARD_ERRORS = 0.1, -0.05, 3
MIN_LEAD = 0.01  # over a baseline, in detection
MIN_CLUE = 1.4  # over the root of the count; chance takes one feature in 1,000 this far
MAX_LISTED, MAX_CLUES = 4, 3
MAX_DIVERGENCE = 0.05  # in bits, beyond a Markov chain's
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


class Finding(NamedTuple):
    fault: str
    text: str
    in_columns: Sequence[tuple[str, str]] = ()  # a column's name, and what is wrong there


def is_detected(detection: Detection) -> bool:
    return detection.score > max(MAX_DETECTION, STANDARD_ERRORS * detection.error)


def of_detection(detection: Detection) -> Iterator[Finding]:
    if not is_detected(detection):
        return
    clues, notes = [], []
    for each in detection.giveaways[:MAX_CLUES]:
        if each.score > MIN_CLUE / math.sqrt(detection.count):
            where = f"{each.column}: " if each.column else ""
            clues.append(f"{where}{each.statistic} ({each.direction})")
        note = (
            f"Each sequence's {each.statistic} is {each.direction} in the samples: "
            f"{spread_text(each.generated)}, against {spread_text(each.real)} in the data."
        )
        notes.append((each.column, note))
    text = (
        f"a classifier tells the samples from real data {0.5 + detection.score:.1%} of the time, "
        "where chance is 50%. They differ most in "
    )
    yield Finding("Detection", f"{text}{'; '.join(clues) or 'how their features combine'}.", notes)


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
    copies: Copies, membership: Membership | None, detection: Detection | None
) -> Iterator[Finding]:
    if copies.significant:
        text = (
            f"{copies.exact + copies.near:,} of {copies.checked:,} samples are copies of "
            f"real sequences ({copies.exact:,} exact, {copies.near:,} near), where chance explains "
            f"{copies.expected:,.0f}."
        )
        if copies.of_held_out:
            text += f" The originals of {copies.of_held_out:,} were held out of training."
        yield Finding("Copying", text)
    elif detection and detection.score < min(MIN_DETECTION, -STANDARD_ERRORS * detection.error):
        text = (
            f"detection is {detection.score:.2f}. It falls clearly below 0 when samples "
            "lie closer to the training sequences than new real ones would."
        )
        yield Finding("Copying", text)
    if membership is not None and membership.significant:
        text = (
            "the samples show which sequences were in the training data. The distance "
            f"to the nearest sample tells them from unseen ones with an AUC of {membership.auc:.2f}"
            ", where chance is 0.5."
        )
        yield Finding("Membership", text)


def of_static_columns(profiles: StaticLeaks | None) -> Iterator[Finding]:
    if profiles is not None and profiles.significant:
        matches = describe_matches(dataclasses.asdict(profiles))
        text = (
            f"the samples repeat real entities' {', '.join(profiles.columns)}. {matches} One entity"
            f" is matched {profiles.most_matches:.2g} times as often as an even spread would give."
        )
        note = f"With the other static columns, it gives entities away. {matches}"
        yield Finding("Leak", text, [(column, note) for column in profiles.columns])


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


def of_rules(rules: Sequence[BrokenRule]) -> Iterator[Finding]:
    """Extra decimals do no harm, so they are only in the report. Rules of form come last."""
    if broken := sorted((r for r in rules if r.is_fault), key=lambda r: r.kind in Bounds.FORMS):
        cases = _listed([f'"{r.rule}" in {percent(r.share)}' for r in broken], 2 * MAX_LISTED)
        text = "these hold in every training row, and fail in a share of the generated rows"
        notes = [(c, f'"{r.rule}" fails in {percent(r.share)}.') for r in broken for c in r.columns]
        yield Finding("Broken rules", f"{text}: {cases}.", notes)


def of_patterns(patterns: Sequence[Pattern], columns: Sequence[Column]) -> Iterator[Finding]:
    by_name = {column.name: column for column in columns}
    groups: dict[tuple[str, str], tuple[list[str], list[tuple[str, str]]]] = {}
    for each in (each for each in patterns if each.significant):
        too_little, too_much, name = PATTERNS[each.statistic]
        fault, way = (too_little, "low") if each.generated < each.real else (too_much, "high")
        real, own = figures(each, by_name[each.column])
        cases, notes = groups.setdefault((fault, name), ([], []))
        where = "" if each.level is None else f"for {each.level!r} "
        cases.append(f"{own} against {real} {where}in {each.column}")
        what = name if each.level is None else f"{name} of {each.level!r}"
        note = f"{fault}: {what} is too {way}: {own} in the samples, against {real}."
        notes.append((each.column, note))
    for (fault, name), (cases, notes) in groups.items():
        text = f"{name}, in the samples against the data, is {_listed(cases)}."
        yield Finding(fault, text, notes)


def of_labels(agreements: Sequence[Agreement]) -> Iterator[Finding]:
    cases = [
        f"{percent(each.generated)} against {percent(each.real)} "
        + ("in all" if each.label is None else f"for the label {each.label!r}")
        for each in agreements
        if each.significant
    ]
    if cases:
        text = (
            "the samples do not look like their label. The share that a classifier reads "
            f"rightly, in the samples against the data, is {_listed(cases)}."
        )
        yield Finding("Labels", text)


def of_ngrams(score: Mapping[str, float | None]) -> Iterator[Finding]:
    """Of the longest n-grams."""
    ours, real, chain = (score[name] or 0.0 for name in ("generated", "real", "markov"))
    if ours > max(real, chain) + MAX_DIVERGENCE:
        text = (
            f"runs of four tokens diverge from real ones by {ours:.2f}, where a Markov "
            f"chain's do by {chain:.2f}, and other real ones by {real:.2f}."
        )
        yield Finding("N-grams", text)


def of_cycles(cycles: Sequence[Cycle]) -> Iterator[Finding]:
    lost, notes = [], []
    for each in (each for each in cycles if each.significant):
        lost.append(f"the {CYCLES[each.cycle]} profile of {each.column}")
        real, own = (np.ptp([x for x in p if x is not None]) for p in (each.real, each.generated))
        note = (
            f"Its {CYCLES[each.cycle]} profile is lost: it swings by {own:.3g} in the "
            f"samples and {real:.3g} in the data, and they miss {each.missed:.0%} of it."
        )
        notes.append((each.column, note))
    if lost:
        yield Finding("Lost cycles", f"the samples miss most of {_listed(lost)}.", notes)


def of_relations(relations: Sequence[Relation]) -> Iterator[Finding]:
    for fault, verb in RELATIONS.items():
        if not (found := [each for each in relations if each.significant and each.fault == fault]):
            continue
        worst = max(found, key=lambda each: abs(each.real - each.generated))
        text = (
            f"the samples {verb} the relation of {_listed(_by_column(found), 6)}. "
            f"In {worst.rows}, the correlation of {' with '.join(worst.terms)} is "
            f"{worst.real:.2f} in the data and {worst.generated:.2f} in the samples."
        )
        others = defaultdict(list)
        for each in found:
            for own, other in (each.columns, each.columns[::-1]):
                others[own].append(f"{other} ({each.real:.2f}, {each.generated:.2f})")
        notes = [(c, f"{fault} (real, generated): with {', '.join(x)}.") for c, x in others.items()]
        yield Finding(fault, text, notes)


def _by_column(relations: Sequence[Relation]) -> list[str]:
    """The column that is in most pairs with all its partners, and so on for the remaining pairs."""
    pairs, texts = [each.columns for each in relations], []
    while pairs:
        [(name, _)] = Counter(column for pair in pairs for column in pair).most_common(1)
        partners = [a if b == name else b for a, b in pairs if name in (a, b)]
        texts.append(f"{name} with {_listed(partners, 4 * MAX_LISTED, ', ')}")
        pairs = [pair for pair in pairs if name not in pair]
    return texts


def of_predictions(predictions: Sequence[Prediction]) -> Iterator[Finding]:
    cases, notes = [], []
    for each in (each for each in predictions if each.significant):
        errors = f"{each.errors['generated']:.2f} against real data's {each.errors['real']:.2f}"
        cases.append(case := f"{errors} for {each.column} in {each.rows}")
        note = f"A model that learns from the samples predicts it poorly: its error is {case}."
        notes.append((each.column, note))
    if cases:
        text = (
            "a model that learns from the samples fails on held-out real data. "
            f"Where a constant's error is 1, its error is {_listed(cases)}."
        )
        yield Finding("Poor predictions", text, notes)


def spread_text(percentiles: list[float]) -> str:
    if not percentiles:
        return "no figure"
    low, median, high = (f"{value:,.10g}" for value in percentiles)
    return f"{median} ({low} to {high})"


def figures(pattern: Pattern, column: Column) -> list[str]:
    """The real one, and the generated one."""
    values = pattern.real, pattern.generated
    if pattern.statistic == "step":
        return [amount_text(column, value, digits=3) for value in values]
    return [f"{x:.3g}" if pattern.statistic == "roughness" else percent(x) for x in values]


def percent(share: float) -> str:
    return f"{100 * share:.2g}%" if share < 0.1 else f"{share:.0%}"


def _listed(items: Sequence[str], limit: int = MAX_LISTED, between: str = "; ") -> str:
    more = [f"and {len(items) - limit:,} more"] if len(items) > limit else []
    return between.join([*items[:limit], *more])
