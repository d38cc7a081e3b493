"""What a sweep's folder holds beside its jobs' runs."""

import contextlib
import functools
import os
import re
from collections.abc import Mapping
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from seqwgan._runs.files import append

TENSORBOARD = "tensorboard"
_FAILED = ".failed"  # jobs may run in other processes, and Hydra hands the command no results
_MAX_VALUE, _MAX_NAME = 30, 200  # characters in a link's name


def link_for_tensorboard(
    sweep: Path, run: Path, number: int, settings: Mapping[str, object]
) -> None:
    """TensorBoard names a run by its path, so this gives it one that shows its settings."""
    parts = [str(number), *(f"{key}-{str(value)[-_MAX_VALUE:]}" for key, value in settings.items())]
    # Hydra cannot take = or , in a path without quotes.
    link = sweep / TENSORBOARD / re.sub(r"[^\w.+-]+", "_", "_".join(parts), flags=re.A)[:_MAX_NAME]
    with contextlib.suppress(OSError):  # it exists after a restart, and Windows may allow no links
        link.parent.mkdir(exist_ok=True)
        link.symlink_to(os.path.relpath(run.resolve(), link.parent.resolve()), True)


def worker_number(sweep: Path) -> int:
    """The lowest that no other living process of the sweep has. This process keeps it."""
    return _claim(sweep)[0]


@functools.cache
def _claim(sweep: Path) -> tuple[int, BaseFileLock]:
    number = 0
    while True:
        lock = FileLock(sweep / f".worker_{number}", thread_local=False)
        with contextlib.suppress(Timeout):
            lock.acquire(blocking=False)
            return number, lock
        number += 1


def note_failure(sweep: Path, job: Path) -> None:
    append(sweep / _FAILED, os.fsencode(job) + b"\n")


def failed_jobs(sweep: Path) -> list[str]:
    path = sweep / _FAILED
    return sorted(set(os.fsdecode(path.read_bytes()).splitlines())) if path.exists() else []


def forget_failures(sweep: Path) -> None:
    (sweep / _FAILED).unlink(missing_ok=True)
