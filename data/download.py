"""Fetches an image set through torchvision, adding a time-out, a lock and all-or-nothing files."""

import contextlib
import io
import logging
import os
import socket
import sys
import tempfile
from collections.abc import Iterator, Sequence
from http.client import HTTPException
from pathlib import Path

from filelock import FileLock

from seqwgan._errors import DataError
from seqwgan.data import _idx

log = logging.getLogger(__name__)


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "seqwgan"


class DownloadError(DataError):
    pass


def download(folder: Path, title: str, mirror: str | None, timeout: float) -> None:
    """Fetch the files that `folder` lacks. `title` is the set's class name in torchvision."""
    if _idx.is_complete(folder):
        return
    from torchvision import datasets  # noqa: PLC0415 (slow, and rarely needed)

    published = getattr(datasets, title)
    mirrors = published.mirrors if mirror is None else [mirror]
    log.info("Downloading %s to %s", title, folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        progress = contextlib.redirect_stderr(sys.stderr if sys.stderr.isatty() else io.StringIO())
        with FileLock(folder / "download.lock"), _patience(timeout), progress:
            for archive, md5 in published.resources:
                if _idx.find(folder, Path(archive).stem) is None:
                    # A mirror of the user's own may have compressed the files anew.
                    _fetch(folder / archive, mirrors, md5 if mirror is None else None)
    except OSError as error:
        raise DownloadError(f"{title} could not be stored in {folder}: {error}.") from None


def _fetch(target: Path, mirrors: Sequence[str], md5: str | None) -> None:
    from torchvision.datasets.utils import download_url  # noqa: PLC0415

    failures = []
    for mirror in mirrors:
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            fetched = Path(scratch) / target.name
            try:
                download_url(f"{mirror.rstrip('/')}/{target.name}", scratch, target.name, md5)
                _idx.read_file(fetched)
            except DataError:
                failures.append(f"{mirror}: the file arrived damaged")
            except (OSError, HTTPException, RuntimeError, ValueError) as error:
                failures.append(f"{mirror}: {getattr(error, 'reason', error)}")
            else:
                fetched.replace(target)
                return
    raise DownloadError(f"{target.name} could not be downloaded ({'; '.join(failures)}).")


@contextlib.contextmanager
def _patience(seconds: float) -> Iterator[None]:
    """torchvision takes no time-out, so its sockets get the default one for a while."""
    before = socket.getdefaulttimeout()
    socket.setdefaulttimeout(seconds)
    try:
        yield
    finally:
        socket.setdefaulttimeout(before)
