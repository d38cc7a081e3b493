"""Numbers and flags."""

import math
from collections.abc import Callable
from decimal import Decimal

import pandas as pd

from seqwgan._errors import listed, quoted
from seqwgan.data import read
from seqwgan.data.schema.column import Column, Spelling
from seqwgan.data.schema.formats.dtypes import numbers_as
from seqwgan.data.schema.formats.numbers import spelt
from seqwgan.data.schema.kinds.sampled_rows import SampledRows
from seqwgan.data.spans import Floats

OBJECTS: dict[str | None, Callable[[float], object]] = {  # by pandas' names for their types
    "boolean": bool,
    "integer": round,
    "decimal": lambda value: Decimal(repr(value)),
}


def encode(column: Column, table: read.Table) -> Floats:
    source, name = table.source, column.name
    if column.spelling and (values := _as_spelt(column.spelling, table, name)) is not None:
        return values
    if name in table.numbers:
        return read.as_floats(table.numbers[name])
    if read.kind_of(table.frame[name]) != "number":
        raise source.error(f"column {quoted(name)} must hold numbers, as the run's does.")
    return read.as_floats(read.read_numbers(source, table.frame, name))


def _as_spelt(spelling: Spelling, table: read.Table, name: str) -> Floats | None:
    """None unless they have a currency. A few rows may not show what 1.234 € is."""
    if pd.api.types.infer_dtype(cells := table.frame[name]) != "string":
        return None
    values = {cell: read.number(cell, spelling.mark) for cell in cells.dropna().unique()}
    own, signs = read.currencies([spelling.plain]), read.currencies(values)
    if own and signs and signs != own:
        raise table.source.error(
            f"column {quoted(name)} is in {listed(signs)}, and the run's in {listed(own)}. "
            "Convert it."
        )
    is_alike = bool(signs) and None not in values.values()
    return read.as_floats(cells.map(values).astype(float)) if is_alike else None


def decode(column: Column, rows: SampledRows) -> pd.Series:
    values = rows.values(column)
    if column.spelling:
        cells = pd.Series([spelt(x, column.spelling) for x in values.tolist()], dtype=object)
        if column.format == "decimal":
            return cells.map(Decimal, "ignore").astype(object)
        return cells.astype(read.plain_dtype(column.dtype))
    if column.format in OBJECTS:
        make = OBJECTS[column.format]
        return pd.Series([v if math.isnan(v) else make(v) for v in values.tolist()], dtype=object)
    return numbers_as(pd.Series(values), column.dtype)
