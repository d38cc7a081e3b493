"""What each column is, which rules hold, and the way between a table and its matrix.

The names here need no pandas. Those in `frames` do.
"""

from seqwgan.data.schema import calendar
from seqwgan.data.schema.column import Column
from seqwgan.data.schema.describing import describe
from seqwgan.data.schema.projection import Projection, with_given
from seqwgan.data.schema.relations.events import Process, processes_of
from seqwgan.data.schema.relations.formulas import with_ages
from seqwgan.data.schema.relations.levels import allowed_pairs
from seqwgan.data.schema.rules import EVENT_RULES
from seqwgan.data.schema.sampled import Sampled
from seqwgan.data.schema.schema import Schema
from seqwgan.data.schema.summary import calendar_note, kinds_of, rules_note, time_of
from seqwgan.data.schema.timeline import Timeline

__all__ = [
    "EVENT_RULES",
    "Column",
    "Process",
    "Projection",
    "Sampled",
    "Schema",
    "Timeline",
    "allowed_pairs",
    "calendar",
    "calendar_note",
    "describe",
    "kinds_of",
    "processes_of",
    "rules_note",
    "time_of",
    "with_ages",
    "with_given",
]
