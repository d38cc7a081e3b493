"""The levels of a category. Rare ones are pooled, and free text is left out."""

import ast
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from seqwgan._errors import as_override, quoted
from seqwgan.data.profile.asked_kinds import wrong_kind
from seqwgan.data.profile.policy import Policy
from seqwgan.data.read import Table
from seqwgan.data.schema import Column
from seqwgan.data.schema.column import OTHER, UNKNOWN
from seqwgan.data.schema.formats.dtypes import literals, typed_like
from seqwgan.data.schema.kinds.category import level_text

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


def infer_category(table: Table, name: str, asked: str | None, policy: Policy) -> Column | None:
    """None for free text, identifiers and lists. `asked` is the column's entry in data.kinds."""
    source, cells, key = table.source, table.frame[name], as_override(name)
    if cells.dtype == object and not cells.map(pd.api.types.is_hashable).all():
        source.note(f"Column {quoted(name)} holds lists or the like, and is left out.")
        return None
    if policy.entities == 1 and not (table.roles.id or asked) and _names_series(table, name):
        raise source.error(
            f"column {quoted(name)} holds text that may name the series, such as "
            f"{quoted(cells.iloc[0])}. Give it a role: data.id_column={key}, "
            f"data.label_column={key}, data.kinds=[{key}:category] or data.drop_columns=[{key}]."
        )
    levels = find_levels(cells, policy)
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
    texts = list(map(level_text, levels.values))
    return typed_like(source, name, "category", cells, levels=texts, **more)


def infer_tokens(table: Table, name: str, policy: Policy) -> Column:
    """A rare word becomes UNKNOWN, and a rare character the commonest one."""
    codes, distinct = pd.factorize(table.frame[name])
    order = np.argsort(-(counts := np.bincount(codes)), kind="stable")
    kept = order[policy.may_draw(codes, len(distinct))[order]][: MAX_LEVELS - 1]
    if (share := 1 - counts[kept].sum() / len(codes)) > MAX_RARE_SHARE:
        raise table.source.error(
            f"{share:.0%} of its tokens are too rare to learn. Give more sequences, or read words "
            "letter by letter with data.layout=text."
        )
    pooled = UNKNOWN if share and table.tokens == "words" else distinct[kept[0]]
    if share:
        table.source.note(
            f"{len(distinct) - len(kept):,} rare token(s) become {quoted(pooled)}, which is "
            f"{100 * share:.2g}% of the text."
        )
    levels = sorted({*distinct[kept], pooled})
    place = levels.index(pooled)
    return Column(name, "category", "str", levels=levels, literals=literals(levels), pooled=place)


def find_levels(cells: pd.Series, policy: Policy) -> Levels:
    """Rare values become OTHER. If they are rare even together, they join the commonest level."""
    codes, distinct = pd.factorize(cells)
    given, size = codes >= 0, len(distinct)
    counts = np.bincount(codes[given], minlength=size)
    is_kept = policy.are_shared(codes, size)
    are_levels = size <= MAX_LEVELS and counts[~is_kept].sum() <= MAX_RARE_SHARE * counts.sum()
    is_kept |= are_levels and policy.is_open  # open data keeps its rare levels, but no free text
    values, rare = distinct[is_kept].tolist(), distinct[~is_kept].tolist()
    share = float(counts[~is_kept].sum() / counts.sum())
    if not values:
        return Levels([], 0, rare, share)
    pooled = values[counts[is_kept].argmax()]
    is_ordered = isinstance(cells.dtype, pd.CategoricalDtype) and cells.cat.ordered
    is_text = all(isinstance(value, str) for value in values)
    if is_text and not is_ordered and policy.is_shared(given & ~is_kept[codes]):
        pooled = next((value for value in values if value.casefold() == OTHER), OTHER)
        values += [] if pooled in values else [pooled]
    if is_ordered:
        values.sort(key=cells.cat.categories.tolist().index)
    else:
        values.sort(key=lambda v: (0, v, "") if isinstance(v, int | float) else (1, 0, str(v)))
    return Levels(values, values.index(pooled), rare, share)


def are_codes(cells: pd.Series, policy: Policy) -> bool:
    """Whether numbers that may be names, such as the postcode 01234, have few enough values."""
    levels = find_levels(cells, policy)
    return len(levels.values) <= MAX_CODES and levels.rare_share <= MAX_RARE_SHARE / 5


def left_out_note(name: str, what: str, kind: str) -> str:
    return (
        f"Column {quoted(name)} looks like {what}, since few series share a value, and is left "
        f"out. To learn it, set data.kinds=[{as_override(name)}:{kind}]."
    )


def _names_series(table: Table, name: str) -> bool:
    """Each value has one block of rows, or it tells apart the rows that have the same time."""
    table = table.whole or table  # this can only refuse the file
    codes, distinct = pd.factorize(cells := table.frame[name])
    if not 1 < len(distinct) <= len(cells) / 2 or (codes < 0).any():
        return False
    if (times := table.times) is not None and times.nunique() <= len(times) / 2:
        return not pd.MultiIndex.from_arrays([codes, times]).has_duplicates
    return bool(np.count_nonzero(np.diff(codes)) + 1 == len(distinct))
