"""Arrow, sparse and period columns are read as plain ones, and samples get their dtype back.

A dtype is kept as a name. Its plain form follows from the name alone, so sampling needs no pyarrow.
"""

import ast
import contextlib
import decimal
import importlib
import re
from typing import Any

import numpy as np
import pandas as pd

from seqwgan.data.read.zones import zone_name

_ARROW = "[pyarrow]"
_SPARSE = re.compile(r"Sparse\[(.*?), (.*)\]")
_DICTIONARY = re.compile(r"dictionary<values=(.*), indices=(\w+), ordered=(\d)>")
_PLAIN_OF_ARROW = {  # any other type holds Python objects
    r"int(\d+)": r"Int\1",
    r"uint(\d+)": r"UInt\1",
    "bool": "boolean",
    "halffloat|float": "float32",
    "double": "float64",
    r"timestamp\[(\w+)(?:(, )tz=(.*))?\]": r"datetime64[\1\2\3]",
    r"date\d\d\[\w+\]": "datetime64[s]",
    r"duration(.*)": r"timedelta64\1",
}


def dtype_name(dtype: Any) -> str:
    """For a categorical dtype, that of its categories. It is "object" if pandas has none."""
    if isinstance(dtype, pd.CategoricalDtype):
        return dtype_name(dtype.categories.dtype)
    if isinstance(dtype, pd.StringDtype) and dtype.na_value is pd.NA:
        return f"string[{dtype.storage}]"
    if isinstance(dtype, pd.ArrowDtype):  # pandas takes string[pyarrow] for its own StringDtype
        return re.sub(r"^string\[", "utf8[", str(dtype))
    if isinstance(dtype, pd.DatetimeTZDtype):
        return f"datetime64[{dtype.unit}, {zone_name(dtype.tz)}]"
    if isinstance(dtype, pd.SparseDtype):
        fill = None if pd.isna(dtype.fill_value) else np.array(dtype.fill_value).item()
        return f"Sparse[{np.dtype(dtype.subtype)}, {fill!r}]"
    with contextlib.suppress(TypeError, ValueError):
        pd.api.types.pandas_dtype(str(dtype))
        return str(dtype)
    return "object"


def plain_dtype(name: str) -> Any:
    """The dtype in which a column of that name is worked on."""
    if sparse := _SPARSE.fullmatch(name):
        name = sparse[1]
    elif name.startswith("period"):
        name = "datetime64[us]"
    elif name.endswith(_ARROW):
        kind = _DICTIONARY.sub(r"\1", name.removesuffix(_ARROW))
        fits = ((re.fullmatch(arrow, kind), own) for arrow, own in _PLAIN_OF_ARROW.items())
        name = next((found.expand(own) for found, own in fits if found), "object")
    dtype = pd.api.types.pandas_dtype(name)
    return np.dtype(object) if dtype.kind == "U" else dtype  # "str", before pandas 3


def as_plain(cells: pd.Series) -> pd.Series:
    """A period becomes its first moment, and an Arrow dictionary a categorical."""
    name = dtype_name(cells.dtype)
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return cells.cat.rename_categories(pd.Index(as_plain(cells.cat.categories.to_series())))
    if isinstance(cells.dtype, pd.PeriodDtype):
        return cells.dt.to_timestamp().astype(plain_dtype(name))
    if isinstance(cells.dtype, pd.SparseDtype):
        return cells.astype(plain_dtype(name))
    if not name.endswith(_ARROW):
        return cells
    array, dtype = importlib.import_module("pyarrow").array(cells), plain_dtype(name)
    plain = array.to_pandas(integer_object_nulls=True, date_as_object=False).set_axis(cells.index)
    return as_plain(plain) if plain.dtype == "category" else plain.astype(dtype)


def as_stored(cells: pd.Series, name: str) -> pd.Series:
    """Undoes `as_plain`. Cells stay plain if they have outgrown the dtype, or without pyarrow."""
    if isinstance(cells.dtype, pd.CategoricalDtype) and not _DICTIONARY.match(name):
        levels = as_stored(cells.cat.categories.to_series(), name)
        return cells.cat.rename_categories(pd.Index(levels, tupleize_cols=False))
    if sparse := _SPARSE.fullmatch(name):
        fill = None if cells.dtype != sparse[1] else ast.literal_eval(sparse[2])
        return cells.astype(pd.SparseDtype(cells.dtype, fill))
    if name.startswith("period") and cells.dtype.kind == "M":
        return cells.dt.to_period(pd.api.types.pandas_dtype(name).freq)  # type: ignore[union-attr]
    if name.endswith(_ARROW):
        with contextlib.suppress(ImportError, ValueError, NotImplementedError):
            return _as_arrow(cells, name.removesuffix(_ARROW))
    return cells


def _as_arrow(cells: pd.Series, name: str) -> pd.Series:
    arrow = importlib.import_module("pyarrow")
    if name == "string":
        return cells.astype("string[pyarrow]")
    kind = _arrow_type(arrow, name)
    if name.startswith("decimal"):
        cells = cells.map(lambda cell: _as_decimal(cell, kind.precision, kind.scale), "ignore")
    array = arrow.array(cells, from_pandas=True).cast(kind)
    return pd.Series(array, cells.index, pd.ArrowDtype(kind))


def _as_decimal(cell: object, precision: int, scale: int) -> decimal.Decimal:
    limit = 10**precision - 1
    with decimal.localcontext(decimal.Context(prec=100)):
        units = round(decimal.Decimal(str(cell)).scaleb(scale))
        return decimal.Decimal(min(max(units, -limit), limit)).scaleb(-scale)


def _arrow_type(arrow: Any, name: str) -> Any:
    if found := _DICTIONARY.fullmatch(name):
        return arrow.dictionary(found[2], _arrow_type(arrow, found[1]), found[3] == "1")
    if found := re.fullmatch(r"(decimal\d+)\((\d+), (-?\d+)\)", name):
        return getattr(arrow, found[1])(int(found[2]), int(found[3]))
    if found := re.fullmatch(r"timestamp\[(\w+), tz=(.*)\]", name):
        return arrow.timestamp(found[1], found[2])
    if found := re.fullmatch(r"fixed_size_binary\[(\d+)\]", name):
        return arrow.binary(int(found[1]))
    return arrow.type_for_alias(name)
