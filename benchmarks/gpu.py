"""Checks the layers and the trainer on a GPU, times them, and reports to a file. Needs no Hydra."""

import argparse
import contextlib
import functools
import logging
import os
import shutil
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

import torch

from benchmarks import gpu_checks
from benchmarks.contenders import SHAPES, Problem, Shape, check_agreement, contender, stock_names
from benchmarks.measuring import interleaved, milliseconds, print_header, print_row, summarize
from seqwgan._runs.resume import Plan
from seqwgan._training.distributed import DistributedContext
from seqwgan._training.run import train
from seqwgan.models.rnn._backends.triton import choice

_WIDE_SHAPES = (Shape(64, 28, 28, 256, 1), Shape(64, 28, 28, 512, 1), Shape(64, 28, 28, 1024, 1))


def run_checks(names: Sequence[str], device: torch.device) -> bool:
    """All of them, whatever fails."""
    passed = True
    for name in names:
        start, verdict = time.perf_counter(), "passed"
        try:
            getattr(gpu_checks, name)(device)
        except torch.OutOfMemoryError:
            verdict = "NOT RUN, for lack of memory,"
        except Exception:
            traceback.print_exc()
            passed, verdict = False, "FAILED"
        print(f"{name}: {verdict} in {time.perf_counter() - start:.0f} s", flush=True)
        torch.cuda.empty_cache()
    return passed


def run_sanitizer() -> bool:
    """The check of every tile shape once more, with each access to memory watched."""
    if shutil.which("compute-sanitizer") is None:
        print("compute-sanitizer: NOT RUN, as it is not on the PATH")
        return True
    command = ["compute-sanitizer", "--error-exitcode", "1", sys.executable, "-m", "benchmarks.gpu"]
    command += ["--checks", "rows", "--shapes", "--output", os.devnull]
    environment = os.environ | {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        print(done.stdout[-5000:], done.stderr[-5000:])
    print(f"compute-sanitizer: {'FAILED' if done.returncode else 'passed'}", flush=True)
    return done.returncode == 0


def critic_steps(cell: str, shapes: Sequence[Shape], device: torch.device, rounds: int) -> None:
    stock = stock_names(cell, "critic_step", device.type)
    yardstick = "cuDNN, first order"
    ours = ["torch backend", "seqwgan"]
    columns = [*stock, *ours, yardstick]
    print_header(f"{cell.upper()}, critic step, in ms", ["shape", *columns, "gain"])
    gains = []
    for shape in shapes:
        problem = Problem(cell, shape, device)
        work = {name: contender(name, problem).critic_step for name in [*stock, *ours]}
        for name in stock[1:]:
            if not _works(name, {each: work[each] for each in (stock[0], name)}):
                del work[name]
        check_agreement(work)
        work[yardstick] = contender("torch.nn", problem).first_order
        seconds = interleaved({name: _to_the_end(run) for name, run in work.items()}, rounds)
        gains.append(min(seconds[name] for name in stock if name in work) / seconds["seqwgan"])
        times = [milliseconds(seconds[name]) if name in work else "failed" for name in columns]
        print_row([shape, *times, f"{gains[-1]:.1f}x"])
    print(f"\nGains: {summarize(gains)}.")


def row_counts(shapes: Sequence[Shape], device: torch.device, rounds: int) -> None:
    """Shows whether the rule that chooses the rows for each program chooses well."""
    title = "LSTM, critic step, in ms, by the batch rows that a program takes"
    print_header(title, ["shape", *map(str, choice.ROWS)])
    for shape in shapes:
        step = _to_the_end(contender("seqwgan", Problem("lstm", shape, device)).critic_step)
        work = {count: functools.partial(_with_rows, count, step) for count in choice.ROWS}
        print_row([shape, *map(milliseconds, interleaved(work, rounds).values())])


def _works(name: str, work: Mapping[str, Callable[[], Any]]) -> bool:
    """A stock way that fails must not cost the other figures."""
    try:
        for _ in range(3):  # TorchScript optimises on its third call
            work[name]()
        check_agreement(work)
    except (RuntimeError, SystemExit) as error:
        print(f"{name} is left out: {error}", file=sys.stderr)
        return False
    return True


def training_steps(device: torch.device, rounds: int) -> None:
    trainers = {on: gpu_checks.default_trainer(device, cuda_graphs=on) for on in (False, True)}
    seconds = interleaved(
        {on: _to_the_end(trainer.train_step) for on, trainer in trainers.items()}, rounds
    )
    print_header("A default training step", ["train.cuda_graphs", "ms"])
    for on, taken in seconds.items():
        print_row([str(on).lower(), milliseconds(taken)])
    steps = {
        name: _to_the_end(each.train_step) for name, each in gpu_checks.family_trainers(device)
    }
    print_header("A step of each other family", ["data", "ms"])
    for name, taken in interleaved(steps, rounds).items():
        print_row([name, milliseconds(taken)])


def _with_rows(count: int, step: Callable[[], None]) -> None:
    with gpu_checks.rows_per_program(count):
        step()


def _to_the_end(run: Callable[[], Any]) -> Callable[[], None]:
    def finished() -> None:
        run()
        torch.cuda.synchronize()

    return finished


class _Tee:
    def __init__(self, *streams: TextIO) -> None:
        self._streams = streams

    def write(self, text: str) -> int:
        for stream in self._streams:
            stream.write(text)
        return len(text)

    def flush(self) -> None:
        for stream in self._streams:
            stream.flush()


def report(checks: Sequence[str], shapes: Sequence[Shape], rounds: int) -> bool:
    device = torch.device("cuda", 0)
    versions = f"torch {torch.__version__}, CUDA {torch.version.cuda}"
    print(f"{torch.cuda.get_device_name(device)}, {versions}")
    passed = run_checks(checks, device)
    if len(checks) == len(gpu_checks.CHECKS):
        passed &= run_sanitizer()
    if not passed:
        print("A check failed, so nothing was timed.")
    elif shapes:
        torch.backends.cudnn.allow_tf32 = False  # all contenders do the same arithmetic
        for cell in gpu_checks.CELLS:
            critic_steps(cell, shapes, device, rounds)
        row_counts(shapes, device, rounds)
        training_steps(device, rounds)
    return passed


def main() -> None:
    names = [check.__name__ for check in gpu_checks.CHECKS]
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--checks", nargs="*", choices=names, default=names)
    add(
        "--shapes",
        nargs="*",
        type=Shape.parse,
        default=[*SHAPES[:5], *_WIDE_SHAPES],
        metavar="B,T,I,H,L",
    )
    add("--output", type=Path, default=Path("outputs/gpu_report.md"), metavar="FILE")
    add("--rounds", type=int, default=5)
    add("--train", type=Path, metavar="FOLDER", help="then make the default run, in this folder")
    args = parser.parse_args()
    if not torch.cuda.is_available():
        parser.error("torch sees no CUDA device")
    args.output.parent.mkdir(parents=True, exist_ok=True)
    with (
        args.output.open("w", encoding="utf-8", buffering=1) as file,
        contextlib.redirect_stdout(_Tee(sys.stdout, file)),
        contextlib.redirect_stderr(_Tee(sys.stderr, file)),
    ):
        try:
            passed = report(args.checks, args.shapes, args.rounds)
        except (Exception, SystemExit):  # the file must say why it ends early
            traceback.print_exc()
            passed = False
    print(f"\nThe report is in {args.output}.")
    if not passed:
        raise SystemExit(1)
    if args.train:
        logging.basicConfig(level=logging.INFO)
        train(Plan(gpu_checks.default_config(), args.train), DistributedContext())


if __name__ == "__main__":
    main()
