"""Trains and evaluates each reference run on several seeds. It skips those that are done."""

import argparse
import contextlib
import json
import statistics
import sys
import time
from pathlib import Path
from typing import Any

from benchmarks.best_checkpoint import measuring
from benchmarks.measuring import machine, print_header, print_row
from seqwgan._cli import main as seqwgan

_LABELLED = ("detection", "label_agreement", "train_on_synthetic")
_SERIES = ("detection", "discriminative", "discriminative_32", "predictive")
_WINDOWS = ["data=file", "data.window=24", "data.holdout=0"]
_WEATHER = ["data.id_column=origin", "data.time_column=time_hour"]
# Overrides, arguments of `evaluate`, and the scores to show.
RUNS = {
    "mnist": (["data.root={mnist}"], [], _LABELLED),
    "fashion": (["data=fashion_mnist", "data.root={mnist}"], [], _LABELLED),
    "digits": (["experiment=digits", "data.root={mnist}"], [], _LABELLED),
    "stocks": ([*_WINDOWS, "data.path={series}/stocks.csv"], [], _SERIES),
    "exchange": ([*_WINDOWS, "data.path={series}/exchange_rate.txt.gz"], [], _SERIES),
    "ett": ([*_WINDOWS, "data.path={series}/ETTh2.csv"], [], _SERIES),
    "energy": ([*_WINDOWS, "data.path={series}/energy.csv"], [], _SERIES),
    "watch": ([*_WINDOWS, "data.path={series}/watch.csv"], [], _SERIES),
    "weather": ([*_WINDOWS, *_WEATHER, "data.path={tables}/nyc_weather.csv"], [], _SERIES),
    "sines": (["data=sines", "data.holdout=0"], [], _SERIES),
    "vowels": (
        ["data=file", "data.path={series}/JapaneseVowels_TRAIN.ts"],
        ["--test", "{series}/JapaneseVowels_TEST.ts", "--judges", "0"],
        _LABELLED,
    ),
}


def result(name: str, seed: int, args: argparse.Namespace) -> dict[str, Any]:
    def command(*arguments: str) -> None:
        for key in ("mnist", "series", "tables"):
            arguments = tuple(a.replace(f"{{{key}}}", getattr(args, key)) for a in arguments)
        with contextlib.redirect_stdout(sys.stderr):
            if status := seqwgan(list(arguments)):
                sys.exit(status)

    (overrides, evaluation, _), run = RUNS[name], args.output / name / str(seed)
    scores, cost = run / "evaluation/scores.json", run / "cost.json"
    if not cost.exists():
        started = time.process_time()
        with measuring() if args.check_best else contextlib.nullcontext() as measured:
            command("train", *overrides, *args.overrides, f"seed={seed}", f"hydra.run.dir={run}")
        seconds = measured.run_seconds if measured else time.process_time() - started
        facts = {"cpu_seconds": seconds, "best": str(measured or ""), "overrides": args.overrides}
        cost.write_text(json.dumps(facts))
    if json.loads(cost.read_text()).get("overrides") != args.overrides:
        sys.exit(f"{run} has other overrides, or none on record. Give another --output.")
    if not scores.exists():
        command("evaluate", str(run), "--judges", str(args.judges), *evaluation)
    return json.loads(cost.read_text()) | json.loads(scores.read_text())


def _mean(values: list[float | None]) -> str:
    if None in values:
        return ""
    spread = f" ± {statistics.stdev(values):.4f}" if len(values) > 1 else ""
    return f"{statistics.fmean(values):.4f}{spread}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("overrides", nargs="*", metavar="KEY=VALUE", help="for every run")
    add("--mnist", default="null", metavar="ROOT", help="as data.root, for Fashion-MNIST too")
    add("--series", default=".", metavar="DIR", help="holds the files of the other series")
    add("--tables", default=".", metavar="DIR", help="holds nyc_weather.csv")
    add("--runs", nargs="+", choices=RUNS, default=list(RUNS))
    add("--seeds", nargs="+", type=int, default=[0, 1, 2])
    add("--judges", type=int, default=5)
    add("--check-best", action="store_true", help="compare best.pt with every scored step")
    add("--output", type=Path, default=Path("outputs/quality"))
    args = parser.parse_args()
    results = {name: [result(name, seed, args) for seed in args.seeds] for name in args.runs}
    sides = ["generated", "real", "copula", "untrained"]
    print_header(machine(), ["run", "CPU minutes", "score", *sides, "warnings"])
    for name, found in results.items():
        minutes = f"{max(each['cpu_seconds'] for each in found) / 60:.1f}"
        warnings = sorted({text.partition(":")[0] for each in found for text in each["warnings"]})
        for score in (score for score in RUNS[name][2] if score in found[0]["scores"]):
            cells = (_mean([_figure(each, score, side) for each in found]) for side in sides)
            print_row([name, minutes, score, *cells, ", ".join(warnings) or "none"])
    for name, found in results.items():
        for text in (each["best"] for each in found if each["best"]):
            print(f"\n{name}\n{text}")


def _figure(found: dict[str, Any], score: str, side: str) -> float | None:
    if side in ("generated", "real"):
        return found["scores"][score][side]
    return found["baselines"].get(side, {}).get(score)


if __name__ == "__main__":
    main()
