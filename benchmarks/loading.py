"""Times the way from a large CSV file to the first training step, each time in a new process."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.measuring import machine, print_header, print_row

_WRITE = """import sys, numpy, pandas
values = numpy.random.default_rng(0).normal(size=(int(sys.argv[2]), 20)).cumsum(0)
pandas.DataFrame(values).add_prefix("v").to_csv(sys.argv[1], index=False, float_format="%.6f")"""
_READ = """import sys, time, pandas
start = time.perf_counter(); pandas.read_csv(sys.argv[1]); print(time.perf_counter() - start)"""
_TRAIN = """import os, sys, seqwgan._cli, seqwgan._training.trainer
seqwgan._training.trainer.Trainer.train_step = lambda trainer: os._exit(0)
seqwgan._cli.main(["train", "data=file", "data.window=24", *sys.argv[1:]]); sys.exit(1)"""


def to_first_step(path: Path) -> tuple[float, float]:
    """Seconds, and peak memory in MB. Linux only."""
    with tempfile.TemporaryDirectory() as run:
        command = [sys.executable, "-c", _TRAIN, f"data.path={path}", f"hydra.run.dir={run}"]
        start, process = time.perf_counter(), subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit("Training did not reach its first step.")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def read_csv(path: Path) -> float:
    return float(subprocess.check_output([sys.executable, "-c", _READ, path]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", type=int, default=[100, 100_000, 1_000_000])
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        paths = {rows: Path(folder, f"{rows}.csv") for rows in args.rows}
        for rows, path in paths.items():
            subprocess.run([sys.executable, "-c", _WRITE, path, str(rows)], check=True)
        rounds = [
            {rows: (read_csv(path), *to_first_step(path)) for rows, path in paths.items()}
            for _ in range(args.rounds)
        ]
    print_header(machine(), ["rows of 20", "pandas.read_csv, s", "to the first step, s", "peak MB"])
    for rows in args.rows:
        ours = zip(*(each[rows] for each in rounds), strict=True)
        pandas, seconds, peak = map(statistics.median, ours)
        print_row([f"{rows:,}", f"{pandas:.2f}", f"{seconds:.2f}", f"{peak:.0f}"])


if __name__ == "__main__":
    main()
