"""Keeps a column's pandas dtype and values as text, and gives generated cells that dtype."""

import ast
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from seqwgan.data.read import Source, dtype_name, plain_dtype
from seqwgan.data.schema.column import Column
from seqwgan.data.spans import Indices


def typed_like(source: Source, name: str, kind: str, cells: pd.Series, **more: Any) -> Column:
    """A column with the dtype of `cells`, and with the caller's own name for it."""
    given = source.names.get(name)
    is_own = source.data is not None and given is not None and given != name
    if cells.dtype == "category":
        more = {"categories": [], "ordered": bool(cells.cat.ordered)} | more
    own, dtype = dtype_name(cells.dtype), source.dtypes.get(name, "object")
    if dtype == "object" or plain_dtype(dtype).kind != plain_dtype(own).kind:
        dtype = own  # it is from a text file, or was interpolated
    return Column(name, kind, dtype, literal(given) if is_own else None, **more)


def literals(values: Iterable[Any]) -> list[str]:
    return [literal(value) for value in values]


def literal(value: Any) -> str:
    """Text that `ast.literal_eval` turns back into the value, or else into the value's text."""
    value = value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value
    value = (value.left, value.right) if isinstance(value, pd.Interval) else value
    if isinstance(value, tuple):
        return repr(tuple(ast.literal_eval(literal(part)) for part in value))
    is_plain = type(value) in (str, bytes, int, bool, type(None))
    is_finite = type(value) is float and math.isfinite(value)
    return repr(value if is_plain or is_finite else str(value))


def nullable(name: str) -> Any:
    """The dtype, unless it cannot hold a blank."""
    dtype = plain_dtype(name)
    return np.float64 if isinstance(dtype, np.dtype) and dtype.kind in "iub" else dtype


def whole_range(name: str) -> tuple[float, float]:
    """The whole numbers that both the dtype and a float64 hold."""
    dtype = plain_dtype(name)
    dtype = getattr(dtype, "numpy_dtype", dtype)
    if dtype.kind in "bf":
        return 0, 1 if dtype.kind == "b" else 2 ** np.finfo(dtype).nmant
    return np.iinfo(dtype).min, min(np.iinfo(dtype).max, 2**63 - 1024)


def numbers_as(cells: pd.Series, dtype: str) -> pd.Series:
    kind = plain_dtype(dtype).kind
    if kind in "iub":
        if (cells % 1 > 0).any():  # the rule of whole numbers is turned off
            return cells
        cells = cells.clip(*whole_range(dtype))
        return cells.astype(nullable(dtype) if cells.hasnans else plain_dtype(dtype))
    return cells.astype(plain_dtype(dtype))


def levels_as_cells(column: Column, codes: Indices) -> pd.Series:
    """A code of -1 is a blank."""
    values = _index(column.literals, column.dtype)
    cells = pd.Series(pd.Categorical.from_codes(codes, values))
    if column.categories is not None:
        return cells.cat.set_categories(_index(column.categories, column.dtype), column.ordered)
    if values.dtype == object:
        return pd.Series(np.append(values.to_numpy(), np.nan)[codes], dtype=object)
    return cells.astype(nullable(column.dtype) if (codes < 0).any() else plain_dtype(column.dtype))


def _index(literals: list[str], dtype: str) -> pd.Index:
    values = pd.Series([ast.literal_eval(text) for text in literals], dtype=object)
    if dtype.startswith("interval"):  # the bins of pd.cut
        kind = plain_dtype(dtype)
        ends = (pd.Index([pair[k] for pair in values]).astype(kind.subtype) for k in (0, 1))
        return pd.IntervalIndex.from_arrays(next(ends), next(ends), kind.closed)
    return pd.Index(values.astype(plain_dtype(dtype)), tupleize_cols=False)
