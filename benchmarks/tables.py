"""Detection on the entities of a table, beside baselines; or how the cost grows with its size.

    python -m benchmarks.tables visits.csv --id patient --time day [--set train.steps=500]
    python -m benchmarks.tables --scaling 2000

The judge reads the finished DataFrames, so it does not depend on how any tool encodes a table.
"""

import argparse
import importlib.util
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

import seqwgan
from benchmarks.analyses import analyse
from benchmarks.detection import detect_arrays
from benchmarks.measuring import machine, print_header, print_row
from seqwgan._evaluation.checks.static_columns import compare_static_columns
from seqwgan._evaluation.reference import Reference
from seqwgan._evaluation.scores.detection import Detection
from seqwgan._evaluation.sets import SequenceSet
from seqwgan._runs.checkpoint import read_best
from seqwgan.data.inputs import InMemory
from seqwgan.data.loading import load_data

_ANALYSED = 10  # times the real entities, so that the samples add little noise of their own
DRAWS = 5  # sets of samples, or splits, for each figure
_FIT_AND_SAMPLE = """import json, sys, seqwgan
path, run, count, config = sys.argv[1:]
sampler = seqwgan.fit(path, json.loads(config), run_dir=run, id_column="id", time_column="day")
sampler.sample(int(count)).to_frame()"""


def detection(real: pd.DataFrame, fake: pd.DataFrame, id_column: str, seed: int) -> Detection:
    """Both have the same columns, and each entity's rows in time order."""
    both = pd.concat([real, fake], ignore_index=True).drop(columns=id_column)
    categorical = []
    for position, (name, cells) in enumerate(both.items()):
        if cells.dtype.kind == "M":
            both[name] = (cells - cells.min()).dt.total_seconds()
        elif cells.dtype.kind not in "iufb":
            codes = pd.factorize(cells)[0]
            both[name] = np.where(codes < 0, np.nan, codes)
            categorical.append(position)
    sides, values = [], both.to_numpy(np.float64, na_value=np.nan)
    for frame, rows in zip((real, fake), np.split(values, [len(real)]), strict=True):
        entity = pd.factorize(frame[id_column])[0]
        lengths = np.bincount(entity)
        x = np.zeros((len(lengths), lengths.max(), rows.shape[1]))
        x[entity, frame.groupby(entity).cumcount()] = rows
        sides.append((x, lengths))
    (x, real_lengths), (y, fake_lengths) = sides
    return detect_arrays(
        x,
        y,
        kind="entities",
        lengths=(real_lengths, fake_lengths),
        columns=list(both),
        categorical=categorical,
        seed=seed,
    )


