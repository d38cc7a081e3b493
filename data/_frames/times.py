"""Between times and ticks, and the format in which a column writes its times."""

import contextlib
import re
import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from seqwgan.data._tables.columns import Floats, decimals_of
from seqwgan.data._tables.schema import Field, TimeScale

DAY = 86_400
MIN_BUSINESS_DAYS = 15  # distinct dates, none of them at a weekend
WEEKDAY, QUARTER, PYTHON_DATE, PYTHON_TIME = (
    "day_of_week",
    "quarter",
    "date",
    "time",
)  # not strftime's
PARTS = ("%Y", "%y", "%m", "%d", "%H", "%M", "%S", "%j", "%w", "%u", WEEKDAY, QUARTER, "%V")
PARTS_IN_WORDS = ("%A", "%a", "%B", "%b")
_FORMATS = (
    *("%Y%m%d", "%Y%m", "%Y%m%d%H", "%Y%m%d%H%M", "%Y%m%d%H%M%S", "%H%M", "%Y-%m"),
    *("%H:%M:%S", "%H:%M", "%H.%M.%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p"),
    *("%d/%m/%y", "%m/%d/%y", "%d.%m.%y", "%d/%m/%y %H:%M", "%m/%d/%y %H:%M"),
)
_EPOCH = np.datetime64("1970-01-01")
_PADDING = re.compile(r"(?<!\d)0+(?=\d)|(?<=:\d\d)\.0*$")


def scale_of(times: pd.Series, *, by_calendar: bool) -> TimeScale:
    """Dates count in seconds or days; with `by_calendar`, also in months or business days."""
    times = _plain(times.dropna())
    if times.dtype.kind not in "mM":
        return TimeScale("number", decimals=decimals_of(times.to_numpy(np.float64)))
    micros = times.dt.microseconds if times.dtype.kind == "m" else times.dt.microsecond
    decimals = next(d for d in range(7) if not (micros % 10 ** (6 - d)).any())
    if times.dtype.kind == "m":
        return TimeScale("duration", decimals=decimals)
    zone = None if times.dt.tz is None else _zone_name(times)
    local = pd.DatetimeIndex(times.dt.tz_localize(None).unique())
    clocks = (local - local.normalize()).unique()
    if len(clocks) > 1 or decimals:
        return TimeScale("date", decimals=decimals, zone=zone)
    unit, day = "day", 1
    if by_calendar and len(local) > 1:
        if local.is_month_end.all() or (local.day.nunique() == 1 and local.day[0] <= 28):
            unit, day = "month", 0 if local.is_month_end.all() else int(local.day[0])
        elif len(local) >= MIN_BUSINESS_DAYS and local.day_of_week.max() < 5:
            unit = "business_day" if local.day_of_week.nunique() > 1 else unit
    return TimeScale("date", unit, 0, zone, True, clocks[0].total_seconds(), day)


def _plain(times: pd.Series) -> pd.Series:
    """With numpy's dtype in place of Arrow's, which lacks some operations."""
    if not isinstance(times.dtype, pd.ArrowDtype):
        return times
    zone = getattr(times.dtype.pyarrow_dtype, "tz", None)
    return times.astype(pd.DatetimeTZDtype("us", zone) if zone else times.dtype.numpy_dtype)  # type: ignore[attr-defined]


def _zone_name(times: pd.Series) -> str:
    with contextlib.suppress(KeyError, ValueError, TypeError):
        return str(pd.DatetimeTZDtype(tz=str(times.dt.tz)).tz)
    return "UTC"  # a zone object that has no name


def to_ticks(times: pd.Series, scale: TimeScale) -> Floats:
    times = _plain(times)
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


def counted_from(field: Field, times: pd.Series | None, firsts: pd.Series | None) -> Floats | float:
    """The ticks that a learned date counts from, given each row's time and its series' first."""
    if field.since is None or field.scale is None:
        return 0.0
    base = times if field.since == "row" else firsts
    return np.nan if base is None else to_ticks(base, field.scale)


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
    times = pd.Series(micros.astype(np.int64).astype(kind)).mask(is_blank)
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


def written(times: pd.Series, format: str) -> pd.Series:
    """An empty format is ISO 8601."""
    times = _plain(times)
    if not format:
        return times.astype(str).mask(times.isna())
    if times.dtype.kind == "m":  # a bare clock
        times = times + pd.Timestamp(0)
    if format in (WEEKDAY, QUARTER, PYTHON_DATE, PYTHON_TIME):
        return getattr(times.dt, format)
    return times.dt.strftime(format)


def is_written_as(cells: pd.Series, times: pd.Series, format: str) -> np.ndarray:
    """For each row, whether the cell is its time in that format, apart from padding zeros."""
    texts = (
        [_PADDING.sub("", str(cell).strip().casefold()) for cell in part.tolist()]
        for part in (_whole(cells), written(times, format))
    )
    return np.array([a == b for a, b in zip(*texts, strict=True)])


def _whole(cells: pd.Series) -> pd.Series:
    is_whole = cells.dtype.kind == "f" and cells.equals(cells.round())
    return cells.astype("Int64") if is_whole else cells


def format_of(cells: pd.Series, times: pd.Series) -> str:
    """The format that gives these cells from their times. Pass only a few hundred rows."""
    kind = pd.api.types.infer_dtype(cells)
    if kind in (PYTHON_DATE, PYTHON_TIME):
        return kind
    guesses = guessed_formats(str(cells.iloc[0]))
    guesses += [guess.replace("%z", "Z") for guess in guesses]
    for format in (*guesses, *PARTS, *_FORMATS, *PARTS_IN_WORDS):
        if is_written_as(cells, times, format).all():
            return format
    if cells.dtype.kind in "iuf":  # such as hours from 1 to 24
        return max(PARTS, key=lambda format: int(is_written_as(cells, times, format).sum()))
    if guesses and "%z" in guesses[0]:  # such times have been read as UTC
        return guesses[0].replace("%z", "+00:00")
    return next((guess for guess in guesses if "%f" in guess), "")


def guessed_formats(text: str) -> list[str]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pandas warns when the order asked for does not fit
        guesses = (guess_datetime_format(text.strip(), dayfirst=first) for first in (False, True))
        return [guess for guess in guesses if guess]


def parsed_dates(
    cells: pd.Series, likely: str | None = None
) -> tuple[pd.Series, str | None] | None:
    """The dates that a column holds, if it does, and their format if they are text or objects."""
    if cells.dtype.kind == "M":
        return cells, None
    given = cells.dropna()
    kind = pd.api.types.infer_dtype(given)
    if kind == PYTHON_DATE:
        return pd.to_datetime(cells), kind
    if kind != "string" or not len(given):
        return None
    for format in (likely or "", *guessed_formats(given.iloc[0])):
        if "%d" in format and "%Y" in format:
            with contextlib.suppress(ValueError):
                return pd.to_datetime(cells, format=format, utc="%z" in format), format
    return None
