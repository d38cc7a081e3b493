"""Numbers and flags."""

import math
import re
from collections.abc import Callable
from decimal import Decimal

import pandas as pd

from seqwgan._errors import as_override, listed, quoted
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
from seqwgan.data.schema.dtypes import numbers_as, typed_like
from seqwgan.data.schema.kinds import category
from seqwgan.data.schema.number_formats import spelling_of, spelt
from seqwgan.data.schema.sampled_rows import SampledRows
from seqwgan.data.spans import Floats

_IDENTIFIER = re.compile(
    r"(?i:(.*[\W_])?(id|uid|uuid|key|mrn|ssn|phone|serial|account|invoice)([\W_]?(no|nr|number))?)"
    r"|(?i:.*[\W_](no|nr|number|code))|.*[a-z](Id|ID)"
)
_LONG = 1e15  # a number with more digits is a code, unless it is a float
_OBJECTS: dict[str | None, Callable[[float], object]] = {  # by pandas' names for their types
    "boolean": bool,
    "integer": round,
    "decimal": lambda value: Decimal(repr(value)),
}


def fits(table: Table, name: str, asked: str | None) -> bool:
    """`asked` is the column's entry in data.kinds."""
    if name not in table.numbers or asked == "category":
        return False
    if asked == "boolean":
        return bool(table.numbers[name].dropna().astype(float).isin((0, 1)).all())
    if asked or not _may_be_codes(table, name):
        return True
    cells, floats = table.frame[name], table.numbers[name].astype(float)
    if category.are_codes(cells, table.rows):
        table.source.note(
            f"Column {quoted(name)} looks like codes, and is learned as a category. If it holds "
            f"amounts, set data.kinds=[{as_override(name)}:decimal]."
        )
        return False
    return floats.abs().max() < 2**53 or floats.nunique() == cells.nunique()


def _may_be_codes(table: Table, name: str) -> bool:
    """Long whole numbers, digits with zeros in front, and a typed table's bare numbers in text."""
    cells, numbers = table.frame[name], table.numbers[name]
    if cells.dtype.kind in "fb":
        return False
    if pd.api.types.infer_dtype(cells) != "string":
        return bool(numbers.astype(float).abs().max() >= _LONG)
    bare = r"[-+]?[\w.]+" if table.source.is_typed else r"\d+"
    return bool(cells.dropna().str.strip().str.fullmatch(bare).all())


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
    held, high = pd.api.types.infer_dtype(cells), 1.0 if is_flag else None
    if held == "string" and numbers.dtype.kind == "b":
        return typed_like(source, name, "number", numbers, high=high)
    spelling = spelling_of(cells, numbers) if held in ("string", "decimal") else None
    if spelling and spelling.width > 1 and numbers.max() < 10.0**spelling.width and not is_flag:
        high = 10.0**spelling.width - 10.0 ** -max(spelling.places)
    format = held if cells.dtype == object and held in _OBJECTS else None
    return typed_like(source, name, "number", cells, format=format, spelling=spelling, high=high)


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
    if column.format in _OBJECTS:
        make = _OBJECTS[column.format]
        return pd.Series([v if math.isnan(v) else make(v) for v in values.tolist()], dtype=object)
    return numbers_as(pd.Series(values), column.dtype)
