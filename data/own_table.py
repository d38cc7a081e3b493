"""A user's table, read as a run read its own. It may be one that comes back with more in it."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from seqwgan._config.schema import DataConfig
from seqwgan.data.inputs import InMemory
from seqwgan.data.profile import Policy
from seqwgan.data.profile.timeline import fill_first_gaps
from seqwgan.data.read import Changes, Table, open_source, read_table
from seqwgan.data.schema import Schema, frames
from seqwgan.data.schema.formats.times import date_order_of
from seqwgan.data.schema.kinds import category
from seqwgan.data.spans import Floats, Mask
from seqwgan.data.spec import DatasetSpec


def read_for(
    schema: Schema, config: DataConfig, given: Path | InMemory, *, comes_back: bool = False
) -> Table:
    """With a run's settings, and with what the reader guessed for it as settings too."""
    ids, labels, times = (schema.of_kind(kind) for kind in ("id", "label", "time"))
    guesses = {
        "id_column": ids[0].name,
        "label_column": labels[0].name if labels else None,
        "time_column": times[0].name if len(times) == 1 else None,
        "date_order": next(filter(None, (date_order_of(each.format) for each in times)), None),
        "layout": schema.tokens and schema.tokens.replace("fasta", "text"),
    }
    unset: dict[str, Any] = {k: v for k, v in guesses.items() if getattr(config, k) is None}
    if schema.gap is not None:  # uneven steps have no gaps
        unset["window"] = None
    source = open_source(given, dataclasses.replace(config, **unset), comes_back=comes_back)
    source.expected = [column.name for column in schema.columns if not column.is_timing]
    source.sample_rate = schema.sample_rate
    return read_table(source)


def matrix_of(schema: Schema, table: Table) -> Floats:
    fill_first_gaps(schema, values := frames.to_matrix(schema, table), Policy(table.spans))
    return values


class OwnTable:
    """`values` is its matrix. In `spans`, a label that the run does not know is -1."""

    def __init__(
        self,
        spec: DatasetSpec,
        config: DataConfig,
        given: Path | InMemory,
        *,
        to_fill: bool = False,
    ) -> None:
        """With `to_fill`, a run that has known columns needs only those, and series are not cut."""
        schema = self._schema = spec.schema
        if isinstance(given, InMemory) and isinstance(x := given.data, np.ndarray):
            is_wide = x.ndim == 2 and len(schema.value_columns) == 1 < x.shape[1]
            x = x[..., None] if is_wide else x
            given = given._replace(data=x[None] if x.ndim == 2 and config.window is None else x)
        config = dataclasses.replace(config, interpolate=False)
        table = self.table = read_for(schema, config, given, comes_back=True)
        source, self._original = table.source, table.source.original
        self._names = frames.names_in(schema, table)
        if to_fill and any(column.known for column in schema.columns):
            wanted = [column.name for column in schema.value_columns if not column.known]
            absent = dict.fromkeys(name for name in wanted if name not in self._names)
            table = dataclasses.replace(table, frame=table.frame.assign(**absent))
        self.values, self.ticks = matrix_of(schema, table), frames.ticks_of(schema, table)
        labels = pd.Index(spec.classes, dtype=object).get_indexer(pd.Index(table.classes or [""]))
        self.spans = table.spans._replace(label=labels[table.spans.label])
        self.needs_id = not (config.window or table.roles.id)
        self.has_cells = len(self._original.rows) > 0 and not source.path.is_dir()  # nor an array
        is_one = table.spans.entities == 1 and not (table.tokens or source.path.is_dir())
        is_one &= not (isinstance(source.data, dict) and source.data["x"].ndim == 3)
        self.has_a_row_for_each_step = self._original.cells_of is None if self.has_cells else is_one
        if not self.has_a_row_for_each_step or to_fill:
            self._join_pieces()

    def _join_pieces(self) -> None:
        """Those between gaps in time."""
        own = self.table.spans
        is_first = (np.diff(own.owner, prepend=-1) != 0) | (np.diff(own.label, prepend=-1) != 0)
        lengths = np.diff(own.start[is_first], append=len(self.values))
        self.spans = self.spans.select(is_first)._replace(length=lengths)

    def unknown_cells(self, *, unless_pooled: bool = False) -> Mask:
        """(R, F): levels that the run has not learned. With `unless_pooled`, they count only in a
        column that has no level for rare ones."""
        table = self.table
        found = np.zeros((len(table.frame), len(self._schema.columns)), np.bool_)
        for own, column in zip(found.T, self._schema.value_columns, strict=False):
            is_coded = column.is_category and column.name in self._names
            is_coded &= not table.source.is_array
            if is_coded and not (unless_pooled and column.has_level_for_rare):
                cells = table.frame[self._names[column.name]]
                if unknown := category.unknown_values(column, cells):
                    own[:] = cells.astype(object).map(category.level_text, "ignore").isin(unknown)
        return found

    def file_names(self) -> list[str] | None:
        """Of each series of a folder."""
        if not self.table.source.path.is_dir():
            return None
        return self.table.frame[str(self.table.roles.id)].iloc[self.spans.start].tolist()

    def with_columns(self, columns: pd.DataFrame) -> Changes:
        """They have a row for each of the matrix's, or for each series of a wide table. Underscores
        keep their names apart from the user's."""
        numbers, every = self.table.frame.index.to_numpy(), self._original.rows
        if cells_of := self._original.cells_of:
            numbers, _ = cells_of(numbers[self.spans.start], self.table.roles.learned[0])
        while self._original.positions.keys() & {*columns}:
            columns = columns.add_prefix("_")
        cells = {str(name): x.set_axis(numbers - every.min()) for name, x in columns.items()}
        return Changes(np.arange(every.min(), every.max() + 1), [cells], False, numbers[:0])
