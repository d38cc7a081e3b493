"""Small matrices with known columns and rules."""

import numpy as np

from seqwgan.data.profile import Policy
from seqwgan.data.profile.table import described
from seqwgan.data.rules import groups_of, rules_of
from seqwgan.data.schema import Column, Schema
from seqwgan.data.spans import Rows, Spans
from tests.data.settings import data_config


def spans_of(lengths, starts=None):
    lengths = np.asarray(lengths)
    starts = lengths.cumsum() - lengths if starts is None else starts
    return Spans(starts, lengths, np.zeros_like(lengths), np.arange(len(lengths)))


def schema_of(values, spans, columns, ignored=()):
    """A name stands for a column of numbers."""
    columns = [Column(each) if isinstance(each, str) else each for each in columns]
    how = data_config(ignore_rules=list(ignored))
    return described(Schema(columns), values[Rows(spans).index], Policy(spans.packed()), how)


def breaks(schema, values, spans):
    """Each rule, and how many rows break it."""
    rows = Rows(spans)
    return [
        (rule, int(group.broken(rule, list(values[rows.index][:, rule.columns].T), rows).sum()))
        for group, rule in rules_of(schema)
    ]


def key_of(schema, rule):
    return _group_of(schema, rule).key(rule)


def text_of(schema, rule):
    return _group_of(schema, rule).text(rule)


def _group_of(schema, rule):
    return next(group for group in groups_of(schema) if rule.kind in group.texts)


def all_rules(schema):
    return [rule for _, rule in rules_of(schema)]


def find(cells, lengths=None):
    values = np.stack([np.asarray(column, float).ravel() for column in cells.values()], 1)
    return schema_of(values, spans_of(lengths or [len(values)]), list(cells))


def clinic(seed, entities=60, steps=8):
    """Returns the matrix, its spans and its columns. Every kind of rule holds in it."""
    rng, shape = np.random.default_rng(seed), (entities, steps)

    def static(values):
        return np.repeat(values[:, None], steps, 1)

    def with_blanks(values):
        return np.where(rng.random(shape) < 0.3, np.nan, values)

    gap = rng.integers(1, 30, shape)
    middle = (50 + rng.normal(0, 10, shape)).round(2)
    dose = rng.integers(0, 4, shape).cumsum(1) * 50
    score = np.minimum(rng.integers(0, 14, shape), 10)
    cells = {
        "age": static(rng.integers(20, 90, entities)),
        "low": middle - rng.integers(1, 300, shape) / 100,
        "middle": middle,
        "high": with_blanks(np.ceil(middle + rng.random(shape))),
        "copy": middle,
        "dose": with_blanks(dose),
        "budget": static(dose[:, -1] + rng.integers(0, 99, entities)),
        "left": -rng.exponential(1, shape).cumsum(1),
        "visit": static(rng.integers(0, 40, entities)) + np.arange(steps),
        "height": with_blanks(static(rng.normal(170, 9, entities).round(1))),
        "score": score,
        "part": np.floor(score * rng.random(shape) * 2) / 2,
        "level": rng.lognormal(0, 1, shape),
        "followed": static(gap[:, 1:].sum(1) + rng.integers(0, 20, entities)),
    }
    others = [rng.integers(0, 3, shape), gap]
    columns = [*cells, Column("ward", "category", levels=["a", "b", "c"]), Column("day", "gap")]
    values = np.stack([*cells.values(), *others], 2).reshape(entities * steps, -1)
    values[:, 1] = values[:, 1].round(2)
    return values, spans_of([steps] * entities), columns
