"""The times of a roll-out, and the calendar that the networks are told for them.

At uneven steps, the networks draw in each row the gap to the next one, where the matrix has the gap
since the last. So a row's time is known before its values are drawn.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from seqwgan.data.schema import Codec, Schema, Timeline
from seqwgan.data.spans import Floats, Indices
from seqwgan.models.synthesizer import Scenario


def gap_ahead(schema: Schema) -> int | None:
    """The position of the column that holds the gap to the next row, if the networks have one."""
    return schema.gap if schema.cycles else None


def shifted(x: Tensor, column: int | None, rows: int) -> Tensor:
    """(..., T, F) with that column so many rows later. What leaves one end enters at the other."""
    if column is None:
        return x
    before, own, after = x.tensor_split([column, column + 1], -1)
    return torch.cat((before, own.roll(rows, -2), after), -1)


def planned_ticks(
    schema: Schema, scenario: Scenario, count: int, steps: int, rng: np.random.Generator
) -> Floats:
    """(B, T) for the history's rows and `steps` more. Gaps yet to be drawn are of the mean size."""
    timeline, history = schema.timeline, scenario.history
    assert timeline is not None
    known = 0 if history is None else len(history.rows)
    gaps = np.full(known + steps, timeline.step or schema.columns[schema.gap or 0].mean)
    if schema.gap is not None and history is not None:
        gaps[:known] = history.rows[:, schema.gap]
    elapsed = np.tile(gaps.cumsum() - gaps[0], (count, 1))
    if history is not None and history.last_tick is not None:
        first = np.full(count, history.last_tick) - elapsed[:, known - 1]
    elif scenario.start is not None:
        first = scenario.start - elapsed[:, known]
    elif history is None or schema.gap is not None:
        first = timeline.usual_starts(schema.columns, count, rng)
    else:
        past = history.rows.expand(count, -1, -1).numpy()
        unread = 0 if timeline.starts else history.length - known
        first = (
            timeline.first_ticks(schema.columns, past, elapsed[:, :known], rng) + unread * gaps[0]
        )
    ticks = first[:, None] + elapsed
    if scenario.ticks is not None:
        ticks[:, known:] = scenario.ticks.numpy()
    return ticks


@dataclass
class UnevenClock:
    """Gives each row its time as its gap is drawn. native/clock.h does the same in the kernel."""

    timeline: Timeline
    gap: int  # the column's position
    codec: Codec
    least: float  # of a gap
    ticks: Floats  # (B, T), which it fills in from column `fixed` on
    step: int  # the column of the first row that is rolled out
    fixed: int
    ends: Indices  # the columns of the last rows
    rng: np.random.Generator

    def drivers(self, nth: int, before: Tensor) -> Tensor:
        """(B, K) of the `nth` row that is rolled out, from the row before it, (B, F)."""
        timeline, ticks, step = self.timeline, self.ticks, self.step + nth
        if step >= self.fixed:
            gaps = self.codec.decode(before[:, self.gap].cpu().double()).clamp(min=self.least)
            least, is_end = np.full(len(gaps), self.least), self.ends == step
            last = ticks[:, step - 1]
            ticks[:, step] = timeline.following(last, gaps.numpy(), least, is_end, self.rng)
        return torch.from_numpy(timeline.calendar_of(ticks[:, step])).float()
