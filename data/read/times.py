"""Finds the columns that hold a table's time."""

import functools
from collections.abc import Callable

import numpy as np

from seqwgan._errors import as_override, listed, quoted
from seqwgan.data.read import calendar
from seqwgan.data.read.cells import Time, as_text, read_time, refuse_cell
from seqwgan.data.read.columns import Columns
from seqwgan.data.read.dates import DAY, Times
from seqwgan.data.read.numbers import is_missing
from seqwgan.data.read.ordering import direction, has_repeats, is_even, steps_within
from seqwgan.data.spans import Indices, Mask

_DATE_NAME = r"(date|date_?time|time_?stamp|unix_?time|epoch)(_\w{1,4})?"
_TIME_NAME = r"(time|time_?step|step)(_\w{1,4})?"
_COUNTER_NAME = r"t|ts|day|year|frame|seconds|sample"
_TIME_WORD = r"(\w+_)?(\w*date|time|timestamp|period|(year|month|week|day|hour|minute|cycle)s?)"
_STEP_NAME = f"{_TIME_NAME}|{_COUNTER_NAME}|visit|cycle|week|month"
_OWN_DATE = r"(?!\w*(end|due|until|expir|birth))(\w*(dat|time|day|month|period)\w*|ds|dt|ts?|when|)"
_CENTURY = 36_525 * DAY
_DATE_RANGES = ((2e4, 8e4), (19e6, 21e6), (1e8, np.inf))  # Excel's days, 20240131 and Unix time


def find_time(columns: Columns, main: str | None, ids: Indices, groups: Indices) -> Time | None:
    """`main` is the user's time column, and `groups` tells rows apart by id and label."""
    source, time = columns.source, _find_date_or_clock(columns, main, ids)
    time = calendar.with_parts(columns, time, groups)
    if time is None and (name := _find_numeric(columns, ids, groups)):
        time = read_time(source, columns.frame, columns.guess(name, "the time"), ids)
    time = time and calendar.as_counted_date(columns, time)
    if time and time.kind == "time of day":
        has_jumps = (abs(steps_within(time.values, ids)) > DAY / 2).any()
        if has_jumps and (way := direction(time.values, ids, is_clock=True)):
            source.note("The times of day pass midnight, so they are read as several days.")
            time = Time(time.columns, "order", way * np.arange(len(ids), dtype=np.float64))
        elif main is None:
            _check_order(columns, time.columns[0], time.values, ids, groups)
    for name in columns.find("time of day"):
        columns.guess(name, "another time, and left out")
    return time


def _find_date_or_clock(columns: Columns, main: str | None, ids: Indices) -> Time | None:
    """Reads `main`, or else the one column of times. A date and a clock beside it are joined."""
    source = columns.source
    disguised = calendar.find_disguised(columns, main)

    @functools.cache
    def read(name: str) -> Time:
        return disguised.get(name) or read_time(source, columns.frame, name, ids)

    days, clocks = columns.find("date"), columns.find("time of day")
    if main is None:
        if not (found := [day for day in days if day not in disguised] or days[:1] or clocks):
            return None
        if len(found) > 1:
            raise source.error(f"{listed(found)} all hold times. Set data.time_column to one.")
        if _is_an_attribute(columns, found[0], read, ids):
            return None
        main = columns.guess(found[0], "the time")
    time = read(main)
    if time.kind == "date":
        fault = "a real time, but a placeholder"
        refuse_cell(source, columns.frame[main], _are_placeholders(time.values), fault)
    if len(partners := {"date": clocks, "time of day": days}.get(time.kind, [])) == 1:
        day, clock = sorted([time, read(partners[0])], key=lambda each: each.kind != "date")
        if not np.ptp(day.values % DAY):
            columns.guess(partners[0], "a part of the time")
            return Time(day.columns + clock.columns, "date", day.values + clock.values)
    return time


def _are_placeholders(seconds: Times) -> Mask:
    """Such as 9999-12-31: a century or more from the bulk of the dates."""
    low, high = np.quantile(seconds, [0.25, 0.5], method="lower")
    reach = max(_CENTURY, 20 * (high - low))
    return (seconds < low - reach) | (seconds > high + reach)


def _is_an_attribute(
    columns: Columns, name: str, read: Callable[[str], Time], ids: Indices
) -> bool:
    """Whether a column of dates, such as an end date, is one that the rows are not ordered by."""
    if columns.kinds[name] != "date":
        return False
    counters = (columns.numbers(other) for other in columns.find("number", _STEP_NAME))
    has_steps = any(direction(each, ids) and not has_repeats(each, ids) for each in counters)
    if has_steps and as_text(columns.frame[name]).map(is_missing).any():
        return True
    times = read(name).values
    if has_steps:
        is_ordered = direction(times, ids) and steps_within(times, ids).any()
        return not is_ordered or bool(_are_placeholders(times).any())
    signs = np.sign(steps_within(times, ids))
    if abs(signs.sum()) < 0.8 * abs(signs).sum() and not columns.is_called(name, _OWN_DATE):
        _check_order(columns, name, times, ids, ids)
    return False


def _find_numeric(columns: Columns, ids: Indices, groups: Indices) -> str | None:
    if len(columns.free) < 2 and not columns.chosen:
        return None
    for name in columns.find("number", f"{_DATE_NAME}|{_TIME_NAME}|{_COUNTER_NAME}"):
        times = columns.numbers(name)
        if not columns.is_called(name, _COUNTER_NAME):
            are_dates = any(low <= times.min() <= times.max() <= high for low, high in _DATE_RANGES)
            if not (are_dates and columns.is_called(name, _DATE_NAME)):
                _check_order(columns, name, times, ids, groups)
            return name
        if any(is_even(times, by) and direction(times, by) for by in (ids, groups)):
            return name
    if len(ids) < 10 + groups.max():
        return None
    for name in columns.find("number", f"{_TIME_WORD}|{_COUNTER_NAME}"):
        times = columns.numbers(name)
        is_monotonic = direction(times, groups) and not has_repeats(times, groups)
        if is_monotonic or is_even(times, groups):
            return name
    for name in columns.find("number")[:1]:  # under any name, if it counts steps, days or seconds
        low, high = (times := columns.numbers(name)).min(), times.max()
        if 3e4 < low < high < 6e4 or 5e8 < low < high < 3e12:
            steps = steps_within(times, groups)
            is_regular = np.mean(steps == np.median(steps)) > 0.7
            if is_regular and direction(times, groups) and 0 not in steps:
                return name
        if ids.any() and columns.is_called(name, "") and (steps_within(times, groups) == 1).all():
            return name
    return None


def _check_order(columns: Columns, name: str, times: Times, ids: Indices, groups: Indices) -> None:
    """Sorting by a duration that passes for the time would shuffle the rows."""
    if not any(direction(times, by) or is_even(times, by) for by in (ids, groups)):
        raise columns.source.error(
            f"column {quoted(name)} looks like the time, but is not in order. Set "
            f"data.time_column={as_override(name)} to sort by it, data.id_column if there are "
            f"several series, data.drop_columns=[{as_override(name)}] to keep the file's order, or "
            "data.columns to say what to learn."
        )
