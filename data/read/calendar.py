"""Time that does not look like it: 20210301, 18.00.00, or columns of year, month, day and hour."""

import re

import numpy as np
import pandas as pd

from seqwgan._errors import quoted
from seqwgan.data.read.cells import Time, as_text
from seqwgan.data.read.columns import Columns, is_whole
from seqwgan.data.read.dates import COUNTS, DAY, HOUR, Times, compact_seconds, times_of_day
from seqwgan.data.read.ordering import direction, has_repeats, steps_within
from seqwgan.data.spans import Indices

_COMPACT = re.compile(r"(?:(?:19|20)\d\d|9999)[01]\d(?:\d\d){0,4}(?:\.0)?")
_DATE_WORD = r"\w*(date|time|day|month|period)\w*"
_PARTS = {  # the names of each part's column, and its greatest value
    "year": ("#?(year|yr|yyyy|yy)", 2200),
    "quarter": ("quarter|qtr", 4),
    "month": ("month|mnth|mon|mo|mm", 12),
    "week": ("week|wk", 53),
    "day": ("day|dy|dd|day_?of_?month|doy|day_?of_?year", 366),
    "hour": ("hour|hr|hh", 24),
    "minute": ("minute|min|mn|mm", 59),
    "second": ("second|sec|ss", 60),
    "clock": ("time|hhmm|hhmmss", 240_000),
}
_NEEDS = {"minute": "hour", "second": "minute"}  # or else `min` is a minimum


def find_disguised(columns: Columns, main: str | None) -> dict[str, Time]:
    """Reads the dates that pass for numbers, and the clocks that pass for dates."""
    found = {}
    for name in [*columns.free, main] if main else columns.free:
        cells = columns.frame[name]
        first = str(cells.iloc[0]).strip()
        if columns.kinds[name] == "number" and _COMPACT.fullmatch(first):
            times = compact_seconds(as_text(cells).str.removesuffix(".0"))
            is_named = name == main or columns.is_called(name, _DATE_WORD)
            if not np.isnan(times).any() and (is_named or cells.nunique() > 12):
                found[name] = Time([name], "date", times)
        elif re.fullmatch(r"\d\d?\.\d\d\.\d\d", first):
            times = times_of_day(text := as_text(cells))
            if (times <= DAY).all() and not text.str.match(r"\d+\.(0[1-9]|1[0-2])").all():
                found[name] = Time([name], "time of day", times)
    columns.kinds |= {name: time.kind for name, time in found.items()}
    return found


def as_counted_date(columns: Columns, time: Time) -> Time:
    """Seconds since 1970, or a spreadsheet's days, as dates if they span enough for a cycle."""
    name = time.columns[0]
    if time.kind != "number":
        return time
    numbers = columns.numbers(name)
    for format, (per_day, epoch) in COUNTS.items():
        seconds = (numbers - epoch) * (DAY / per_day)
        is_long = np.ptp(seconds) > 3 * DAY or columns.source.expected
        fits = bool(is_long) and 3e8 < seconds.min() <= seconds.max() < 4e9
        if name.lower().endswith(("_ms", "_us", "_ns")):
            fits &= format.endswith(name[-2:].lower())
        if fits and (not epoch or "date" in name.lower()):
            columns.source.note(f"Column {quoted(name)} is read as dates, in {format}.")
            return Time([name], "date", seconds.round(0 if epoch else 6), is_local=bool(epoch))
    return time


