"""`seqwgan report`: a sweep's trials, grouped over seeds and ranked by their best score."""

import argparse
import json
import math
import statistics
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from seqwgan._cli.arguments import add_json
from seqwgan._errors import UserError
from seqwgan._runs.folder import SUMMARY, status_of, stored_settings

HELP = "rank a sweep's trials by their score"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sweep", type=Path, metavar="SWEEP_DIR", help="any folder that holds runs")
    add_json(parser)


def run(args: argparse.Namespace) -> None:
    rows = rank(args.sweep)
    print(json.dumps(rows) if args.json else as_text(rows))


class _Trial(NamedTuple):
    folder: Path
    settings: dict[str, Any]
    status: str
    score: float | None


def rank(sweep: Path) -> list[dict[str, Any]]:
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
    return sorted(
        rows, key=lambda row: (row["score"] is None, not row["complete"], row["score"] or 0)
    )


def _read(folder: Path) -> _Trial | None:
    status, settings = status_of(folder), stored_settings(folder)
    if status is None or settings is None:  # not one of ours
        return None
    score = json.loads((folder / SUMMARY).read_bytes()).get("score")
    return _Trial(folder, settings, status, score if status == "finished" else None)


def _row(group: list[_Trial], differing: list[str]) -> dict[str, Any]:
    scores = [trial.score for trial in group if trial.score is not None]
    group = sorted(group, key=lambda trial: math.inf if trial.score is None else trial.score)
    return {
        "score": statistics.fmean(scores) if scores else None,
        "spread": statistics.stdev(scores) if len(scores) > 1 else None,
        "complete": len(scores) == len(group),
        "settings": {key: group[0].settings.get(key) for key in differing},
        "trials": [{"run": str(t.folder), "status": t.status, "score": t.score} for t in group],
    }


def as_text(rows: list[dict[str, Any]]) -> str:
    table = [["rank", "score", "trials", *rows[0]["settings"], "best run"]]
    for place, row in enumerate(rows, 1):
        score = "-" if row["score"] is None else f"{row['score']:.4f}"
        score += "" if row["spread"] is None else f" ± {row['spread']:.4f}"
        statuses = Counter(trial["status"] for trial in row["trials"])
        trials = ", ".join(f"{count} {status}" for status, count in statuses.items())
        rank = "-" if row["score"] is None else str(place)
        table.append(
            [rank, score, trials, *map(str, row["settings"].values()), row["trials"][0]["run"]]
        )
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ["  ".join(map(str.ljust, cells, widths)).rstrip() for cells in table]
    best = rows[0]
    if best["score"] is None:
        return "\n".join(
            [*lines, "", "No trial has a score. Each needs to finish, with eval.every above 0."]
        )
    if any(key.startswith("data.") or key == "model.conditional" for key in best["settings"]):
        lines += [
            "",
            "These trials read different data or labels, so their scores may not compare.",
        ]
    if best["settings"].keys() & {"eval.score", "eval.sequences"}:
        lines += [
            "",
            "These trials were scored in different ways, so their scores may not compare.",
        ]
    settings = " ".join(f"{key}={value}" for key, value in best["settings"].items())
    return "\n".join([*lines, "", f"The winner is {best['trials'][0]['run']}  {settings}".rstrip()])
