"""A column that holds no value, and stays so."""

import numpy as np
import pandas as pd

from seqwgan._errors import quoted
from seqwgan.data.read import Table
from seqwgan.data.schema.column import Column
from seqwgan.data.schema.dtypes import nullable, typed_like
from seqwgan.data.schema.sampled_rows import SampledRows


def infer(table: Table, name: str) -> Column:
    table.source.note(f"Column {quoted(name)} is empty, and stays so.")
    return typed_like(table.source, name, "empty", table.frame[name])


def decode(column: Column, rows: SampledRows) -> pd.Series:
    cells = pd.Series(np.nan, range(len(rows.step)), object).astype(nullable(column.dtype))
    return cells if column.categories is None else cells.astype("category")
