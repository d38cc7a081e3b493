"""Errors that are the user's to mend. The commands print them without a traceback."""

import contextlib
import difflib
import numbers
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence


class UserError(ValueError):
    """Its message names the cause and the remedy."""


class DataError(UserError):
    """Data is missing or cannot be read."""


_NO_MEMORY = re.compile(
    "can't allocate memory|out of memory|calculation overflowed|array is too big|Overflow when"
)


@contextlib.contextmanager
def plain_memory_errors() -> Iterator[None]:
    """torch and numpy report a size that does not fit under several types."""
    try:
        yield
    except (RuntimeError, ValueError) as error:
        if isinstance(error, UserError) or not (cause := _NO_MEMORY.search(str(error))):
            raise
        raise MemoryError(str(error)[cause.start() :].splitlines()[0].rstrip(".")) from None


def unknown_key(key: str, known: Iterable[str]) -> UserError:
    if key in [f"model.generator.{name}" for name in ("anchors", "shaped", "level_size")]:
        return UserError(f"{key} has gone with the direct generator's guides. Leave it out.")
    close = difflib.get_close_matches(key, list(known), n=1)
    advice = f"Did you mean {close[0]}?" if close else "`seqwgan train --cfg job` lists the keys."
    return UserError(f"There is no config key {key}. {advice}")


def whole(name: str, value: object, *, least: int) -> int:
    """An argument that is a count or a seed."""
    if not isinstance(value, numbers.Integral) or int(value) < least:
        raise UserError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def describe(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return f"Out of memory: {error}. Ask for smaller sizes."
    if isinstance(error, OSError) and error.strerror:
        return error.strerror + (f": {error.filename}" if error.filename else "")
    return str(error)


def quoted(text: object) -> str:
    """A user's text, fit for a message: short, and with no control characters."""
    text = str(text)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(texts: Sequence[object], max_shown: int = 20) -> str:
    more = f" and {len(texts) - max_shown:,} more" if len(texts) > max_shown else ""
    return ", ".join(map(quoted, texts[:max_shown])) + more


def as_override(name: str) -> str:
    """A column's name as it must be typed in a shell, after `data.id_column=`."""
    plain = re.fullmatch(r"[A-Za-z_][\w.-]*", name, re.ASCII)
    return name if plain else shlex.quote(f'"{quoted(name)[1:-1]}"')
