"""Which values of a column are kept as levels, and how they and the column's dtype are stored."""

import ast
import contextlib
import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from seqwgan.data._tables.columns import MIN_SHARED, Floats, Rows

OTHER = "other"


class Levels(NamedTuple):
    values: list[Any]  # those that enough entities share, and perhaps OTHER
    pooled: int  # the position of the one that takes the rare values' rows
    rare: list[Any]
    rare_share: float  # of the rows that are not blank


def find_levels(cells: pd.Series, rows: Rows) -> Levels:
    """Rare values become OTHER. If they are rare even together, they join the commonest level."""
    codes, distinct = pd.factorize(cells)
    given, size = codes >= 0, len(distinct)
    counts = np.bincount(codes[given], minlength=size)
    pairs = pd.unique(codes[given].astype(np.int64) * rows.entities + rows.entity[given])
    entities = np.bincount(pairs // rows.entities, minlength=size)
    is_shared = (counts >= MIN_SHARED) & (entities >= rows.min_entities)
    values, rare = distinct[is_shared].tolist(), distinct[~is_shared].tolist()
    share = float(counts[~is_shared].sum() / counts.sum())
    if not values:
        return Levels([], 0, rare, share)
    pooled = values[counts[is_shared].argmax()]
    is_ordered = isinstance(cells.dtype, pd.CategoricalDtype) and cells.cat.ordered
    is_text = all(isinstance(value, str) for value in values)
    if is_text and not is_ordered and rows.is_shared(given & ~is_shared[codes]):
        pooled = next((value for value in values if value.casefold() == OTHER), OTHER)
        values += [] if pooled in values else [pooled]
    if is_ordered:
        values.sort(key=cells.cat.categories.tolist().index)
    else:
        values.sort(key=lambda v: (0, v, "") if isinstance(v, int | float) else (1, 0, str(v)))
    return Levels(values, values.index(pooled), rare, share)


def level_text(value: Any) -> str:
    """A 2.0 is the level 2: a column of whole numbers turns to floats when it has a blank."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def codes_of(cells: pd.Series, levels: list[str], pooled: int) -> Floats:
    codes, distinct = pd.factorize(cells)  # a blank gets -1, which is the last
    positions = {level: position for position, level in enumerate(levels)}
    known = [positions.get(level_text(value), pooled) for value in distinct.tolist()]
    return np.array([*known, np.nan])[codes]


def literal(value: Any) -> str:
    """Text that `ast.literal_eval` turns back into the value, or else into the value's text."""
    value = value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value
    value = (value.left, value.right) if isinstance(value, pd.Interval) else value
    if isinstance(value, tuple):
        return repr(tuple(ast.literal_eval(literal(part)) for part in value))
    is_plain = type(value) in (str, bytes, int, bool, type(None))
    return repr(
        value if is_plain or (type(value) is float and math.isfinite(value)) else str(value)
    )


def dtype_name(dtype: Any) -> str:
    """A name from which pandas makes the dtype again; "object" if there is none."""
    if isinstance(dtype, pd.CategoricalDtype):
        return dtype_name(dtype.categories.dtype)
    if isinstance(dtype, pd.StringDtype) and dtype.na_value is pd.NA:
        return f"string[{dtype.storage}]"
    with contextlib.suppress(TypeError, ValueError, NotImplementedError):
        pd.api.types.pandas_dtype(str(dtype))
        return str(dtype)
    return f"datetime64[{dtype.unit}, UTC]" if isinstance(dtype, pd.DatetimeTZDtype) else "object"
