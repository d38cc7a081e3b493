"""Numbers and flags."""

import math
from collections.abc import Callable
from decimal import Decimal

import pandas as pd

from seqwgan._errors import listed, quoted
from seqwgan.data.read import (
    Table,
    as_floats,
    currencies,
    kind_of,
    number,
    plain_dtype,
    read_numbers,
)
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


def encode(column: Column, table: Table) -> Floats:
    source, name = table.source, column.name
    if column.spelling and (values := _as_spelt(column.spelling, table, name)) is not None:
        return values
    if name in table.numbers:
        return as_floats(table.numbers[name])
    if kind_of(table.frame[name]) != "number":
        raise source.error(f"column {quoted(name)} must hold numbers, as the run's does.")
    return as_floats(read_numbers(source, table.frame, name))


def _as_spelt(spelling: Spelling, table: Table, name: str) -> Floats | None:
    """None unless they have a currency. A few rows may not show what 1.234 € is."""
    if pd.api.types.infer_dtype(cells := table.frame[name]) != "string":
        return None
    values = {cell: number(cell, spelling.mark) for cell in cells.dropna().unique()}
    own, signs = currencies([spelling.plain]), currencies(values)
    if own and signs and signs != own:
        raise table.source.error(
            f"column {quoted(name)} is in {listed(signs)}, and the run's in {listed(own)}. "
            "Convert it."
        )
    is_alike = bool(signs) and None not in values.values()
    return as_floats(cells.map(values).astype(float)) if is_alike else None


def decode(column: Column, rows: SampledRows) -> pd.Series:
    values = rows.values(column)
    if column.spelling:
        cells = pd.Series(
            [spelt(value, column.spelling) for value in values.tolist()], dtype=object
        )
        if column.format == "decimal":
            return cells.map(Decimal, "ignore").astype(object)
        return cells.astype(plain_dtype(column.dtype))
    if column.format in OBJECTS:
        make = OBJECTS[column.format]
        return pd.Series([v if math.isnan(v) else make(v) for v in values.tolist()], dtype=object)
    return numbers_as(pd.Series(values), column.dtype)
