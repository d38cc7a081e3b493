"""A long table for a private run. Roles go by settings and names, and each row by its own cells."""

import numpy as np
import pandas as pd

from seqwgan.data.read.cells import as_text
from seqwgan.data.read.cleaning import TOTAL
from seqwgan.data.read.columns import Columns
from seqwgan.data.read.people import PERSON
from seqwgan.data.read.table import Roles, Table
from seqwgan.data.spans import Indices, Spans

_INDEX = "index|idx|level_0|rownames|id|"  # a saved one, which may have no name
_TIME = "time|timestamp|date|datetime|day|year|step"


def read_as_given(columns: Columns) -> Table:
    """A series' rows lie together, in the file's order. Its cells and its time are not yet read."""
    source, frame = columns.source, columns.frame
    source.used |= {"id_column", "layout", "decimal", "date_order", "missing_values"}
    if source.use("interpolate"):
        raise source.error("a private run learns blanks as they are. Leave out data.interpolate.")
    label = source.use("label_column")
    ids = columns.claim("id_column", source.options.id_columns)
    labels = [name for name in ids if name.casefold() == str(label).casefold()]
    labels = labels or columns.claim("label_column", filter(None, [label]))
    times = columns.claim("time_column", filter(None, [source.use("time_column")]))
    chosen = columns.claim("columns", source.use("columns") or ())
    columns.claim("drop_columns", source.use("drop_columns") or ())
    ids, times = ids or _called(columns, "id"), times or _called(columns, _TIME)
    roles = Roles(
        chosen or [n for n in columns.free if not columns.is_called(n, _INDEX)] or columns.free
    )
    roles.label, roles.time = next(iter(labels), None), times
    people = [name for name in ids if name not in labels] or ids
    roles.id = next(
        (name for name in people if columns.is_called(name, PERSON)), next(iter(people), None)
    )
    if not roles.learned:
        raise source.error("no column is left to learn from. Name one in data.columns.")

    if roles.id:  # a remark or a total is no entity
        names = as_text(frame[roles.id])
        frame = frame[(names != "") & ~names.str.fullmatch(TOTAL)]
    owners, series = (
        _codes(frame, names) for names in ([roles.id] if roles.id else [], ids + labels)
    )
    order = np.argsort(series, kind="stable")
    starts, lengths = np.unique(series[order], return_index=True, return_counts=True)[1:]
    spans = Spans(starts, lengths, 0 * starts, owners[order][starts])
    return Table(source, frame.iloc[order], {}, roles, None, spans, [])


def _called(columns: Columns, pattern: str) -> list[str]:
    """The first free column whose name is one of these, in their order."""
    found = (n for name in pattern.split("|") for n in columns.free if columns.is_called(n, name))
    return columns.claim("columns", filter(None, [next(found, None)]))


def _codes(frame: pd.DataFrame, names: list[str]) -> Indices:
    codes = np.zeros(len(frame), np.intp)
    for name in names:
        texts = as_text(frame[name]).str.casefold().str.replace(r"^(\d+)\.0+$", r"\1", regex=True)
        codes = pd.factorize(codes * len(frame) + pd.factorize(texts)[0])[0]
    return codes
