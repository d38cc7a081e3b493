"""A table for a private run, in which no entity's rows may change how the others are read.

Roles go by settings and names, and each row by its own cells. A series' rows come to lie together,
in the file's order. Its cells and its time are not yet read.
"""

import dataclasses
import logging

import numpy as np
import pandas as pd

from seqwgan._errors import as_override, quoted
from seqwgan.data.read.cells import as_level, as_text
from seqwgan.data.read.cleaning import TOTAL, Header, named, without_blank_rows
from seqwgan.data.read.columns import Columns
from seqwgan.data.read.numbers import is_missing
from seqwgan.data.read.people import PERSON
from seqwgan.data.read.source import Source
from seqwgan.data.read.steps import in_time_order, numbered, several_channels, stem
from seqwgan.data.read.table import Roles, Table
from seqwgan.data.read.wide import LABEL_NAME, up_to_last
from seqwgan.data.spans import Indices, Spans

log = logging.getLogger(__name__)
_INDEX = "index|idx|level_0|rownames|id|"  # a saved one, which may have no name
_TIME = "time|timestamp|date|datetime|day|year|step"


def read_strictly(source: Source, frame: pd.DataFrame, header: Header) -> Table:
    frame = without_blank_rows(source, frame)
    frame = named(source, frame, header, len(frame.columns if header is None else header))
    columns = Columns(source, frame)
    source.used |= {"id_column", "decimal", "date_order", "missing_values"}
    if source.use("interpolate"):
        raise source.error("a private run learns blanks as they are. Leave out data.interpolate.")
    label, is_wide = source.use("label_column"), source.use("layout") == "wide"
    ids = columns.claim("id_column", source.options.id_columns)
    labels = [name for name in ids if name.casefold() == str(label).casefold()]
    labels = labels or columns.claim("label_column")
    times = [] if is_wide else columns.claim("time_column")
    columns.chosen = columns.claim("columns")
    columns.claim("drop_columns")
    ids = ids or _called(columns, "id")
    labels = labels or (_called(columns, LABEL_NAME) if is_wide else [])
    times = times or ([] if is_wide else _called(columns, _TIME))
    roles = Roles(columns.chosen, _person(columns, [n for n in ids if n not in labels] or ids))
    roles.label, roles.time = next(iter(labels), None), times

    if roles.id:  # a remark or a total is no entity
        names = as_text(frame[roles.id])
        frame = frame[(names != "") & ~names.str.fullmatch(TOTAL)]
    owners = _codes(frame, [roles.id]) if roles.id else np.arange(len(frame)) * is_wide
    if is_wide:
        return _of_wide_rows(columns, frame, roles, owners)
    free = [name for name in columns.free if not columns.is_called(name, _INDEX)]
    roles.learned = columns.chosen or free or columns.free
    if not roles.learned:
        raise source.error("no column is left to learn from. Name one in data.columns.")
    order = np.argsort(series := _codes(frame, ids + labels), kind="stable")
    starts, lengths = np.unique(series[order], return_index=True, return_counts=True)[1:]
    spans = Spans(starts, lengths, 0 * starts, owners[order][starts])
    return Table(source, frame.iloc[order], {}, roles, None, spans, [])


def _person(columns: Columns, ids: list[str]) -> str | None:
    """The id column that the guarantee is for."""
    if people := [name for name in ids if columns.is_called(name, PERSON)]:
        return people[0]
    for name in (name for name in columns.kinds if columns.is_called(name, PERSON)):
        risk = (
            f"column {quoted(name)} may name people, but the guarantee would not be for them. "
            f"Add {as_override(name)} to data.id_column."
        )
        if not columns.chosen:
            remedy = "If it names nobody, list the columns to learn in data.columns."
            raise columns.source.error(f"{risk} {remedy}")
        log.warning("The %s", risk)
    return next(iter(ids), None)


def _of_wide_rows(columns: Columns, frame: pd.DataFrame, roles: Roles, owners: Indices) -> Table:
    """A series goes from its row's first value to its last."""
    source, names = columns.source, columns.free
    channels = {"value": columns.chosen} if columns.chosen else several_channels(source, names)
    if not channels and len(set(map(stem, numbered(names)))) > 1:
        raise source.error("its names do not show which columns are steps. Set data.columns.")
    channels = channels or {"value": in_time_order(source, numbered(names))}
    cells = np.stack([frame[steps].to_numpy(object) for steps in channels.values()], 2)
    if cells.shape[1] < 2:
        raise source.error("data.layout=wide needs several columns, one for each step.")
    codes, distinct = pd.factorize(as_text(pd.Series(cells.ravel())))
    is_blank = np.array([is_missing(text) for text in distinct], bool)[codes]
    is_value = (~is_blank).reshape(cells.shape).sum(2) > 0
    is_step = (is_value.cumsum(1) > 0) & up_to_last(is_value)
    rows, lengths = np.nonzero(is_step)[0], is_step.sum(1)
    long = pd.DataFrame(cells[is_step], columns=list(channels), dtype=object)
    if roles.label:
        long.insert(0, roles.label, frame[roles.label].to_numpy(object)[rows])
    spans = Spans(lengths.cumsum() - lengths, lengths, 0 * lengths, owners).select(lengths > 0)
    roles = dataclasses.replace(roles, learned=list(channels))
    return Table(source, long, {}, roles, None, spans, [])


def _called(columns: Columns, pattern: str) -> list[str]:
    """The first free column whose name is one of these, in their order."""
    found = (n for name in pattern.split("|") for n in columns.free if columns.is_called(n, name))
    return columns.claim("columns", list(found)[:1])


def _codes(frame: pd.DataFrame, names: list[str]) -> Indices:
    codes = np.zeros(len(frame), np.intp)
    for name in names:
        own, texts = pd.factorize(as_text(frame[name]))
        own = pd.factorize(texts.map(lambda text: as_level(text.casefold())))[0][own]
        codes = pd.factorize(codes * len(frame) + own)[0]
    return codes
