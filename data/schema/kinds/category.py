"""Categories: text, pandas categoricals, and whatever data.kinds makes one."""

import ast
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from seqwgan._errors import as_override, quoted
from seqwgan.data.read import Table, as_floats, number
from seqwgan.data.schema.asked_kinds import wrong_kind
from seqwgan.data.schema.column import Column
from seqwgan.data.schema.dtypes import levels_as_cells, literals, typed_like
from seqwgan.data.schema.sampled_rows import SampledRows
from seqwgan.data.sharing import are_shared, is_shared
from seqwgan.data.spans import Floats, Rows

OTHER = "other"
MAX_LEVELS = 6000  # in one column, after the rare ones are pooled
MAX_CODES = 256  # with more distinct values, digits are taken for amounts
MAX_RARE_SHARE = 0.5  # of a column's rows; with more, it is free text or an identifier


class Levels(NamedTuple):
    values: list[Any]  # those that enough entities share, and perhaps OTHER
    pooled: int  # the position of the one that takes the rare values' rows
    rare: list[Any]
    rare_share: float  # of the rows that are not blank

    @property
    def are_mostly_rare(self) -> bool:
        return self.rare_share > MAX_RARE_SHARE


def infer(table: Table, name: str, asked: str | None) -> Column | None:
    """None for free text, identifiers and lists. `asked` is the column's entry in data.kinds."""
    source, cells, key = table.source, table.frame[name], as_override(name)
    if cells.dtype == object and not cells.map(pd.api.types.is_hashable).all():
        source.note(f"Column {quoted(name)} holds lists or the like, and is left out.")
        return None
    if table.rows.entities == 1 and not (table.roles.id or asked) and _names_series(table, cells):
        raise source.error(
            f"column {quoted(name)} holds text that may name the series, such as "
            f"{quoted(cells.iloc[0])}. Give it a role: data.id_column={key}, "
            f"data.label_column={key}, data.kinds=[{key}:category] or data.drop_columns=[{key}]."
        )
    levels = find_levels(cells, table.rows)
    if asked and not levels.values:
        reason = "none of its values is shared by enough rows and series"
        raise wrong_kind(source, name, asked, reason)
    if levels.are_mostly_rare and not asked:
        source.note(left_out_note(name, "free text or an identifier", "category"))
        return None
    if levels.rare:
        source.note(
            f"In column {quoted(name)}, {len(levels.rare):,} rare value(s) are pooled into "
            f"{quoted(levels.values[levels.pooled])} ({levels.rare_share:.1%} of the rows)."
        )
    more: dict[str, Any] = {"literals": literals(levels.values), "pooled": levels.pooled}
    if cells.dtype == "category":
        kept = set(levels.values)
        used = [level for level in cells.cat.categories if level in kept]
        more["categories"] = literals(dict.fromkeys([*used, *levels.values]))
    if cells.dtype == object and list(map(ast.literal_eval, more["literals"])) != levels.values:
        source.note(f"Column {quoted(name)} holds objects, which samples have as text.")
    texts = list(map(_level_text, levels.values))
    return typed_like(source, name, "category", cells, levels=texts, **more)


def encode(column: Column, table: Table) -> Floats:
    cells = table.frame[column.name]
    if table.source.is_array:  # it holds the positions of levels already
        return as_floats(cells)
    codes, distinct = pd.factorize(cells)  # a blank gets -1, which is the last
    texts, is_later = map(_level_text, distinct.tolist()), bool(table.source.expected)
    known = positions_of(column, list(texts), any_case=is_later)
    return np.array([*(column.pooled if k is None else k for k in known), np.nan])[codes]


def positions_of(column: Column, texts: list[str], *, any_case: bool) -> list[int | None]:
    """Each level as it is spelt, else the only one that is the same number or word."""

    def key(text: str) -> str:
        if text.isdigit():
            return text.lstrip("0") or "0"
        if (value := number(text, ".")) is not None and abs(value) < 2**53:
            return _level_text(value)
        return text.strip().casefold() if any_case else text

    exact = {level: position for position, level in enumerate(column.levels)}
    counts = Counter(keys := list(map(key, column.levels)))
    alike = {each: position for position, each in enumerate(keys) if counts[each] == 1}
    return [exact[text] if text in exact else alike.get(key(text)) for text in texts]


def unknown_values(column: Column, cells: pd.Series) -> list[str]:
    texts = [_level_text(value) for value in cells.dropna().unique().tolist()]
    known = positions_of(column, texts, any_case=True)
    return [text for text, position in zip(texts, known, strict=True) if position is None]


def decode(column: Column, rows: SampledRows) -> pd.Series:
    return levels_as_cells(column, np.nan_to_num(rows.values(column), nan=-1).astype(np.intp))


def find_levels(cells: pd.Series, rows: Rows) -> Levels:
    """Rare values become OTHER. If they are rare even together, they join the commonest level."""
    codes, distinct = pd.factorize(cells)
    given, size = codes >= 0, len(distinct)
    counts = np.bincount(codes[given], minlength=size)
    is_kept = are_shared(codes, size, rows)
    values, rare = distinct[is_kept].tolist(), distinct[~is_kept].tolist()
    share = float(counts[~is_kept].sum() / counts.sum())
    if not values:
        return Levels([], 0, rare, share)
    pooled = values[counts[is_kept].argmax()]
    is_ordered = isinstance(cells.dtype, pd.CategoricalDtype) and cells.cat.ordered
    is_text = all(isinstance(value, str) for value in values)
    if is_text and not is_ordered and is_shared(given & ~is_kept[codes], rows):
        pooled = next((value for value in values if value.casefold() == OTHER), OTHER)
        values += [] if pooled in values else [pooled]
    if is_ordered:
        values.sort(key=cells.cat.categories.tolist().index)
    else:
        values.sort(key=lambda v: (0, v, "") if isinstance(v, int | float) else (1, 0, str(v)))
    return Levels(values, values.index(pooled), rare, share)


def are_codes(cells: pd.Series, rows: Rows) -> bool:
    """Whether numbers that may be names, such as the postcode 01234, have few enough values."""
    levels = find_levels(cells, rows)
    return len(levels.values) <= MAX_CODES and levels.rare_share <= MAX_RARE_SHARE / 5


def left_out_note(name: str, what: str, kind: str) -> str:
    return (
        f"Column {quoted(name)} looks like {what}, since few series share a value, and is left "
        f"out. To learn it, set data.kinds=[{as_override(name)}:{kind}]."
    )


def _names_series(table: Table, cells: pd.Series) -> bool:
    """Each value has one block of rows, or it tells apart the rows that have the same time."""
    codes, distinct = pd.factorize(cells)
    if not 1 < len(distinct) <= len(cells) / 2 or (codes < 0).any():
        return False
    if (times := table.times) is not None and times.nunique() <= len(times) / 2:
        return not pd.MultiIndex.from_arrays([codes, times]).has_duplicates
    return bool(np.count_nonzero(np.diff(codes)) + 1 == len(distinct))


def _level_text(value: Any) -> str:
    """A 2.0 is the level 2: a column of whole numbers turns to floats when it has a blank."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
