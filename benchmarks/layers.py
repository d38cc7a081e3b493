"""Times the layers against every other way to the same result, after checking that they agree."""

import argparse
import importlib.util
import os
import statistics
import subprocess
import sys
from collections.abc import Sequence

import torch

from benchmarks.contenders import (
    SHAPES,
    WORKS,
    Problem,
    Shape,
    check_agreement,
    contender,
    stock_names,
)
from benchmarks.measuring import (
    interleaved,
    machine,
    milliseconds,
    print_header,
    print_row,
    summarize,
)
from benchmarks.peak import peak_rate

_PEERS = ["JAX"] if importlib.util.find_spec("jax") else []


def measure(problem: Problem, kind: str, threads: int, rounds: int) -> dict[str, float]:
    names = [*stock_names(problem.cell, kind), "seqwgan"]
    work = {name: getattr(contender(name, problem), kind) for name in names}
    if _PEERS:
        from benchmarks.jax_contender import jax_work  # noqa: PLC0415 (optional)

        work["JAX"] = jax_work(problem, kind)
    check_agreement(work, 2e-2 if torch.get_float32_matmul_precision() == "medium" else 1e-3)
    rates: list[float] = []
    seconds = interleaved(work | {"floor": lambda: rates.append(peak_rate(threads))}, rounds)
    return seconds | {"floor": problem.flops(kind) / max(rates)}


def table(cell: str, kind: str, shapes: Sequence[Shape], threads: int, rounds: int) -> None:
    stock = stock_names(cell, kind)
    columns = [*stock, *_PEERS, "seqwgan", "floor"]
    title = f"{cell.upper()}, {kind.replace('_', ' ')}, {threads} thread(s), in ms"
    print_header(title, ["shape", *columns, "gain", "of floor"])
    gains, peaks = [], []
    for shape in shapes:
        problem = Problem(cell, shape)
        seconds = measure(problem, kind, threads, rounds)
        gains.append(min(seconds[name] for name in stock) / seconds["seqwgan"])
        peaks.append(problem.flops(kind) / seconds["floor"] / 1e9)
        times = (milliseconds(seconds[name]) for name in columns)
        share = seconds["floor"] / seconds["seqwgan"]
        print_row([shape, *times, f"{gains[-1]:.1f}x", f"{share:.0%}"])
    print(f"\nGains: {summarize(gains)}. Peak: {statistics.median(peaks):.0f} GFLOP/s.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--cells", nargs="+", choices=["lstm", "gru"], default=["lstm", "gru"])
    add("--work", nargs="+", choices=WORKS, default=WORKS)
    add("--threads", nargs="+", type=int, default=[2, 1])
    add("--shapes", nargs="+", type=Shape.parse, default=SHAPES, metavar="B,T,I,H,L")
    add("--rounds", type=int, default=5)
    add("--bfloat16", action="store_true", help='run all under "medium" precision')
    args = parser.parse_args()
    if len(args.threads) > 1:  # JAX sizes its thread pool once in a process
        for count in args.threads:
            again = [sys.executable, "-m", "benchmarks.layers", *sys.argv[1:]]
            subprocess.run([*again, "--threads", str(count)], check=True)
        return

    (threads,) = args.threads
    if hasattr(os, "sched_setaffinity"):  # the only limit that JAX obeys
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])
    torch.set_flush_denormal(True)  # for stock's sake; threads that start later inherit it
    torch.set_num_threads(threads)
    torch.set_float32_matmul_precision("medium" if args.bfloat16 else "highest")
    print(f"{machine()}. Shapes are batch, steps, inputs, hidden, layers.")
    for kind in args.work:
        for cell in args.cells:
            table(cell, kind, args.shapes, threads, args.rounds)


if __name__ == "__main__":
    main()
