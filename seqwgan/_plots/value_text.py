"""A column's values as people read them: numbers, levels, dates and lengths of time."""

import numpy as np

from seqwgan.data.schema import Column, TimeScale, calendar

_SECONDS = {"years": 31_556_952, "days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}
_TICK_SECONDS = {"second": 1, "day": 86_400, "business_day": 86_400, "month": 31_556_952 / 12}


def is_amount_of_time(column: Column) -> bool:
    """Rather than a number, or a point in time."""
    if column.scale is None or column.scale.kind == "number":
        return False
    return column.kind == "gap" or column.scale.kind == "duration" or column.since is not None


def zone_text(scale: TimeScale) -> str:
    return f"in {scale.zone}" if scale.zone else "as in the file"


def value_text(column: Column, value: float) -> str:
    if column.is_category:
        return column.levels[round(value)] if 0 <= round(value) < len(column.levels) else ""
    if column.scale is None or column.scale.kind != "date" or is_amount_of_time(column):
        return amount_text(column, value)
    seconds = calendar.wall_clock(np.array([round(value)], float), column.scale)
    moment = str(seconds.astype("datetime64[s]").astype("datetime64[m]")[0]).replace("T", " ")
    return moment if column.scale.unit == "second" else moment.partition(" ")[0]


def amount_text(column: Column, amount: float, digits: int = 5) -> str:
    """A difference between two of its values."""
    if column.scale is None or column.scale.kind == "number":
        is_large = 10 ** (digits - 1) <= abs(amount) < 1e15
        return f"{amount:,.0f}" if is_large else f"{amount:,.{digits}g}"
    seconds = amount * _TICK_SECONDS[column.scale.unit]
    unit = next((name for name, size in _SECONDS.items() if abs(seconds) >= 2 * size), "seconds")
    return f"{seconds / _SECONDS[unit]:.3g} {unit}" if seconds else "0"
