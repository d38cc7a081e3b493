"""Writes files so that a kill, a full disk or a power cut loses nothing that was there."""

import contextlib
import os
import secrets
import time
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import BinaryIO

from seqwgan._errors import UserError

_WINDOWS_FILE_IN_USE = (5, 32)  # access denied, and a sharing violation
_RETRY_SECONDS = (0.05, 0.2, 1, 4)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes `path`'s place once it is complete and on the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{secrets.token_hex(4)}.partial")
    try:
        with _naming(path):
            with partial.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            _replace(partial, path)
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def _replace(source: Path, target: Path) -> None:
    """Windows refuses while a viewer or a virus scanner has either file open, so wait a little."""
    for seconds in _RETRY_SECONDS:
        try:
            source.replace(target)
        except PermissionError as error:
            if getattr(error, "winerror", None) not in _WINDOWS_FILE_IN_USE:
                raise
            time.sleep(seconds)
        else:
            return
    source.replace(target)


def check_target(path: Path, endings: Collection[str], *, overwrite: bool) -> None:
    """For a file that the user has asked for."""
    if path.suffix.lower() not in endings:
        raise UserError(f"{path} must end in one of {', '.join(endings)}.")
    if path.is_dir():
        raise UserError(f"{path} is a folder. Give the name of a file.")
    if path.exists() and not overwrite:
        raise UserError(f"{path} exists. Choose another name, or add --force to replace it.")


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())


def append(path: Path, contents: bytes) -> None:
    with _naming(path), path.open("ab") as file:
        file.write(contents)


def sync(path: Path) -> None:
    """Waits until what was appended is on the disk."""
    with _naming(path), path.open("ab") as file:
        os.fsync(file.fileno())


def remove_partial_files(folder: Path) -> None:
    """Those that a kill has left. Nothing else may be writing in the folder."""
    for path in folder.glob(f".{'[0-9a-f]' * 8}.partial"):
        path.unlink()


@contextlib.contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, f"Cannot write {path}: {error.strerror or error}") from error
