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
# The command imports the trainer itself, and it is patched as the data is opened.
_TRAIN = """import os, sys, seqwgan._cli
def hook(event, arguments, setting=sys.argv[1]):
    if event == "open" and setting == f"data.path={arguments[0]}":
        sys.modules["seqwgan._training.trainer"].Trainer.train_step = lambda _: os._exit(0)
sys.addaudithook(hook)
seqwgan._cli.main(["train", "data=file", "data.window=24", *sys.argv[1:]]); sys.exit(1)"""


def to_first_step(path: Path, checkout: Path) -> tuple[float, float]:
    """Seconds, and peak memory in MB. Linux only."""
    with tempfile.TemporaryDirectory() as run:
        command = [sys.executable, "-c", _TRAIN, f"data.path={path}", f"hydra.run.dir={run}"]
        start, process = (
            time.perf_counter(),
            subprocess.Popen(command, stdout=subprocess.DEVNULL, cwd=checkout),
        )
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit("Training did not reach its first step.")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", type=int, default=[100, 1_000_000])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--beside", type=Path, metavar="CHECKOUT", help="of another release")
    args = parser.parse_args()
    checkouts = [Path(__file__).parents[1], *filter(None, [args.beside])]
    print_header(machine(), ["rows of 20", "checkout", "to the first step, s", "peak MB"])
    with tempfile.TemporaryDirectory() as folder:
        for rows in args.rows:
            path = Path(folder, f"{rows}.csv")
            subprocess.run([sys.executable, "-c", _WRITE, path, str(rows)], check=True)
            rounds = [[to_first_step(path, each) for each in checkouts] for _ in range(args.rounds)]
            for checkout, found in zip(checkouts, zip(*rounds, strict=True), strict=True):
                seconds, peak = map(statistics.median, zip(*found, strict=True))
                print_row([f"{rows:,}", checkout.name, f"{seconds:.1f}", f"{peak:.0f}"])


if __name__ == "__main__":
    main()
