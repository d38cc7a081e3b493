"""Which columns of a wide table are the steps, of which channel, and in what order."""

import itertools
import re
from collections import Counter

import numpy as np
import pandas as pd

from seqwgan._config.schema import DATE_ORDERS
from seqwgan._errors import listed
from seqwgan.data.read import dates
from seqwgan.data.read.source import Source

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_MONTH = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sept?(?:ember)?"
    "|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_NAMED = rf"(?<![a-z])(?:{_MONTH}|(?:{'|'.join(_DAYS)})(?:[a-z]*day)?)(?![a-z])"
_TIME_PART = re.compile(rf"{_NAMED}|(?<![a-z\d])(f?y|yr|year|q|m|month|wk?|week|d|day|h|hour|t)?\d")
_YEAR = r"(?<!\d)(19|20)\d\d(?!\d)"
# A hyphen is a minus at the start of a word, and in t-1. In D-1 it may be. day-1 is the first day.
_SIGNS = (r"(?:(?<![a-z\d])-|(?<=(?<![a-z])t)-)?", r"(?:(?<=(?<![a-z\d])[a-z])-)?")
_MAX_PARTS = 4
Places = list[tuple[float, ...]]


def several_channels(source: Source, names: list[str]) -> dict[str, list[str]]:
    """The steps of each channel, in time order. It is empty if there is only one."""
    for channel_of in (_before_last_number, _without_times):
        groups: dict[str, list[str]] = {}
        for name in names:
            groups.setdefault(channel_of(name), []).append(name)
        groups = {key: own for key, own in groups.items() if len(own) > 1}
        rests = {key: [name.replace(key, "", 1) for name in own] for key, own in groups.items()}
        steps = {frozenset(_readings(own)[0]) for own in rests.values()}
        if len(steps) == 1 < len(groups) and not all(_TIME_PART.search(k.lower()) for k in groups):
            return {k: [own[i] for i in _order(source, rests[k])] for k, own in groups.items()}
    if len(groups) > 1 and numbered(names) == names:
        firsts = listed([own[0] for own in groups.values()])
        raise source.error(
            f"its columns begin like several channels, {firsts}, but their steps differ. List one "
            "channel's steps in data.columns."
        )
    return {}


def in_time_order(source: Source, names: list[str]) -> list[str]:
    return [names[k] for k in _order(source, names)]


def numbered(names: list[str]) -> list[str]:
    """The names that differ only in their numbers, such as d_1 and d_2, if most of them do."""
    usual, count = (Counter(map(stem, names)).most_common(1) or [("", 0)])[0]
    return [name for name in names if stem(name) == usual or 2 * count <= len(names)]


def stem(name: str) -> str:
    is_time = dates.is_date(name) or dates.is_time_of_day(_with_minutes(name))
    return "" if is_time else re.sub(rf"[\W\d_]|{_NAMED}", "", name.lower())


def _with_minutes(name: str) -> str:
    return re.sub(r"(?i)^(\d\d?)(?= ?[ap]m$)", r"\1:00", name)


def _before_last_number(name: str) -> str:
    return re.sub(r"[\W_]*\d+\W*$", "", name)


def _without_times(name: str) -> str:
    text = re.sub(rf"(?i)[\W_]*(?:\d+|{_NAMED})[\W_]*", " ", name).strip()
    return text if text and stem(name) else "value"


def _order(source: Source, names: list[str]) -> list[int]:
    """The file's own, or its reverse, if any reading of the names has them so.

    Names that go once round a cycle, such as Jul to Jun or 22:00 to 6:00, are in order too.
    """
    own = list(range(len(names)))
    readings = _as_times(source, names) or _readings(names)
    orders = [sorted(own, key=p.__getitem__) for p in readings if len(set(p)) == len(names) > 1]
    is_alphabetical = names in (sorted(names), sorted(names, reverse=True))
    has_years = all(re.search(_YEAR, name) for name in names)
    may_cycle = not (has_years or is_alphabetical) and len(names) > 2
    turns = [set(np.diff(order) % len(names)) for order in orders] * may_cycle
    if not orders or own in orders or (own[::-1] not in orders and {1} in turns):
        return own
    source.note("The steps are put in time order, by their names.")
    return own[::-1] if own[::-1] in orders or {len(names) - 1} in turns else orders[0]


def _readings(names: list[str]) -> list[Places]:
    """The ways in which their numbers, months and weekdays may sort, the likeliest first."""
    names, found = [name.lower() for name in names], list[Places]()
    numbers = [r"\d+(?:[.,]\d+)?", r"\d+"][:: -1 if re.search(_YEAR, "|".join(names)) else 1]
    for sign, number in itertools.product(_SIGNS, numbers):
        parts = [
            re.findall(rf"q[1-4](?!\d)|(?<!\d)[1-4]q|{sign}{number}|{_NAMED}", n) for n in names
        ]
        ways = [-1 if re.search("(?<![a-z])lag(?![a-z])", name) else 1 for name in names]
        places = [tuple(way * _value(p) for p in own) for way, own in zip(ways, parts, strict=True)]
        if len(set(map(len, places))) > 1 or len(places[0]) > _MAX_PARTS:
            found.append(places)
            continue
        ranks = list(map(_rank, zip(*parts, strict=True)))
        for order in itertools.permutations(sorted(range(len(ranks)), key=ranks.__getitem__)):
            if (own := [ranks[k][0] for k in order]) == sorted(own):
                found.append([tuple(place[k] for k in order) for place in places])
    return found


def _rank(parts: tuple[str, ...]) -> tuple[int, bool]:
    """A year comes first, and a quarter or a weekday last. Months may follow the few years."""
    if all(re.fullmatch(_YEAR, part) for part in parts):
        return 0, False
    is_minor = all("q" in part or part[:3] in _DAYS for part in parts)
    return 1 + is_minor, len(set(parts)) == len(_MONTHS) and parts[0][:3] in _MONTHS


def _value(part: str) -> float:
    named = _MONTHS + _DAYS
    return named.index(part[:3]) if part[:3] in named else float(part.strip("q").replace(",", "."))


def _as_times(source: Source, names: list[str]) -> list[Places]:
    """Empty unless all are dates, or times of day."""
    # R puts an X before a name that begins with a digit.
    cells = pd.Series([_with_minutes(re.sub(r"^[Xx](?=\d)", "", n)) for n in names], dtype=object)
    if cells.map(dates.is_time_of_day).all():
        return [[(time,) for time in dates.times_of_day(cells)]] if names else [[]]
    if not cells.map(dates.is_date).all():
        return []
    asked = source.use("date_order")
    found = dates.readings(cells, (asked,) if asked else DATE_ORDERS).values()
    # A wrong reading leaves the file out of order, or has gaps that are not there.
    fitting = sorted(
        (times for times in found if not np.isnan(times).any()),
        key=lambda times: (len(set(np.sign(np.diff(times)))), _unevenness(times)),
    )
    return [[(time,) for time in times] for times in fitting[:1]]


def _unevenness(times: dates.Times) -> float:
    steps = np.diff(np.sort(times))
    return float(steps.max(initial=1) / max(steps.min(initial=np.inf), 1))
