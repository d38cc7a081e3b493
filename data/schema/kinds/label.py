"""The class of each sequence. The networks are given it, and do not generate it."""

import numpy as np
import pandas as pd

from seqwgan.data.read import Table
from seqwgan.data.schema.column import Column
from seqwgan.data.schema.dtypes import levels_as_cells, literals, typed_like
from seqwgan.data.schema.sampled_rows import SampledRows
from seqwgan.data.spans import typed_classes


def infer(table: Table, own_name: str) -> Column:
    """`own_name` serves if the labels are no column of the table."""
    name = table.roles.label or own_name
    cells: pd.Series = pd.Series(typed_classes(table.classes))
    if name in table.frame and not table.holds_text(table.frame[name]):
        _, first = np.unique(table.spans.label, return_index=True)
        cells = table.frame[name].iloc[table.spans.start[first]]
    declared = {}
    if cells.dtype == "category":
        declared["categories"] = literals(cells.cat.remove_unused_categories().cat.categories)
    written = literals(cells.tolist())
    return typed_like(table.source, name, "label", cells, literals=written, **declared)


def decode(column: Column, rows: SampledRows) -> pd.Series:
    assert rows.sampled.labels is not None
    return levels_as_cells(column, rows.sampled.labels[rows.sequence])
