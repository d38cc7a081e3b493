"""Durations, which are learned in seconds."""

import pandas as pd

from seqwgan.data.read import Table
from seqwgan.data.schema.column import Column
from seqwgan.data.schema.dtypes import typed_like
from seqwgan.data.schema.kinds import number
from seqwgan.data.schema.sampled_rows import SampledRows
from seqwgan.data.schema.ticks import from_ticks, scale_of
from seqwgan.data.schema.time_formats import times_as_cells


def infer(table: Table, name: str) -> Column:
    cells = table.frame[name]
    scale = scale_of(cells, skips_weekends=False)
    return typed_like(table.source, name, "duration", cells, scale=scale)


encode = number.encode


def decode(column: Column, rows: SampledRows) -> pd.Series:
    assert column.scale is not None
    return times_as_cells(column, from_ticks(rows.values(column), column.scale))
