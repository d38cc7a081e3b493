"""Values a second from an hourly model of 7 columns, beside another checkout and the floor.

    git worktree add ../released 20b3eaa
    python -m benchmarks.sampling --beside ../released

Both sample the same run, which the other checkout trains for a moment. They take turns.
"""

import argparse
import functools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import seqwgan
from benchmarks.measuring import interleaved, machine, print_header, print_row
from benchmarks.peak import peak_rate

SHAPES = (1, 1500), (256, 24), (10_000, 24)
COLUMNS = 7
_SERVE = """import os, sys, warnings, seqwgan
warnings.simplefilter("ignore")
if not os.path.exists(run := sys.argv[1]):
    seqwgan.fit(sys.argv[2], {"train.steps": 100, "eval.every": 0}, run_dir=run, window=24)
sampler = seqwgan.load(run)
print("ready", flush=True)
for line in sys.stdin:
    count, length = map(int, line.split())
    sampler.sample(count, length=length, seed=0)
    print("ready", flush=True)"""


def hourly_table(rows: int = 4000) -> pd.DataFrame:
    rng, time = np.random.default_rng(0), pd.date_range("2024-01-01", periods=rows, freq="h")
    walks = (
        rng.normal(size=(rows, COLUMNS)).cumsum(0)
        + 5 * np.sin(time.hour.to_numpy() / 3.82)[:, None]
    )
    return pd.DataFrame(walks.round(3)).add_prefix("sensor_").assign(time=time)


class Checkout:
    """A process that imports seqwgan from there, and samples when it is told to."""

    def __init__(self, root: Path, folder: Path, threads: int) -> None:
        settings = os.environ | {"PYTHONPATH": str(root), "OMP_NUM_THREADS": str(threads)}
        command = [sys.executable, "-c", _SERVE, str(folder / "run"), str(folder / "hourly.csv")]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, text=True, env=settings, cwd=root
        )
        self._wait()

    def sample(self, count: int, length: int) -> None:
        print(count, length, file=self.process.stdin, flush=True)
        self._wait()

    def _wait(self) -> None:
        if "ready\n" not in (self.process.stdout or ()):
            raise SystemExit("A checkout has failed.")


def products_per_row(run: Path) -> int:
    """The multiply-adds of a later row: one for each weight that is not masked away."""
    generator = seqwgan.load(run)._synthesizer.generator
    weights = (w for name, w in generator.named_parameters() if name.startswith(("rnn.", "next.")))
    return sum(int(weight.count_nonzero()) for weight in weights)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--beside", type=Path, required=True, metavar="CHECKOUT")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        hourly_table().to_csv((folder := Path(name)) / "hourly.csv", index=False)
        roots = args.beside.absolute(), Path(__file__).absolute().parents[1]
        other, ours = (Checkout(root, folder, args.threads) for root in roots)
        floor = (
            max(peak_rate(args.threads) for _ in range(3))
            / 2
            / products_per_row(folder / "run")
            * COLUMNS
        )
        header = ["sequences x steps", "beside", "this checkout", "gain", "of the floor"]
        print_header(f"Values a second. {machine()}, {args.threads} thread(s)", header)
        for count, length in SHAPES:
            work = {each: functools.partial(each.sample, count, length) for each in (other, ours)}
            before, now = (
                count * length * COLUMNS / s for s in interleaved(work, args.rounds).values()
            )
            rates = f"{before:,.0f}", f"{now:,.0f}", f"{now / before:.1f}x", f"{now / floor:.0%}"
            print_row([f"{count:,} x {length:,}", *rates])
        for each in (other, ours):
            each.process.communicate()


if __name__ == "__main__":
    main()
