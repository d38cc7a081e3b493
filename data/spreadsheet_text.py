"""What the CSV files that we write share with the reader: their header, and harmless text."""

import re
from collections.abc import Sequence

_ROLES = ("id", "step", "label")
_FORMULA = re.compile(r"'*\s*[=+\-@]")
_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?")


def escaped(text: str) -> str:
    """With an apostrophe before anything that a spreadsheet would run as a formula."""
    return "'" + text if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def unescaped(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def own_header(columns: Sequence[str], *, labelled: bool) -> list[str]:
    """id, step, perhaps label, then the columns. Underscores keep ours apart from the user's."""
    prefix, taken = "", {column.casefold() for column in columns}
    while any(prefix + role in taken for role in _ROLES):
        prefix += "_"
    return [prefix + role for role in _ROLES[: 2 + labelled]] + list(map(escaped, columns))


def own_roles(names: Sequence[str]) -> int:
    """How many of the first names are those that `own_header` adds: 0, 2 or 3."""
    prefix = names[0].removesuffix("id")
    ours = [prefix + role for role in _ROLES]
    if prefix.strip("_") or list(names[:2]) != ours[:2]:
        return 0
    return 3 if list(names[:3]) == ours else 2
