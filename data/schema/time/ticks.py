"""Between times and ticks, the numbers that they are counted in."""

import numpy as np
import pandas as pd

from seqwgan.data.read import DAY, zone_name
from seqwgan.data.schema.column import TimeScale, decimals_of
from seqwgan.data.spans import Floats

MIN_BUSINESS_DAYS = 15  # distinct dates, none of them at a weekend
_EPOCH = np.datetime64("1970-01-01")
_DATE_RANGE = np.array(["0001-01-01", "9999-12-31T23:59:59"], "datetime64[us]").astype(np.int64)


def scale_of(times: pd.Series, *, skips_weekends: bool) -> TimeScale:
    """Dates count in seconds, days or months; with `skips_weekends`, also in business days."""
    times = times.dropna()
    if times.dtype.kind not in "mM":
        return TimeScale("number", decimals=decimals_of(times.to_numpy(np.float64)))
    micros = times.dt.microseconds if times.dtype.kind == "m" else times.dt.microsecond
    decimals = next(d for d in range(7) if not (micros % 10 ** (6 - d)).any())
    if times.dtype.kind == "m":
        return TimeScale("duration", decimals=decimals)
    zone = None if times.dt.tz is None else zone_name(times.dt.tz)
    local = pd.DatetimeIndex(times.dt.tz_localize(None).unique())
    clocks = (local - local.normalize()).unique()
    if len(clocks) > 1 or decimals:
        return TimeScale("date", decimals=decimals, zone=zone)
    unit, day = "day", 1
    if len(local) > 1:
        if local.is_month_end.all() or (local.day.nunique() == 1 and local.day[0] <= 28):
            unit, day = "month", 0 if local.is_month_end.all() else int(local.day[0])
        elif skips_weekends and len(local) >= MIN_BUSINESS_DAYS and local.day_of_week.max() < 5:
            unit = "business_day" if local.day_of_week.nunique() > 1 else unit
    return TimeScale("date", unit, 0, zone, True, clocks[0].total_seconds(), day)


def to_ticks(times: pd.Series, scale: TimeScale) -> Floats:
    if scale.kind == "number":
        return times.to_numpy(np.float64, na_value=np.nan)
    if scale.kind == "duration":
        return times.dt.total_seconds().to_numpy(np.float64, na_value=np.nan)
    if times.dt.tz is not None:
        times = times.dt.tz_convert(scale.zone if scale.is_local else "UTC").dt.tz_localize(None)
    moments = times.to_numpy("datetime64[us]")
    if scale.unit == "second":
        return (moments - _EPOCH) / np.timedelta64(1, "s")
    if scale.unit == "business_day":
        return np.busday_count(_EPOCH, moments.astype("datetime64[D]")).astype(np.float64)
    unit = "datetime64[M]" if scale.unit == "month" else "datetime64[D]"
    return np.where(np.isnat(moments), np.nan, moments.astype(unit).astype(np.float64))


def from_ticks(ticks: Floats, scale: TimeScale) -> pd.Series:
    if scale.decimals is not None:
        ticks = ticks.round(scale.decimals)
    if scale.kind == "number":
        return pd.Series(ticks)
    is_blank, ticks = np.isnan(ticks), np.nan_to_num(ticks)
    if scale.unit == "second":
        micros = (ticks * 1e6).round()
    else:
        micros = (_days(ticks.astype(np.int64), scale) * DAY + scale.time_of_day) * 1e6
    kind = "timedelta64[us]" if scale.kind == "duration" else "datetime64[us]"
    counted = micros.astype(np.int64)
    counted = counted.clip(*_DATE_RANGE) if scale.kind == "date" else counted
    times = pd.Series(counted.astype(kind)).mask(is_blank)
    if scale.zone is None:
        return times
    if scale.is_local:
        is_summer = np.ones(len(times), np.bool_)
        return times.dt.tz_localize(scale.zone, ambiguous=is_summer, nonexistent="shift_forward")
    return times.dt.tz_localize("UTC").dt.tz_convert(scale.zone)


def _days(ticks: np.ndarray, scale: TimeScale) -> np.ndarray:
    if scale.unit == "business_day":
        return np.busday_offset(_EPOCH, ticks).astype(np.int64)
    if scale.unit == "month":
        months = (ticks + (scale.day_of_month == 0)).astype("datetime64[M]")
        return months.astype("datetime64[D]").astype(np.int64) + scale.day_of_month - 1
    return ticks
