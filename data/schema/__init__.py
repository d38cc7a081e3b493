"""What a table and its columns are, and the way between a table and its matrix.

These are plain values, which `profile` measures. The names here need no pandas; `frames` does.
"""

from seqwgan.data.schema.codec import Codec, as_learned, decode, drawing_order, encode
from seqwgan.data.schema.column import Column, TimeScale
from seqwgan.data.schema.sampled import Sampled
from seqwgan.data.schema.schema import Rule, Schema
from seqwgan.data.schema.time import calendar, opening_hours
from seqwgan.data.schema.time.timeline import Timeline

__all__ = [
    "Codec",
    "Column",
    "Rule",
    "Sampled",
    "Schema",
    "TimeScale",
    "Timeline",
    "as_learned",
    "calendar",
    "decode",
    "drawing_order",
    "encode",
    "opening_hours",
]
