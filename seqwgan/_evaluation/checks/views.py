"""Sequences as an analyst would lay them out: a table of first rows, and one of all rows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from seqwgan._evaluation.reference import Reference
from seqwgan._evaluation.scores.features import MAX_LEVELS, Array, commonest
from seqwgan._evaluation.sets import SequenceSet
from seqwgan.data.schema import Column
from seqwgan.data.spans import ENOUGH_ENTITIES

FIRST_ROWS, ALL_ROWS = "first rows", "all rows"
LENGTH = "the number of rows"
MAX_COLUMNS, _MAX_TERMS, _MAX_ROWS, _MAX_CELLS = 256, 512, 50_000, 1 << 21
_RANKS = 128  # more would only be slower
_STRETCHES = 20  # into which long series are cut, where there are few entities


class Term(NamedTuple):
    """What stands for a column: its rank among the real values, or a flag."""

    column: int
    level: str | None = None  # whose flag it is
    code: float = 0  # of that level


class Table(NamedTuple):
    x: Array  # (R, terms), NaN for a blank
    groups: Array  # (R,) from 0. The rows of one group are not independent.

    @property
    def size(self) -> int:
        return int(self.groups.max()) + 1

    def varying(self) -> Array:
        """Which terms leave their usual value in enough groups for a test."""
        found = []
        for cells in self.x.T:
            usual = np.median(given) if len(given := cells[~np.isnan(cells)]) else 0
            found.append(np.count_nonzero(np.bincount(self.groups, np.abs(cells - usual) > 0)))
        return np.array(found) >= ENOUGH_ENTITIES


@dataclass(frozen=True)
class View:
    rows: str  # FIRST_ROWS or ALL_ROWS
    names: list[str]  # of the columns
    is_own: Array  # for each column: no other view says all that this one says of it
    terms: list[Term]
    tables: dict[str, Table]  # "real", and each other set
    by_entity: bool  # the real groups are entities, and not stretches of a few long series

    @property
    def columns(self) -> Array:
        """Of each term."""
        return np.array([term.column for term in self.terms])


def views_of(data: Reference, sets: Mapping[str, SequenceSet]) -> list[View]:
    """`sets` has the training sequences as "real". A view needs two columns that vary."""
    real = sets["real"]
    by_entity = real.owners is None or len(real.owners.unique()) >= ENOUGH_ENTITIES
    has_entities = by_entity and not data.is_windowed
    positions = [
        position
        for position, column in enumerate(data.schema.columns)
        if not column.withheld and (by_entity or not column.static)
    ][:MAX_COLUMNS]
    columns, wholes = [data.schema.columns[position] for position in positions], []
    if has_entities:
        columns.append(Column(LENGTH, static=True))
        wholes.append("lengths")
    if by_entity and all(each.labels is not None for each in sets.values()):
        name = next((column.name for column in data.schema.of_kind("label")), "label")
        columns.append(Column(name, "category", levels=data.training.spec.classes, static=True))
        wholes.append("labels")

    views, most = [], min(_MAX_ROWS, _MAX_CELLS // max(len(columns), 1))
    for rows in (FIRST_ROWS, ALL_ROWS)[not has_entities : 1 + (int(real.lengths.max()) > 1)]:
        raw = {}
        for name, each in sets.items():
            which, steps, groups = _chosen_rows(each, rows, most, by_entity=by_entity)
            parts = [getattr(each, whole).numpy()[which, None] for whole in wholes]
            cells = np.hstack([each.x.numpy()[which[:, None], steps[:, None], positions], *parts])
            cells[np.ix_(steps == 0, [column.kind == "gap" for column in columns])] = np.nan
            raw[name] = Table(cells.astype(np.float64), groups)
        terms = list(_terms(columns, raw["real"].x))
        known = [np.sort(cells[~np.isnan(cells)]) for cells in raw["real"].x.T]
        known = [each[:: 1 + len(each) // _RANKS].copy() for each in known]
        tables = {k: Table(_encoded(terms, t.x, known), t.groups) for k, t in raw.items()}
        kept = np.flatnonzero(tables["real"].varying())
        if len({terms[k].column for k in kept}) > 1:
            is_repeated = has_entities and rows == ALL_ROWS
            is_own = np.array([not (column.static and is_repeated) for column in columns])
            tables = {name: Table(each.x[:, kept], each.groups) for name, each in tables.items()}
            names = [column.name for column in columns]
            views.append(View(rows, names, is_own, [terms[k] for k in kept], tables, by_entity))
    return views


def _chosen_rows(
    sequences: SequenceSet, rows: str, most: int, *, by_entity: bool
) -> tuple[Array, Array, Array]:
    """Each row's sequence, step and group. A row that several windows hold comes once."""
    lengths = sequences.lengths.numpy() if rows == ALL_ROWS else np.ones(len(sequences), np.intp)
    ends = lengths.cumsum()
    places = np.random.default_rng(0).choice(ends[-1], min(ends[-1], most), replace=False)
    groups = which = ends.searchsorted(places, "right")
    steps = places - (ends - lengths)[which]
    if sequences.starts is not None and sequences.owners is not None:
        _, once = np.unique(sequences.starts.numpy()[which] + steps, return_index=True)
        which, steps = which[once], steps[once]
        groups = sequences.owners.numpy()[which]
        if not (by_entity or len(np.unique(groups)) >= ENOUGH_ENTITIES):
            groups = np.arange(len(which)) * _STRETCHES // len(which)
    return which, steps, np.unique(groups, return_inverse=True)[1]


def _terms(columns: list[Column], real: Array) -> Iterator[Term]:
    """A number with a few values may be a code, so it has flags as well as a rank."""
    with_levels = sum(column.is_category or column.discrete for column in columns)
    most = min(MAX_LEVELS, max((_MAX_TERMS - len(columns)) // max(with_levels, 1), 1))
    for k, column in enumerate(columns):
        if column.is_category:
            for code in commonest(real[:, k], 1 if len(column.levels) == 2 else most):
                yield Term(k, column.levels[int(code)], code)
        else:
            yield Term(k)
        if column.discrete and 2 < len(column.masses) <= most:
            yield from (Term(k, f"{mass:.12g}", mass) for mass in column.masses)


def _encoded(terms: list[Term], cells: Array, known: list[Array]) -> Array:
    """`known` has some of each column's real values, in order."""
    x = np.empty((len(cells), len(terms)), np.float32, order="F")
    for k, (column, level, code) in enumerate(terms):
        own, real = cells[:, column].copy(), known[column]
        if level is None:
            x[:, k] = real.searchsorted(own) + real.searchsorted(own, "right")
        else:
            x[:, k] = np.isclose(own, code, 1e-6, 0)
        x[np.isnan(own), k] = np.nan
    return x
