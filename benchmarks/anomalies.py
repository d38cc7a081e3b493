"""Plants faults in the later rows of a series, and counts those that a run flags.

    python -m benchmarks.anomalies ETTh2.csv [--columns NAME ...] [--signals beats.csv]

A series trains on the first 70% of its rows. A set of signals, with the class last in each row,
trains on half of class 0.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml
from sklearn.metrics import roc_auc_score

import seqwgan
from benchmarks.measuring import machine, print_header, print_row

ROWS, LAGS, REPEATS = 12, (1, 2, 3, 23, 24, 25), 3
FAULTS = {
    "spike": lambda x, size: x[:ROWS] + 2 * size * (np.arange(ROWS) == 5),
    "shift": lambda x, size: x[:ROWS] + size,
    "frozen": lambda x, _: np.full(ROWS, x[0]),
    "wrong hour": lambda x, _: x[ROWS:],
}


def trained(data: Any, run: Path, args: argparse.Namespace, **keys: Any) -> seqwgan.Sampler:
    config = {key: yaml.safe_load(value) for key, value in (k.split("=") for k in args.overrides)}
    return seqwgan.load(run) if run.exists() else seqwgan.fit(data, config, run_dir=run, **keys)


def series(file: Path, args: argparse.Namespace) -> None:
    frame = pd.read_csv(file)
    keys = {"id_column": args.id, "time_column": args.time} if args.id in frame else {}
    groups = frame.groupby(frame[args.id] if keys else np.zeros(len(frame)))
    is_past = groups.cumcount() < 0.7 * groups.transform("size")
    past, later = frame[is_past], frame[~is_past].reset_index(drop=True)
    sampler = trained(past, args.output / file.stem, args, window=24, columns=args.columns, **keys)
    names, rng = sampler.columns, np.random.default_rng(0)

    def lagged(part: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        x = part[names].ffill().bfill().to_numpy()
        return np.hstack([*(np.roll(x, lag, 0) for lag in LAGS), np.ones((len(x), 1))]), x

    weights = np.linalg.lstsq(*lagged(past), rcond=None)[0]

    def errors(part: pd.DataFrame) -> np.ndarray:
        before, x = lagged(part)
        return np.abs(x - before @ weights)

    usual = errors(past).std(0)
    limit = np.quantile((errors(later) / usual).max(1), 0.99)  # it is told the clean later rows
    print_header(file.stem, ["fault", "found", "by a linear forecast", "its column is blamed"])
    for kind, plant in FAULTS.items():
        found = []
        for _ in range(REPEATS):
            given, events = later.copy(), []
            for start in range(60, len(later) - 40, 100):
                at, name = start + rng.integers(15), rng.choice(names)
                if not np.isnan(x := later[name].to_numpy()[at : at + 2 * ROWS]).any():
                    size = rng.choice([-1, 1]) * past[name].std()
                    given.loc[at : at + ROWS - 1, name] = plant(x, size)
                    events.append((slice(at, at + ROWS), name))
            ours, theirs = sampler.score(given), (errors(given) / usual).max(1) > limit
            for rows, name in events:
                top = ours.loc[ours.score[rows].idxmax()]
                found.append(
                    [top.anomaly, theirs[rows].any(), top.column == name if top.anomaly else np.nan]
                )
        print_row([kind, *(f"{share:.2f}" for share in np.nanmean(np.array(found, float), 0))])
    for rate in (0.001, 0.01, 0.05):
        start, share = time.perf_counter(), sampler.score(later, rate).anomaly.mean()
        speed = later[names].size / (time.perf_counter() - start)
        print(
            f"At {rate:.1%}, {share:.2%} of clean rows are flagged; {speed:,.0f} values a second."
        )


def signals(file: Path, args: argparse.Namespace) -> None:
    x, labels = np.split(np.loadtxt(file, delimiter=","), [-1], 1)
    is_taught = (labels[:, 0] == 0) & ((labels[:, 0] == 0).cumsum() % 2 == 0)
    found = trained(x[is_taught, :, None], args.output / file.stem, args).score(x[~is_taught])
    is_other = labels[~is_taught, 0] != 0
    nearest = np.linalg.norm(x[~is_taught, None] - x[is_taught], axis=2).min(1)
    for name, own in {
        "score": found.score,
        "critic": -found.critic,
        "nearest real": nearest,
    }.items():
        print(f"{name}: an AUC of {roc_auc_score(is_other, own):.3f}")
    print(
        f"Flagged: {found.anomaly[is_other].mean():.1%} of the other classes, and "
        f"{found.anomaly[~is_other].mean():.1%} of class 0."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("files", nargs="*", type=Path)
    add("--signals", type=Path)
    add("--columns", nargs="+")
    add("--id", default="origin")
    add("--time", default="time_hour", help="of a table that has the id")
    add("--overrides", nargs="+", default=[], metavar="KEY=VALUE")
    add("--output", type=Path, default=Path("outputs/anomalies"))
    args = parser.parse_args()
    print(machine())
    for file in args.files:
        series(file, args)
    if args.signals:
        signals(args.signals, args)


if __name__ == "__main__":
    main()
