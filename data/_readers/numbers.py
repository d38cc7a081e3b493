"""Numbers as people write them: 1234.5, 1.234,5, 1 234,5, $1,234.50, (12), 12 %."""

import re
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "nat", "null", "none"}
    | {"-", "--", "\u2013", "\u2014", "?", "."}
)
_TRUTHS = {"true": 1.0, "false": 0.0}
_PLAIN = {0xFF00 + code: 0x20 + code for code in range(1, 0x5F)} | str.maketrans(  # full width
    dict.fromkeys("\u2212\u2013", "-") | dict.fromkeys("\xa0\u202f\u2009'\u2019", " ")
)
_CURRENCY = r"(?:[$€£¥₹]\s*)"
_DRESSED = re.compile(
    rf"(?P<open>\()?{_CURRENCY}?(?P<sign>[-+])?{_CURRENCY}?"
    r"(?P<digits>[\d.,][\d., ]*?)(?P<exponent>[eE][-+]?\d+)?"
    rf"(?P<minus>-)?\s*(?:%|{_CURRENCY})?(?(open)\))",
    re.ASCII,
)


def _digits_with(mark: str, other: str) -> re.Pattern[str]:
    mark, other = re.escape(mark), re.escape(other)
    grouped = rf"[1-9]\d{{0,2}}(?:{other}\d{{3}})+|[1-9]\d{{0,2}}(?: \d{{3}})+"
    lakhs = r"[1-9]\d?(?:,\d\d)+,\d{3}" if other == "," else grouped
    return re.compile(rf"(?:\d+|{grouped}|{lakhs})(?:{mark}\d*)?|{mark}\d+")


_DIGITS = {".": _digits_with(".", ","), ",": _digits_with(",", ".")}


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING


def number(cell: str, mark: str) -> float | None:
    """With `mark` as the decimal mark. NaN if the value is missing, and None if it is no number."""
    cell = cell.translate(_PLAIN).strip()
    found = _DRESSED.fullmatch(cell) if len(cell) < 400 else None
    if not found or not _DIGITS[mark].fullmatch(found["digits"]):
        return np.nan if is_missing(cell) else _TRUTHS.get(cell.lower())
    signs = [sign for sign in found.group("open", "sign", "minus") if sign]
    if len(signs) > 1:
        return None
    digits = found["digits"].replace(" ", "").replace("," if mark == "." else ".", "")
    value = float(digits.replace(",", ".") + (found["exponent"] or ""))
    return -value if signs and signs != ["+"] else value


def is_number(cell: str) -> bool:
    return not is_missing(cell) and any(number(cell, mark) is not None for mark in _DIGITS)


def marks_shown(cells: Iterable[str]) -> dict[str, int]:
    """How many cells are numbers under one decimal mark alone. 1.234 is one under both."""
    counts: dict[str, int] = {}
    for cell in cells:
        if "." in cell or "," in cell:
            fitting = [mark for mark in _DIGITS if number(cell, mark) is not None]
            if len(fitting) == 1:
                counts[fitting[0]] = counts.get(fitting[0], 0) + 1
    return counts


def numbers(cells: Iterable[str], mark: str) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """The values, and where a cell is no number."""
    found = [number(cell, mark) for cell in cells]
    return np.array(found, np.float64), np.array([value is None for value in found], bool)