def with_parts(columns: Columns, time: Time | None, ids: Indices) -> Time | None:
    """Completes the time from calendar columns, or only keeps those from being learned."""
    own = time.columns if time and time.kind == "number" else []
    names, parts = _find_parts(columns, own + columns.free)
    hours = [names[part] for part in ("hour", "minute", "second", "clock") if part in names]
    if time and time.kind == "date":
        if np.ptp(time.values % DAY):
            names.pop("clock", None)
        elif has_repeats(time.values, ids):
            time = Time(time.columns + hours, "date", time.values + _clock(parts))
        else:  # with one row a day, these are durations
            names = {part: name for part, name in names.items() if name not in hours}
    elif len(names.keys() - {"clock"}) < 2:
        return time
    elif time is None or time.kind == "time of day" or own[0] in names.values():
        clock = None if own else time
        taken = [*names.values(), *(clock.columns if clock else [])]
        times = _midnights(parts) + (clock.values if clock else _clock(parts))
        is_dated = "year" in parts and len(names) > len(hours) + 1 and _are_distinct(parts, times)
        # A calendar year beside an ISO week puts a few days at the turn of the year a year off.
        if {"week", "day"} <= parts.keys() and (steps_within(times, ids) > 0).mean() > 0.9:
            is_dated = False
        if is_dated or direction(times, ids):
            time = Time(taken, "date", times)
        else:  # without a year and a part of it, the rows can only keep the file's order
            time = Time(taken, "order", np.arange(len(ids), dtype=np.float64))
    for name in (name for name in names.values() if name not in own):
        columns.time_parts.append(columns.guess(name, "a part of the time"))
    return time


def _find_parts(columns: Columns, free: list[str]) -> tuple[dict[str, str], dict[str, Times]]:
    names: dict[str, str] = {}
    parts: dict[str, Times] = {}
    for part, (pattern, greatest) in _PARTS.items():
        alike = (n for n in free if columns.is_called(n, pattern) and n not in names.values())
        if (name := next(alike, None)) is None or _NEEDS.get(part, part) not in {*names, part}:
            continue
        if len(name) == 2 and part in ("month", "day") and not names:  # millimetres, or dx and dy
            continue
        cells = columns.frame[name]
        if part == "month" and columns.kinds[name] == "text":
            cells = pd.to_datetime(as_text(cells).str[:3], format="%b", errors="coerce").dt.month
        values = pd.to_numeric(cells, errors="coerce").to_numpy(np.float64, na_value=np.nan)
        if is_whole(values) and 0 <= values.min() <= values.max() <= greatest:
            names[part], parts[part] = name, values
    return names, parts


def _are_distinct(parts: dict[str, Times], times: Times) -> bool:
    """Whether different parts give different times. A day of the week or month may not."""
    return pd.Series(times).nunique() >= len(pd.DataFrame(parts).drop_duplicates()) * 0.9


def _midnights(parts: dict[str, Times]) -> Times:
    year = parts.get("year", 2000 + 0 * next(iter(parts.values())))
    year = np.where(year < 100, (year + 50) % 100 + 1950, year)
    if {"week", "day"} <= parts.keys() and "month" not in parts and parts["day"].max() <= 7:
        fourth = _midnights({"year": year}) / DAY + 3  # of January, which is in ISO 8601's week 1
        day = parts["day"] - min(parts["day"].min(), 1)
        return (fourth - (fourth + 3) % 7 + 7 * (parts["week"] - 1) + day) * DAY
    month = parts.get("month", 3 * parts.get("quarter", np.ones(1)) - 2)
    day = parts.get("day", 7 * parts.get("week", np.ones(1)) - 6)
    month = np.ones(1) if day.max() > 31 else month  # the day of the year
    first = (12 * (year - 1970) + month - 1).astype(np.int64).astype("datetime64[M]")
    return first.astype("datetime64[s]").astype(np.float64) + (day - 1) * DAY


def _clock(parts: dict[str, Times]) -> Times:
    if "clock" in parts and "hour" not in parts:  # 18, 1800 or 180000
        digits = parts["clock"] * 100 ** sum(parts["clock"].max() <= end for end in (24, 2400))
        return HOUR * (digits // 10_000) + 60 * (digits // 100 % 100) + digits % 100
    hour, minute, second = (parts.get(part, np.zeros(1)) for part in ("hour", "minute", "second"))
    return HOUR * hour + 60 * minute + second
