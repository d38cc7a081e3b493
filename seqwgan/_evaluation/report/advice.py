"""How serious each fault is and what to try for it, and which checks did not run."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from seqwgan._evaluation.checks.cycles import has_dates
from seqwgan._evaluation.checks.findings import LEAKS
from seqwgan._evaluation.checks.verdict import Verdict

Result = Mapping[str, Any]  # as `evaluate --json` prints it
# What each degree of seriousness means for the samples, the worst first.
SEVERITIES = {
    "Do not share": "The samples give real data away. Do not hand them or the model on.",
    "Serious": "The samples are not fit to stand in for the data.",
    "Moderate": "The samples may serve, unless what fails below matters for your use.",
}


class Advice(NamedTuple):
    severity: str
    remedy: str


_MEMORISED = Advice(
    "Do not share",
    "Train again with a stronger likelihood.prior, or with fewer train.steps. Leave out columns "
    "that identify someone, with data.drop_columns.",
)
_UNDERTRAINED = Advice(
    "Serious", "Train for longer, with train.steps. If eval/score jumps about, lower optim.lr."
)
_UNRELATED = Advice(
    "Serious",
    "Do not analyse these columns together in the samples. Train a new run with the default "
    "generator, with more train.steps or a weaker likelihood.prior, and check it for leaks.",
)
_PATTERN = Advice(
    "Moderate",
    "Look at the column's charts. Check how seqwgan inspect reads it, set data.kinds or "
    "data.missing_values if that is wrong, and else train for longer.",
)
_ADVICE = {
    **dict.fromkeys(LEAKS, _MEMORISED),
    **dict.fromkeys(("Collapse", "Poor coverage", "Baselines", "N-grams"), _UNDERTRAINED),
    "Labels": Advice(
        "Serious",
        "Do not add these samples to a class. For whole signals, train with "
        "model.generator.kind=direct, and else for longer.",
    ),
    "Broken rules": Advice(
        "Serious",
        "Samples of this run keep the rules that seqwgan inspect lists. If these come from "
        "elsewhere, train a new run, or drop the rows that break one.",
    ),
    **dict.fromkeys(("Lost relations", "False relations", "Poor predictions"), _UNRELATED),
    "Lost cycles": Advice(
        "Serious", "Train a new run with the default generator, and with the dates as its time."
    ),
    "Held-out data": Advice("Serious", "Correct the value, or list it in data.missing_values."),
    "Detection": Advice(
        "Moderate",
        "Look at the features that differ most. More train.steps or a larger "
        "model.generator.hidden_size often help.",
    ),
}


def advice_for(warning: str) -> Advice:
    return _ADVICE.get(warning.partition(":")[0], _PATTERN)


def seriousness(warning: str) -> int:
    """0 is the worst."""
    return list(SEVERITIES).index(advice_for(warning).severity)


def fitness(result: Result) -> str:
    """Whether the samples are fit to use, in a sentence."""
    if result["warnings"]:
        return SEVERITIES[advice_for(result["warnings"][0]).severity]
    if result["verdict"].startswith("No check failed"):
        return "No fault was found, but with so little data these checks may miss one."
    return "As far as these checks can tell, the samples are fit to use."


def skipped_checks(verdict: Verdict) -> Iterator[str]:
    data, has_classes = verdict.data, len(verdict.data.training.spec.classes) > 1
    if not verdict.detections:
        yield "Detection, since there are too few non-overlapping sequences."
    if verdict.copies is None:
        yield "Copying, collapse and coverage, since there are too few non-overlapping sequences."
    elif not (verdict.membership and verdict.membership.conclusive):
        yield "Membership, since no whole entities are held out."
    if has_classes and verdict.labels is None:
        yield "Label agreement, since the samples have no labels."
    elif has_classes and verdict.augmentation is None:
        yield "What adding samples does for a classifier. Raise data.holdout, or give --test."
    if not data.columns or data.schema.tokens:
        return
    if verdict.profiles is None:
        yield "Leaks of static columns. That needs such columns, and 10 entities."
    if verdict.relations is None:
        yield "Relations between columns. That needs two that vary in enough sequences."
    if verdict.predictions is None:
        yield (
            "Predictions of held-out data. That needs two columns that vary, 50 rows to learn "
            "from and 10 held-out entities. Raise data.holdout, or give --test."
        )
    if not has_dates(data.schema, verdict.generated):
        yield "Daily, weekly and yearly cycles. That needs dates on both sides."
    if "discriminative" not in verdict.scores:
        yield "TimeGAN's scores. Set --judges above 0 for them."
