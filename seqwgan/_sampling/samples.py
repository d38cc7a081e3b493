"""Generated sequences, as users get them in Python."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from seqwgan.data._series import numbered_columns
from seqwgan.data._tables.schema import Sampled, TableSchema

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Samples:
    """Generated sequences, as numpy arrays."""

    x: NDArray[np.floating[Any]]  # (N, T, F) in the data's own units; zero beyond a length
    labels: NDArray[Any] | None  # (N,) integers or strings; None if the run had no labels
    lengths: NDArray[np.int64]  # (N,)
    _table: tuple[TableSchema, Sampled] | None = field(
        default=None, kw_only=True, repr=False, compare=False
    )

    def to_frame(self) -> "pd.DataFrame":
        """A row for each step, with the input's columns, order and dtypes, and with new ids.

        Where the input had no column for them, as an array has none, `id`, `step` and `label`
        come first.
        """
        from seqwgan.data._frames.decoding import to_frame  # noqa: PLC0415 (pandas is slow)

        if self._table is not None:
            return to_frame(*self._table)
        classes, codes = np.unique([] if self.labels is None else self.labels, return_inverse=True)
        columns = numbered_columns(self.x.shape[2])
        schema = TableSchema.plain(columns, classes.tolist(), str(self.x.dtype))
        return to_frame(schema, Sampled(self.x, self.lengths, codes, None))
