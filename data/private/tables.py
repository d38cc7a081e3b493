"""A private table, array or text. The stand-in is a table too, drawn from a noisy copula."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from seqwgan._config.schema import Config
from seqwgan._errors import UserError, listed, quoted
from seqwgan._privacy.allowance import MAX_KEYS, Allowance
from seqwgan.data.preparing import MAX_STEPS, prepare
from seqwgan.data.private.cells import Cells
from seqwgan.data.private.columns import (
    LABEL,
    as_cells,
    as_times,
    as_values,
    in_time_order,
    is_empty,
    measure_field,
    measure_time,
    share_of_other,
    within_the_period,
)
from seqwgan.data.private.copula import STATIC, draw_table, measure_changes, measure_copula
from seqwgan.data.private.levels import check_declared, lost_labels, positions_in
from seqwgan.data.private.numbers import Marginal, clipped, draw_numbers, measure_number
from seqwgan.data.private.protocol import Statistics
from seqwgan.data.profile.asked_kinds import kinds_asked
from seqwgan.data.read import Source, Table, as_level
from seqwgan.data.schema import Column
from seqwgan.data.schema.frames import ticks_of, to_matrix
from seqwgan.data.sequences import Sequences, fingerprint
from seqwgan.data.spans import Floats, Indices, Rows, Spans, typed_classes, windows
from seqwgan.data.spec import DatasetSpec

_MIN_STAND_INS, _MAX_COPIED_ROWS = 3000, 500_000
_USEFUL = 100  # entities, in units of a column's noise


class PrivateTable:
    """Its matrix has a series' length, then its label, first time and gaps if it has those, and
    then the other columns. A level is its position."""

    def __init__(self, config: Config, table: Table, source: str) -> None:
        self._config, self._table, self._source, roles = config, table, source, table.roles
        owners = np.unique(table.spans.owner, return_inverse=True)[1]
        self._spans, self._public = table.spans._replace(owner=owners), config.privacy.public or {}
        self._rows, self.entities = Rows(self._spans), self._spans.entities
        self.unit = f"all rows with one {quoted(roles.id)}" if roles.id else "one sequence"
        self.unit = "one file" if table.source.path.is_dir() else self.unit
        names = [*roles.time, *roles.learned]
        self._cells = {name: Cells(table.frame[name], config.data, table.tokens) for name in names}
        self._labels = None
        if config.model.conditional and roles.label:
            self._labels = Cells(table.frame[roles.label], config.data).texts()[self._spans.start]
        elif config.model.conditional and table.classes:
            self._labels = np.array([*map(as_level, table.classes)], object)[self._spans.label]
        self._label = roles.label or "label"
        check_declared(config, [*names, *[self._label] * (self._labels is not None)])
        self._asked = kinds_asked(table.source, config.data.kinds or (), roles.learned)
        hashes = pd.util.hash_pandas_object(table.frame[list(self._cells)], index=False).to_numpy()
        labels = np.array(str(self._labels is None or self._labels.tolist()))
        self.fingerprint = fingerprint(hashes, *self._spans, labels)

    def measure(self, allowance: Allowance, count: int) -> Statistics:
        rows, roles, public = self._rows, self._table.roles, self._public
        # An entity's rows count for as much as one, so evenly spaced ones serve as well as all.
        nth = pd.Series(rows.entity).groupby(rows.entity).cumcount().to_numpy()
        is_used = nth % np.ceil(np.bincount(rows.entity) / MAX_KEYS)[rows.entity] == 0
        voters, owners = np.where(is_used, rows.entity, -1), self._spans.owner

        width, has_labels = len(roles.learned), self._labels is not None
        weights = [0.6, 0.3 * has_labels, 2 * len(roles.time), 0.2 * width + 0.4, *[1] * width]
        for_length, for_label, for_time, for_copula, *parts = allowance.parts(weights)
        lengths = self._spans.length.astype(float).clip(max=MAX_STEPS)
        length = clipped(measure_number(lengths, owners, None, (), for_length), 1, MAX_STEPS)
        noisy: Statistics = {"count": count, "length": length | STATIC, "noise": parts[0].noise}
        noisy["label"] = noisy["time"] = None
        if self._labels is not None:
            label = measure_field(self._labels, owners, LABEL, public.get(self._label), for_label)
            noisy["label"] = label | STATIC
        for name in roles.time:
            cells = self._cells[name]
            noisy["time"] = measure_time(cells, rows, voters, public.get(name), for_time)

        order, entity, fields = self._in_time_order(noisy)[0], rows.entity[is_used], {}
        for name, part in zip(roles.learned, parts, strict=True):
            cells, declared, for_changes = self._cells[name], public.get(name), part.part(0.12)
            reading = cells.reading(voters, part, self._asked.get(name), declared)
            read = cells.read(reading)
            field = measure_field(read[is_used], entity, reading, declared, part, cells.tokens)
            x, is_later = as_values(read, field)[order], is_used & (rows.step > 0)
            fields[name] = field | measure_changes(x, is_later, rows, for_changes)
        noisy["fields"] = {name: field for name, field in fields.items() if not is_empty(field)}
        if not noisy["fields"]:
            raise UserError(
                "No column has values that enough entities share to show through the noise. "
                "Declare ranges and levels in privacy.public, or raise privacy.epsilon."
            )
        x = self._matrix(noisy)
        earlier = np.where(rows.step[:, None] > 0, np.roll(x, 1, 0), np.nan)
        pairs = np.stack((x[is_used], earlier[is_used]))
        return noisy | {"copula": measure_copula(pairs, entity, _marginals(noisy), for_copula)}

    def stand_in(self, noisy: Statistics, like: DatasetSpec | None) -> Sequences:
        count = noisy["count"]
        rows = count * draw_numbers(noisy["length"], 1000).mean()
        copies = max(min(math.ceil(_MIN_STAND_INS / count), int(_MAX_COPIED_ROWS / rows)), 1)
        x, spans = draw_table(_marginals(noisy), noisy["copula"], copies * count)
        if time := noisy["time"]:
            k = 1 + (noisy["label"] is not None)
            x[:, k : k + 2] = within_the_period(x[:, k : k + 2], time, Rows(spans))
        data = self._prepared(self._as_table(noisy, x, spans), like)
        schema, ticks = data.spec.schema, data.ticks
        schema = replace(schema, columns=[self._bounded(each, ticks) for each in schema.columns])
        if schema.timeline and ticks is not None:
            schema = replace(schema, timeline=replace(schema.timeline, last=float(ticks.max())))
        spec = replace(data.spec, schema=schema, entities=count, noisy=noisy, fingerprint="")
        spec = replace(spec, weight=spec.weight * copies)
        return replace(data, spec=spec, notes=list(self._notes(noisy, schema.header)))

    def _bounded(self, column: Column, ticks: Floats | None) -> Column:
        """By its declared range. A start is bounded by the first time."""
        if column.kind == "start" and ticks is not None:
            return replace(column, low=float(ticks.min()), positive=False)
        ends = self._public.get(column.name, [])
        if column.kind != "number" or len(ends) != 2 or column.discrete:
            return column
        low, high = max(ends[0], column.lowest), min(ends[1], column.highest)
        return replace(column, low=float(low), high=float(high), positive=False)

    def _notes(self, noisy: Statistics, kept: list[str]) -> Iterator[str]:
        """They come from the noisy statistics too, since they are logged."""
        roles, count = self._table.roles, noisy["count"]
        yield f"The guarantee is for {self.unit}."
        if roles.time and not self._config.data.time_column:
            yield f"Column {quoted(roles.time[0])} is taken as the time."
        if lost := [name for name in roles.learned if name not in kept]:
            yield (
                f"Left out: {listed(lost)}, in which too few entities share a value. To keep a "
                "column, declare its levels or its range in privacy.public."
            )
        if noisy["label"]:
            yield from lost_labels(sum(noisy["label"]["weights"]) / count)
        for name, field in noisy["fields"].items():
            if field.get("is_declared") and share_of_other(field) > 0.5:
                yield f"Warning: most of {quoted(name)} has none of its levels in privacy.public."
        if count < _USEFUL * noisy["noise"]:
            yield (
                f"Warning: about {count:,} entities are few for {len(self._cells)} column(s) at "
                "this privacy.epsilon, so samples will be rough, and lack rare values. Fewer "
                "columns, or ranges and levels in privacy.public, would help."
            )

    def real(self, stand_in: Sequences) -> Sequences:
        spec = stand_in.spec
        assert spec.noisy is not None
        table, schema = self._real_table(spec.noisy), spec.schema
        x, spans, how = to_matrix(schema, table), table.spans, self._config.data
        for position, (column, cells) in enumerate(zip(schema.columns, x.T, strict=True)):
            if column.kind == "gap":
                cells[spans.start] = float(stand_in.values[0, position])
            if not column.blanks:
                cells[np.isnan(cells)] = column.pooled if column.is_category else column.mean
            if not column.is_category:  # the networks have no use for what they cannot draw
                low, high = 2 * column.least - column.greatest, 2 * column.greatest - column.least
                cells[:] = cells.clip(max(column.lowest, low), min(column.highest, high))
        if spec.classes:
            labels = positions_in(spec.classes, np.array(table.classes))[spans.label]
            spans = spans._replace(label=labels).select(labels >= 0)
        spans = windows(spans, how.window, how.stride)
        spans = spans._replace(length=spans.length.clip(max=spec.steps))
        values = torch.from_numpy(np.ascontiguousarray(x))
        return Sequences.of(values, spans, spec, ticks_of(schema, table))

    def for_judges(self, spec: DatasetSpec) -> Sequences:
        assert spec.noisy is not None
        return self._prepared(self._real_table(spec.noisy), spec)

    def _prepared(self, table: Table, like: DatasetSpec | None) -> Sequences:
        how, learned = self._config.data, table.roles.learned
        kinds = [f"{name}:{kind}" for name, kind in self._asked.items() if name in learned]
        window = how.window and min(how.window, int(table.spans.length.max()))
        how = replace(how, confidential=False, kinds=kinds, window=window)
        return prepare(table, how, self._source, labelled=self._labels is not None, stored=like)

    def _in_time_order(self, noisy: Statistics) -> tuple[Indices, Floats | None]:
        if (time := noisy["time"]) is None:
            return np.arange(len(self._rows.span)), None
        return in_time_order(self._cells[self._table.roles.time[0]], time, self._rows)

    def _matrix(self, noisy: Statistics) -> Floats:
        rows, (order, times) = self._rows, self._in_time_order(noisy)
        columns = [self._spans.length[rows.span].astype(float)]
        if self._labels is not None:
            columns.append(as_values(self._labels, noisy["label"])[rows.span])
        if times is not None:
            gaps = np.where(rows.step > 0, times - np.roll(times, 1), np.nan)
            columns += [times[rows.starts][rows.span], gaps]
        for name, field in noisy["fields"].items():
            columns.append(as_values(self._cells[name].read(field["reading"]), field)[order])
        return np.stack(columns, 1)

    def _real_table(self, noisy: Statistics) -> Table:
        """Without the series whose label or time cannot be told."""
        x, spans = self._matrix(noisy), self._spans
        told = 1 + (noisy["label"] is not None) + (noisy["time"] is not None)
        spans = spans.select(np.flatnonzero(~np.isnan(x[spans.start, :told]).any(1)))
        return self._as_table(noisy, x[Rows(spans).index], spans.packed())

    def _as_table(self, noisy: Statistics, x: Floats, spans: Spans) -> Table:
        """With the real table's names, in its order."""
        given, rows, rest = self._table, Rows(spans), iter(x.T[1:])
        roles = replace(given.roles, learned=list(noisy["fields"]), label=None)
        cells: dict[str, Any] = {roles.id: pd.Series(rows.span).astype(str)} if roles.id else {}
        classes, times = [], None
        if label := noisy["label"]:
            classes, codes = label["levels"], next(rest)
            spans = spans._replace(label=codes[spans.start].astype(np.intp))
            if given.roles.label:
                roles.label = self._label
                cells[self._label] = pd.Series(typed_classes(classes)).array.take(codes.astype(int))
        if time := noisy["time"]:
            starts, gaps = next(rest), np.nan_to_num(next(rest))
            elapsed = pd.Series(gaps * (rows.step > 0)).groupby(rows.span).cumsum().to_numpy()
            times, cells[roles.time[0]] = as_times(starts + elapsed, time)
        cells |= {name: as_cells(next(rest), field) for name, field in noisy["fields"].items()}
        frame = pd.DataFrame(cells)[sorted(cells, key=[*given.frame, *cells].index)]
        numbers = {name: frame[name] for name in roles.learned if frame[name].dtype.kind in "iufb"}
        source = Source(Path("The table"), self._config.data, frame)
        source.names, source.sample_rate = given.source.names, given.source.sample_rate
        return Table(source, frame, numbers, roles, times, spans, classes, tokens=given.tokens)


def _marginals(noisy: Statistics) -> list[Marginal]:
    times = [noisy["time"]["start"], noisy["time"]["gap"]] if noisy["time"] else []
    return [noisy["length"], *filter(None, [noisy["label"]]), *times, *noisy["fields"].values()]
