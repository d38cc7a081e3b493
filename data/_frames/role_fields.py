"""The fields of a table's id, label and time, which are written rather than learned."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from seqwgan.data._frames import times as clock
from seqwgan.data._frames.categories import dtype_name, literal
from seqwgan.data._frames.encoding import is_typed
from seqwgan.data._frames.timeline import some_rows
from seqwgan.data._readers.source import Source
from seqwgan.data._readers.table import Table
from seqwgan.data._sequences import typed_classes
from seqwgan.data._spreadsheet_text import own_header
from seqwgan.data._tables.schema import Field


def field_for(source: Source, name: str, kind: str, cells: pd.Series, **extra: Any) -> Field:
    """A field with the dtype of `cells`, and with the caller's own name for the column."""
    given = source.names.get(name)
    is_own = source.data is not None and given is not None and given != name
    if cells.dtype == "category":
        extra = {"categories": [], "ordered": bool(cells.cat.ordered)} | extra
    extra["literal_name"] = literal(given) if is_own else None
    return Field(name, kind, dtype_name(cells.dtype), **extra)


def literals(values: Iterable[Any]) -> list[str]:
    return [literal(value) for value in values]


def all_fields(source: Source, table: Table, learned: list[Field]) -> list[Field]:
    """In the table's order. Where it has no column for an id, step or label, ours come first."""
    frame, roles, ours = table.frame, table.roles, []
    fields = {field.name: field for field in learned}
    times = [] if table.times is None else [name for name in roles.time if name in frame]
    fields |= {name: _time(source, table, name) for name in times}
    our_id, our_step, our_label = own_header(list(frame.columns), labelled=True)[:3]
    if (ids := _ids(source, table)) is None:
        ours.append(Field(our_id, "id", "int64"))
    else:
        fields[str(roles.id)] = field_for(source, str(roles.id), "id", ids)
    if roles.id not in frame and not times:
        ours.append(Field(our_step, "step", "int64"))
    if roles.label is not None and roles.label in frame:
        fields[roles.label] = _label(source, table, roles.label)
    elif table.classes:
        ours.append(_label(source, table, roles.label or our_label))
    return ours + [fields[name] for name in frame.columns if name in fields]


def first_id(source: Source, table: Table) -> int:
    """A power of ten above the real ids, if they are numbers and their dtype has room; else 0."""
    if (ids := _ids(source, table)) is None:
        return 0
    ids = ids.cat.categories.to_series() if ids.dtype == "category" else ids
    if pd.api.types.infer_dtype(ids) not in ("integer", "floating") or ids.max() < 0:
        return 0
    dtype: Any = getattr(ids.dtype, "numpy_dtype", ids.dtype)
    first = 10 ** len(str(int(ids.max())))
    room = np.iinfo(dtype).max if dtype.kind in "iu" else 2**53
    return first if first < min(room, 2**63) / 1.2 else 0


def _is_from_text(source: Source, cells: pd.Series) -> bool:
    """A text file's ids, labels and times are read as text, whatever they hold."""
    return not is_typed(source) and cells.dtype.kind == "O"


def _ids(source: Source, table: Table) -> pd.Series | None:
    """One for each series, if the table has a column that is only its id."""
    name = table.roles.id
    if name is None or name not in table.frame or name == table.roles.label:
        return None
    ids = table.frame[name].iloc[table.spans.start]
    if _is_from_text(source, ids):
        return pd.Series(typed_classes([str(each).strip() for each in ids]))
    return ids


def _label(source: Source, table: Table, name: str) -> Field:
    cells: pd.Series = pd.Series(typed_classes(table.classes))
    if name in table.frame and not _is_from_text(source, table.frame[name]):
        _, first = np.unique(table.spans.label, return_index=True)
        cells = table.frame[name].iloc[table.spans.start[first]]
    declared = {"categories": literals(cells.cat.categories)} if cells.dtype == "category" else {}
    return field_for(source, name, "label", cells, values=literals(cells.tolist()), **declared)


def _time(source: Source, table: Table, name: str) -> Field:
    times, cells, format = table.times, table.frame[name], None
    assert times is not None
    if times.dtype.kind not in "mM":
        is_whole = times.equals(times.round()) and times.abs().max() < 2**53
        if _is_from_text(source, cells):
            cells = times.astype("int64") if is_whole else times
        elif pd.api.types.infer_dtype(cells) == "string":
            format = "{:.0f}" if is_whole else "{}"
    elif cells.dtype.kind == "M" and len(table.roles.time) > 1:  # another column has the hour
        format = "%Y-%m-%d"
    elif cells.dtype.kind != times.dtype.kind and not isinstance(cells.dtype, pd.PeriodDtype):
        chosen = some_rows(len(cells))
        format = clock.format_of(cells.iloc[chosen], times.iloc[chosen])
        cells = pd.Series([""]) if _is_from_text(source, cells) else cells
    return field_for(source, name, "time", cells, format=format)
