"""Dates and times of day as people write them, as numbers that put them in order.

A cell's shape gives a strptime format, and pandas applies that to the whole column.
"""

import datetime
import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Times = NDArray[np.float64]  # seconds; NaN where a cell is no date
DAY = 86_400
_CENTURY = 36_525 * DAY

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_CLOCK = (
    r"\d{1,2}:\d\d(?P<seconds>:\d\d(?P<fraction>[.,]\d+)?)?(?P<half>\s*[ap]m)?"
    r"(?P<zone>\s*(?:z|[-+]\d\d(?::?\d\d)?|utc|gmt))?"
)
_DATE = re.compile(
    r"(?P<weekday>(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?"
    rf"(?P<first>\d{{1,4}}|{_MONTH})(?P<gap>[-/., ]{{1,2}})"
    rf"(?:(?P<second>\d{{1,2}}|{_MONTH})(?P<other_gap>[-/., ]{{1,2}}))?"
    rf"(?P<third>\d{{1,4}}|{_MONTH})"
    rf"(?:(?P<join>t|,?\s+){_CLOCK})?",
    re.IGNORECASE,
)
_ISO = re.compile(r"\d{4}-\d\d(-\d\d((T\d\d| \d\d:)[-+:.\dZ]*)?)?|\d{8}T\d{4}[-+.\dZ]*")
_TIME_OF_DAY = re.compile(r"(\d+):([0-5]\d)(?::([0-5]\d))?([.,]\d+)?\s*(?:([ap])m)?", re.IGNORECASE)
_ZONES = {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_ZONES |= {"BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3}  # any other counts as UTC
_RESPELLINGS: list[tuple[re.Pattern[str], Any]] = [
    (re.compile(r"(?<=\d)(?:st|nd|rd|th)\b|(?<=\bsep)t\b", re.IGNORECASE), ""),
    (re.compile(r"^(\d{4})[- ]?[Qq]([1-4])$"), lambda m: f"{m[1]}-{3 * int(m[2]):02}"),
    (re.compile(r"^([12]\d{3})-?W([0-4]\d|5[0-3])$"), lambda m: _week(int(m[1]), int(m[2]))),
    (re.compile(r"^(\d{4})(\d\d)(\d\d)(?= \d\d?:)"), r"\1-\2-\3"),
    (re.compile(r"^(\d\d?)([A-Za-z]{3})(\d{4}|\d\d)\b"), r"\1 \2 \3"),
    (re.compile(r"^(\w+ \w+ \d\d?) (\d\d:\S+(?: \S+)?) (\d{4})$"), r"\1 \3 \2"),  # ctime
    (re.compile(r"(?<=[\dM]) ([A-Z]{2,3}T)$"), lambda m: _offset(m[0], m.string)),
]
_MOST_SPELLINGS = 12  # in one column


def is_date(cell: str) -> bool:
    cell = _tidy(cell)
    return any(_format_of(cell, order) for order in ("dmy", "mdy", "ymd"))


def is_time_of_day(cell: str) -> bool:
    return bool(_TIME_OF_DAY.fullmatch(cell.strip()))


def readings(cells: "pd.Series[str]", orders: tuple[str, ...]) -> dict[str, Times]:
    """The column under each order of day, month and year; under "" if it has no such choice."""
    if _ISO.fullmatch(cells.iloc[0]):
        times = _parsed(cells, "ISO8601")
        if not np.isnan(times).any():
            return {"": times}
    codes, distinct = pd.factorize(cells)
    tidy = pd.Series([_tidy(cell) for cell in distinct.tolist()])
    return {order: _in_order(tidy, order)[codes] for order in orders}


def times_of_day(cells: "pd.Series[str]") -> Times:
    codes, distinct = pd.factorize(cells)
    return np.array([_seconds(cell) for cell in distinct.tolist()])[codes]


def as_seconds(moments: pd.Series) -> Times:
    since = pd.to_datetime(moments, utc=True) - pd.Timestamp(0, unit="s", tz="UTC")
    return np.asarray(since.dt.total_seconds(), np.float64)


def _tidy(cell: str) -> str:
    """Respells what `_DATE` does not take."""
    cell = " ".join(cell.split())
    for pattern, replacement in _RESPELLINGS:
        cell = pattern.sub(replacement, cell)
    return cell


def _week(year: int, week: int) -> str:
    return str(datetime.date.fromisocalendar(year, 1, 1) + datetime.timedelta(weeks=week - 1))


def _offset(name: str, cell: str) -> str:
    return f" {_ZONES.get(name.strip(), 0):+03}00" if ":" in cell else name  # not OCT


def _in_order(cells: "pd.Series[str]", order: str) -> Times:
    times = np.full(len(cells), np.nan)
    waiting, has_century = np.ones(len(cells), bool), True
    for _ in range(_MOST_SPELLINGS):
        if not waiting.any():
            break
        first = int(waiting.argmax())
        if spelling := _format_of(cells.iloc[first], order):
            times[waiting] = _parsed(cells[waiting], spelling)
            has_century &= "%y" not in spelling
        waiting &= np.isnan(times)
        waiting[first] = False
    return times if has_century else _in_the_fewest_years(times)


def _in_the_fewest_years(times: Times) -> Times:
    """strptime puts the year 68 a century after 69."""
    known = np.sort(times[~np.isnan(times)])
    gaps = np.diff(known)
    if not len(gaps) or gaps.max() <= _CENTURY - (known[-1] - known[0]):
        return times
    return np.where(times > known[gaps.argmax()], times - _CENTURY, times)


def _parsed(cells: "pd.Series[str]", spelling: str) -> Times:
    return as_seconds(pd.to_datetime(cells, format=spelling, errors="coerce", utc=True))


def _format_of(cell: str, order: str) -> str | None:
    if _ISO.fullmatch(cell):
        return "ISO8601"
    found = _DATE.fullmatch(cell)
    parts = [part for part in found.group("first", "second", "third") if part] if found else []
    if not found or not (fields := _fields(parts, found["gap"], order)):
        return None
    gaps = [gap for gap in found.group("gap", "other_gap") if gap] + [""]
    date = "".join(
        _code(*each) + gap for each, gap in zip(zip(fields, parts, strict=True), gaps, strict=True)
    )
    if weekday := found["weekday"]:
        name = weekday.rstrip(", ")
        date = ("%a" if len(name) == 3 else "%A") + weekday[len(name) :] + date
    return date + (found["join"] + _clock_format(found) if found["join"] else "")


def _fields(parts: list[str], gap: str, order: str) -> str | None:
    """Which part is which, as letters."""
    named = [index for index, part in enumerate(parts) if part.isalpha()]
    long = [index for index, part in enumerate(parts) if part.isdigit() and len(part) > 2]
    if len(named) > 1 or len(long) > 1 or any(len(parts[index]) == 3 for index in long):
        return None
    if len(parts) == 2:  # a month; 2024.10 and 1,2024 are numbers
        if named == [0] and not long:  # Jan-24
            return {"mdy": "md", "dmy": "my"}.get(order) if gap == "-" else None
        if not long or (not named and gap not in "-/"):
            return None
        return "ym" if long == [0] else "my"
    if long == [0]:
        return "ymd"
    if named == [0]:
        return "mdy"
    if named:
        return "ymd" if order == "ymd" and not long else "dmy"
    if (" " in gap and "." not in gap) or "," in gap or (long and order == "ymd"):
        return None
    return order


def _code(field: str, part: str) -> str:
    if part.isalpha():
        return "%b" if len(part) == 3 else "%B"
    return "%Y" if len(part) == 4 else f"%{field}"


def _clock_format(found: re.Match[str]) -> str:
    half, zone, fraction = found["half"] or "", found["zone"] or "", found["fraction"]
    clock = ("%I:%M" if half else "%H:%M") + (":%S" if found["seconds"] else "")
    clock += (fraction[0] + "%f" if fraction else "") + (half[:-2] + "%p" if half else "")
    return clock + (zone if zone.strip().isalpha() else re.sub(r"\S+", "%z", zone))


def _seconds(cell: str) -> float:
    found = _TIME_OF_DAY.fullmatch(cell.strip())
    if not found:
        return np.nan
    hours, minutes, seconds, fraction, half = found.groups("")
    hour = int(hours) % 12 + 12 * (half.lower() == "p") if half else int(hours)
    part = float("0." + fraction[1:])
    return 3600 * hour + 60 * int(minutes) + (int(seconds) + part if seconds else 60 * part)
