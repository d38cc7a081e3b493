"""`seqwgan evaluate` for a run that fills gaps: its figures beside two linear baselines'."""

from pathlib import Path
from typing import Any

from seqwgan._evaluation.report.page import write_page
from seqwgan._evaluation.report.text import filling_table_of
from seqwgan._evaluation.scores.gaps import Figures, Judge, Windows, gap_preview
from seqwgan.data.sequences import Sequences
from seqwgan.models.synthesizer import Filler

WINDOWS, DRAWS = 200, 39  # the second and the 38th of those draws make a 90% band
BASELINES = {"linear": "linear interpolation", "gaussian": "a linear Gaussian model"}
_TIE, _COVERAGE, _ROUGHNESS = 0.99, (0.8, 0.97), (0.75, 1.33)


def judge_filling(
    filler: Filler, training: Sequences, unseen: Sequences | None, folder: Path, *, share: bool
) -> dict[str, Any]:
    """Writes the report too."""
    windows, spec = Windows.of(unseen or training, WINDOWS), training.spec
    judge, gaps = Judge(spec, windows), windows.gaps(spec)
    gaussians = judge.of_gaussian(training, gaps)
    found = {
        name: {
            "generated": judge.of_fills(windows.filled(filler, is_hidden, DRAWS), is_hidden),
            "linear": judge.of_line(is_hidden),
            "gaussian": gaussians[name],
        }
        for name, is_hidden in gaps.items()
    }
    warnings = [each for name, sides in found.items() for each in _warnings(name, sides)]
    notes = [
        f"Cells were hidden in {len(windows.x):,} windows of up to {windows.x.shape[1]} rows. "
        "The error is the best estimate's mean absolute one, in standard deviations, and a wrong "
        "level counts as 1. Roughness is the size of the changes in the gaps, over the real ones'."
    ]
    if unseen is None:
        warnings.append("Held-out data: there is none, so these figures flatter. Give --test.")
    verdict = "The fills match or beat both baselines, and their bands hold."
    result = {
        "verdict": f"The fills fail {len(warnings)} check(s)." if warnings else verdict,
        "sequences": len(windows.x),
        "filling": found,
        "warnings": warnings,
        "notes": notes,
    }
    picture = None if share else gap_preview(filler, unseen or training)
    files, table = {"samples": picture} if picture else {}, filling_table_of(result)
    write_page(folder, "filling.html", files, result=result, table=table, picture=picture)
    return result


def _warnings(gap: str, sides: dict[str, Figures]) -> list[str]:
    own = sides["generated"]
    found = [
        f"Baselines: with {gap} hidden, {name} does better, with an error of "
        f"{sides[key]['error']:.3f} against {own['error']:.3f}."
        for key, name in BASELINES.items()
        if sides[key]["error"] < _TIE * own["error"]
    ]
    if not _COVERAGE[0] <= own.get("coverage", 0.9) <= _COVERAGE[1]:
        found.append(f"Bands: with {gap} hidden, the 90% band holds {own['coverage']:.0%}.")
    if not _ROUGHNESS[0] <= own.get("roughness", 1) <= _ROUGHNESS[1]:
        found.append(
            f"Roughness: with {gap} hidden, draws move {own['roughness']:.2f} times as far."
        )
    return found
