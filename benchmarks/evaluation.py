"""The time and memory that `seqwgan evaluate` takes.

    python -m benchmarks.evaluation [--shapes 24x7 1000x7 24x200] [--judges 5]

Each shape is steps x columns, of windows from 20,000 rows of a generated series. The run trains for
only a few steps, since the cost of evaluating depends little on the samples' quality.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

import seqwgan

ROWS = 20_000


def measure(steps: int, columns: int, judges: int, folder: Path) -> str:
    shocks = np.random.default_rng(0).standard_t(5, (ROWS, columns))
    np.save(folder / "x.npy", lfilter([1], [1, -0.9], shocks, axis=0))
    settings = {"train.steps": 2, "train.batch_size": 8, "eval.every": 0, "log.samples_every": 0}
    seqwgan.fit(folder / "x.npy", settings, window=steps, run_dir=folder / "run")

    command = [sys.executable, "-m", "seqwgan", "evaluate", folder / "run", f"--judges={judges}"]
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=sys.stderr) as process:
        _, status, used = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Evaluating {steps} x {columns} failed.")
    gigabytes = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    return (
        f"{steps} x {columns}: {time.perf_counter() - started:.0f} s, "
        f"{used.ru_utime + used.ru_stime:.0f} CPU s, {gigabytes:.1f} GB"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", default=["24x7", "1000x7", "24x200"])
    parser.add_argument("--judges", type=int, default=5)
    args = parser.parse_args()
    for shape in args.shapes:
        with tempfile.TemporaryDirectory() as name:
            print(measure(*map(int, shape.split("x")), args.judges, Path(name)), flush=True)