def halves(real: pd.DataFrame, id_column: str, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    ids = np.random.default_rng(seed).permutation(real[id_column].unique())
    half = len(ids) // 2
    return real[real[id_column].isin(ids[:half])], real[real[id_column].isin(ids[-half:])]


def shuffled(real: pd.DataFrame, id_column: str, time_column: str, seed: int) -> pd.DataFrame:
    """The trivial baseline: real ids and times, and each other column drawn on its own."""
    rng, fake = np.random.default_rng(seed), real.copy()
    for name in real.columns.drop([id_column, time_column]):
        fake[name] = real[name].iloc[rng.permutation(len(real))].set_axis(real.index)
    return fake


def mostlyai_samples(real: pd.DataFrame, id_column: str) -> list[pd.DataFrame]:
    from mostlyai.engine import TabularARGN  # noqa: PLC0415 (it is optional)

    model = TabularARGN(tgt_context_key=id_column)
    model.fit(real)
    count = real[id_column].nunique()
    return [model.sample(n_samples=count)[real.columns] for _ in range(DRAWS)]


def compare(args: argparse.Namespace, config: dict[str, object], folder: Path) -> None:
    real = pd.read_csv(args.file)
    for name in (args.time, *args.dates):
        if real[name].dtype.kind not in "iuf":
            times = pd.to_datetime(real[name], format="ISO8601", utc=bool(args.zone))
            real[name] = times.dt.tz_convert(args.zone) if args.zone else times
    real, count, rows = real.sort_values([args.id, args.time]), real[args.id].nunique(), []
    analyses, matches = {"real": analyse(args.file.stem, real, real)}, {}

    def add(name: str, pairs: list[tuple[pd.DataFrame, pd.DataFrame]], *rest: str) -> Detection:
        found = [detection(*pair, args.id, seed) for seed, pair in enumerate(pairs)]
        scores = [each.score for each in found]
        mean = f"{statistics.mean(scores):.3f} ± {statistics.stdev(scores):.3f}"
        rows.append([name, mean, *rest, *[""] * (2 - len(rest))])
        return found[0]

    for seed in args.seeds:
        start = time.process_time()
        sampler = seqwgan.fit(
            real,
            config | {"seed": seed},
            run_dir=folder / f"{args.file.stem}-{seed}",
            id_column=args.id,
            time_column=args.time,
        )
        seconds = f"{time.process_time() - start:.0f}"
        fakes = [sampler.sample(count, seed=draw).to_frame() for draw in range(DRAWS)]
        kept = real[fakes[0].columns]
        warnings = seqwgan.evaluate(sampler, data=real, judges=0)["warnings"]
        many = sampler.sample(_ANALYSED * count, seed=0).to_frame()
        analyses[f"seed {seed}"] = analyse(args.file.stem, many, real)
        matches |= matches_of(sampler, real, seed)
        pairs = [(kept, fake) for fake in fakes]
        found = add(f"seqwgan, seed {seed}", pairs, seconds, " ".join(warnings) or "none")
        print(f"Seed {seed} differs most in:", *found.giveaways, sep="\n  ")
    add("halves of the real table", [halves(kept, args.id, seed) for seed in range(DRAWS)])
    add("shuffled columns", [(kept, shuffled(kept, args.id, args.time, s)) for s in range(DRAWS)])
    if importlib.util.find_spec("mostlyai"):
        start, fakes = time.process_time(), mostlyai_samples(kept, args.id)
        seconds = f"{time.process_time() - start:.0f}"
        add("mostlyai-engine", [(kept, fake) for fake in fakes], seconds)
    print_header(machine(), [args.file.name, "detection", "CPU seconds", "evaluate's warnings"])
    for row in rows:
        print_row(row)
    print_header("Matches for each entity in 1,000 samples", ["", "in training", "held out", "AUC"])
    for name, cells in matches.items():
        print_row([name, *cells])
    print_header(f"On {_ANALYSED} times as many entities", ["", "standard error", *analyses])
    for name, (_, error) in analyses["real"].items():
        print_row([name, f"{error:.3g}", *(f"{each[name][0]:.3g}" for each in analyses.values())])


def matches_of(sampler: seqwgan.Sampler, real: pd.DataFrame, seed: int) -> dict[str, list[str]]:
    """By the verdict's own check, for the samples and for a generator that copies."""
    config = read_best(sampler.run_dir)[1].config
    reference = Reference.of(data := load_data(config, InMemory(real)), config.data)
    sets = {f"seed {seed}": reference.sample(sampler._synthesizer, 2000)}
    sets["copies"] = SequenceSet.drawn_from(data, 2000)
    return {
        name: [
            f"{p.matches_in_training:.2f}",
            f"{p.matches_held_out:.2f}",
            f"{p.membership.auc:.2f} ± {p.membership.error:.2f}",
        ]
        for name, each in sets.items()
        if (p := compare_static_columns(reference, each))
    }


def made_up_table(entities: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    entity = np.repeat(np.arange(entities), rng.integers(2, 17, entities))
    size = len(entity)
    frame = pd.DataFrame({"id": entity, "day": rng.integers(1, 60, size)})
    frame["day"] = frame.groupby("id").day.cumsum()
    frame["age"] = rng.integers(18, 90, entities)[entity]
    frame["ward"] = rng.choice([f"ward {k}" for k in range(12)], size)
    frame["low"] = rng.normal(80, 9, size).round(1)
    frame["high"] = (frame.low + rng.exponential(9, size)).round(1)
    frame["test"] = np.where(rng.random(size) < 0.4, np.nan, rng.lognormal(3, 1, size).round())
    frame["remark"] = [f"note {k}" for k in range(size)]
    return frame


def scaling(entities: int, config: dict[str, object], folder: Path) -> None:
    """Each size is fitted, and as many entities are sampled, in a new process. Linux only."""
    print_header(machine(), ["entities", "CPU seconds", "peak MB"])
    for count in (entities, 10 * entities):
        made_up_table(count).to_csv(path := folder / f"{count}.csv", index=False)
        arguments = [path, folder / f"run-{count}", str(count), json.dumps(config)]
        command = [sys.executable, "-c", _FIT_AND_SAMPLE, *arguments]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(f"The run with {count:,} entities failed.")
        seconds = usage.ru_utime + usage.ru_stime
        print_row([f"{count:,}", f"{seconds:.0f}", f"{usage.ru_maxrss / 1024:.0f}"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("file", type=Path, nargs="?", help="a .csv with a row for each step")
    add("--id", help="its id column")
    add("--time", help="its time column")
    add("--dates", nargs="+", default=[], help="its other columns of dates")
    add("--zone", help="of its times, if they have offsets")
    add("--seeds", nargs="+", type=int, default=[0])
    add("--set", nargs="+", default=[], metavar="KEY=VALUE", help="config keys")
    add("--scaling", type=int, metavar="N", help="time N and 10 N made-up entities instead")
    add("--keep", type=Path, metavar="FOLDER", help="keep the runs here")
    args = parser.parse_args()
    if not args.scaling and not (args.file and args.id and args.time):
        parser.error("give a file with --id and --time, or --scaling")
    config = {key: yaml.safe_load(value) for key, value in (e.split("=", 1) for e in args.set)}
    with tempfile.TemporaryDirectory() as temporary:
        (folder := args.keep or Path(temporary)).mkdir(parents=True, exist_ok=True)
        if args.scaling:
            scaling(args.scaling, config, folder)
        else:
            compare(args, config, folder)


if __name__ == "__main__":
    main()
