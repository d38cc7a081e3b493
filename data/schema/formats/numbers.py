"""The way in which a column of text writes its numbers, so that samples are written alike."""

import math
import re
from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd

from seqwgan.data.read import around_digits, number
from seqwgan.data.schema.column import Spelling

_MAX_READ = 10_000  # distinct cells


def spelling_of(cells: pd.Series, numbers: pd.Series) -> Spelling:
    """What most of the cells do. `numbers` are their values."""
    values = dict(zip(map(str, cells[numbers.notna()]), numbers.dropna(), strict=True))
    chosen = list(values)[:: 1 + len(values) // _MAX_READ]
    parts = {cell: found for cell in chosen if (found := around_digits(cell))}
    mark = "." if all(number(cell, ".") == values[cell] for cell in parts) else ","
    digits = [found[1].partition(mark) for found in parts.values()]
    wholes = [whole for whole, _, _ in digits]
    forms = [(f"{a}{{}}{b}", values[cell] < 0) for cell, (a, _, b) in parts.items()]
    plain = _commonest(form for form, is_negative in forms if not is_negative)
    negative = _commonest(form for form, is_negative in forms if is_negative)
    plain = plain or re.sub(r"[-()\u2212\u2013]", "", negative) or "{}"
    return Spelling(
        plain,
        negative or "-" + plain.replace("+", ""),
        mark,
        _commonest(re.sub(r"\d", "", whole)[:1] for whole in wholes if len(whole) > 3),
        any(re.search(r"\d,\d\d,", whole) for whole in wholes),
        min((len(whole) for whole in wholes if re.match(r"0\d", whole)), default=1),
        sorted({len(fraction) for _, _, fraction in digits}),
    )


def _commonest(texts: Iterable[str]) -> str:
    return next((text for text, _ in Counter(texts).most_common(1)), "")


def spelt(value: float, spelling: Spelling) -> str | float:
    """A blank stays NaN."""
    if math.isnan(value):
        return value
    whole, _, fraction = np.format_float_positional(abs(value)).partition(".")
    places = next((count for count in spelling.places if count >= len(fraction)), 0)
    groups = r"(?:\d\d)*\d{3}" if spelling.in_lakhs else r"(?:\d{3})+"
    digits = re.sub(rf"(?<=\d)(?={groups}$)", lambda _: spelling.group, whole.zfill(spelling.width))
    if fraction := fraction.ljust(places, "0"):
        digits += spelling.mark + fraction
    return (spelling.negative if value < 0 else spelling.plain).replace("{}", digits)
