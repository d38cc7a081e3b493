"""Which errors are the user's to mend. The commands print those without a traceback."""

import difflib
from collections.abc import Iterable

from seqwgan.data._sequences import DataError
from seqwgan.models.rnn import BackendUnavailableError


class UserError(ValueError):
    """Its message names the cause and the remedy."""


USER_ERRORS = (UserError, DataError, BackendUnavailableError, OSError, MemoryError)


def unknown_key(key: str, known: Iterable[str]) -> UserError:
    close = difflib.get_close_matches(key, list(known), n=1)
    advice = f"Did you mean {close[0]}?" if close else "--help lists the keys."
    return UserError(f"There is no config key {key}. {advice}")


def describe(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return f"Out of memory: {error}. Ask for smaller sizes."
    if isinstance(error, OSError) and error.strerror:
        return error.strerror + (f": {error.filename}" if error.filename else "")
    return str(error)
