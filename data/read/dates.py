"""Dates and times of day as people write them, as seconds since 1970. pandas parses the days."""

import contextlib
import datetime
import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Times = NDArray[np.float64]  # NaN where a cell is no date
HOUR, DAY = 3600, 86_400
# Dates as numbers: how many make a day, and the one for 1970.
COUNTS = {f"Unix {unit}s": (DAY * 1e3**k, 0) for k, unit in enumerate(("", "m", "u", "n"))}
COUNTS["spreadsheet days"] = (1, 25_569)
_CENTURY = 36_525 * DAY

MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_GAP, _NTH = r"[-/., ]{1,2}", r"(?:st|nd|rd|th)?"
_DAYS = (
    rf"\d{{4}}{_GAP}\d\d?{_GAP}\d\d?|\d\d?[-/.] ?\d\d?[-/.] ?(?:\d{{4}}|\d\d)|\d{{8}}(?=[ t]\d)",
    rf"\d{{1,4}}{_NTH}(?:{_GAP})?{MONTH}(?:{_GAP})?\d{{1,4}}|\d{{4}}年\d\d?月(?:\d\d?日)?",
    rf"{MONTH}{_GAP}\d\d?{_NTH}(?:(?= \d\d:)|{_GAP}(?:\d{{4}}|\d\d))",
    rf"\d{{4}}[-/m]\d\d?|\d\d?[-/]\d{{4}}|{MONTH}(?:{_GAP}\d{{4}}|-\d\d?)|\d{{4}}{_GAP}{MONTH}",
    r"\d{4}[- ]?q[1-4]|[12]\d{3}-?w[0-5]\d",
)
_MOMENT = re.compile(
    rf"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?(?P<day>{'|'.join(_DAYS)})"
    r"(?:(?:[t:_]|,? +)(?P<clock>(?:[01]?\d|2[0-4])[:.]\d\d(?:[:.]\d\d)?(?:[.,]\d+)?(?: *[ap]m)?)"
    r"(?: ?(?P<zone>[a-z/_]+))?(?: ?(?P<hours>[-+]\d\d?)(?::?(?P<minutes>\d\d))?)?"
    r"(?: *[a-z]+| *[(\[].*[)\]])?(?P<year> \d{4})?)?$"
)
_ISO = re.compile(r"\d{4}-\d\d(-\d\d((T\d\d| \d\d:)[-+:.\dZ]*)?)?|\d{8}T\d{4}[-+.\dZ]*")
_COMPACT = re.compile(r"\d{6}(?:\d\d){0,4}")
_FAR_YEAR = r"(?<!\d)(?!1[7-9]|2[01])\d{4}"
_CLOCK = re.compile(r"(\d+)[:.]([0-5]\d)(?:[:.]([0-5]\d))?([.,]\d+)?\s*(?:([ap])m)?", re.IGNORECASE)
_ZONES = {"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_ZONES |= {"bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3}
# These apply once a day's parts are separated by single spaces.
_FORMATS = ("%Y %m %d", "%Y %b %d", "%d %b %Y", "%b %d %Y", "%b %d %y", "%G w %V %u")
_MONTH_FORMATS = ("%Y %m", "%Y m %m", "%m %Y", "%b %Y", "%Y %b")
_ORDER_FORMATS = {
    "dmy": ("%d %m %Y", "%d %m %y", "%d %b %y", "%b %y"),
    "mdy": ("%m %d %Y", "%m %d %y", "%d %b %y", "%b %d"),
    "ymd": ("%y %m %d", "%y %b %d"),
}


def is_date(cell: str) -> bool:
    return bool(_ISO.fullmatch(cell) or _MOMENT.match(" ".join(cell.lower().split())))


def is_time_of_day(cell: str) -> bool:
    return ":" in cell and bool(_CLOCK.fullmatch(cell.strip()))


def as_seconds(moments: pd.Series, spelling: str | None = None) -> Times:
    parsed = pd.to_datetime(moments, format=spelling, errors="coerce", utc=True)
    seconds = np.array((parsed - pd.Timestamp(0, unit="s", tz="UTC")).dt.total_seconds(), float)
    if spelling and "%Y" in spelling and parsed.dt.unit == "ns":
        # Before pandas 3, text gives nanoseconds, which reach only from 1677 to 2262.
        for text in moments[parsed.isna() & moments.str.contains(_FAR_YEAR)].unique():
            with contextlib.suppress(ValueError):
                moment = datetime.datetime.strptime(text, spelling)
                seconds[moments == text] = (moment - datetime.datetime(1970, 1, 1)).total_seconds()
    return seconds


