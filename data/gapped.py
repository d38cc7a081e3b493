"""A user's table whose gaps are to be filled: its matrix, and the way back to its cells."""

from pathlib import Path

import numpy as np
import pandas as pd

from seqwgan._config.schema import DataConfig
from seqwgan._errors import UserError, listed
from seqwgan.data.inputs import InMemory
from seqwgan.data.own_table import OwnTable
from seqwgan.data.read import DRAW, Cells, Changes
from seqwgan.data.schema import Sampled, calendar, frames
from seqwgan.data.schema.kinds import DECODERS, time
from seqwgan.data.schema.kinds.sampled_rows import SampledRows
from seqwgan.data.spans import Floats, Indices, Mask, Rows, Spans
from seqwgan.data.spec import DatasetSpec

_MAX_IMAGINED = 400  # absent rows that the generator is shown of one gap, unless they are asked for
_MAX_GROWTH, _FREE_ROWS = 10, 100_000


class GappedTable(OwnTable):
    """The matrix has blank rows where an even grid of times has none."""

    def __init__(
        self, spec: DatasetSpec, config: DataConfig, given: Path | InMemory, *, add_rows: bool
    ) -> None:
        super().__init__(spec, config, given, to_fill=True)
        if not self.has_cells:
            raise self.table.source.error("only a table or an array can be filled. Convert it.")
        schema, ticks = spec.schema, self.ticks
        step, absent_rows = self._absent_rows(ticks, self.spans.start, add_rows)
        copies = Rows(Spans(*[np.append(absent_rows[1:], 0) + 1] * 4))
        self._rows, self._is_added = copies.span, copies.step > 0
        self.values = np.where(self._is_added[:, None], np.nan, self.values[self._rows])
        self.ticks = None if ticks is None else ticks[self._rows] + copies.step * step
        starts = copies.starts[self.spans.start]
        lengths = np.diff(starts, append=len(self._rows))
        self.spans = self.spans._replace(start=starts, length=lengths)
        if schema.gap is not None:
            self.values[self._is_added | np.roll(self._is_added, 1), schema.gap] = step
        self._is_wanted = ~self._is_added | (add_rows and self._is_at_a_usual_time())

    def _is_at_a_usual_time(self) -> Mask:
        """Nights and weekends are no gaps in data that has none."""
        scale = self._schema.timeline and self._schema.timeline.scale
        found = np.ones(len(self.values), np.bool_)
        if scale and self.ticks is not None and (scale.kind, scale.unit) == ("date", "second"):
            seconds = calendar.wall_clock(self.ticks, scale)
            for cycle in {"day", "week"} & {*calendar.covered_cycles(seconds)}:
                slots = calendar.slots_of(seconds, cycle)
                found &= np.isin(slots, slots[~self._is_added])
        return found

    def _absent_rows(
        self, ticks: Floats | None, firsts: Indices, add_rows: bool
    ) -> tuple[float, Indices]:
        """The grid's step, and how many of its rows are absent before each of the table's."""
        table, timeline = self.table, self._schema.timeline
        if add_rows and (ticks is None or timeline is None):
            raise table.source.error("rows can be added only if it has the run's time column.")
        if ticks is None or timeline is None or not (timeline.step or add_rows):
            return 0.0, np.zeros(len(table.frame), np.intp)
        gaps = np.diff(ticks, prepend=ticks[0])
        gaps[firsts] = 0
        step = timeline.step or (gaps[gaps > 0].min() if gaps.any() else 1.0)
        if timeline.step and gaps.any() and np.median(gaps[gaps > 0]) < 0.95 * step:
            raise table.source.error("its rows are closer in time than the run's. Resample it.")
        counts = (gaps / step).round()
        if add_rows and (np.abs(gaps / step - counts) > 0.12).any():
            raise table.source.error("its times lie on no even grid, so no rows can be added.")
        counts = (counts - 1).clip(0, None if add_rows else _MAX_IMAGINED).astype(np.intp)
        counts[frames.clock_changes(table)] = 0
        most = _MAX_GROWTH * len(counts) + _FREE_ROWS
        if add_rows and counts.sum() > most:
            raise table.source.error(
                f"its grid lacks {counts.sum():,} rows, and the limit is {most:,}. Is a time wrong?"
            )
        return step, counts if counts.sum() <= most else counts * most // counts.sum()

    def changes(self, versions: list[Floats], *, are_draws: bool) -> Changes:
        """Of the input, to each of these filled matrices."""
        if are_draws and DRAW in self._original.positions:
            raise UserError("The data has a column called draw already. Rename it.")
        numbers = self.table.frame.index.to_numpy()[self._rows]
        added = np.flatnonzero(self._is_added & self._is_wanted)
        own = self._original.rows.to_numpy()
        own = np.arange(own.min(), own.max() + 1)
        order = np.argsort(np.r_[own, self._neighbours(numbers, added)], kind="stable")
        place_of = np.argsort(order)
        self._places = place_of[(numbers - own[0]).clip(0, len(own) - 1)]
        self._places[added] = place_of[len(own) :]
        common = self._added_cells(added)
        cells = [common | self._filled_cells(each) for each in versions]
        return Changes(np.r_[own, numbers[added]][order], cells, are_draws, self._places[added])

    def _neighbours(self, numbers: Indices, added: Indices) -> Floats:
        """Where the added rows go among the input's: by time if that is sorted so, and else beside
        their series' row before."""
        given, near = ~self._is_added, (1 + np.arange(len(added))) / (len(added) + 2)
        way = -1 if np.median(np.diff(numbers[given], append=0)) < 0 else 1
        if self.ticks is not None:
            order = np.argsort(numbers[given])
            ticks, own = way * self.ticks[given][order], way * self.ticks[added]
            if (np.diff(ticks) >= 0).all():
                near[own.argsort(kind="stable")] = near.copy()
                return numbers[given][order][(ticks.searchsorted(own, "right") - 1).clip(0)] + near
        return numbers[added] + way * near

    def summary(self, filled: Floats) -> str:
        count, added = self._is_new(filled).sum(), (self._is_added & self._is_wanted).sum()
        left = self.table.frame.isna().sum()
        wanted = filled[self._is_wanted].T
        for column, cells in zip(self._schema.value_columns, wanted, strict=False):
            left[self._names.get(column.name, column.name)] = np.isnan(cells).sum()
        text = f"Filled {count:,} cell(s)" + f", in {added:,} added row(s) too" * bool(added) + "."
        if left.any():
            names = listed([str(name) for name in left.index[left > 0]])
            text += f" Blanks stay in {names}: they are meant, or the column is not learned."
        return text + " If a code marks the gaps, set data.missing_values." * (not count)

    def _is_new(self, filled: Floats) -> Mask:
        is_new = np.isnan(self.values) & ~np.isnan(filled) & self._is_wanted[:, None]
        return is_new[:, : len(self._schema.value_columns)]

    def _filled_cells(self, filled: Floats) -> Cells:
        found, is_added = Cells(), self._is_added & self._is_wanted
        new, unknown = self._is_new(filled), self.unknown_cells()
        for f, column in enumerate(self._schema.value_columns):
            name, is_unknown = self._names.get(column.name, column.name), unknown[:, f]
            if not len(rows := np.flatnonzero(new[:, f] | is_added)):
                continue
            cells = DECODERS[column.kind](column, self._sampled(filled, rows))
            if is_unknown.any():  # a level that the run has not learned goes on through a gap
                known = pd.Series(self._rows).mask(np.isnan(self.values[:, f]))
                own = known.groupby(Rows(self.spans).span)
                near = own.ffill().fillna(own.bfill()).fillna(-1).to_numpy(np.intp)[rows]
                theirs = self.table.frame[name].to_numpy(object)[near]
                cells = cells.astype(object).mask(is_unknown[near] & (near >= 0), pd.Series(theirs))
            if self._original.cells_of is None:
                found[name] = cells.set_axis(self._places[rows])
                continue
            at = self.table.frame.index.to_numpy()[rows]
            numbers, names = self._original.cells_of(at, name)
            cells = cells.set_axis(numbers - self._original.rows.min())
            found |= {str(step): part for step, part in cells.groupby(names)}
        return found

    def _added_cells(self, added: Indices) -> Cells:
        """Added rows have their series' id and label, and their own times. All else is blank."""
        if not len(added):
            return {}
        roles, places = self.table.roles, self._places[added]
        kept = {roles.id, roles.label, *roles.keys}
        others = (name for name in self._original.positions if name not in kept)
        found = {name: pd.Series(None, places, object) for name in others}
        columns = {c.name: c for c in self._schema.of_kind("time") if c.name in found}
        columns |= {name: time.infer(self.table, name) for name in roles.time}
        rows = self._sampled(self.values, added)
        return found | {name: time.decode(c, rows).set_axis(places) for name, c in columns.items()}

    def _sampled(self, values: Floats, rows: Indices) -> SampledRows:
        ticks = None if self.ticks is None else self.ticks[None, rows]
        sampled = Sampled(values[None, rows], np.array([len(rows)]), None, ticks)
        return SampledRows(self._schema, sampled, 0, 0)
