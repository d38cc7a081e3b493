"""What each column is, which rules hold, and the way between a table and its matrix.

The names here need no pandas. Those in `frames` do.
"""

from seqwgan.data.schema import calendar
from seqwgan.data.schema.column import Column
from seqwgan.data.schema.projection import Projection
from seqwgan.data.schema.sampled import Sampled
from seqwgan.data.schema.schema import Schema
from seqwgan.data.schema.summary import calendar_note, kinds_of, rules_note, time_of

__all__ = [
    "Column",
    "Projection",
    "Sampled",
    "Schema",
    "calendar",
    "calendar_note",
    "kinds_of",
    "rules_note",
    "time_of",
]
