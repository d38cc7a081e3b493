"""The scores that papers report: of classifiers, of n-grams, of moments, and of TimeGAN's judges.

Each function takes the sets of samples by name, and returns each score by those names and "real".
"""

import statistics
from collections import Counter
from collections.abc import Mapping

import torch

from seqwgan._evaluation.reference import MAX_TO_TEACH, Reference
from seqwgan._evaluation.scores import classifier, moments, ngrams, timegan
from seqwgan._evaluation.sets import SequenceSet
from seqwgan._padding import zero_padded

Scores = dict[str, Mapping[str, float | None]]

MAX_FOR_EXPERT, MAX_PIXELS = 60_000, 1 << 26  # that the classifier of real data learns from
STRONG_UNITS, MAX_STRONG_JUDGES, MAX_REAL_JUDGES = 32, 2, 2  # these cap --judges, to bound its cost
# Larger sequences are cut to the smaller size for TimeGAN's judges.
MAX_STEPS, CUT_STEPS, MAX_CHANNELS, CUT_CHANNELS = 32, 24, 32, 8


def classifier_scores(
    data: Reference, test: SequenceSet | None, samples: Mapping[str, SequenceSet], notes: list[str]
) -> Scores:
    spec, most = data.training.spec, None if data.columns else MAX_PIXELS
    real = data.standardise(SequenceSet.drawn_from(data.training, MAX_FOR_EXPERT, most))
    if test is None or test.labels is None:
        notes.append("With no test data, classifiers are tested on a fifth of the training.")
        test, real = real[: max(1, len(real) // 5)], real[max(1, len(real) // 5) :]
    else:
        test = data.standardise(test)
    expert = classifier.trained(spec, real)
    count = min(len(real), len(samples["generated"]), MAX_TO_TEACH)
    truth, has_labels = expert.all_features(test), samples["generated"].labels is not None
    if has_labels:
        notes.append(
            f"Classifiers learn from {count:,} sequences, and are tested on {len(test):,}."
        )
    else:
        notes.append("The samples have no labels, so the scores that need them are absent.")
    found: dict[str, dict[str, float]] = {}
    for name, given in {**samples, "real": real}.items():
        each = given if name == "real" else data.standardise(given)
        own = found[name] = {}
        own["frechet"] = classifier.frechet(expert.all_features(each[:count]), truth)
        if has_labels:
            own["label_agreement"] = expert.accuracy(test if name == "real" else each)
            own["train_on_synthetic"] = classifier.trained(spec, each[:count], 1).accuracy(test)
    return _by_score(found)


def token_scores(
    data: Reference,
    real: SequenceSet,
    test: SequenceSet | None,
    samples: Mapping[str, SequenceSet],
    notes: list[str],
) -> Scores:
    """A divergence falls as sets grow, so all that are compared with the test have one size."""
    lines = ngrams.distinct_lines(data.training)
    copies = {
        name: None if each is None else ngrams.share_among(lines, each)
        for name, each in {**samples, "real": test}.items()
    }
    if test is None:
        notes.append("With no test data, n-grams are compared with half of the training data's.")
        test, real = real[::2], real[1::2]
    sets = {**samples, "real": real}
    count = min(map(len, sets.values()))
    notes.append(
        f"N-grams of {count:,} sequences are compared with those of {len(test):,} real ones."
    )
    found = {name: ngrams.divergences(test, each[:count]) for name, each in sets.items()}
    return _by_score(found) | {"copies": copies}


def moment_scores(real: SequenceSet, samples: Mapping[str, SequenceSet]) -> Scores:
    """All sets are standardised."""
    found = {name: moments.distances(real, each) for name, each in samples.items()}
    found["real"] = moments.distances(real[0::2], real[1::2])
    return _by_score(found)


def _by_score(found: Mapping[str, Mapping[str, float]]) -> Scores:
    """The scores that both the samples and real data have."""
    scores = [score for score in found["generated"] if score in found["real"]]
    return {score: {name: each.get(score) for name, each in found.items()} for score in scores}


def timegan_scores(
    real: SequenceSet, samples: Mapping[str, SequenceSet], judges: int, notes: list[str]
) -> Scores:
    """All sets are standardised."""
    if not judges:
        return {}
    rows = real.rows()
    low, high = rows.amin(0), rows.amax(0)
    sets = {name: _cut(each, low, high) for name, each in {**samples, "real": real}.items()}
    counts, strong_counts = Counter(list(sets)), Counter(list(sets))
    counts["generated"], strong_counts["generated"] = judges, min(judges, MAX_STRONG_JUDGES)
    counts["real"] = strong_counts["real"] = min(judges, MAX_REAL_JUDGES)
    notes.append(
        f"TimeGAN's scores are means and standard deviations over {judges} judge(s) for the "
        f"samples ({strong_counts['generated']} of {STRONG_UNITS} units), and {counts['real']} for "
        "real data. Each baseline has one."
    )
    if (shape := sets["real"].x.shape[1:]) != real.x.shape[1:]:
        notes.append(
            f"To bound their cost, TimeGAN's judges see {shape[0]} of {real.x.shape[1]:,} steps, "
            f"and {shape[1]} of {real.x.shape[2]:,} channels."
        )

    real, scores = sets["real"], Scores()
    if min(len(real) // 2, len(sets["generated"])) >= 2:
        pairs = {name: (real, each) for name, each in sets.items()}
        pairs["real"] = real[::2], real[1::2]
        for name, units, own in (
            ("discriminative", timegan.usual_units(real), counts),
            (f"discriminative_{STRONG_UNITS}", STRONG_UNITS, strong_counts),
        ):
            tasks = [pairs[side] for side in own.elements()]
            scores[name] = _means(timegan.discriminative(tasks, units), own)
    if all(each.lengths.max() > 1 for each in sets.values()):
        errors = timegan.predictive([sets[side] for side in counts.elements()], real)
        constant = timegan.constant_predictive(real)
        scores["predictive"] = _means(errors, counts) | {"constant": constant}
    return scores


def _means(found: list[float], judges: Counter[str]) -> dict[str, float]:
    """Over each side's judges, and for the samples and real data the spread too."""
    values, score = iter(found), {}
    for name, count in judges.items():
        own = [next(values) for _ in range(count)]
        score[name] = statistics.fmean(own)
        if name in ("generated", "real"):
            score[f"{name}_spread"] = statistics.pstdev(own)
    return score


def _cut(sequences: SequenceSet, low: torch.Tensor, high: torch.Tensor) -> SequenceSet:
    """Scaled to the real range as 0 to 1, and cut to a random part if it is too large."""
    x, lengths, channels = sequences.x, sequences.lengths, torch.arange(len(low))
    if x.shape[1] > MAX_STEPS:
        places = torch.rand(len(x), generator=torch.Generator().manual_seed(0))
        first = (places * (lengths - CUT_STEPS + 1).clamp(min=1)).long()
        x = x[torch.arange(len(x))[:, None], first[:, None] + torch.arange(CUT_STEPS)]
        lengths = lengths.clamp(max=CUT_STEPS)
    if len(low) > MAX_CHANNELS:
        channels = torch.linspace(0, len(low) - 1, CUT_CHANNELS).round().long()
    x = (x[..., channels] - low[channels]) / torch.where(high > low, high - low, 1)[channels]
    return SequenceSet(zero_padded(x, lengths), None, lengths)
