"""The format in which a column writes its times, so that samples are written alike."""

import re
import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from seqwgan.data.schema.column import Column
from seqwgan.data.schema.dtypes import dtype_of, numbers_as
from seqwgan.data.schema.ticks import without_arrow

# Formats that are not strftime's.
WEEKDAY, QUARTER, PYTHON_DATE, PYTHON_TIME = "day_of_week", "quarter", "date", "time"
PARTS = ("%Y", "%y", "%m", "%d", "%H", "%M", "%S", "%j", "%w", "%u", WEEKDAY, QUARTER, "%V")
PARTS_IN_WORDS = ("%A", "%a", "%B", "%b")
_FORMATS = (  # that pandas does not guess
    *("%Y%m%d", "%Y%m", "%Y%m%d%H", "%Y%m%d%H%M", "%Y%m%d%H%M%S", "%H%M", "%Y-%m"),
    *("%H:%M:%S", "%H:%M", "%H.%M.%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p"),
    *("%d/%m/%y", "%m/%d/%y", "%d.%m.%y", "%d/%m/%y %H:%M", "%m/%d/%y %H:%M"),
)
_PADDING = re.compile(r"(?<!\d)0+(?=\d)|(?<=:\d\d)\.0*$")
_SAMPLED_ROWS = 200


def some_rows(count: int) -> np.ndarray:
    """Rows from all over a table. They are drawn, since evenly spaced ones may share an hour."""
    return np.random.default_rng(0).permutation(count)[:_SAMPLED_ROWS]


def written(times: pd.Series, format: str) -> pd.Series:
    """An empty format is ISO 8601."""
    times = without_arrow(times)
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
    """The format that gives these cells from their times. It is empty if none is found."""
    chosen = some_rows(len(cells))
    cells, times = cells.iloc[chosen], times.iloc[chosen]
    kind = pd.api.types.infer_dtype(cells)
    if kind in (PYTHON_DATE, PYTHON_TIME):
        return kind
    guesses = _guessed_formats(str(cells.iloc[0]))
    guesses += [guess.replace("%z", "Z") for guess in guesses]
    for format in (*guesses, *PARTS, *_FORMATS, *PARTS_IN_WORDS):
        if is_written_as(cells, times, format).all():
            return format
    if cells.dtype.kind in "iuf":  # such as hours from 1 to 24
        return max(PARTS, key=lambda format: int(is_written_as(cells, times, format).sum()))
    if guesses and "%z" in guesses[0]:  # such times have been read as UTC
        return guesses[0].replace("%z", "+00:00")
    return next((guess for guess in guesses if "%f" in guess), "")


def _guessed_formats(text: str) -> list[str]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pandas warns when the order asked for does not fit
        guesses = (guess_datetime_format(text.strip(), dayfirst=first) for first in (False, True))
        return [guess for guess in guesses if guess]


def date_order_of(format: str | None) -> str | None:
    """As a value of data.date_order, where the format could be read in another order."""
    return {"dm": "dmy", "md": "mdy"}.get("".join(re.findall("%([dmYy])", format or "")[:2]))


def times_as_cells(column: Column, times: pd.Series) -> pd.Series:
    dtype = dtype_of(column.dtype)
    if column.shift:
        times = times + pd.Timedelta(hours=column.shift)
    if column.format is not None and times.dtype.kind == "f":  # numbers that were text
        times = times.map(column.format.format)
    elif column.format is not None:
        times = written(times, column.format)
        times = pd.to_numeric(times) if dtype.kind in "iuf" else times
    elif isinstance(dtype, pd.PeriodDtype):
        times = times.dt.to_period(dtype.freq)
    cells = numbers_as(times, column.dtype) if dtype.kind in "iuf" else times.astype(dtype)
    return cells if column.categories is None else cells.astype("category")
