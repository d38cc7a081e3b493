"""Categories: text, pandas categoricals, and whatever data.kinds makes one."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from seqwgan.data.read import Table, as_floats, number
from seqwgan.data.schema.column import Column
from seqwgan.data.schema.formats.dtypes import levels_as_cells
from seqwgan.data.schema.kinds.sampled_rows import SampledRows
from seqwgan.data.spans import Floats


def encode(column: Column, table: Table) -> Floats:
    cells = table.frame[column.name]
    if table.source.is_array and table.source.expected:  # it holds the positions of levels already
        return as_floats(cells)
    codes, distinct = pd.factorize(cells)  # a blank gets -1, which is the last
    if table.tokens:
        places = pd.Index(column.levels).get_indexer(distinct)
        return np.where(places < 0, column.pooled, places).astype(np.float64)[codes]
    texts, is_later = map(level_text, distinct.tolist()), bool(table.source.expected)
    known = positions_of(column, list(texts), any_case=is_later)
    return np.array([*(column.pooled if k is None else k for k in known), np.nan])[codes]


def positions_of(column: Column, texts: list[str], *, any_case: bool) -> list[int | None]:
    """Each level as it is spelt, else the only one that is the same number or word."""

    def key(text: str) -> str:
        if text.isdigit():
            return text.lstrip("0") or "0"
        if (value := number(text, ".")) is not None and abs(value) < 2**53:
            return level_text(value)
        return text.strip().casefold() if any_case else text

    exact = {level: position for position, level in enumerate(column.levels)}
    counts = Counter(keys := list(map(key, column.levels)))
    alike = {each: position for position, each in enumerate(keys) if counts[each] == 1}
    return [exact[text] if text in exact else alike.get(key(text)) for text in texts]


def unknown_values(column: Column, cells: pd.Series) -> list[str]:
    texts = [level_text(value) for value in cells.dropna().unique().tolist()]
    known = positions_of(column, texts, any_case=True)
    return [text for text, position in zip(texts, known, strict=True) if position is None]


def decode(column: Column, rows: SampledRows) -> pd.Series:
    return levels_as_cells(column, np.nan_to_num(rows.values(column), nan=-1).astype(np.intp))


def level_text(value: Any) -> str:
    """A 2.0 is the level 2: a column of whole numbers turns to floats when it has a blank."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
