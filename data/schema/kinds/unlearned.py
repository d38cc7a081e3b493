"""Columns that no network generates: new ids, the labels that it was given, and empty ones."""

from typing import Any

import numpy as np
import pandas as pd

from seqwgan.data.read import Table, plain_dtype
from seqwgan.data.schema.column import Column
from seqwgan.data.schema.formats.dtypes import (
    levels_as_cells,
    literals,
    nullable,
    typed_like,
    whole_range,
)
from seqwgan.data.schema.kinds.sampled_rows import SampledRows
from seqwgan.data.spans import typed_classes

ID_PREFIX = "synthetic_"


def id_column(table: Table, own_name: str) -> Column:
    """`own_name` serves if the table has no column that is only its id."""
    if (ids := _ids(table)) is None:
        return Column(own_name, "id", "int64")
    return typed_like(table.source, str(table.roles.id), "id", ids)


def decode_id(column: Column, rows: SampledRows) -> pd.Series:
    ids, dtype = pd.Series(rows.ids), plain_dtype(column.dtype)
    if dtype.kind in "iuf":
        ids = ids.astype(dtype) if rows.end_of_ids <= whole_range(column.dtype)[1] else ids
    elif pd.api.types.is_string_dtype(dtype) and not column.dtype.startswith("decimal"):
        ids = (ID_PREFIX + ids.astype(str)).astype(dtype)
    elif dtype.kind == "M" and not column.dtype.startswith("period"):
        ids = pd.to_datetime(ids, unit="D", utc="," in column.dtype).astype(dtype)
    ids = ids if column.categories is None else ids.astype("category")
    return ids.take(rows.sequence).reset_index(drop=True)


def first_id(table: Table) -> int:
    """A round number above the real ids, if they are numbers. It is 0 if those are all huge.

    Where their dtype has no room for new ids, samples get a wider one.
    """
    if (ids := _ids(table)) is None:
        return 0
    ids = ids.cat.categories.to_series() if ids.dtype == "category" else ids
    if pd.api.types.infer_dtype(ids) not in ("integer", "floating", "decimal") or ids.max() < 0:
        return 0
    dtype: Any = getattr(ids.dtype, "numpy_dtype", ids.dtype)
    room = min(np.iinfo(dtype).max if dtype.kind in "iu" else 2**53, 2**63)
    last = int(ids.max())
    power = 10 ** len(str(last))
    if power < room / 1.2:
        return power
    first = (last // (power // 10) + 1) * (power // 10)  # such as 20000 above 12000
    return first if first < 2**62 else 0


def _ids(table: Table) -> pd.Series | None:
    """One for each series, if the table has a column that is only its id."""
    name = table.roles.id
    if name is None or name not in table.frame or name == table.roles.label:
        return None
    ids = table.frame[name].iloc[table.spans.start]
    if table.holds_text(ids):
        return pd.Series(typed_classes([str(each).strip() for each in ids]))
    return ids


def label_column(table: Table, own_name: str, *, labelled: bool) -> Column:
    """`own_name` serves if the labels are no column of the table. Unused ones are not kept."""
    name = table.roles.label or own_name
    if not labelled:
        return Column(name, "label")
    cells: pd.Series = pd.Series(typed_classes(table.classes))
    if name in table.frame and not table.holds_text(table.frame[name]):
        _, first = np.unique(table.spans.label, return_index=True)
        cells = table.frame[name].iloc[table.spans.start[first]]
    declared = {}
    if cells.dtype == "category":
        declared["categories"] = literals(cells.cat.remove_unused_categories().cat.categories)
    written = literals(cells.tolist())
    return typed_like(table.source, name, "label", cells, literals=written, **declared)


def decode_label(column: Column, rows: SampledRows) -> pd.Series:
    assert rows.sampled.labels is not None
    return levels_as_cells(column, rows.sampled.labels[rows.sequence])


def decode_empty(column: Column, rows: SampledRows) -> pd.Series:
    cells = pd.Series(np.nan, range(len(rows.step)), object).astype(nullable(column.dtype))
    return cells if column.categories is None else cells.astype("category")
