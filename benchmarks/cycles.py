"""Forecasts of an hourly series beside repeats of its past, and a generated year beside the real.

    python -m benchmarks.cycles RUN --hours 168
    python -m benchmarks.cycles RUN --year temp

Each future begins at a held-out row, and goes on from the real rows before it.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import seqwgan
from benchmarks.measuring import print_header, print_row
from seqwgan._runs.checkpoint import read_best
from seqwgan.data.loading import load_data
from seqwgan.data.schema import calendar
from seqwgan.data.schema.time.ticks import from_ticks

DAY, WEEK = 24, 168
HISTORIES, FUTURES, YEARS = 40, 100, 30


def crps(futures: np.ndarray, truth: np.ndarray) -> float:
    """Of (N, T, F) equally likely futures."""
    weights = (2 * np.arange(len(futures)) + 1 - len(futures))[:, None, None] / len(futures) ** 2
    return float((np.abs(futures - truth).mean(0) - (weights * np.sort(futures, 0)).sum(0)).mean())


def forecasts(sampler, data, hours: int) -> None:
    """The columns with over 1% of blanks are not scored, and other blanks are filled in."""
    table = pd.DataFrame(data.values.numpy()[:, : len(sampler.columns)], columns=sampler.columns)
    scored, schema = (table.isna().mean() < 0.01).to_numpy(), data.spec.schema
    scale = table.std().to_numpy()[scored]
    values = table.ffill().bfill().to_numpy()[:, scored] / scale
    if data.ticks is not None:
        table[schema.of_kind("time")[0].name] = from_ticks(data.ticks, schema.timeline.scale)
    starts = [s for s in data.held_out.starts.tolist() if WEEK <= s <= len(values) - hours]
    if data.ticks is not None:  # with no gap in time, nor another series, before or after
        steps = np.diff(data.ticks) / schema.timeline.step
        starts = [s for s in starts if abs(steps[s - WEEK : s + hours - 1] - 1).sum() < 2]
    rng, trained, rows = np.random.default_rng(0), data.starts.numpy(), {}
    trained = trained[(trained >= DAY) & (trained < len(values) - hours)]
    for start in (starts[k] for k in np.linspace(0, len(starts) - 1, HISTORIES).astype(int)):
        history = table.iloc[start - WEEK : start]
        x = (
            sampler.sample(FUTURES, length=hours, history=history, seed=start).x[..., scored]
            / scale
        )
        days = np.tile(values[start - WEEK : start].reshape(7, DAY, -1), (1, 7, 1))[:, :hours]
        others, ahead = rng.choice(trained, FUTURES)[:, None], np.arange(hours)
        errors = values[others + ahead] - values[others - DAY + ahead % DAY]
        methods = {
            "generator": np.where(np.isnan(x), np.nanmedian(x, 0), x),
            "the last seven days": days,
            "the day before, with its usual errors": days[-1] + errors,
        }
        for name, futures in methods.items():
            truth, (low, high) = (
                values[start : start + hours],
                np.quantile(futures, [0.05, 0.95], 0),
            )
            is_covered = (low - 1e-6 <= truth) & (truth <= high + 1e-6)
            rows.setdefault(name, []).append((crps(futures, truth), is_covered.mean()))
    print_header(f"The next {hours} hours", ["", "CRPS, in sd", "covered by the 90% band"])
    for name, found in rows.items():
        print_row([name, *(f"{value:.3f}" for value in np.mean(found, 0))])


def year(sampler, data, name: str) -> None:
    scale, column = data.spec.schema.timeline.scale, sampler.columns.index(name)
    first = from_ticks(data.ticks.min(keepdims=True), scale)[0]
    x = sampler.sample(YEARS, length=365 * DAY, start=first, seed=0).x[..., column]
    ticks = np.tile(data.ticks.min() + 3600 * np.arange(365 * DAY), YEARS)
    sides = {"real": (data.values.numpy()[:, column], data.ticks), "generated": (x.ravel(), ticks)}
    print_header(f"Means of {name}", ["", *map(str, range(1, 13)), "daily swing"])
    for side, (cells, times) in sides.items():
        seconds, cells = calendar.wall_clock(times, scale), pd.Series(cells)
        months, hours = (
            cells.groupby(calendar.slots_of(seconds, c)).mean() for c in ("year", "day")
        )
        print_row([side, *(f"{value:.1f}" for value in (*months, np.ptp(hours)))])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run", type=Path)
    parser.add_argument("--hours", type=int, choices=(DAY, WEEK), help="how far to forecast")
    parser.add_argument("--year", metavar="COLUMN", help="compare its monthly and hourly means")
    args = parser.parse_args()
    sampler, data = seqwgan.load(args.run), load_data(read_best(args.run)[1].config)
    warnings.simplefilter("ignore")  # that the samples are longer than the window
    if args.hours:
        forecasts(sampler, data, args.hours)
    if args.year:
        year(sampler, data, args.year)


if __name__ == "__main__":
    main()
