"""Checks the triton backend on a GPU, then times it. Needs no Hydra."""

import argparse
import logging
import statistics
import sys
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from benchmarks import gpu_checks
from benchmarks.contenders import SHAPES, Problem, Shape, check_agreement, contender, stock_names
from benchmarks.measuring import interleaved, milliseconds, print_header, print_row
from seqwgan._runs.resume import Plan
from seqwgan._training.distributed import DistributedContext
from seqwgan._training.run import train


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


def critic_steps(cell: str, shapes: Sequence[Shape], device: torch.device, rounds: int) -> None:
    stock = stock_names(cell, "critic_step", device.type)
    yardstick = "cuDNN, first order"
    columns = [*stock, "seqwgan", yardstick]
    print_header(f"{cell.upper()}, critic step, in ms", ["shape", *columns, "gain"])
    gains = []
    for shape in shapes:
        problem = Problem(cell, shape, device)
        work = {name: contender(name, problem).critic_step for name in [*stock, "seqwgan"]}
        for name in stock[1:]:
            if not _works(name, {each: work[each] for each in (stock[0], name)}):
                del work[name]
        check_agreement(work)
        work[yardstick] = contender("torch.nn", problem).first_order
        seconds = interleaved({name: _to_the_end(run) for name, run in work.items()}, rounds)
        gains.append(min(seconds[name] for name in stock if name in work) / seconds["seqwgan"])
        times = [milliseconds(seconds[name]) if name in work else "failed" for name in columns]
        print_row([shape, *times, f"{gains[-1]:.1f}x"])
    print(f"\nGeometric mean of the gains: {statistics.geometric_mean(gains):.1f}x.")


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


def _to_the_end(run: Callable[[], Any]) -> Callable[[], None]:
    def finished() -> None:
        run()
        torch.cuda.synchronize()

    return finished


def main() -> None:
    names = [check.__name__ for check in gpu_checks.CHECKS]
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--checks", nargs="*", choices=names, default=names)
    add("--shapes", nargs="*", type=Shape.parse, default=SHAPES[:5], metavar="B,T,I,H,L")
    add("--rounds", type=int, default=5)
    add("--train", type=Path, metavar="FOLDER", help="then make the default run, in this folder")
    args = parser.parse_args()
    if not torch.cuda.is_available():
        parser.error("torch sees no CUDA device")
    device = torch.device("cuda", 0)
    print(f"{torch.cuda.get_device_name(device)}, torch {torch.__version__}")
    if not run_checks(args.checks, device):
        raise SystemExit("A check failed, so nothing was timed.")
    if args.shapes:
        torch.backends.cudnn.allow_tf32 = False  # all contenders do the same arithmetic
        for cell in gpu_checks.CELLS:
            critic_steps(cell, args.shapes, device, args.rounds)
        training_steps(device, args.rounds)
    if args.train:
        logging.basicConfig(level=logging.INFO)
        train(Plan(gpu_checks.default_config(), args.train), DistributedContext())


if __name__ == "__main__":
    main()
