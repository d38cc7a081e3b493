"""Measures a trained run beyond its window: long samples of a price, and futures from histories.

python -m benchmarks.scenarios RUN --price Close
python -m benchmarks.scenarios RUN
"""

import argparse
import warnings
from pathlib import Path

import numpy as np

import seqwgan
from benchmarks.measuring import print_header, print_row
from seqwgan._runs.checkpoint import read_best
from seqwgan.data.loading import load_data

LONG_STEPS, LONG_SAMPLES = 250, 1000
HISTORIES, FUTURES, HORIZON = 40, 100, 12


def return_statistics(prices: np.ndarray) -> list[str]:
    """Of the log returns of (N, T) prices, all taken together."""
    returns = np.diff(np.log(prices))
    returns -= returns.mean()
    sizes = np.abs(returns) - np.abs(returns).mean()
    clustering = [(sizes[:, lag:] * sizes[:, :-lag]).mean() / sizes.var() for lag in (1, 5)]
    kurtosis = (returns**4).mean() / returns.var() ** 2
    return [f"{value:.3g}" for value in (returns.std(), kurtosis, *clustering)]


def long_samples(sampler, data, name: str) -> None:
    column = sampler.columns.index(name)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that they are longer than the window
        x = sampler.sample(LONG_SAMPLES, length=LONG_STEPS, seed=0).x
    real = np.lib.stride_tricks.sliding_window_view(data.values.numpy()[:, column], LONG_STEPS)
    print_header(f"Returns of {name}", ["", "sd", "kurtosis", "|r| at lag 1", "|r| at lag 5"])
    print_row(["real", *return_statistics(real)])
    print_row(["generated", *return_statistics(x[..., column])])


def crps(futures: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Of (N, T, F) futures. For a single future it is the absolute error."""
    spread = np.nanmean(np.abs(futures - np.roll(futures, 1, 0)), 0)
    return np.nanmean(np.abs(futures - truth), 0) - spread / 2


def forecasts(sampler, data) -> None:
    """From held-out windows. The columns with blanks are left out of the scores."""
    values, steps = data.values.numpy()[:, : len(sampler.columns)], data.spec.steps
    training = values[data.starts.numpy()[:, None] + np.arange(HORIZON + 1)]
    scored = np.isnan(values).mean(0) < 0.01
    scale, starts = np.nanstd(values, 0)[scored], data.held_out.starts.numpy()
    starts = starts[np.isin(starts + HORIZON, starts)]
    starts = [s for s in starts if not np.isnan(values[s : s + steps + HORIZON, scored]).any()]
    rng, rows = np.random.default_rng(0), {}
    for start in starts[:: max(len(starts) // HISTORIES, 1)][:HISTORIES]:
        history, truth = np.split(values[start : start + steps + HORIZON], [steps])
        changes = training[rng.integers(len(training), size=FUTURES)]
        methods = {
            "generator": sampler.sample(
                FUTURES, length=HORIZON, history=history, seed=int(start)
            ).x,
            "the last value": history[None, -1:],
            "the last value plus random real changes": history[-1]
            + changes[:, 1:]
            - changes[:, :1],
        }
        for name, futures in methods.items():
            drawn, real = futures[..., scored] / scale, truth[:, scored] / scale
            low, high = np.nanquantile(drawn, [0.05, 0.95], 0)
            covered = (low - 1e-6 <= real) & (real <= high + 1e-6)
            rows.setdefault(name, []).append((crps(drawn, real).mean(), covered.mean()))
    print_header(f"The next {HORIZON} steps", ["", "CRPS, in sd", "covered by the 90% band"])
    for name, found in rows.items():
        print_row([name, *(f"{value:.3f}" for value in np.mean(found, 0))])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--price", metavar="COLUMN", help="measure its returns, not forecasts")
    args = parser.parse_args()
    sampler, data = seqwgan.load(args.run), load_data(read_best(args.run)[1].config)
    if args.price:
        long_samples(sampler, data, args.price)
    elif data.held_out is None:
        parser.error("forecasts need a run with data.holdout above 0")
    else:
        forecasts(sampler, data)


if __name__ == "__main__":
    main()
