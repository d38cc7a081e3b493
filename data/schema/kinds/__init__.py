"""The kinds of column. Each has a file, which says how it is inferred, encoded and decoded.

- `infer` makes the `Column` from a table.
- `encode(column, table)` gives its numbers in the matrix, (R,). Only learned kinds have it.
- `decode(column, rows)` gives the cells of generated rows. The timing and the markers have none.
"""

from collections.abc import Mapping
from types import ModuleType

from seqwgan.data.schema.kinds import (
    category,
    date,
    duration,
    empty,
    ids,
    label,
    marker,
    number,
    step,
    time,
    timing,
)

KINDS: Mapping[str, ModuleType] = {
    "number": number,
    "category": category,
    "duration": duration,
    "date": date,
    "marker": marker,
    "start": timing,
    "gap": timing,
    "id": ids,
    "step": step,
    "label": label,
    "time": time,
    "empty": empty,
}
