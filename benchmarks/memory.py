"""Peak memory of a critic step against stock torch, and how time and memory grow with size."""

import argparse
import ctypes
import multiprocessing
import os
import statistics
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import torch

import seqwgan
from benchmarks.contenders import SHAPES, Problem, Shape, contender, stock_names
from benchmarks.measuring import interleaved, machine, print_header, print_row


def _status(field: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def _peak_here(name: str, cell: str, shape: Shape, threads: int) -> float:
    torch.set_flush_denormal(True)
    torch.set_num_threads(threads)
    contender(name, Problem(cell, Shape(2, 2, 2, 2, 1))).critic_step()  # loads the code
    step = contender(name, Problem(cell, shape)).critic_step
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    before = _status("VmRSS")
    for _ in range(3):
        step()
    return _status("VmHWM") - before


def peak_megabytes(name: str, cell: str, shape: Shape, threads: int) -> float:
    """What three steps add to the resident memory of a new process. Linux only."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_peak_here, name, cell, shape, threads).result()


def against_stock(cell: str, shapes: list[Shape], threads: int) -> None:
    names = stock_names(cell, "critic_step")
    title = f"{cell.upper()}, critic step, peak memory in MB"
    print_header(title, ["shape", *names, "seqwgan", "of the least stock"])
    for shape in shapes:
        stock = [peak_megabytes(name, cell, shape, threads) for name in names]
        ours = statistics.median(peak_megabytes("seqwgan", cell, shape, threads) for _ in range(3))
        print_row([shape, *(f"{size:.0f}" for size in [*stock, ours]), f"{ours / min(stock):.0%}"])


def growth(cell: str, shapes: list[Shape], threads: int, rounds: int) -> None:
    columns = [f"{what}, 10x {axis}" for what in ("time", "memory") for axis in ("steps", "batch")]
    print_header(f"{cell.upper()}, critic step, growth", ["shape", *columns])
    for shape in shapes:
        sizes = [
            shape,
            shape._replace(steps=10 * shape.steps),
            shape._replace(batch=10 * shape.batch),
        ]
        work = {size: contender("seqwgan", Problem(cell, size)).critic_step for size in sizes}
        seconds = list(interleaved(work, rounds).values())
        seqwgan.empty_cache()
        peaks = [peak_megabytes("seqwgan", cell, size, threads) for size in sizes]
        ratios = [value / values[0] for values in (seconds, peaks) for value in values[1:]]
        print_row([shape, *(f"{ratio:.1f}x" for ratio in ratios)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--cells", nargs="+", choices=["lstm", "gru"], default=["lstm", "gru"])
    add("--shapes", nargs="+", type=Shape.parse, default=SHAPES, metavar="B,T,I,H,L")
    add("--grow", nargs="+", type=Shape.parse, default=SHAPES[:5], metavar="B,T,I,H,L")
    add("--threads", type=int, default=2)
    add("--rounds", type=int, default=5)
    args = parser.parse_args()
    if not os.access("/proc/self/clear_refs", os.W_OK):
        parser.error("this benchmark needs Linux")
    torch.set_num_threads(args.threads)
    print(f"{machine()}, {args.threads} thread(s).")
    for cell in args.cells:
        against_stock(cell, args.shapes, args.threads)
        growth(cell, args.grow, args.threads, args.rounds)


if __name__ == "__main__":
    main()
