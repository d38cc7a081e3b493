"""Sends the package's messages to the console."""

import contextlib
import io
import logging
import os
import sys
import warnings
from collections.abc import Iterator
from typing import TextIO


class _ConsoleHandler(logging.StreamHandler):  # type: ignore[type-arg]
    def handleError(self, record: logging.LogRecord) -> None:  # noqa: N802
        """A run goes on when its reader has gone, as after `| head`."""
        if isinstance(sys.exc_info()[1], BrokenPipeError):
            discard_output(self.stream)
        else:
            super().handleError(record)


def discard_output(stream: TextIO) -> None:
    """Points a closed pipe at the null device, or else Python's last flush would fail too."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def log_to_console(*, is_json: bool = False, is_quiet: bool = False) -> None:
    """Warnings and errors go to standard error. So does all else, if standard output is JSON."""
    info = _ConsoleHandler(sys.stderr if is_json else sys.stdout)
    info.addFilter(lambda record: record.levelno < logging.WARNING)
    problems = _ConsoleHandler(sys.stderr)
    problems.setLevel(logging.WARNING)
    log = logging.getLogger("seqwgan")
    log.handlers, log.propagate = [info, problems], False
    log.setLevel(logging.ERROR if is_quiet else logging.INFO)


@contextlib.contextmanager
def borrowed_console(*, is_quiet: bool = False) -> Iterator[None]:
    """`log_to_console` for the length of a library call. The caller's handlers are kept."""
    log = logging.getLogger("seqwgan")
    handlers, propagate, level = log.handlers, log.propagate, log.level
    log_to_console(is_quiet=is_quiet)
    log.handlers += handlers
    try:
        yield
    finally:
        log.handlers, log.propagate = handlers, propagate
        log.setLevel(level)


@contextlib.contextmanager
def silenced() -> Iterator[None]:
    """No message, warning or progress bar shows."""
    with contextlib.redirect_stderr(io.StringIO()), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        level = logging.root.manager.disable
        logging.disable(logging.WARNING)
        try:
            yield
        finally:
            logging.disable(level)


def hides_progress() -> bool | None:
    """tqdm's `disable`. None hides a bar off a terminal, which would include a notebook."""
    return False if "ipykernel" in sys.modules else None
