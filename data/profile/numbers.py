"""Which columns are numbers, and which only look so: codes and identifiers."""

import re

import pandas as pd

from seqwgan._errors import as_override, quoted
from seqwgan.data.profile.categories import are_codes, find_levels, left_out_note
from seqwgan.data.profile.policy import Policy
from seqwgan.data.read import Table
from seqwgan.data.schema import Column
from seqwgan.data.schema.formats.dtypes import typed_like
from seqwgan.data.schema.formats.numbers import spelling_of
from seqwgan.data.schema.kinds.number import OBJECTS

_IDENTIFIER = re.compile(
    r"(?i:(.*[\W_])?(id|uid|uuid|key|mrn|ssn|phone|serial|account|invoice)([\W_]?(no|nr|number))?)"
    r"|(?i:.*[\W_](no|nr|number|code))|.*[a-z](Id|ID)"
)
_LONG = 1e15  # a number with more digits is a code, unless it is a float


def holds_numbers(table: Table, name: str, asked: str | None, policy: Policy) -> bool:
    """`asked` is the column's entry in data.kinds."""
    if name not in table.numbers or asked == "category":
        return False
    if asked == "boolean":
        return bool(table.numbers[name].dropna().astype(float).isin((0, 1)).all())
    if asked or not _may_be_codes(table, name):
        return True
    cells, floats = table.frame[name], table.numbers[name].astype(float)
    if are_codes(cells, policy):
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


def infer_number(table: Table, name: str, asked: str | None, policy: Policy) -> Column | None:
    """None for an identifier."""
    source, cells, numbers = table.source, table.frame[name], table.numbers[name]
    is_flag = numbers.dtype.kind == "b" or asked == "boolean"
    is_named = asked or source.options.columns
    if _IDENTIFIER.fullmatch(name) and not (is_named or is_flag):
        is_whole = numbers.equals(numbers.round())
        if is_whole and find_levels(numbers, policy).are_mostly_rare:
            source.note(left_out_note(name, "an identifier", "integer"))
            return None
    held, high = pd.api.types.infer_dtype(cells), 1.0 if is_flag else None
    if held == "string" and numbers.dtype.kind == "b":
        return typed_like(source, name, "number", numbers, high=high)
    spelling = spelling_of(cells, numbers) if held in ("string", "decimal") else None
    if spelling and spelling.width > 1 and numbers.max() < 10.0**spelling.width and not is_flag:
        high = 10.0**spelling.width - 10.0 ** -max(spelling.places)
    format = held if cells.dtype == object and held in OBJECTS else None
    return typed_like(source, name, "number", cells, format=format, spelling=spelling, high=high)
