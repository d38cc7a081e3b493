"""Trains infilling runs, and scores their fills on data that they have not seen.

    python -m benchmarks.filling ETTh2.csv sines --mnist ROOT [--overrides KEY=VALUE]

A series trains on the first 80% of its rows. Gaps are cut into each 48 rows of the rest.
"""

import argparse
import json
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
import yaml
from scipy.signal import savgol_filter

import seqwgan
from benchmarks.measuring import machine, print_header, print_row
from seqwgan._cli import main as command
from seqwgan._evaluation.reference import Reference
from seqwgan._evaluation.scores import classifier
from seqwgan._evaluation.sets import SequenceSet
from seqwgan._runs.checkpoint import read_best
from seqwgan.data.loading import load_data

WINDOW, DRAWS = 48, 100


def trained(data: Any, run: Path, args: argparse.Namespace, **keys: Any) -> seqwgan.Sampler:
    config = {key: yaml.safe_load(value) for key, value in (k.split("=") for k in args.overrides)}
    if not run.exists():
        seqwgan.fit(data, {"model.generator.kind": "infilling"} | config, run_dir=run, **keys)
    print(f"\n{run.name} took {json.loads((run / 'summary.json').read_text())['seconds']:.0f} s.")
    return seqwgan.load(run)


def series(file: Path, args: argparse.Namespace) -> None:
    frame = pd.read_csv(file).drop(columns="rownames", errors="ignore")  # R saves its index
    ids = frame[args.id] if args.id in frame else np.zeros(len(frame))
    keys = {"id_column": args.id, "time_column": args.time} if args.id in frame else {}
    step, size = frame.groupby(ids).cumcount(), frame.groupby(ids).transform("size")
    past, is_later = frame[step < 0.8 * size], step >= 0.8 * size
    sampler = trained(past, args.output / file.stem, args, window=WINDOW, **keys)
    names, later = sampler.columns, frame[is_later]
    mean, deviation = past[names].mean(), past[names].std()

    def windows(part: pd.DataFrame, stride: int) -> np.ndarray:
        own = part.reset_index(drop=True).groupby(
            ids[part.index].to_numpy() if keys else np.zeros(len(part))
        )
        return np.concatenate(
            [np.lib.stride_tricks.sliding_window_view(x.index, WINDOW)[::stride] for _, x in own]
        )

    def scaled(part: pd.DataFrame) -> np.ndarray:
        return ((part[names] - mean) / deviation).to_numpy()

    def line(x: np.ndarray) -> np.ndarray:
        return pd.DataFrame(x).interpolate(limit_direction="both").fillna(0).to_numpy()

    taught = line(scaled(past))[windows(past, 1)].reshape(-1, WINDOW * len(names))
    rows = windows(later, WINDOW)
    center, covariance = taught.mean(0), np.cov(taught.T) + 1e-4 * np.eye(taught.shape[1])

    def gaussian(x: np.ndarray) -> np.ndarray:
        x, known = x.ravel() - center, ~np.isnan(x.ravel())
        weights = np.linalg.solve(covariance[np.ix_(known, known)], x[known])
        return (center + covariance[:, known] @ weights).reshape(WINDOW, -1)

    rng, real, steps = np.random.default_rng(0), scaled(later)[rows], np.arange(WINDOW)[:, None]
    picks = rng.integers(len(names), size=(len(rows), 1, 1)) + np.arange(3)[:, None, None, None]
    ones = np.arange(len(names)) == picks % len(names)  # a column gets few gaps in one round
    gaps = {
        "10% of cells": [rng.random(real.shape) < 0.1],
        "one column for 24 rows": ones & (steps >= 12) & (steps < 36),
        "all columns for 12 rows": [(steps >= 18) & (steps < 30)],
    }

    def measured(mask: np.ndarray) -> list[float]:
        is_hidden, given = mask & ~np.isnan(real), later.copy()
        (blanks := np.zeros((len(later), len(names)), bool))[rows] = is_hidden
        given[names] = later[names].mask(blanks)
        draws = scaled(sampler.fill(given, DRAWS, 0)).reshape(DRAWS, len(later), -1)[:, rows]
        shown, (low, high) = scaled(given), np.quantile(draws, [0.05, 0.95], 0)
        fills = scaled(sampler.fill(given))[rows], line(shown)[rows], [*map(gaussian, shown[rows])]
        is_move = (is_hidden[:, 1:] | is_hidden[:, :-1]) & ~np.isnan(np.diff(real, axis=1))
        moves = [np.abs(np.diff(x, axis=-2))[..., is_move].mean() for x in (draws, real)]
        figures = [np.abs(x - real)[is_hidden].mean() for x in fills]
        figures += [((real >= low) & (real <= high))[is_hidden].mean(), moves[0] / moves[1]]
        return figures

    print_header(file.stem, ["gap", "error", "linear", "Gaussian", "inside the band", "roughness"])
    for name, masks in gaps.items():
        print_row([name, *(f"{x:.3f}" for x in np.mean([*map(measured, masks)], 0))])
    x = np.resize(later[names].to_numpy(), (10**6 // len(names), len(names)))
    large = pd.DataFrame(x, columns=names).mask(rng.random(x.shape) < 0.1)
    start = time.perf_counter()
    sampler.fill(large)
    print(f"A table of a million cells is filled in {time.perf_counter() - start:.1f} s.")


def sines(args: argparse.Namespace) -> None:
    """Of 1 to 4 periods."""
    rng = np.random.default_rng(0)
    periods, phases = rng.uniform((1, 0), (4, 1), (2500, 2)).T[..., None]
    clean = np.sin(2 * np.pi * (periods * np.arange(WINDOW) / WINDOW + phases))
    noisy = clean + rng.normal(0, 0.4, clean.shape)
    pairs = np.stack((noisy, clean), 2)[500:]
    sampler = trained(pairs, args.output / "sines", args, known_columns=["column_1"])
    filters = [
        savgol_filter(noisy[:500], w, p) for w in range(5, WINDOW, 2) for p in range(min(w, 7))
    ]
    ours, *theirs = (
        np.mean((x - clean[:500]) ** 2) ** 0.5
        for x in (sampler.fill(noisy[:500])[..., 1], *filters)
    )
    print(f"The root mean square error is {ours:.3f}, and the best filter's {min(theirs):.3f}.")


def mnist(args: argparse.Namespace) -> None:
    if not (run := args.output / "mnist").exists():
        keys = f"data.root={args.mnist}", f"hydra.run.dir={run}", "model.generator.kind=infilling"
        command(["train", *keys, *args.overrides])
    sampler, config = trained(None, run, args), read_best(run)[1].config
    data = Reference.of(training := load_data(config), config.data)
    assert training.test is not None
    real, test = (
        SequenceSet.drawn_from(x, n) for x, n in ((training, 20_000), (training.test, 2000))
    )
    judge = classifier.trained(training.spec, data.standardise(real))
    (x := test.x.numpy().copy())[:, 14:] = np.nan
    draws = sampler.fill(x, 2, 0)
    sides = {
        "real": test.x,
        "black": np.nan_to_num(x),
        "estimate": sampler.fill(x),
        "draw": draws[0],
    }
    for name, images in sides.items():
        each = data.standardise(SequenceSet(torch.as_tensor(images), test.labels, test.lengths))
        print(f"{name}: {judge.accuracy(each):.3f} are read as the true digit.")
    print(
        f"Two draws differ by {np.abs(draws[0] - draws[1])[:, 14:].mean():.3f} in a hidden pixel."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("files", nargs="*", type=Path, help="tables with times, or the word sines")
    add("--mnist", type=Path, metavar="ROOT")
    add("--id", default="origin")
    add("--time", default="time_hour", help="of a table that has the id")
    add("--overrides", nargs="+", default=[], metavar="KEY=VALUE")
    add("--output", type=Path, default=Path("outputs/filling"))
    args = parser.parse_args()
    print(machine())
    for file in args.files:
        sines(args) if file.name == "sines" else series(file, args)
    if args.mnist:
        mnist(args)


if __name__ == "__main__":
    main()
