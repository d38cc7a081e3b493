"""Times whole default runs, by the command that users run, beside another release.

On MNIST the time is until a classifier that learns from a checkpoint's samples first reaches the
wanted accuracy on the test images. On a series it is until the end, and comes with the detection.
The releases take turns, since a shared machine changes its speed within minutes.
"""

import argparse
import itertools
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import torch

import seqwgan
from benchmarks.measuring import machine, print_header, print_row
from benchmarks.private_images import as_set, some_of
from seqwgan._cli.overrides import compose
from seqwgan._evaluation.scores.classifier import trained
from seqwgan.data.loading import load_data
from seqwgan.data.sequences import Sequences

_STEPS_IN_A_TURN = 40
# It pauses every so many steps, until it is told to go on.
_TRAIN = """import os, sys, seqwgan._cli
from seqwgan._training.trainer import Trainer
def step(trainer, usual=Trainer.train_step, every=int(sys.argv[1])):
    if trainer.step and trainer.step % every == 0:
        os.write(1, b"\\nstep %d\\n" % trainer.step); os.read(0, 1) or os._exit(0)
    return usual(trainer)
Trainer.train_step = step; seqwgan._cli.main(["train", *sys.argv[2:]])"""


def timed(checkout: Path, keys: list[str], every: int) -> Iterator[float]:
    """The seconds that a run has worked, at each of its pauses and at its end."""
    command = [sys.executable, "-c", _TRAIN, str(every), *keys]
    seconds, start = 0.0, time.perf_counter()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(command, cwd=checkout, **pipes) as training:
        for _ in (line for line in training.stdout if line.startswith(b"step ")):
            yield (seconds := seconds + time.perf_counter() - start)
            start = time.perf_counter()
            training.stdin.write(b".")
    if training.returncode:
        raise subprocess.CalledProcessError(training.returncode, "seqwgan train")
    yield seconds + time.perf_counter() - start


def to_accuracy(
    checkout: Path, keys: list[str], run: Path, test: Sequences, args: argparse.Namespace
) -> Iterator[tuple[float, str]]:
    curve = ""
    for seconds in timed(checkout, keys, args.every):
        samples = seqwgan.load(run / "checkpoints/last.pt").sample(10_000, seed=0)
        made = as_set(torch.as_tensor(samples.x), torch.as_tensor(samples.labels))
        accuracy = trained(test.spec, made, 1).accuracy(some_of(test))
        curve += f"{accuracy:.4f} "
        yield (seconds if accuracy >= args.accuracy else float("inf")), curve
        if accuracy >= args.accuracy:
            return


def to_end(checkout: Path, keys: list[str], run: Path) -> Iterator[tuple[float, str]]:
    """This release judges both."""
    for seconds in timed(checkout, keys, _STEPS_IN_A_TURN):
        yield seconds, ""
    command = [sys.executable, "-m", "seqwgan", "evaluate", run, "--judges", "0"]
    subprocess.run(command, check=True, stdout=sys.stderr)
    scores = json.loads((run / "evaluation/scores.json").read_text())["scores"]
    yield seconds, f"{scores['detection']['generated']:.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("data", type=Path, help="a series' file, or MNIST's data.root")
    add("--beside", type=Path, metavar="CHECKOUT", help="of another release")
    add("--seeds", nargs="+", type=int, default=[0, 1, 2])
    add("--accuracy", type=float, default=0.97)
    add("--every", type=int, default=400, help="steps; a multiple of checkpoint.every")
    add("--output", type=Path, default=Path("outputs/whole_run"))
    args = parser.parse_args()
    data, test = args.data.absolute(), None
    keys = ["data=file", f"data.path={data}", "data.window=24", "data.holdout=0"]
    if data.is_dir():
        keys = [f"data.root={data}"]
        test = load_data(compose(keys)).test
    times: dict[Path, list[float]] = {Path(__file__).parents[1]: []}
    times |= {args.beside.absolute(): []} if args.beside else {}
    print_header(machine(), ["checkout", "seed", "seconds", "accuracy" if test else "detection"])
    for seed in args.seeds:
        runs = {}
        for checkout in times:
            run = args.output.absolute() / data.stem / checkout.name / str(seed)
            given = checkout, [*keys, f"seed={seed}", f"hydra.run.dir={run}"], run
            runs[checkout] = to_accuracy(*given, test, args) if test else to_end(*given)
        turns = itertools.zip_longest(*runs.values())
        last = {key: x for turn in turns for key, x in zip(runs, turn, strict=True) if x}
        for checkout, (seconds, quality) in last.items():
            times[checkout].append(seconds)
            print_row([checkout.name, str(seed), f"{seconds:.0f}", quality])
    for checkout, own in times.items():
        print_row([checkout.name, "median", f"{statistics.median(own):.0f}", ""])


if __name__ == "__main__":
    main()
