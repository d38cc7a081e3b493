"""From a user's file or DataFrame to a table of cells, with the role of each column.

Every guess about a file is made here, once, and is noted. Importing this imports pandas.
"""

from seqwgan.data.read.cells import (
    as_floats,
    as_level,
    date_readings,
    kind_of,
    read_numbers,
    refuse_all_but_dates,
)
from seqwgan.data.read.cells import as_text as cells_as_text
from seqwgan.data.read.dates import COUNTS, DAY, is_date
from seqwgan.data.read.formats import open_source, read_table
from seqwgan.data.read.numbers import around_digits, currencies, is_missing, number
from seqwgan.data.read.ordering import without_summer_time
from seqwgan.data.read.rewriting import DRAW, Cells, Changes, as_frame, as_text, as_workbook
from seqwgan.data.read.source import Source
from seqwgan.data.read.storage import as_stored, dtype_name, plain_dtype
from seqwgan.data.read.table import Table
from seqwgan.data.read.zones import zone_name

__all__ = [
    "COUNTS",
    "DAY",
    "DRAW",
    "Cells",
    "Changes",
    "Source",
    "Table",
    "around_digits",
    "as_floats",
    "as_frame",
    "as_level",
    "as_stored",
    "as_text",
    "as_workbook",
    "cells_as_text",
    "currencies",
    "date_readings",
    "dtype_name",
    "is_date",
    "is_missing",
    "kind_of",
    "number",
    "open_source",
    "plain_dtype",
    "read_numbers",
    "read_table",
    "refuse_all_but_dates",
    "without_summer_time",
    "zone_name",
]
