"""Whose a folder is: a run writes only where it can overwrite nothing of anyone else's."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from seqwgan._checkpoint import LAST
from seqwgan._errors import UserError

CONFIG, METRICS, SUMMARY, LOG = "config.yaml", "metrics.jsonl", "summary.json", "train.log"


def check_free(folder: Path, resume_from: Path | None) -> None:
    last = folder / LAST
    if last.exists() and not (resume_from is not None and last.samefile(resume_from)):
        raise UserError(
            f"{folder} already holds a run. Continue it with resume=, or choose another folder."
        )
    if names := foreign_files(folder):
        raise UserError(
            f"A run would overwrite {', '.join(names)} in {folder}. Choose another folder."
        )


def foreign_files(folder: Path) -> list[str]:
    """Files under a run's names that no run wrote. A run writes its summary before any other."""
    with contextlib.suppress(OSError, ValueError, AttributeError):
        if json.loads((folder / SUMMARY).read_bytes()).keys() >= {"status", "step", "backend"}:
            return []
    return [name for name in (CONFIG, METRICS, SUMMARY, LOG) if (folder / name).exists()]


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise UserError(f"Another process is training in {folder}. Stop it first.") from None
    with held:
        yield
