"""A private run on a table, beside independent noisy histograms at the same epsilon.

    python -m benchmarks.private_tables CDNOW_master.txt --id customer_id --time date --epsilon 3

The histograms are told each column's true range, levels and precision for nothing.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

import seqwgan
from benchmarks.measuring import machine, print_header, print_row
from benchmarks.tables import detection, halves
from seqwgan._privacy.accounting import precision_of
from seqwgan.data.schema.column import decimals_of

_BINS, _DRAWS = 64, 3


def in_order(frame: pd.DataFrame, id_column: str, time_column: str) -> pd.DataFrame:
    """With dates as days."""
    times = frame[time_column]
    if times.dtype.kind not in "iuf" or times.between(1900_00_00, 2100_00_00).all():
        dates = pd.to_datetime(times.astype(str), format="ISO8601", utc=True)
        times = (dates - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)
    return frame.assign(**{time_column: times}).sort_values([id_column, time_column], kind="stable")


def histograms(
    real: pd.DataFrame, id_column: str, time_column: str, precision: float, seed: int
) -> pd.DataFrame:
    """Lengths, first times, gaps and each column apart. An entity's rows share a weight of 1."""
    rng, by_entity = np.random.default_rng(seed), real.groupby(id_column)
    others = real.columns.drop([id_column, time_column])
    noise = ((len(others) + 3) / precision) ** 0.5

    def drawn(cells: pd.Series, owners: pd.Series, count: int) -> np.ndarray:
        weights = 1 / owners.map(owners.value_counts()).to_numpy()
        codes, levels = pd.factorize(cells, use_na_sentinel=False)
        is_binned = cells.dtype.kind in "iuf" and len(levels) > 4 * _BINS
        if is_binned:  # finer towards the least value, which suits amounts
            x = cells.to_numpy(float, na_value=np.nan)
            least, unit = np.nanmin(x), np.nanmedian(x - np.nanmin(x)) or 1
            edges = least + unit * np.sinh(
                np.linspace(0, np.arcsinh((np.nanmax(x) - least) / unit), _BINS + 1)
            )
            codes = np.where(np.isnan(x), _BINS, edges[1:-1].searchsorted(x, "right"))
        noisy = np.bincount(codes, weights)
        noisy = (noisy + rng.normal(0, noise, len(noisy))).clip(min=0)
        chosen = rng.choice(len(noisy), count, p=noisy / noisy.sum())
        if not is_binned:
            return np.asarray(levels)[chosen]
        inside = np.interp(chosen + rng.random(count), np.arange(_BINS + 1), edges)
        decimals = decimals_of(x[~np.isnan(x)])
        return np.where(chosen == _BINS, np.nan, inside.round(12 if decimals is None else decimals))

    everyone, gaps = pd.Series(range(by_entity.ngroups)), by_entity[time_column].diff().dropna()
    ids = np.repeat(
        everyone.to_numpy(), drawn(by_entity.size(), everyone, len(everyone)).astype(int)
    )
    steps = drawn(gaps, real[id_column][gaps.index], len(ids))
    steps[np.diff(ids, prepend=-1) > 0] = drawn(
        by_entity[time_column].first(), everyone, len(everyone)
    )
    fake = {id_column: ids, time_column: pd.Series(steps).groupby(ids).cumsum()}
    fake |= {name: drawn(real[name], real[id_column], len(ids)) for name in others}
    return pd.DataFrame(fake)[real.columns]


def correlations(frame: pd.DataFrame, id_column: str, names: list[str], method: str) -> pd.Series:
    """Between each two numeric columns, and of each with its value in the row before."""
    x, before = frame[names].astype(float), frame.groupby(id_column)[names].shift().astype(float)
    pairs = x.corr(method).stack()
    found = {f"{a}, {b}": size for (a, b), size in pairs.items() if names.index(a) < names.index(b)}
    return pd.Series(
        found | {f"{name}, next": x[name].corr(before[name], method) for name in names}
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("file", type=Path)
    add("--id", required=True)
    add("--time", required=True)
    add("--epsilon", type=float, default=3.0)
    add("--runs", type=int, default=3)
    add("--set", nargs="*", default=[], metavar="KEY=VALUE")
    add("--keep", type=Path, metavar="FOLDER", help="for the runs")
    args = parser.parse_args()
    config = {key: yaml.safe_load(value) for key, value in (s.split("=", 1) for s in args.set)}
    config["privacy.epsilon"], roles = args.epsilon, (args.id, args.time)
    real = in_order(
        pd.read_csv(args.file, sep="," if args.file.suffix == ".csv" else r"\s+"), *roles
    )
    count, fakes, seconds = real[args.id].nunique(), {}, {}
    with tempfile.TemporaryDirectory() as folder:
        for run in range(args.runs):
            name, start = f"seqwgan, run {run + 1}", time.perf_counter()
            place = Path(args.keep or folder, str(run))
            sampler = seqwgan.fit(
                args.file, config, run_dir=place, id_column=args.id, time_column=args.time
            )
            seconds[name] = f"{time.perf_counter() - start:.0f}"
            fakes[name] = [
                in_order(sampler.sample(count, seed=k).to_frame(), *roles) for k in range(_DRAWS)
            ]
    real = real[[c for c in real if all(c in each[0] for each in fakes.values())]]
    assert sampler.privacy is not None
    precision = precision_of(args.epsilon, float(sampler.privacy["delta"]))
    fakes["noisy histograms"] = [histograms(real, *roles, precision, k) for k in range(_DRAWS)]

    print_header(machine(), [args.file.name, "detection", "seconds"])
    pairs = {name: [(real, fake[real.columns]) for fake in each] for name, each in fakes.items()}
    ids = np.random.default_rng(0).permutation(real[args.id].unique())  # the judge takes the first
    mixed = real.set_index(args.id).loc[ids].reset_index()[real.columns]
    pairs["halves of the real table"] = [halves(mixed, args.id, k) for k in range(_DRAWS)]
    for name, each in pairs.items():
        found = [detection(*pair, args.id, k) for k, pair in enumerate(each)]
        print_row([name, f"{statistics.mean(x.score for x in found):.3f}", seconds.get(name, "")])
    numbers = [c for c in real.select_dtypes("number") if c not in roles]
    for method in ("pearson", "spearman"):
        frames = {"real": real} | {name: each[0] for name, each in fakes.items()}
        table = pd.DataFrame(
            {name: correlations(x, args.id, numbers, method) for name, x in frames.items()}
        )
        print_header(f"Correlations ({method}) whose real size is 0.2 or more", ["of", *table])
        for name, row in table[table.real.abs() >= 0.2].iterrows():
            print_row([name, *(f"{x:.2f}" for x in row)])


if __name__ == "__main__":
    main()
