"""Weka's .arff: a table, or UEA's cases, which look like `'1,2,3\\n4,5,6',label`."""

import dataclasses
import re
from typing import IO, NamedTuple

import pandas as pd

from seqwgan._config.schema import DATE_ORDERS
from seqwgan._errors import quoted
from seqwgan.data.read.archives import read_cases, sections
from seqwgan.data.read.cells import kind_of, refuse_cell
from seqwgan.data.read.roles import assign_roles
from seqwgan.data.read.source import Source
from seqwgan.data.read.table import Table

_QUOTED = r"""'(?:\\.|[^\\'])*'|"(?:\\.|[^\\"])*\""""
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)")
_COMMENT = re.compile(rf"({_QUOTED})|\s%.*")
_WEIGHT = re.compile(r",\s*\{[^{}'\"]*\}$")
_CELL = re.compile(rf"(?:^|,)\s*({_QUOTED}|[^,]*?)\s*(?=,|$)")
_WORD = re.compile(rf"{_QUOTED}|\S+")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


class _Attribute(NamedTuple):
    name: str
    type: str  # such as `numeric`, `{a,b}` or `date "yyyy-MM-dd"`


def read_arff(source: Source, file: IO[bytes]) -> Table:
    header, lines = sections(source, file, comments="%")
    declared = filter(None, (_ATTRIBUTE.match(_without_comment(line)) for line in header))
    attributes = [_Attribute(_unquoted(found[1]), found[2]) for found in declared]
    lines = {number: _without_comment(line) for number, line in lines.items()}
    if any(line.startswith("{") for line in lines.values()):
        raise source.error("it is a sparse .arff file. Save it in the dense form.")
    if any(map(_WEIGHT.search, lines.values())):
        source.note("The rows' weights are left out.")
    rows = {n: _cells(_WEIGHT.sub("", line), len(attributes)) for n, line in lines.items()}
    if any(attribute.type.lower() == "relational" for attribute in attributes):
        cases = {n: ":".join(map(_unquoted, row)).replace("\n", ":") for n, row in rows.items()}
        return read_cases(source, cases, {}, {"classlabel"})
    if odd := [number for number, row in rows.items() if len(row) != len(attributes)]:
        raise source.error(f"line {odd[0]} must have {len(attributes)} values, as declared.")
    source.mark, frame = ".", pd.DataFrame(list(rows.values()), list(rows), dtype=object)
    columns = {k: _column(source, each, frame[k]) for k, each in enumerate(attributes)}
    return assign_roles(source, pd.DataFrame(columns), [each.name for each in attributes])


def _column(source: Source, attribute: _Attribute, cells: pd.Series) -> pd.Series:
    """Nominal values and strings are categories, even if they look like numbers."""
    cells = cells.mask(cells == "?").map(_unquoted, "ignore").astype(object).rename(attribute.name)
    kind = attribute.type.lower()
    if kind.startswith("{"):
        levels = [_unquoted(level) for level in _cells(attribute.type[1:].removesuffix("}"), 0)]
        is_new = cells.notna() & ~cells.isin(levels)
        refuse_cell(source, cells, is_new, f"declared in {quoted(attribute.type)}")
    elif kind.startswith("date") and source.options.date_order is None:
        order = "".join(dict.fromkeys(re.findall("[dMy]", attribute.type[4:]))).lower()
        if order in DATE_ORDERS:
            source.options = dataclasses.replace(source.options, date_order=order)
            source.used.add("date_order")
    is_name = kind.startswith(("{", "string")) and kind_of(cells) == "number"
    return cells.astype("category") if is_name else cells


def _cells(line: str, count: int) -> list[str]:
    """With their quotes. Spaces may stand for the commas between `count` values."""
    if "'" in line or '"' in line:
        cells = _CELL.findall(line)
    else:
        cells = [cell.strip() for cell in line.split(",")]
    return words if len(cells) < count == len(words := _WORD.findall(line)) else cells


def _without_comment(line: str) -> str:
    return _COMMENT.sub(r"\1", line).strip() if "%" in line else line


def _unquoted(cell: str) -> str:
    if len(cell) < 2 or cell[0] not in "'\"" or cell[-1] != cell[0]:
        return cell
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), cell[1:-1])
