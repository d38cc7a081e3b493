"""Whose a folder is: a run writes only where it can overwrite nothing of anyone else's."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from seqwgan._config.validation import flatten, settings_of
from seqwgan._errors import UserError
from seqwgan._runs.checkpoint import BEST, LAST, PREVIOUS
from seqwgan._runs.files import remove_partial_files, write_text
from seqwgan._runs.migrations import upgraded_config

CONFIG, METRICS, SUMMARY, LOG = "config.yaml", "metrics.jsonl", "summary.json", "train.log"
PICTURES = "samples"
_JOB = ".job"


def check_free(folder: Path, resume_from: Path | None) -> None:
    is_resumed = resume_from is not None and resume_from.resolve() == (folder / LAST).resolve()
    if not is_resumed and any((folder / name).exists() for name in (LAST, PREVIOUS, BEST)):
        raise UserError(
            f"{folder} already holds a run. Continue it with resume=, or choose another folder."
        )
    if names := foreign_files(folder):
        raise UserError(
            f"A run would overwrite {', '.join(names)} in {folder}. Choose another folder."
        )


def summary_of(folder: Path) -> dict[str, Any] | None:
    """None unless a run has written it."""
    with contextlib.suppress(OSError, ValueError, AttributeError):
        summary = json.loads((folder / SUMMARY).read_bytes())
        if summary.keys() >= {"status", "step", "backend"}:
            return summary
    return None


def stored_settings(folder: Path) -> dict[str, Any] | None:
    with contextlib.suppress(OSError, AttributeError, TypeError, yaml.YAMLError):
        return settings_of(flatten(upgraded_config(yaml.safe_load((folder / CONFIG).read_bytes()))))
    return None


def foreign_files(folder: Path) -> list[str]:
    """Files under these names that no run wrote. A run writes its summary before the others."""
    if summary_of(folder):
        return []
    names = [name for name in (CONFIG, METRICS, SUMMARY, LOG) if (folder / name).exists()]
    return names + [f"{PICTURES}/{path.name}" for path in pictures_in(folder)[:1]]


def pictures_in(folder: Path) -> list[Path]:
    """Of tokens, they are text."""
    paths = (folder / PICTURES).glob(f"step_{'[0-9]' * 7}.*")
    return sorted(path for path in paths if path.suffix in (".png", ".txt"))


def is_begun_by(folder: Path, job: str) -> bool:
    with contextlib.suppress(OSError, ValueError):
        return (folder / _JOB).read_text() == job and (folder / LAST).exists()
    return False


@contextlib.contextmanager
def claimed(folder: Path, resume_from: Path | None, job: str) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise UserError(f"Another process is training in {folder}. Stop it first.") from None
    with held:
        check_free(folder, resume_from)  # only under the lock is the answer final
        for inside in (folder, folder / LAST.parent, folder / PICTURES):
            remove_partial_files(inside)
        write_text(folder / _JOB, job)
        yield
