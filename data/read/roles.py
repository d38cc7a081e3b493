"""Decides what each of a table's columns is for."""

import numpy as np
import pandas as pd

from seqwgan._errors import as_override, quoted
from seqwgan.data.read import wide
from seqwgan.data.read.cells import read_names
from seqwgan.data.read.cleaning import Header, clean
from seqwgan.data.read.columns import Columns, is_whole
from seqwgan.data.read.ordering import has_repeats
from seqwgan.data.read.people import ID_NAME, by_identifier, other_people, person_among, restarts
from seqwgan.data.read.source import Source
from seqwgan.data.read.strict import read_strictly
from seqwgan.data.read.table import Roles, Table, arrange
from seqwgan.data.read.times import find_time
from seqwgan.data.spreadsheet_text import own_roles

_INDEX_NAME = r"index|idx|level_0|row|id|no|nr|#|"


def assign_roles(source: Source, frame: pd.DataFrame, header: Header) -> Table:
    """From the rows below a header, or from all rows if there is none."""
    if source.is_private:
        return read_strictly(source, frame, header)
    columns = Columns(source, frame := clean(source, frame, header))
    if source.comes_back and not source.is_typed:
        source.original.frame = frame
    expected = columns.claim("columns", source.expected if header else ())
    given, keys = _named_roles(columns, expected)
    columns.chosen = expected or columns.claim("columns")
    columns.claim("drop_columns")
    ours = list(frame.columns[: own_roles(list(frame.columns))])
    for role, name in zip(("id", "time", "label"), ours, strict=False):
        if role not in given and name in columns.free and not frame[ours[0]].is_unique:
            given[role] = columns.guess(name, f"the {role}, as in seqwgan's samples")
    if source.use("layout") == "wide" and not expected:
        if "time" in given:
            raise source.error("data.layout=wide has no time column: a row is a whole series.")
        return wide.read_wide(columns, given.get("label"), given.get("id"), keys)
    roles = Roles(columns.chosen, given.get("id") or _guess_id(columns), given.get("label"))
    roles.keys = keys
    return _read_long(columns, roles, given.get("time"))


def _named_roles(columns: Columns, expected: list[str]) -> tuple[dict[str, str], list[str]]:
    """Also returns the other id columns. The label may be one of the id columns too."""
    source, given = columns.source, dict[str, str]()
    source.use("id_column")
    ids = columns.claim("id_column", source.options.id_columns)
    named = {name.casefold() for name in source.options.id_columns}
    for role in ("time", "label"):
        if (name := source.use(key := f"{role}_column")) is not None:
            among = [n for n in ids if role == "label" and n.casefold() == str(name).casefold()]
            for found in among or columns.claim(key):
                given[role] = found
    if ids:
        given["id"] = person_among(columns, ids, given.get("label"))
    ids += [name for name in expected if name.casefold() in named]
    return given, [name for name in ids if name != given.get("id")]


def _read_long(columns: Columns, roles: Roles, time_column: str | None) -> Table:
    source, frame = columns.source, columns.frame
    ids = people = columns.codes([roles.id])
    if roles.keys:
        ids = columns.codes(keys := [str(roles.id), *roles.keys])
        people = ids if restarts(columns, keys[0], keys) else people
    if roles.id and not source.expected:
        others = [name for name in roles.keys if name != roles.label]
        roles.person = other_people(columns, roles.id, others, ids)
        people = people if roles.person else by_identifier(columns, columns.free, people)
    labels = read_names(source, frame[roles.label]) if roles.label else None
    groups = ids if labels is None else pd.factorize(ids * len(labels) + labels.codes)[0]
    _drop_index(columns)
    time = find_time(columns, time_column, ids, groups)
    times = time.values if time and roles.label else None
    if times is not None and has_repeats(times, ids) and not has_repeats(times, groups):
        source.note("The same times occur under several labels, so each label is its own series.")
        ids = groups
    if not columns.chosen:
        roles.dates, roles.time_parts = columns.take("date"), columns.time_parts
        _drop_counter(columns)
    roles.learned, roles.time = columns.chosen or columns.free, time.columns if time else []
    if not roles.learned:
        raise source.error("no column is left to learn from. Name one in data.columns.")
    keys = [name for name in roles.keys if name not in (*roles.learned, roles.label)]
    roles.learned = roles.learned if source.expected else [*keys, *roles.learned]
    is_one_row_each = ids.max() + 1 == len(ids) > 1
    if not (source.options.layout or source.expected):
        wide.check_long(columns, roles.learned, is_likely=is_one_row_each or not (time or roles.id))
    if roles.id and is_one_row_each and not (source.expected and source.comes_back):
        raise source.error(
            "every row has an id of its own, so no two form a series. If each row is a whole "
            "series, set data.layout=wide."
        )
    if not columns.chosen:
        _hint_at_roles(columns, roles)
    if source.comes_back and not (time or roles.id or roles.label):  # blank rows are steps too
        frame = frame.reindex(source.original.rows)
        ids = np.zeros(len(source.original.rows), np.intp)
        source.original.frame = source.original.frame if source.is_typed else frame
    return arrange(source, frame, roles, ids, labels, time, people if roles.id else None)


def _guess_id(columns: Columns) -> str | None:
    for name in columns.find("number", "id") if len(columns.free) > 1 or columns.chosen else ():
        if not columns.frame[name].is_unique and is_whole(columns.numbers(name)):
            return columns.guess(name, "the id of each series")
    return None


def _drop_index(columns: Columns) -> None:
    names, first = columns.source.names, columns.frame.columns[0]
    has_header = any(name is not None for name in names.values())
    for name in columns.find("number", _INDEX_NAME):
        if len(columns.free) < 2 or (name != first and (names[name] is not None or not has_header)):
            continue
        values = columns.numbers(name)
        if not has_header:
            is_index = values[0] in (0, 1) and (np.diff(values) == 1).all()
        elif names[name] is None:
            is_index = is_whole(values) and name == columns.free[0]
        else:
            is_plausible = (np.diff(values) > 0).all() or values.max() < 2 * len(values)
            is_index = is_whole(values) and columns.frame[name].is_unique and is_plausible
        if is_index:
            columns.guess(name, "a saved index, and left out")


def _drop_counter(columns: Columns) -> None:
    """A first column that counts the rows, unless it is named like a variable."""
    name = columns.frame.columns[0]
    if name in columns.find("number", r"(?!values?$).{2,}|x|n") and name != "x":
        values = columns.numbers(name)
        counts = len(values) >= 10 and values[0] in (0, 1) and (np.diff(values) == 1).all()
        if counts and len(columns.free) > 1:
            columns.guess(name, "a saved index, and left out")


def _hint_at_roles(columns: Columns, roles: Roles) -> None:
    hints = dict.fromkeys(columns.find("number", wide.LABEL_NAME), ("a class", "label"))
    named = columns.find("number", ID_NAME)
    for name in [*named, *columns.find("number")[:2]] if roles.id is None else ():
        if is_whole(values := columns.numbers(name)):
            count, runs = len(pd.unique(values)), 1 + np.count_nonzero(np.diff(values))
            if 1 < count <= len(values) / 2 and (name in named or count == runs):
                hints.setdefault(name, ("each row's series", "id"))
    for name, (meaning, role) in hints.items():
        columns.source.note(
            f"Column {quoted(name)} is learned as a number. If it names {meaning}, set "
            f"data.{role}_column={as_override(name)}."
        )
