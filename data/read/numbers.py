"""Numbers as people write them: 1234.5, 1.234,5, 1 234,5, $1,234.50, (12), 12 %."""

import math
import re
from collections import Counter
from collections.abc import Iterable

MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "nat", "null", "none"}
    | {"-", "--", "\u2013", "\u2014", "?", "."}
)
TRUTHS = {"true": 1.0, "false": 0.0}
_PLAIN = {0xFF00 + code: 0x20 + code for code in range(1, 0x5F)} | str.maketrans(  # full width
    dict.fromkeys("\u2212\u2013", "-") | dict.fromkeys("\xa0\u202f\u2009'\u2019", " ")
)
_SIGNS = (
    r"(?:US|AU?|CA?|HK|MX|NT|NZ|R|S)?\$|[¢£¥฿\u20a0-\u20c0\uffe5]"
    r"|(?:USD|EUR|GBP|JPY|CHF|CAD|AUD|CNY|INR|SEK|NOK|DKK|PLN|BRL|kr|zł)(?![\w.])"
)
_CURRENCY = rf"(?:(?:{_SIGNS})\s*)"
_STYLED = re.compile(rf"{_SIGNS}|[%(]|^[-+]?0\d|^\d{{16,}}$")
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
        return math.nan if is_missing(cell) else TRUTHS.get(cell.lower())
    signs = [sign for sign in found.group("open", "sign", "minus") if sign]
    if len(signs) > 1:
        return None
    digits = found["digits"].replace(" ", "").replace("," if mark == "." else ".", "")
    value = float(digits.replace(",", ".") + (found["exponent"] or ""))
    return -value if signs and signs != ["+"] else value


def around_digits(cell: str) -> tuple[str, str, str] | None:
    """What comes before a number's digits, those with their marks, and what follows them."""
    cell = cell.strip()
    if not (found := _DRESSED.fullmatch(cell.translate(_PLAIN))) or found["exponent"]:
        return None
    start, end = found.span("digits")
    return cell[:start], cell[start:end], cell[end:]


def currencies(cells: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(re.findall(_SIGNS, "\n".join(cells).translate(_PLAIN))))


def is_styled(cell: str, value: float) -> bool:
    """Whether a float would lose something: a sign, zeros in front, digits, or their groups."""
    return bool(_STYLED.search(cell)) or ("," in cell and number(cell, ".") == value)


def is_numeric(cell: str) -> bool:
    """A number, or a sign for a missing one."""
    return any(number(cell, mark) is not None for mark in _DIGITS)


def is_number(cell: str) -> bool:
    return not is_missing(cell) and is_numeric(cell)


def marks_shown(cells: Iterable[str]) -> Counter[str]:
    """How many cells are numbers under one decimal mark alone. 1.234 is one under both."""
    marked = (cell for cell in cells if "." in cell or "," in cell)
    fitting = ([mark for mark in _DIGITS if number(cell, mark) is not None] for cell in marked)
    return Counter(marks[0] for marks in fitting if len(marks) == 1)
