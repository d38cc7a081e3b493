"""Gives generated sequences their times."""

from dataclasses import dataclass

import numpy as np

from seqwgan.data.schema.column import Column, TimeScale
from seqwgan.data.schema.placing import Placing
from seqwgan.data.spans import Floats, Indices


@dataclass(frozen=True)
class Timeline:
    """Where a sequence's times come from."""

    scale: TimeScale
    step: float | None  # between rows; None if the matrix has a column of gaps
    origin: float | None = None  # the first time, if all sequences share it
    placing: Placing | None = None  # draws it for a window; with neither, it is in the matrix

    def ticks(
        self,
        columns: list[Column],
        x: Floats,
        lengths: Indices,
        rng: np.random.Generator,
        after: float | None = None,
    ) -> Floats:
        """(B, T) times for generated (B, T, F). They follow the time `after`, if it is given."""
        positions = {column.kind: position for position, column in enumerate(columns)}
        gaps = x[..., positions["gap"]] if self.step is None else np.full(x.shape[:2], self.step)
        elapsed = gaps.cumsum(1) - gaps[:, :1]
        if after is not None:
            return after + gaps.cumsum(1)
        if self.origin is not None:
            return self.origin + elapsed
        if self.placing is None:
            return x[:, :1, positions["start"]] + elapsed
        live = np.arange(x.shape[1]) < lengths[:, None]
        first = self.placing.draw(np.where(live[..., None], x, np.nan), elapsed, rng)
        return first[:, None] + elapsed
