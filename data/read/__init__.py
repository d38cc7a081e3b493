"""From a user's file or DataFrame to a table of cells, with the role of each column.

Every guess about a file is made here, once, and is noted. Importing this imports pandas.
"""

from seqwgan.data.read.cells import as_floats, date_readings, kind_of, read_numbers
from seqwgan.data.read.dates import DAY
from seqwgan.data.read.formats import open_source, read_table
from seqwgan.data.read.source import Source
from seqwgan.data.read.table import Table

__all__ = [
    "DAY",
    "Source",
    "Table",
    "as_floats",
    "date_readings",
    "kind_of",
    "open_source",
    "read_numbers",
    "read_table",
]
