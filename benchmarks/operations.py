"""Counts the operations of the torch backend and of the stock workaround, and times both.

On a GPU each operation is a kernel launch, so for small layers their number decides the time.
"""

import argparse
import time
from collections.abc import Callable, Sequence

import torch
from torch.autograd.profiler import profile

from benchmarks.contenders import SHAPES, Problem, Shape, check_agreement, contender
from benchmarks.measuring import (
    interleaved,
    machine,
    milliseconds,
    print_header,
    print_row,
    summarize,
)

STOCK, OURS = "oneDNN off", "torch backend"


def count_operations(run: Callable[[], object]) -> int:
    """The ATen calls that Python and autograd make, views included, but not those within others.

    A dispatch mode cannot count them, because the layers unroll themselves under one.
    """
    with profile() as recorded:
        run()
    events = [event for event in recorded.kineto_results.events() if "aten::" in event.name()]
    count = busy_until = 0
    for start, end in sorted((event.start_ns(), event.end_ns()) for event in events):
        if start >= busy_until:
            count, busy_until = count + 1, end
    return count


def critic_steps(cell: str, shape: Shape) -> dict[str, Callable[[], object]]:
    problem = Problem(cell, shape)
    return {name: contender(name, problem).critic_step for name in (STOCK, OURS)}


def table(cell: str, shapes: Sequence[Shape], rounds: int) -> None:
    columns = ["shape", "stock", "ours", "share", "stock, ms", "ours, ms", "gain"]
    print_header(f"{cell.upper()}, critic step: operations, and CPU time on 1 thread", columns)
    gains = []
    for shape in shapes:
        work = critic_steps(cell, shape)
        check_agreement(work)
        seconds = interleaved(work, rounds, clock=time.process_time)
        # The count does not depend on the batch, and the profiler is quicker with a small one.
        stock, ours = map(count_operations, critic_steps(cell, shape._replace(batch=2)).values())
        gains.append(seconds[STOCK] / seconds[OURS])
        times = map(milliseconds, seconds.values())
        print_row([shape, stock, ours, f"{ours / stock:.0%}", *times, f"{gains[-1]:.2f}x"])
    print(f"\nGains: {summarize(gains, 2)}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--cells", nargs="+", choices=["lstm", "gru"], default=["lstm", "gru"])
    add("--shapes", nargs="+", type=Shape.parse, default=SHAPES, metavar="B,T,I,H,L")
    add("--rounds", type=int, default=5)
    args = parser.parse_args()
    torch.set_flush_denormal(True)
    torch.set_num_threads(1)
    print(f"{machine()}. Shapes are batch, steps, inputs, hidden, layers.")
    for cell in args.cells:
        table(cell, args.shapes, args.rounds)


if __name__ == "__main__":
    main()
