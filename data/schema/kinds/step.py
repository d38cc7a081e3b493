"""A count of each sequence's rows from 0, for data that has no id or time to show their order."""

import pandas as pd

from seqwgan.data.read import Table
from seqwgan.data.schema.column import Column
from seqwgan.data.schema.sampled_rows import SampledRows


def infer(table: Table, own_name: str) -> Column | None:
    has_time = table.times is not None and any(name in table.frame for name in table.roles.time)
    return None if has_time or table.roles.id else Column(own_name, "step", "int64")


def decode(column: Column, rows: SampledRows) -> pd.Series:
    return pd.Series(rows.step)
