"""An evaluation as text for a terminal. The page shows the same table and sentences."""

from seqwgan._evaluation.checks import findings
from seqwgan._evaluation.report import advice
from seqwgan._evaluation.report.advice import Result

SCORES = {
    "detection": "Detection (0 is chance, 0.5 is always)",
    "label_agreement": "Label agreement (higher is better)",
    "train_on_synthetic": "Train on these, test on real (higher)",
    "frechet": "Fréchet distance in the classifier (lower)",
    "column_prediction": "Error in predicting real columns (lower)",
    "discriminative": "Discriminative score (lower)",
    "discriminative_32": "The same, by a 32-unit judge (lower)",
    "predictive": "Predictive score (lower)",
    "marginal": "Distance between marginals (lower)",
    "autocorrelation": "... between autocorrelations (lower)",
    "cross_correlation": "... between cross-correlations (lower)",
    "ngrams_1": "Divergence of single tokens (lower)",
    **{f"ngrams_{n}": f"... of runs of {n} (lower)" for n in (2, 3, 4)},
    "far_pairs": "... of pairs that are far apart (lower)",
    "coverage": "Coverage (higher)",
    "variety": "Distance to the nearest other one",
    "nearest_training": "Distance to the nearest training one",
    "copies": "Share of near copies (lower)",
}
_NO_GUARANTEE = (
    "These tests compare whole sequences and static columns, and are no guarantee of privacy."
)
GAINS = (
    "The share of each class that a classifier finds in unseen real data, by what it learns from:"
)
_MAX_CLASSES = 20
_MEASURES = {"error": "error", "coverage": "inside the 90% band", "roughness": "roughness"}
FAILS = ": fails"
# The score that a failed check rests on.
FAILING = {
    **dict.fromkeys(("Detection", "Baselines"), "detection"),
    "Poor predictions": "column_prediction",
    "Poor coverage": "coverage",
    "Collapse": "variety",
    "Labels": "label_agreement",
    "N-grams": "ngrams_4",
    "Copying": "copies",
}


def as_text(result: Result) -> str:
    if "warnings" not in result:
        return (
            f"{result['verdict']}\nThe report is {result['report']}. So that the guarantee covers "
            "it, it has no scores. For those, leave out --share."
        )
    if "filling" in result:
        lines = [result["verdict"], *(f"Warning: {text}" for text in result["warnings"]), ""]
        lines += [*_aligned(filling_table_of(result)), "", *result["notes"]]
        return "\n".join([*lines, f"The report is {result['report']}."])
    lines = [source_of(result), "", result["verdict"], advice.fitness(result)]
    for warning in result["warnings"]:
        lines += [f"Warning: {warning}", f"  Try: {advice.advice_for(warning).remedy}"]
    lines += [f"Not checked: {check}" for check in result["skipped"]]
    lines += ["", *_aligned(score_table_of(result)), ""]
    if gains := gain_table_of(result):
        lines += [GAINS, *_aligned(gains[: _MAX_CLASSES + 1]), ""]
    lines += [*privacy_of(result), *result["notes"]]
    shown = "no real row or extreme" if result["share"] else "real data; --share leaves that out"
    lines.append(f"The report is {result['report']}. It and the plots beside it show {shown}.")
    return "\n".join(lines)


def _aligned(table: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]


def gain_table_of(result: Result) -> list[list[str]]:
    """A header, and a row for each class, the scarcest first."""
    rows = [
        [each["label"], *(f"{each[key]:,}" for key in ("real", "added", "tested"))]
        + ["-" if share is None else f"{share:.0%}" for share in each["accuracy"].values()]
        for each in sorted(result["analyses"]["augmentation"] or (), key=lambda each: each["real"])
    ]
    header = ["label", "real", "added", "tested"]
    header += ["real alone", "with samples", "with jittered copies"]
    return [header, *rows] if rows else []


def filling_table_of(result: Result) -> list[list[str]]:
    rows = [["hidden", "", "generated", "linear", "Gaussian"]]
    for gap, sides in result["filling"].items():
        for key, title in _MEASURES.items():
            cells = [f"{each[key]:.3f}" if key in each else "-" for each in sides.values()]
            rows.append([gap * (key == "error"), title, *cells])
    return rows


def source_of(result: Result) -> str:
    if result["share"]:  # a path may name someone
        return f"{result['sequences']:,} generated sequences"
    source = result["samples"] or f"{result['checkpoint']}, step {result['step']}"
    return f"{result['sequences']:,} sequences from {source}"


def score_table_of(result: Result) -> list[list[str]]:
    """A header, and a row for each score."""

    def cell(value: float | None, spread: float | None = None) -> str:
        text = "-" if value is None else f"{value:.4f}"
        return text if not spread or spread < 5e-5 else f"{text} ± {spread:.4f}"

    baselines = result["baselines"]
    failed = {FAILING.get(warning.partition(":")[0]) for warning in result["warnings"]}
    rows = [["", "generated", "real", *baselines]]
    for name, score in ((k, result["scores"][k]) for k in SCORES if k in result["scores"]):
        own = [cell(score[side], score.get(f"{side}_spread")) for side in ("generated", "real")]
        title = SCORES[name] + FAILS * (name in failed)
        rows.append([title, *own, *(cell(each.get(name)) for each in baselines.values())])
        if "constant" in score:
            rows.append(["... of a constant", "", cell(score["constant"]), *[""] * len(baselines)])
    return rows


def privacy_of(result: Result) -> list[str]:
    copies, membership = result["privacy"]["copies"], result["privacy"]["membership"]
    lines = []
    if copies is not None and not any(text.startswith("Copying") for text in result["warnings"]):
        found, checked = copies["exact"] + copies["near"], copies["checked"]
        chance = f", and chance explains up to {max(copies['most_by_chance'], found):,.0f}"
        lines.append(
            f"There is no sign of copying: {found:,} of {checked:,} samples lie as near to a real "
            f"sequence as a copy would{chance if found else ''}."
        )
    if membership is not None and membership["conclusive"]:
        lines.append(
            f"A membership test has an AUC of {membership['auc']:.2f} ± {membership['error']:.2f}, "
            "where chance is 0.5."
        )
    if profiles := result["privacy"]["profiles"]:
        lines.append(findings.describe_matches(profiles))
    return [*lines, _NO_GUARANTEE]
