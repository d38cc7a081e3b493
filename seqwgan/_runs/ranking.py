"""Ranks a sweep's trials by their best score, and says whether the sweep has a winner."""

import itertools
import math
import statistics
from pathlib import Path
from typing import Any, NamedTuple

from seqwgan._errors import UserError
from seqwgan._privacy.accounting import epsilon_of
from seqwgan._privacy.budget import LEDGER, charges_in, rounded_up
from seqwgan._runs.folder import SUMMARY, stored_settings, summary_of

Row = dict[str, Any]  # trials that differ only in their seed
STANDARD_ERRORS = 2  # by which a winner must lead


class _Trial(NamedTuple):
    folder: Path
    settings: dict[str, Any]
    status: str
    score: float | None
    noise: float | None


def rank(sweep: Path) -> list[Row]:
    """Best first. A group in which every trial finished goes before any in which one did not."""
    if not sweep.is_dir():
        raise UserError(f"{sweep} is not a folder. Give the folder of a sweep.")
    trials = [trial for path in sorted(sweep.rglob(SUMMARY)) if (trial := _read(path.parent))]
    if not trials:
        raise UserError(f"{sweep} holds no runs. Give the folder of a sweep.")
    keys = sorted({key for trial in trials for key in trial.settings})
    differing = [k for k in keys if len({repr(trial.settings.get(k)) for trial in trials}) > 1]
    groups: dict[str, list[_Trial]] = {}
    for trial in trials:
        groups.setdefault(repr([trial.settings.get(key) for key in differing]), []).append(trial)
    rows = [_row(group, differing) for group in groups.values()]
    rows.sort(key=lambda row: (row["score"] is None, not row["complete"], row["score"] or 0))

    noise, idle = _noise(trials, rows), [key for key in differing if _has_no_effect(key, rows)]
    for row in rows:
        error = None if noise is None or row["score"] is None else noise / len(_scores(row)) ** 0.5
        row |= {"error": error, "no_effect": idle, "winner": False}
    rows[0]["winner"] = rows[0]["score"] is not None and not idle and not close_rivals(rows)
    return rows


def close_rivals(rows: list[Row]) -> list[Row]:
    """Those that the first row does not lead by more than noise could explain."""
    best, *others = rows
    return [
        row
        for row in others
        if row["score"] is not None and row["complete"] == best["complete"]
        if row["score"] - best["score"] <= margin(best, row)
    ]


def margin(first: Row, second: Row) -> float:
    return STANDARD_ERRORS * math.hypot(first["error"] or 0, second["error"] or 0)


def _read(folder: Path) -> _Trial | None:
    summary, settings = summary_of(folder), stored_settings(folder)
    if summary is None or settings is None:  # not one of ours
        return None
    facts = summary if summary["status"] == "finished" else {}
    return _Trial(folder, settings, summary["status"], facts.get("score"), facts.get("score_noise"))


def _row(group: list[_Trial], differing: list[str]) -> Row:
    scores = [trial.score for trial in group if trial.score is not None]
    group = sorted(group, key=lambda trial: math.inf if trial.score is None else trial.score)
    return {
        "score": statistics.fmean(scores) if scores else None,
        "spread": statistics.stdev(scores) if len(scores) > 1 else None,
        "complete": len(scores) == len(group),
        "settings": {key: group[0].settings.get(key) for key in differing},
        "trials": [{"run": str(t.folder), "status": t.status, "score": t.score} for t in group],
    }


def _scores(row: Row) -> list[float]:
    return [trial["score"] for trial in row["trials"] if trial["score"] is not None]


def _noise(trials: list[_Trial], rows: list[Row]) -> float | None:
    """Of one trial's score, pooled over the sweep: between draws or between seeds, if more."""
    draws = [trial.noise**2 for trial in trials if trial.noise is not None]
    seeds = [row["spread"] ** 2 for row in rows if row["spread"] is not None]
    return max((statistics.fmean(each) ** 0.5 for each in (draws, seeds) if each), default=None)


def _has_no_effect(key: str, rows: list[Row]) -> bool:
    """Runs are repeatable, so such a key leaves every score the same to its last digit."""
    scored = [row for row in rows if row["score"] is not None]
    pairs = [
        (a, b)
        for a, b in itertools.combinations(scored, 2)
        if a["settings"] | {key: None} == b["settings"] | {key: None}
    ]
    return bool(pairs) and all(_scores(a) == _scores(b) for a, b in pairs)


def total_privacy(sweep: Path) -> dict[str, float] | None:
    """What all the runs in a folder reveal together, and so whichever of them is chosen.

    Its epsilon is infinite if some run was not private, or had another unit. None if none was.
    """
    runs = [path.parent for path in sorted(sweep.rglob(SUMMARY))]
    if not (charges := charges_in(path.parent for path in sweep.rglob(LEDGER))):
        return None
    settings = [stored_settings(run) or {} for run in runs]
    delta = sum(each.get("privacy.delta") or 0 for each in settings)
    delta = max(delta, 2 * sum(each.delta for each in charges.values()))
    most = max((s.get("privacy.epsilon") or math.inf for s in settings if s), default=math.inf)
    stated = [(summary_of(run) or {}).get("privacy") for run in runs]
    if most == math.inf or len({each["unit"] for each in stated if each}) > 1:
        return {"epsilon": math.inf, "delta": delta}
    return {"epsilon": epsilon_of(charges.values(), delta, most), "delta": delta}


def privacy_note(sweep: Path) -> list[str]:
    if (total := total_privacy(sweep)) is None:
        return []
    if math.isinf(total["epsilon"]):
        return [
            "Together these runs have no privacy guarantee, so neither has a choice among them."
        ]
    return [
        f"Together these runs have spent epsilon {rounded_up(total['epsilon'])} at delta "
        f"{total['delta']:.3g}. That is the guarantee if you compare them and pass one on."
    ]
