"""Timing on a noisy machine, and Markdown tables."""

import gc
import platform
import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import torch

_Key = TypeVar("_Key")
_TURN_SECONDS = 0.15


def interleaved(
    work: Mapping[_Key, Callable[[], object]],
    rounds: int,
    clock: Callable[[], float] = time.perf_counter,
) -> dict[_Key, float]:
    """Seconds for each piece of work: the median over `rounds` turns of its median in a turn.

    They take turns, so a slow spell of the machine falls on all alike. Within a turn a short piece
    is repeated, as a training loop would repeat it.
    """
    times: dict[_Key, list[float]] = {name: [] for name in work}
    for run in work.values():
        for _ in range(3):  # TorchScript optimises on its third call
            run()
    gc.collect()
    for _ in range(rounds):
        for name, run in work.items():
            turn: list[float] = []
            while sum(turn) < _TURN_SECONDS:
                start = clock()
                run()
                turn.append(clock() - start)
            times[name].append(statistics.median(turn))
    return {name: statistics.median(seconds) for name, seconds in times.items()}


def machine() -> str:
    cpu, info = platform.machine(), Path("/proc/cpuinfo")
    for line in info.read_text().splitlines() if info.exists() else ():
        if line.startswith("model name"):
            cpu = line.partition(":")[2].strip()
    return f"{cpu}, {torch.backends.cpu.get_cpu_capability()}, torch {torch.__version__}"


def print_row(cells: Iterable[object]) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(title: str, columns: Sequence[str]) -> None:
    print(f"\n{title}\n")
    print_row(columns)
    print_row(["---"] * len(columns))


def summarize(gains: Sequence[float], digits: int = 1) -> str:
    mean, low, high = (f"{f(gains):.{digits}f}x" for f in (statistics.geometric_mean, min, max))
    return f"a geometric mean of {mean}, from {low} to {high}"


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:.{2 if seconds < 0.01 else 1 if seconds < 0.1 else 0}f}"
