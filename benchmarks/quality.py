"""Trains and evaluates each reference run on several seeds. It skips those that are done."""

import argparse
import json
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

from benchmarks.measuring import machine, print_header, print_row

_LABELLED = ("label_agreement", "train_on_synthetic")
_SERIES = ("discriminative", "discriminative_32", "predictive")
# Overrides, arguments of `evaluate`, and the scores to show.
RUNS = {
    "mnist": (["data.root={mnist}"], [], _LABELLED),
    "digits": (["experiment=digits", "data.root={mnist}"], [], _LABELLED),
    "stocks": (["experiment=stocks", "data.path={series}/stocks.csv"], [], _SERIES),
    "energy": (["experiment=energy", "data.path={series}/energy.csv"], [], _SERIES),
    "sines": (["data=sines", "data.holdout=0"], [], _SERIES),
    "vowels": (
        ["data=file", "data.path={series}/JapaneseVowels_TRAIN.ts"],
        ["--test", "{series}/JapaneseVowels_TEST.ts", "--judges", "0"],
        _LABELLED,
    ),
}


def result(name: str, seed: int, args: argparse.Namespace) -> dict[str, Any]:
    def seqwgan(*arguments: str) -> None:
        filled = [
            a.replace("{mnist}", args.mnist).replace("{series}", args.series) for a in arguments
        ]
        subprocess.run([sys.executable, "-m", "seqwgan", *filled], check=True, stdout=sys.stderr)

    (overrides, evaluation, _), run = RUNS[name], args.output / name / str(seed)
    scores = run / "evaluation/scores.json"
    if not scores.exists():
        if (run / "checkpoints/last.pt").exists():
            if json.loads((run / "summary.json").read_text())["status"] != "finished":
                raise SystemExit(f"{run} was cut short, so its time is unknown. Delete it.")
        else:
            seqwgan("train", *overrides, *args.overrides, f"seed={seed}", f"hydra.run.dir={run}")
        seqwgan("evaluate", str(run), *evaluation)
    return json.loads((run / "summary.json").read_text()) | json.loads(scores.read_text())


def _mean(values: list[float]) -> str:
    spread = f" ± {statistics.stdev(values):.4f}" if len(values) > 1 else ""
    return f"{statistics.fmean(values):.4f}{spread}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("overrides", nargs="*", metavar="KEY=VALUE", help="for every run")
    add("--mnist", default="null", metavar="ROOT", help="as data.root")
    add("--series", required=True, metavar="DIR", help="holds the Stocks, Energy and vowels files")
    add("--runs", nargs="+", choices=RUNS, default=list(RUNS))
    add("--seeds", nargs="+", type=int, default=[0, 1, 2])
    add("--output", type=Path, default=Path("outputs/quality"))
    args = parser.parse_args()
    results = {name: [result(name, seed, args) for seed in args.seeds] for name in args.runs}
    print_header(machine(), ["run", "minutes", "score", "generated", "real", "warnings"])
    for name, found in results.items():
        minutes = f"{max(each['seconds'] for each in found) / 60:.1f}"
        warnings = sorted({text.partition(":")[0] for each in found for text in each["warnings"]})
        for score in RUNS[name][2]:
            sides = (
                [each["scores"][score][side] for each in found] for side in ("generated", "real")
            )
            print_row([name, minutes, score, *map(_mean, sides), ", ".join(warnings) or "none"])


if __name__ == "__main__":
    main()
