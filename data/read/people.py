"""Which column names a person, where several series may be one person's."""

import pandas as pd

from seqwgan._errors import quoted
from seqwgan.data.read.cells import as_text
from seqwgan.data.read.columns import Columns, is_whole
from seqwgan.data.read.numbers import is_missing
from seqwgan.data.spans import ENOUGH_ENTITIES, Indices

_ID = r"(?!(\w+_)?(per|of|by)_)(\w+_)?({})(_?(id|nr|no|name))?"
PERSON = _ID.format(
    "patient|subject|person|participant|user|customer|client|employee|student|member|driver|who"
)
_THING = _ID.format("unit|engine|machine|device|store|station")
_GROUP = _ID.format("site|cent(er|re)|clinic|hospital|study|school|household|family|team|group")
ID_NAME = f"{_ID.format('id')}|{PERSON}|{_THING}"
_SERIES_PER_LEVEL = 5  # with fewer, the values of an id column are too rare to learn
_MAX_SEARCHED = 256  # columns


def person_among(columns: Columns, ids: list[str], label: str | None) -> str:
    """The id column that samples get new values in, and that protection counts by."""
    if len(ids) == 1:
        return ids[0]
    series = columns.frame.drop_duplicates(ids)

    def likelihood(name: str) -> tuple[bool, ...]:
        count, numbers = series[name].nunique(), pd.to_numeric(series[name], errors="coerce")
        is_counter = numbers.min() in (0, 1) and numbers.max() - numbers.min() + 1 == count
        return (
            name != label,
            columns.is_called(name, PERSON) and not restarts(columns, name, ids),
            count * _SERIES_PER_LEVEL > len(series) and count >= ENOUGH_ENTITIES,
            columns.is_called(name, _THING),
            not is_counter and count >= ENOUGH_ENTITIES,
            is_counter and _has_own_values(columns, series, name),
        )

    name = max(ids, key=likelihood)
    columns.source.note(
        f"Samples get new ids in {quoted(name)}, and all series that share one count as one "
        "entity. The other id columns are learned as categories."
    )
    return name


def restarts(columns: Columns, name: str, ids: list[str]) -> bool:
    """Whether its few values number the people anew in each group, such as a household."""
    series = columns.frame.drop_duplicates(ids)
    if series[name].nunique() >= ENOUGH_ENTITIES or _has_own_values(columns, series, name):
        return False
    numbers = columns.frame[columns.find("number")[:_MAX_SEARCHED]]
    is_static = (numbers.groupby(columns.codes(ids)).nunique() <= 1).all() & (numbers.nunique() > 1)
    return bool(is_static.any()) or any(columns.is_called(n, _GROUP) for n in ids if n != name)


def by_identifier(columns: Columns, names: list[str], people: Indices) -> Indices:
    """Joins the people who share a value of a column that tells nearly all others apart."""
    for name in (name for name in names if columns.kinds[name] == "text"):
        cells = columns.frame[name]
        if pd.api.types.infer_dtype(cells) in ("string", "categorical") and (
            max(people.max() / 2, ENOUGH_ENTITIES) < cells.nunique() <= people.max()
            and not as_text(cells).map(is_missing).any()
            and (cells.groupby(people).nunique() == 1).all()
        ):
            columns.source.note(f"Series with the same {quoted(name)} count as one entity.")
            return pd.factorize(cells)[0]
    return people


def other_people(columns: Columns, person: str, keys: list[str], ids: Indices) -> str | None:
    """A learned column that may name people in place of `person`. `keys` are the other ids."""
    if columns.is_called(person, PERSON):
        return None
    series = columns.frame[~pd.Series(ids).duplicated().to_numpy()]
    for name in (*keys, *(name for name in columns.free if columns.is_called(name, PERSON))):
        count = series[name].nunique()
        is_static = (columns.frame[name].groupby(ids).nunique(dropna=False) == 1).all()
        is_new = count != series[person].nunique() or count < series.groupby([name, person]).ngroups
        is_named = columns.is_called(name, PERSON) or _has_own_values(columns, series, name)
        is_code = columns.kinds[name] != "number" or is_whole(columns.numbers(name))
        if count >= ENOUGH_ENTITIES and is_static and is_new and is_named and is_code:
            return name
    return None


def _has_own_values(columns: Columns, series: pd.DataFrame, name: str) -> bool:
    """Whether some column, such as a weight, follows its values and tells most of them apart."""
    numbers, count = series[columns.find("number")[:_MAX_SEARCHED]], series[name].nunique()
    follows = (numbers.groupby(series[name], observed=True).nunique() <= 1).all()
    return count < len(series) and bool((follows & (2 * numbers.nunique() > count)).any())
