"""Which columns of a wide table are the steps, of which channel, and in what order."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from seqwgan._config.schema import DATE_ORDERS
from seqwgan._errors import listed
from seqwgan.data.read import dates
from seqwgan.data.read.columns import Columns, is_whole
from seqwgan.data.read.source import Source

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_NAMED = rf"(?<![a-z])(?:{dates.MONTH}|(?:{'|'.join(_DAYS)})(?:[a-z]*day)?(?![a-z]))"
# A hyphen is a minus only at the start of a word, or after a lone t: day-1 is the first day.
_PART = re.compile(rf"(?:(?:(?<![a-z\d])|(?<=\bt))-)?\d+(?:\.\d+)?|{_NAMED}")


def find_channels(columns: Columns) -> dict[str, list[str]]:
    """The steps of each channel, in time order. A lone channel is called value."""
    source, names = columns.source, columns.find("number")
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(stem(name), []).append(name)
    groups = {key: own for key, own in groups.items() if len(own) > 1}
    if len(groups) > 1 and len({frozenset(map(_place, own)) for own in groups.values()}) == 1:
        return {_channel(own[0]): _in_time_order(source, own) for own in groups.values()}
    if len(groups) > 1 and numbered(names) == names:
        firsts = listed([own[0] for own in groups.values()])
        raise source.error(
            f"its columns begin like several channels, {firsts}, but their steps differ. List one "
            "channel's steps in data.columns."
        )
    return {"value": _in_time_order(source, _without_edges(columns, numbered(names)))}


def numbered(names: list[str]) -> list[str]:
    """The names that differ only in their numbers, such as d_1 and d_2, if most of them do."""
    usual, count = (Counter(map(stem, names)).most_common(1) or [("", 0)])[0]
    return [name for name in names if stem(name) == usual or 2 * count <= len(names)]


def stem(name: str) -> str:
    is_time = dates.is_date(name) or dates.is_time_of_day(name)
    return "" if is_time else re.sub(rf"[\W\d_]|{_NAMED}", "", name.lower())


def _channel(name: str) -> str:
    return re.sub(rf"(?i)[\W_]*(?:\d+|{_NAMED})[\W_]*", " ", name).strip() or "value"


def _without_edges(columns: Columns, steps: list[str]) -> list[str]:
    """Whole numbers at the edge of fractions are a label or an id, even if they have no name."""
    frame = columns.frame
    if len(frame) < 10 or len(steps) <= 3 or is_whole(np.nan_to_num(columns.numbers(steps[2]))):
        return steps
    edges = [name for name in (*steps[:2], steps[-1]) if frame[name].nunique() > 1]
    return [name for name in steps if name not in edges or not is_whole(columns.numbers(name))]


def _place(name: str) -> tuple[float, ...]:
    """Its numbers, months and weekdays, with any year first. A greater lag is earlier."""
    parts, sign = _PART.findall(name.lower()), -1 if "lag" in name.lower() else 1
    parts.sort(key=lambda part: not re.fullmatch(r"(19|20)\d\d", part))
    named = _MONTHS + _DAYS
    return tuple(named.index(p[:3]) if p[0].isalpha() else sign * float(p) for p in parts)


def _in_time_order(source: Source, names: list[str]) -> list[str]:
    """Names that go once round a cycle, such as Jul to Jun or 22:00 to 6:00, are in order."""
    if len(names) < 2:
        return names
    places, has_years = _places(source, names)
    if len(set(places)) < len(names):
        return names
    order = sorted(range(len(names)), key=places.__getitem__)
    turns = set(np.diff(order) % len(names))
    may_cycle = not has_years and names not in (sorted(names), sorted(names, reverse=True))
    if may_cycle and len(names) > 2 and turns in ({1}, {len(names) - 1}):
        order = list(range(len(names)))[:: 1 if turns == {1} else -1]
    if order != sorted(order):
        source.note("The steps are put in time order, by their names.")
    return [names[k] for k in order]


def _places(source: Source, names: list[str]) -> tuple[list[tuple[float, ...]], bool]:
    """What the names sort by, and whether that includes a year."""
    cells = pd.Series([re.sub(r"^[Xx](?=\d)", "", name) for name in names], dtype=object)  # as R's
    has_years = all(re.search(r"(?<!\d)(19|20)\d\d(?!\d)", name) for name in names)
    if cells.map(dates.is_time_of_day).all():
        return [(time,) for time in dates.times_of_day(cells)], False
    if cells.map(dates.is_date).all():
        asked = source.use("date_order")
        found = dates.readings(cells, (asked,) if asked else DATE_ORDERS).values()
        if fitting := [times for times in found if not np.isnan(times).any()]:
            # A wrong reading leaves the file out of order, or has gaps that are not there.
            best = min(fitting, key=lambda x: (len(set(np.sign(np.diff(x)))), _unevenness(x)))
            return [(time,) for time in best], has_years
    return list(map(_place, names)), has_years


def _unevenness(times: dates.Times) -> float:
    steps = np.diff(np.sort(times))
    return float(steps.max() / max(steps.min(), 1))
