import dataclasses

import numpy as np
import pytest

from seqwgan._config.validation import build
from seqwgan.data.rules import ignoring
from seqwgan.data.schema import Schema
from tests.data.tables.matrices import (
    all_rules,
    breaks,
    clinic,
    find,
    key_of,
    schema_of,
    spans_of,
    text_of,
)

RELATIONS = ("fixed", "counter", "never_falls", "never_rises", "identical", "order", "elapsed")


def keys(schema, kinds=None):
    rules = [rule for rule in all_rules(schema) if kinds is None or rule.kind in kinds]
    return {key_of(schema, rule) for rule in rules}


def test_every_kind_of_rule_is_found_and_holds():
    values, spans, columns = clinic(0)
    schema = schema_of(values, spans, columns)
    assert keys(schema) >= {
        *("static:age", "whole:age", "decimals:middle", "values:score", "positive:level"),
        *("min:dose", "max:score", "fixed:height", "counter:visit", "never_falls:dose"),
        *("never_rises:left", "identical:middle:copy", "order:low:middle", "order:middle:high"),
        *("order:dose:budget", "order:part:score", "elapsed:followed"),
    }
    assert not any(count for _, count in breaks(schema, values, spans))
    (order,) = (rule for rule in all_rules(schema) if key_of(schema, rule) == "order:low:middle")
    assert text_of(schema, order) == ("low is at most middle")
    assert build(Schema, dataclasses.asdict(schema)) == schema


def test_every_rule_counts_the_rows_that_break_it():
    values, spans, columns = clinic(0)
    schema = schema_of(values, spans, columns)
    noise = np.random.default_rng(0).normal(0, 500, values.shape)
    assert all(count for _, count in breaks(schema, noise, spans))
    values[[3, 20], 1] = 1000
    counts = {key_of(schema, r): count for r, count in breaks(schema, values, spans)}
    assert counts["order:low:middle"] == 2


@pytest.mark.parametrize(("entities", "steps"), [(1, 12), (3, 5), (1, 500), (20, 10)])
def test_unrelated_walks_seldom_have_a_rule(entities, steps):
    rng, flukes = np.random.default_rng(0), 0
    for _ in range(50):
        walks = rng.normal(size=(6, entities, steps)).cumsum(2) + rng.normal(0, 5, (6, entities, 1))
        schema = find(dict(zip("abcdef", walks, strict=True)), [steps] * entities)
        flukes += bool(keys(schema, RELATIONS))
    assert flukes <= 2


@pytest.mark.parametrize(
    ("make", "decimals", "step"),
    [
        (lambda k: k, 0, 1),
        (lambda k: k * 50, 0, 50),
        (lambda k: k * 0.1, 1, 0.1),
        (lambda k: (k / 100).astype(np.float32), 2, 0.01),
        (lambda k: 32 + k * 0.18, 2, 0.18),
        (lambda k: k / 7, None, None),
        (lambda k: k * 1e-30, None, None),
    ],
)
def test_precision(make, decimals, step):
    (column,) = find({"v": make(np.random.default_rng(0).integers(1, 999, 200))}).columns
    assert (column.decimals, column.step) == (decimals, step)


def test_bounds_and_masses_are_round_or_shared():
    rng = np.random.default_rng(0)
    cells = {
        "rain": np.where(rng.random(2000) < 0.7, 0, rng.exponential(3, 2000)),
        "humidity": 100 * rng.beta(3, 1, 2000),
        "sight": np.minimum(rng.normal(9, 1, 2000), 9.5),
        "change": rng.normal(0, 30, 2000),
    }
    found = [(c.low, c.high, c.masses) for c in find(cells).columns]
    assert found == [(0, None, [0]), (0, 100, []), (0, 9.5, [9.5]), (None, None, [])]


def test_no_value_of_one_entity_is_kept():
    rng = np.random.default_rng(0)
    stage, level = rng.integers(1, 4, (50, 20)), rng.normal(0, 1, (50, 20))
    stage[7], level[7, ::2] = 7777, -7777
    values = np.stack((stage, level), 2).reshape(-1, 2)
    schema = schema_of(values, spans_of([20] * 50), ["stage", "level"])
    assert schema.columns[0].masses == [1, 2, 3]
    assert "7777" not in repr(schema)


def test_a_rule_that_is_turned_off_leaves_its_column_too():
    schema = schema_of(*clinic(0))
    relaxed = ignoring(schema, ["MAX:score", "static"])
    assert keys(schema) - keys(relaxed) == {
        *("max:score", "values:score", "static:age", "static:budget", "static:followed")
    }
    assert relaxed.columns[10].high is None
    assert not any(column.static for column in relaxed.columns)
