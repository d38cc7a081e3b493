"""An evaluation as text for a terminal. The page shows the same table and sentences."""

from collections.abc import Mapping
from typing import Any

from seqwgan._evaluation.checks import findings
from seqwgan._evaluation.report import advice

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
    "coverage": "Coverage (higher)",
    "variety": "Distance to the nearest other one",
    "nearest_training": "Distance to the nearest training one",
    "copies": "Share of near copies (lower)",
}


def as_text(result: Mapping[str, Any]) -> str:
    table = score_table_of(result)
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = [source_of(result), "", result["verdict"], advice.fitness(result)]
    for warning in result["warnings"]:
        lines += [f"Warning: {warning}", f"  Try: {advice.advice_for(warning).remedy}"]
    lines += [f"Not checked: {check}" for check in result["skipped"]]
    lines += ["", *("  ".join(map(str.ljust, row, widths)).rstrip() for row in table), ""]
    lines += [*privacy_of(result), *result["notes"]]
    shown = "no real row or extreme" if result["share"] else "real data; --share leaves that out"
    lines.append(f"The report is {result['report']}. It and the plots beside it show {shown}.")
    return "\n".join(lines)


def source_of(result: Mapping[str, Any]) -> str:
    if result["share"]:  # a path may name someone
        return f"{result['sequences']:,} generated sequences"
    source = result["samples"] or f"{result['checkpoint']}, step {result['step']}"
    return f"{result['sequences']:,} sequences from {source}"


def score_table_of(result: Mapping[str, Any]) -> list[list[str]]:
    """A header, and a row for each score."""

    def cell(value: float | None, spread: float | None = None) -> str:
        text = "-" if value is None else f"{value:.4f}"
        return text if spread is None else f"{text} ± {spread:.4f}"

    baselines = result["baselines"]
    rows = [["", "generated", "real", *baselines]]
    for name, score in ((k, result["scores"][k]) for k in SCORES if k in result["scores"]):
        own = [cell(score[side], score.get(f"{side}_spread")) for side in ("generated", "real")]
        rows.append([SCORES[name], *own, *(cell(each.get(name)) for each in baselines.values())])
        if "constant" in score:
            rows.append(["... of a constant", "", cell(score["constant"]), *[""] * len(baselines)])
    return rows


def privacy_of(result: Mapping[str, Any]) -> list[str]:
    copies, membership = result["privacy"]["copies"], result["privacy"]["membership"]
    lines = []
    if copies is not None:
        p_value = f"= {copies['p_value']:.2g}" if copies["p_value"] >= 1e-6 else "< 1e-6"
        lines.append(
            f"Of {copies['checked']:,} samples, {copies['exact']:,} are exact copies of a real "
            f"sequence and {copies['near']:,} are near copies. Chance explains "
            f"{copies['expected']:,.1f} (p {p_value})."
        )
    if membership is not None:
        caveat = " Drift or a different source may explain it, so it raises no warning."
        lines.append(
            f"A membership test has an AUC of {membership['auc']:.2f} ± {membership['error']:.2f}, "
            f"where chance is 0.5.{'' if membership['conclusive'] else caveat}"
        )
    if profiles := result["privacy"]["profiles"]:
        lines.append(findings.describe_matches(profiles))
    faults = (*findings.LEAKS, "Collapse")
    if copies is not None and not any(text.startswith(faults) for text in result["warnings"]):
        lines.append("There is no sign of collapse or copying.")
    return [*lines, findings.NO_GUARANTEE]
