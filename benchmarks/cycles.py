"""A generated year of an hourly series, beside the real one.

python -m benchmarks.cycles RUN --year temp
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

DAY, YEARS = 24, 30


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
    parser.add_argument(
        "--year", metavar="COLUMN", required=True, help="compare its monthly and hourly means"
    )
    args = parser.parse_args()
    sampler, data = seqwgan.load(args.run), load_data(read_best(args.run)[1].config)
    warnings.simplefilter("ignore")  # that the samples are longer than the window
    year(sampler, data, args.year)


if __name__ == "__main__":
    main()
