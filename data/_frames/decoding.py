"""From generated sequences to a long DataFrame with the input's columns and dtypes."""

import ast
import math
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from seqwgan.data._frames import times as clock
from seqwgan.data._series import Indices
from seqwgan.data._tables.schema import Field, Sampled, TableSchema

ID_PREFIX = "synthetic_"
_OBJECTS: dict[str | None, Callable[[float], object]] = {  # by pandas' names for their types
    "boolean": bool,
    "integer": round,
    "decimal": lambda number: Decimal(repr(number)),
}


def to_frame(schema: TableSchema, sampled: Sampled, first: int = 0, total: int = 0) -> pd.DataFrame:
    """For a part of a larger draw, `first` is its first sequence's place among the `total`."""
    count, steps, shown = sampled.x.shape
    sequence, step = np.nonzero(np.arange(steps) < sampled.lengths[:, None])
    times = firsts = None
    if schema.timeline is not None and sampled.ticks is not None:
        times = clock.from_ticks(sampled.ticks[sequence, step], schema.timeline.scale)
        began = sampled.ticks[:, 0] if sampled.began is None else np.full(count, sampled.began)
        firsts = clock.from_ticks(began[sequence], schema.timeline.scale) if schema.dates else None

    def cells_of(field: Field) -> pd.Series:
        match field.source:
            case "id":
                ids = _ids(field, schema.first_id + first, count, schema.first_id + total)
                return ids.take(sequence).reset_index(drop=True)
            case "step":
                return pd.Series(step)
            case "label" if sampled.labels is not None:
                return _levels(field, sampled.labels[sequence])
            case "time" if times is not None:
                return _times(field, times)
            case "matrix" if field.position < shown:
                return _values(field, sampled.x[sequence, step, field.position])
            case "matrix" if sampled.rest is not None and field.scale is not None:
                ticks = sampled.rest[sequence, step, field.position - shown]
                ticks = ticks + clock.counted_from(field, times, firsts)
                return _times(field, clock.from_ticks(ticks, field.scale))
        return pd.Series(np.nan, range(len(step))).astype(_nullable(field.dtype))

    fields = schema.shown(labelled=sampled.labels is not None)
    frame = pd.DataFrame(dict(enumerate(map(cells_of, fields))))
    frame.columns = pd.Index([ast.literal_eval(f.literal_name or repr(f.name)) for f in fields])
    return frame


def _ids(field: Field, first: int, count: int, end: int) -> pd.Series:
    numbers = pd.Series(np.arange(first, first + count))
    if _dtype(field.dtype).kind in "iuf":
        fits = max(end, first + count) <= _range(field.dtype)[1]
        ids = numbers.astype(_dtype(field.dtype)) if fits else numbers
    elif pd.api.types.is_string_dtype(field.dtype):
        ids = (ID_PREFIX + numbers.astype(str)).astype(_dtype(field.dtype))
    elif _dtype(field.dtype).kind == "M":
        ids = pd.to_datetime(numbers, unit="D", utc="," in field.dtype).astype(_dtype(field.dtype))
    else:
        ids = numbers
    return ids if field.categories is None else ids.astype("category")


def _values(field: Field, cells: np.ndarray) -> pd.Series:
    if field.values:
        return _levels(field, np.nan_to_num(cells, nan=-1).astype(np.intp))
    if field.scale is not None:
        return _times(field, clock.from_ticks(cells, field.scale))
    if field.format in _OBJECTS:
        make = _OBJECTS[field.format]
        return pd.Series([c if math.isnan(c) else make(c) for c in cells.tolist()], dtype=object)
    return _numbers(pd.Series(cells), field.dtype)


def _levels(field: Field, codes: Indices) -> pd.Series:
    """A code of -1 is a blank."""
    values = _index(field.values, field.dtype)
    cells = pd.Series(pd.Categorical.from_codes(codes, values))
    if field.categories is not None:
        return cells.cat.set_categories(_index(field.categories, field.dtype), field.ordered)
    if values.dtype == object:
        return pd.Series(np.append(values.to_numpy(), np.nan)[codes], dtype=object)
    return cells.astype(_nullable(field.dtype) if (codes < 0).any() else _dtype(field.dtype))


def _index(literals: list[str], dtype: str) -> pd.Index:
    values = pd.Series([ast.literal_eval(text) for text in literals], dtype=object)
    if dtype.startswith("interval"):  # the bins of pd.cut
        ends = [(float(left), float(right)) for left, right in values]
        return pd.IntervalIndex.from_tuples(ends, _dtype(dtype).closed).astype(_dtype(dtype))
    return pd.Index(values.astype(_dtype(dtype)), tupleize_cols=False)


def _times(field: Field, times: pd.Series) -> pd.Series:
    dtype = _dtype(field.dtype)
    if field.shift:
        times = times + pd.Timedelta(hours=field.shift)
    if field.format is not None and times.dtype.kind == "f":  # numbers that were text
        times = times.map(field.format.format)
    elif field.format is not None:
        times = clock.written(times, field.format)
        times = pd.to_numeric(times) if dtype.kind in "iuf" else times
    elif isinstance(dtype, pd.PeriodDtype):
        times = times.dt.to_period(dtype.freq)
    cells = _numbers(times, field.dtype) if dtype.kind in "iuf" else times.astype(dtype)
    return cells if field.categories is None else cells.astype("category")


def _numbers(cells: pd.Series, dtype: str) -> pd.Series:
    kind = _dtype(dtype).kind
    if kind in "iub":
        if (cells % 1 > 0).any():  # the rule of whole numbers is turned off
            return cells
        cells = cells.clip(*_range(dtype))
        return cells.astype(_nullable(dtype) if cells.hasnans else _dtype(dtype))
    return cells.astype(_dtype(dtype))


def _range(name: str) -> tuple[float, float]:
    """The whole numbers that both the dtype and a float64 hold."""
    dtype = _dtype(name)
    dtype = getattr(dtype, "numpy_dtype", dtype)
    if dtype.kind in "bf":
        return 0, 1 if dtype.kind == "b" else 2 ** np.finfo(dtype).nmant
    return np.iinfo(dtype).min, min(np.iinfo(dtype).max, 2**63 - 1024)


def _dtype(name: str) -> Any:
    return pd.api.types.pandas_dtype(name)


def _nullable(name: str) -> Any:
    """The dtype, unless it cannot hold a blank."""
    dtype = _dtype(name)
    return np.float64 if isinstance(dtype, np.dtype) and dtype.kind in "iub" else dtype
