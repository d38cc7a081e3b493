"""A private table, array or text. The stand-in is a table too, drawn from a noisy copula."""

import dataclasses
import math
from collections.abc import Iterator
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
    Field,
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
from seqwgan.data.private.copula import (
    STATIC,
    Marginal,
    draw_table,
    measure_changes,
    measure_copula,
)
from seqwgan.data.private.levels import check_declared, lost_labels, positions_in
from seqwgan.data.private.numbers import draw_numbers, measure_number
from seqwgan.data.private.protocol import Statistics
from seqwgan.data.profile.asked_kinds import kinds_asked
from seqwgan.data.read import Source, Table, as_level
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
        self._spans = table.spans._replace(
            owner=np.unique(table.spans.owner, return_inverse=True)[1]
        )
        self._rows, self.entities = Rows(self._spans), self._spans.entities
        self.unit = f"all rows with one {quoted(roles.id)}" if roles.id else "one sequence"
        self.unit = "one file" if table.source.path.is_dir() else self.unit
        self._cells = {
            name: Cells(table.frame[name], config.data, are_tokens=bool(table.tokens))
            for name in (*roles.time, *roles.learned)
        }
        self._labels = None
        if config.model.conditional and roles.label:
            self._labels = Cells(table.frame[roles.label], config.data).texts()[self._spans.start]
        elif config.model.conditional and table.classes:
            self._labels = np.array([as_level(name) for name in table.classes], object)[
                self._spans.label
            ]
        self._label = roles.label or "label"
        check_declared(config, [*self._cells, *[self._label] * (self._labels is not None)])
        self._asked = kinds_asked(table.source, config.data.kinds or (), roles.learned)
        hashes = pd.util.hash_pandas_object(table.frame[list(self._cells)], index=False).to_numpy()
        self.fingerprint = fingerprint(
            hashes, *self._spans, np.array(str(self._labels is None or self._labels.tolist()))
        )

    def measure(self, allowance: Allowance, count: int) -> Statistics:
        rows, roles, declared = self._rows, self._table.roles, self._config.privacy.public or {}
        # An entity's rows count for as much as one, so evenly spaced ones serve as well as all.
        order = np.argsort(rows.entity, kind="stable")
        sizes, nth = np.bincount(rows.entity), np.empty(len(order), np.intp)
        nth[order] = np.arange(len(order)) - np.repeat(sizes.cumsum() - sizes, sizes)
        is_used = nth % np.ceil(sizes / MAX_KEYS)[rows.entity] == 0
        voters, owners = np.where(is_used, rows.entity, -1), self._spans.owner

        weights = [
            0.6,
            0.3 * (self._labels is not None),
            2 * len(roles.time),
            0.2 * len(roles.learned) + 0.4,
        ]
        for_length, for_label, for_time, for_copula, *parts = allowance.parts(
            [*weights, *[1] * len(roles.learned)]
        )
        lengths = self._spans.length.astype(float).clip(max=MAX_STEPS)
        length = measure_number(lengths, owners, None, [1.0], for_length, is_whole=True)
        length |= {key: np.clip(length[key], 1, MAX_STEPS).tolist() for key in ("lows", "highs")}
        noisy: Statistics = {
            "count": count,
            "length": length | STATIC,
            "noise": parts[0].noise,
            "label": None,
            "time": None,
        }
        if self._labels is not None:
            noisy["label"] = (
                measure_field(self._labels, owners, LABEL, declared.get(self._label), for_label)
                | STATIC
            )
        for name in roles.time:
            noisy["time"] = measure_time(
                self._cells[name], rows, voters, declared.get(name), for_time
            )

        order, fields = self._in_time_order(noisy)[0], {}
        is_later = (rows.step > 0) & is_used
        for name, part in zip(roles.learned, parts, strict=True):
            cells, for_changes = self._cells[name], part.part(0.12)
            reading = cells.reading(voters, part, self._asked.get(name), declared.get(name))
            field = measure_field(
                cells.read(reading)[is_used],
                rows.entity[is_used],
                reading,
                declared.get(name),
                part,
                self._table.tokens,
            )
            x = self._values(name, field)[order]
            fields[name] = field | measure_changes(
                x[is_later], np.roll(x, 1)[is_later], rows.entity[is_later], for_changes
            )
        noisy["fields"] = {name: field for name, field in fields.items() if not is_empty(field)}
        if not noisy["fields"]:
            raise UserError(
                "No column has values that enough entities share to show through the noise. "
                "Declare ranges and levels in privacy.public, or raise privacy.epsilon."
            )
        x = self._matrix(noisy)
        earlier = np.where(rows.step[:, None] > 0, np.roll(x, 1, 0), np.nan)
        parts_of_rows = x[is_used], earlier[is_used], rows.entity[is_used]
        return noisy | {"copula": measure_copula(*parts_of_rows, _marginals(noisy), for_copula)}

    def stand_in(self, noisy: Statistics, like: DatasetSpec | None) -> Sequences:
        count = noisy["count"]
        rows = count * draw_numbers(noisy["length"], 1000).mean()
        copies = max(min(math.ceil(_MIN_STAND_INS / count), int(_MAX_COPIED_ROWS / rows)), 1)
        x, spans = draw_table(_marginals(noisy), noisy["copula"], copies * count)
        if time := noisy["time"]:
            k = 1 + (noisy["label"] is not None)
            x[:, k], x[:, k + 1] = within_the_period(x[:, k], x[:, k + 1], time, Rows(spans))
        data = self._prepared(self._as_table(noisy, x, spans), like)
        declared, columns = self._config.privacy.public or {}, []
        for column in data.spec.columns:
            if column.kind == "start" and data.ticks is not None:
                column = dataclasses.replace(column, low=float(data.ticks.min()), positive=False)
            if (
                column.kind == "number"
                and len(ends := declared.get(column.name, [])) == 2
                and not column.discrete
            ):
                low, high = max(ends[0], column.lowest), min(ends[1], column.highest)
                column = dataclasses.replace(
                    column, low=float(low), high=float(high), positive=False
                )
            columns.append(column)
        timeline = data.spec.schema.timeline
        if timeline and data.ticks is not None:
            timeline = dataclasses.replace(timeline, last=float(data.ticks.max()))
        schema = dataclasses.replace(data.spec.schema, columns=columns, timeline=timeline)
        weight = data.spec.weight * copies
        spec = dataclasses.replace(
            data.spec, schema=schema, entities=count, weight=weight, noisy=noisy, fingerprint=""
        )
        return dataclasses.replace(data, spec=spec, notes=list(self._notes(noisy, schema.header)))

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
        x = to_matrix(schema, table)
        for column, cells, first in zip(
            schema.columns, x.T, stand_in.values[0].tolist(), strict=True
        ):
            if column.kind == "gap":
                cells[table.spans.start] = first
            if not (column.blanks or column.is_category):
                cells[np.isnan(cells)] = column.mean
            if not column.is_category:  # the networks have no use for what they cannot draw
                reach = column.greatest - column.least
                cells[:] = cells.clip(
                    max(column.lowest, column.least - reach),
                    min(column.highest, column.greatest + reach),
                )
            elif not column.blanks:
                cells[np.isnan(cells)] = column.pooled
        spans = (
            table.spans._replace(
                label=positions_in(spec.classes, np.array(table.classes))[table.spans.label]
            )
            if spec.classes
            else table.spans
        )
        spans = windows(
            spans.select(spans.label >= 0), self._config.data.window, self._config.data.stride
        )
        spans = spans._replace(length=spans.length.clip(max=spec.steps))
        return Sequences.of(
            torch.from_numpy(np.ascontiguousarray(x)), spans, spec, ticks_of(schema, table)
        )

    def for_judges(self, spec: DatasetSpec) -> Sequences:
        assert spec.noisy is not None
        data = self._prepared(self._real_table(spec.noisy), spec)
        return dataclasses.replace(
            data, spec=dataclasses.replace(data.spec, fingerprint=self.fingerprint)
        )

    def _prepared(self, table: Table, like: DatasetSpec | None) -> Sequences:
        how, longest = self._config.data, int(table.spans.length.max())
        kinds = [
            f"{name}:{kind}" for name, kind in self._asked.items() if name in table.roles.learned
        ]
        how = dataclasses.replace(
            how, confidential=False, kinds=kinds, window=how.window and min(how.window, longest)
        )
        return prepare(table, how, self._source, labelled=self._labels is not None, stored=like)

    def _in_time_order(self, noisy: Statistics) -> tuple[Indices, Floats | None]:
        if (time := noisy["time"]) is None:
            return np.arange(len(self._rows.span)), None
        return in_time_order(self._cells[self._table.roles.time[0]], time, self._rows)

    def _values(self, name: str, field: Field) -> Floats:
        return as_values(self._cells[name].read(field["reading"]), field)

    def _matrix(self, noisy: Statistics) -> Floats:
        rows, (order, times) = self._rows, self._in_time_order(noisy)
        columns = [self._spans.length[rows.span].astype(float)]
        if self._labels is not None:
            columns.append(as_values(self._labels, noisy["label"])[rows.span])
        if times is not None:
            gaps = np.where(rows.step > 0, times - np.roll(times, 1), np.nan)
            columns += [times[rows.starts][rows.span], gaps]
        return np.stack(
            columns + [self._values(*each)[order] for each in noisy["fields"].items()], 1
        )

    def _real_table(self, noisy: Statistics) -> Table:
        """Without the series whose label or time cannot be told."""
        x, spans = self._matrix(noisy), self._spans
        told = 1 + (noisy["label"] is not None) + (noisy["time"] is not None)
        spans = spans.select(np.flatnonzero(~np.isnan(x[spans.start, :told]).any(1)))
        return self._as_table(noisy, x[Rows(spans).index], spans.packed())

    def _as_table(self, noisy: Statistics, x: Floats, spans: Spans) -> Table:
        """With the real table's names, in its order."""
        given, rows, rest = self._table, Rows(spans), iter(x.T[1:])
        roles = dataclasses.replace(given.roles, learned=list(noisy["fields"]), label=None)
        cells: dict[str, Any] = {roles.id: pd.Series(rows.span).astype(str)} if roles.id else {}
        classes, times = [], None
        if label := noisy["label"]:
            classes, codes = label["levels"], next(rest)
            spans = spans._replace(label=codes[spans.start].astype(np.intp))
            if given.roles.label:
                roles.label, cells[self._label] = (
                    self._label,
                    pd.Series(typed_classes(classes))
                    .take(codes.astype(int))
                    .reset_index(drop=True),
                )
        if time := noisy["time"]:
            starts, gaps = next(rest), np.nan_to_num(next(rest))
            elapsed = pd.Series(gaps * (rows.step > 0)).groupby(rows.span).cumsum().to_numpy()
            times, cells[roles.time[0]] = as_times(starts + elapsed, time)
        cells |= {name: as_cells(next(rest), field) for name, field in noisy["fields"].items()}
        frame = pd.DataFrame(
            {name: cells[name] for name in sorted(cells, key=[*given.frame, *cells].index)}
        )
        numbers = {name: frame[name] for name in roles.learned if frame[name].dtype.kind in "iufb"}
        source = Source(
            Path("The table"),
            self._config.data,
            frame,
            names=given.source.names,
            sample_rate=given.source.sample_rate,
        )
        return Table(source, frame, numbers, roles, times, spans, classes, tokens=given.tokens)


def _marginals(noisy: Statistics) -> list[Marginal]:
    times = [noisy["time"]["start"], noisy["time"]["gap"]] if noisy["time"] else []
    return [noisy["length"], *filter(None, [noisy["label"]]), *times, *noisy["fields"].values()]