def compact_seconds(cells: pd.Series) -> Times:
    """Of digits alone, such as 20240131."""
    return as_seconds(cells, "%Y%m%d%H%M%S"[: len(cells.iloc[0]) - 2])


def times_of_day(cells: pd.Series) -> Times:
    codes, distinct = pd.factorize(cells)
    parts = pd.Series(distinct, dtype=object).str.extract(f"(?i)^{_CLOCK.pattern}$")
    hours, minutes, seconds = (parts[k].astype(float) for k in range(3))
    hours = hours.where(parts[4].isna(), hours % 12 + 12 * parts[4].isin(["p", "P"]))
    fraction = np.array([float("0." + cell[1:]) for cell in parts[3].where(parts[3].notna(), "")])
    is_short = seconds.isna() & bool(parts[3][seconds.isna()].notna().any())  # as in 2:03.5
    whole = (HOUR * hours + 60 * minutes + seconds.fillna(0)).mask(is_short, 60 * hours + minutes)
    return np.asarray(whole + fraction)[codes]


def readings(cells: pd.Series, orders: tuple[str, ...]) -> dict[str, Times]:
    """The column under each order of day, month and year; under "" if it has no such choice."""
    if _ISO.fullmatch(cells.iloc[0]) and not np.isnan(times := as_seconds(cells, "ISO8601")).any():
        return {"": times}
    if _COMPACT.fullmatch(cells.iloc[0]):
        return {"": compact_seconds(cells)}
    parts = _parts(cells)
    clock = times_of_day(parts.clock.replace("", "0:00")) - _offsets(parts)
    codes, distinct = pd.factorize(parts.day + parts.year)
    days = pd.Series(list(map(_respelled, distinct)), dtype=object)
    return {order: (_midnights(days, order)[codes] + clock).round(6) for order in orders}


def offsets_of(cells: pd.Series) -> Times:
    """In seconds ahead of UTC. It is 0 where a cell has none."""
    return _offsets(_parts(cells))


def _parts(cells: pd.Series) -> pd.DataFrame:
    parts = cells.str.lower().str.split().str.join(" ").str.extract(_MOMENT)
    return parts.where(parts.notna(), "")


def _offsets(parts: pd.DataFrame) -> Times:
    """One of two unknown zones, such as AEST and AEDT, is an hour ahead."""
    zones, names = _ZONES, set(parts.zone) - {""}
    if len(names) == 2 and not names & _ZONES.keys():
        zones = {max(names, key=lambda z: (z not in ("gmt", "utc"), len(z), z.count("d"), z)): 1}
    hours, minutes = (parts[name].replace("", "0").astype(int) for name in ("hours", "minutes"))
    given = HOUR * hours + np.where(parts.hours.str.startswith("-"), -60, 60) * minutes
    return np.asarray(given.where(parts.hours != "", HOUR * parts.zone.map(zones).fillna(0)))


def _respelled(day: str) -> str:
    day = re.sub(r"(?<=\d)(st|nd|rd|th)", "", day)
    day = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", day)
    words = [word if word.isdigit() else word[:3] for word in re.findall(r"\d+|[a-z]+", day)]
    if words[1:2] == ["q"]:
        return f"{words[0]} {3 * int(words[2])}"
    return " ".join(words + ["1"] * ("w" in words))


def _midnights(days: pd.Series, order: str) -> Times:
    times, has_century = np.full(len(days), np.nan), True
    for spelling in (*_FORMATS, *_MONTH_FORMATS, *_ORDER_FORMATS[order]):
        if (waiting := np.isnan(times)).any():
            times[waiting] = as_seconds(days[waiting], spelling)
            has_century &= "%y" not in spelling or bool(np.isnan(times[waiting]).all())
    # strptime puts the year 68 a century after 69. Choose the centuries that span the fewest years.
    gaps = np.diff(known := np.sort(times[~np.isnan(times)]))
    if has_century or not len(gaps) or gaps.max() <= _CENTURY - (known[-1] - known[0]):
        return times
    return np.where(times > known[gaps.argmax()], times - _CENTURY, times)
