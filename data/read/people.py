"""Which column names a person, where several series may be one person's."""

import pandas as pd

from seqwgan._errors import quoted
from seqwgan.data.read.columns import Columns
from seqwgan.data.spans import ENOUGH_ENTITIES, Indices

_ID = r"(\w+_)?({})(_?(id|nr|no|name))?"
_PERSON = _ID.format(
    "patient|subject|person|participant|user|customer|client|employee|student|member|driver|who"
)
_THING = _ID.format("unit|engine|machine|device|store|station")
ID_NAME = f"{_ID.format('id')}|{_PERSON}|{_THING}"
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
            columns.is_called(name, _PERSON),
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


def other_people(columns: Columns, person: str, keys: list[str], ids: Indices) -> str | None:
    """A learned column that may name people in place of `person`. `keys` are the other ids."""
    if columns.is_called(person, _PERSON):
        return None
    series = columns.frame[~pd.Series(ids).duplicated().to_numpy()]
    for name in (*keys, *(name for name in columns.free if columns.is_called(name, _PERSON))):
        count = series[name].nunique()
        is_static = (columns.frame[name].groupby(ids).nunique(dropna=False) == 1).all()
        is_new = count != series[person].nunique() or count < series.groupby([name, person]).ngroups
        is_named = columns.is_called(name, _PERSON) or _has_own_values(columns, series, name)
        if count >= ENOUGH_ENTITIES and is_static and is_new and is_named:
            return name
    return None


def _has_own_values(columns: Columns, series: pd.DataFrame, name: str) -> bool:
    """Whether some column, such as a weight, follows its values and tells most of them apart."""
    numbers, count = series[columns.find("number")[:_MAX_SEARCHED]], series[name].nunique()
    follows = (numbers.groupby(series[name], observed=True).nunique() <= 1).all()
    return count < len(series) and bool((follows & (2 * numbers.nunique() > count)).any())
