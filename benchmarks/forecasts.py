"""Forecasts of an hourly series, a week ahead, beside its last seven days as seven futures.

    python -m benchmarks.forecasts FILE --share 0.6 --run RUN [data.KEY=VALUE ...]

The run trains on that first share of the hours, unless it exists. Each future begins later.
"""

import argparse
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import seqwgan
from benchmarks.measuring import print_header, print_row
from seqwgan._cli import main as command

DAY, WEEK, FUTURES = 24, 168, 100


def crps(futures: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """(T, F), of (N, T, F) equally likely futures."""
    weights = (2 * np.arange(len(futures)) + 1 - len(futures))[:, None, None] / len(futures) ** 2
    return np.abs(futures - truth).mean(0) - (weights * np.sort(futures, 0)).sum(0)


def without_blanks(futures: np.ndarray) -> np.ndarray:
    """The values that each cell has, spread over all futures."""
    counts, shares = (~np.isnan(futures)).sum(0), (np.arange(len(futures)) + 0.5) / len(futures)
    return np.take_along_axis(np.sort(futures, 0), (shares[:, None, None] * counts).astype(int), 0)


def figures(futures: np.ndarray, truth: np.ndarray) -> list[np.ndarray]:
    """Each column's CRPS, the share inside the 90% band, and its mean step."""
    steps, futures = np.nanmean(np.abs(np.diff(futures, axis=1)), (0, 1)), without_blanks(futures)
    low, high = np.quantile(futures, [0.05, 0.95], 0)
    is_inside = (low - 1e-6 <= truth) & (truth <= high + 1e-6)
    inside = np.where(np.isnan(truth + low), np.nan, is_inside)
    return [np.nanmean(crps(futures, truth), 0), np.nanmean(inside, 0), steps]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("file", type=Path)
    add("overrides", nargs="*", metavar="KEY=VALUE")
    add("--run", type=Path, required=True)
    add("--share", type=float, default=0.6)
    add("--time", default="date", help="the column of times")
    add("--id", help="the column that names the series")
    add("--histories", type=int, default=30)
    add("--days", type=int, default=56, help="in a history")
    args = parser.parse_intermixed_args()
    table = pd.read_csv(args.file)
    times = pd.to_datetime(table[args.time])
    border = times.sort_values().iloc[int(args.share * len(times))]
    if not args.run.exists():
        args.run.parent.mkdir(parents=True, exist_ok=True)
        table[times < border].to_csv(early := args.run.with_suffix(".csv"), index=False)
        roles = [f"data.time_column={args.time}", *([f"data.id_column={args.id}"] * bool(args.id))]
        run = f"data.path={early}", "data.window=24", f"hydra.run.dir={args.run}"
        if status := command(["train", "data=file", *run, *roles, *args.overrides]):
            sys.exit(status)

    sampler, rng, rows = seqwgan.load(args.run), np.random.default_rng(0), []
    warnings.simplefilter("ignore")  # that the samples are longer than the window
    later = np.flatnonzero((times >= border) & (times <= times.max() - pd.Timedelta(hours=WEEK)))
    for seed, row in enumerate(rng.choice(later, args.histories, replace=False)):
        own = table[args.id] == table[args.id][row] if args.id else times.notna()
        hours = (times[own] - times[row]) // pd.Timedelta(hours=1)
        history = table[own][(hours <= 0) & (hours > -DAY * args.days)]
        values = table[own].set_index(hours)[sampler.columns].reindex(range(1 - WEEK, 1 + WEEK))
        days, truth = np.split(values.to_numpy(float), 2)
        x = sampler.sample(FUTURES, length=WEEK, history=history, seed=seed).x
        days = np.tile(days.reshape(7, DAY, -1), (1, 7, 1))
        truth = np.where(np.isnan(days).all(0) | np.isnan(x).all(0), np.nan, truth)
        rows.append([figures(each, truth) for each in (x, days, truth[None])])
    ours, theirs, real = np.nanmean(rows, 0)
    scale = table[sampler.columns][times < border].std().to_numpy()
    names = ["CRPS, in sd", "of the last seven days", "inside the 90% band", "mean step over real"]
    print_header(f"{args.file.name}, from {args.days} days", ["", *names])
    found = np.c_[ours[0] / scale, theirs[0] / scale, ours[1], ours[2] / real[2]]
    for name, own in zip([*sampler.columns, "mean"], [*found, found.mean(0)], strict=True):
        print_row([name, *(f"{value:.3f}" for value in own)])


if __name__ == "__main__":
    main()
