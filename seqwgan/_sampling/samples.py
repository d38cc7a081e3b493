"""Generated sequences, as users get them in Python."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from seqwgan._errors import UserError
from seqwgan.data.schema import Column, Sampled, Schema
from seqwgan.data.spans import numbered_columns

if TYPE_CHECKING:
    import pandas as pd

NO_TOKENS = "This run was not trained on text. For that, train with data.layout=text."


@dataclass(frozen=True)
class Samples:
    """Generated sequences, as numpy arrays."""

    x: NDArray[np.floating[Any]]  # (N, T, F) in the data's own units; zero beyond a length
    labels: NDArray[Any] | None  # (N,) integers or strings; None if the run had no labels
    lengths: NDArray[np.int64]  # (N,)
    _table: tuple[Schema, Sampled] | None = field(
        default=None, kw_only=True, repr=False, compare=False
    )

    def to_strings(self) -> list[str]:
        """Each sequence as text, for a run that was trained on text, words or FASTA."""
        if self._table is None or not self._table[0].tokens:
            raise UserError(NO_TOKENS)
        return self._table[0].as_strings(self.x, self.lengths)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each step, with the input's columns, order and dtypes, and with new ids.

        Where the input had no column for them, as an array has none, `id`, `step` and `label`
        come first.
        """
        from seqwgan.data.schema.frames import to_frame  # noqa: PLC0415

        if self._table is not None:
            return to_frame(*self._table)
        classes, codes = np.unique([] if self.labels is None else self.labels, return_inverse=True)
        names = numbered_columns(self.x.shape[2])
        columns = [Column(name, dtype=str(self.x.dtype)) for name in names]
        schema = Schema.plain(columns, classes.tolist())
        return to_frame(schema, Sampled(self.x, self.lengths, codes, None))
