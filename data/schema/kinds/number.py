"""Numbers and flags."""

import math
import re
from collections.abc import Callable
from decimal import Decimal

import pandas as pd

from seqwgan._errors import quoted
from seqwgan.data.read import Table, as_floats, kind_of, read_numbers
from seqwgan.data.schema.column import Column
from seqwgan.data.schema.dtypes import numbers_as, typed_like
from seqwgan.data.schema.kinds import category
from seqwgan.data.schema.sampled_rows import SampledRows
from seqwgan.data.spans import Floats

_IDENTIFIER = re.compile(
    r"(?i:(.*[\W_])?(id|uid|uuid|key|mrn|ssn|phone|serial|account|invoice)([\W_]?(no|nr|number))?)"
    r"|(?i:.*[\W_](no|nr|number|code))|.*[a-z](Id|ID)"
)
_OBJECTS: dict[str | None, Callable[[float], object]] = {  # by pandas' names for their types
    "boolean": bool,
    "integer": round,
    "decimal": lambda number: Decimal(repr(number)),
}


def fits(table: Table, name: str, asked: str | None) -> bool:
    """`asked` is the column's entry in data.kinds."""
    if name not in table.numbers or asked == "category":
        return False
    if asked == "boolean":
        return bool(table.numbers[name].dropna().astype(float).isin((0, 1)).all())
    return asked is not None or not category.are_codes(table.frame[name], table.rows)


def infer(table: Table, name: str, asked: str | None) -> Column | None:
    """None for an identifier."""
    source, cells, numbers = table.source, table.frame[name], table.numbers[name]
    is_flag = numbers.dtype.kind == "b" or asked == "boolean"
    is_named = asked or source.options.columns
    if _IDENTIFIER.fullmatch(name) and not (is_named or is_flag):
        is_whole = numbers.equals(numbers.round())
        if is_whole and category.find_levels(numbers, table.rows).are_mostly_rare:
            source.note(category.left_out_note(name, "an identifier", "integer"))
            return None
    cells = numbers if pd.api.types.infer_dtype(cells) == "string" else cells
    held = pd.api.types.infer_dtype(cells) if cells.dtype == object else None
    return typed_like(source, name, "number", cells, format=held, high=1.0 if is_flag else None)


def encode(column: Column, table: Table) -> Floats:
    source, name = table.source, column.name
    if name in table.numbers:
        return as_floats(table.numbers[name])
    if kind_of(table.frame[name]) != "number":
        raise source.error(f"column {quoted(name)} must hold numbers, as the run's does.")
    return as_floats(read_numbers(source, table.frame, name))


def decode(column: Column, rows: SampledRows) -> pd.Series:
    values = rows.values(column)
    if column.format in _OBJECTS:
        make = _OBJECTS[column.format]
        return pd.Series([v if math.isnan(v) else make(v) for v in values.tolist()], dtype=object)
    return numbers_as(pd.Series(values), column.dtype)
