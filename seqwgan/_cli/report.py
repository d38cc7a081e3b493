"""`seqwgan report`: a sweep's trials, grouped over seeds and ranked by their best score."""

import argparse
import json
import math
from collections import Counter

from seqwgan._runs.ranking import Row, close_rivals, margin, privacy_note, rank, total_privacy


def run(args: argparse.Namespace) -> None:
    rows = rank(args.sweep)
    if not args.json:
        print(as_text(rows), *privacy_note(args.sweep), sep="\n")
        return
    if total := total_privacy(args.sweep):
        epsilon = total["epsilon"] if math.isfinite(total["epsilon"]) else None
        rows = [row | {"total_privacy": total | {"epsilon": epsilon}} for row in rows]
    print(json.dumps(rows))


def as_text(rows: list[Row]) -> str:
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
    return "\n".join([*lines, "", *_conclusion(rows)])


def _conclusion(rows: list[Row]) -> list[str]:
    best, lines = rows[0], []
    if best["score"] is None:
        return [
            "No trial has a score. Each needs to finish, with eval.every above 0. A private one "
            "never has a score."
        ]
    if any(key.startswith("data.") or key == "model.conditional" for key in best["settings"]):
        lines.append("These trials read different data or labels, so their scores may not compare.")
    if best["settings"].keys() & {"eval.score", "eval.sequences"}:
        lines.append("These trials were scored in different ways, so their scores may not compare.")
    if best["winner"]:
        settings = " ".join(f"{key}={value}" for key, value in best["settings"].items())
        if len(rows) > 1 and best["spread"] is None:
            lines.append(
                "Each setting ran on one seed. Add seed=0,1,2 to see how far seeds differ."
            )
        return [*lines, f"The winner is {best['trials'][0]['run']}  {settings}".rstrip()]
    for key in best["no_effect"]:
        lines.append(
            f"{key} had no effect: its values all gave exactly the same score. The generator may "
            "not read it, or the best checkpoint came before it applied, as in a warm start."
        )
    if not best["no_effect"]:
        rivals = close_rivals(rows)
        lines.append(
            f"The first {len(rivals) + 1} rows differ by less than the score's own noise, which is "
            f"about {margin(best, rivals[0]):.4f}. More steps or more seeds may tell them apart."
        )
    return [*lines, "So this sweep names no winner."]
