"""Exact linear relations: they are found, kept with their bounds, and not made up."""

import numpy as np
import pandas as pd
import pytest
import torch

from seqwgan.data.rules import Projection, rules_of
from tests.data.tables.matrices import breaks, find, spans_of
from tests.own_code import fit

ROWS = 400


def shares(rng, count=4):
    parts = rng.multinomial(1000, rng.dirichlet(np.ones(count), ROWS)) / 10
    return dict(zip("abcdefgh", parts.T, strict=False))


def rounded_shares(rng):
    return dict(zip("abc", (100 * rng.dirichlet(np.ones(3), ROWS)).round(1).T, strict=True))


def leads(rng):
    one, two = rng.normal(0, 0.4, (2, ROWS))
    cells = {"I": one, "II": two, "III": two - one, "aVR": -(one + two) / 2, "aVL": one - two / 2}
    return {name: x.round(3) for name, x in cells.items()}


def degrees(rng):
    celsius = rng.normal(12, 9, ROWS).round(1)
    return {"wind": rng.normal(size=ROWS), "C": celsius, "F": (1.8 * celsius + 32).round(2)}


def whole_shares(rng):
    return dict(
        zip("abcd", rng.multinomial(100, rng.dirichlet([2] * 4, ROWS)).T * 1.0, strict=True)
    )


def mixed_decimals(rng):
    a, b, _ = 100 * rng.dirichlet([0.5] * 3, ROWS).T
    a, b = np.floor(a * 10) / 10, np.floor(b * 100) / 100
    return {"b": b, "c": (100 - a - b).round(2), "a": a}


def cost(rng):
    u, v = rng.gamma(1, 5, (2, ROWS)).round(2)
    return {"cost": (2 * u + 3 * v + 1).round(2), "u": u, "v": v}


def capacity(rng):
    used, held = np.floor(rng.dirichlet([0.5] * 3, ROWS)[:, :2] * [500, 250]).T / 10
    return {"used": used, "held": held, "free": (50 - used - 2 * held).round(1)}


def with_blanks(rng):
    cells = shares(rng, 3)
    return cells | {"a": np.where(rng.random(ROWS) < 0.2, np.nan, cells["a"])}


def texts(schema):
    return [group.text(rule) for group, rule in rules_of(schema) if rule.kind == "linear"]


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (shares, ["d = 100 - a - b - c"]),
        (rounded_shares, ["c = 100 - a - b"]),
        (leads, ["aVR = - I - 0.5 x III", "aVL = 0.5 x I - 0.5 x III"]),
        (degrees, ["F = 32 + 1.8 x C"]),
        (whole_shares, ["d = 100 - a - b - c"]),
        (mixed_decimals, ["b = 100 - c - a"]),
        (cost, ["cost = 1 + 2 x u + 3 x v"]),
        (capacity, ["free = 50 - used - 2 x held"]),
        (with_blanks, ["c = 100 - a - b"]),
    ],
)
def test_a_relation_is_found_and_any_output_comes_to_keep_it(make, expected):
    cells = make(rng := np.random.default_rng(0))
    schema, x = find(cells), np.stack([*cells.values()], 1)
    assert texts(schema) == expected
    np.testing.assert_allclose(Projection(schema)(torch.tensor(x[None]))[0], x, atol=1.1e-3)
    noisy = x + rng.normal(size=x.shape) * np.nanstd(x, 0)
    before = breaks(schema, noisy, spans_of([ROWS]))
    assert all(count for rule, count in before if rule.kind == "linear")
    kept = Projection(schema)(torch.tensor(noisy[None]))[0].numpy()
    assert not any(count for _, count in breaks(schema, kept, spans_of([ROWS])))
    assert not (kept[:, np.nanmin(x, 0) >= 0] < 0).any()


@pytest.mark.parametrize("seed", range(5))
def test_columns_that_are_only_close_to_a_relation_have_none(seed):
    rng = np.random.default_rng(seed)
    walks = rng.normal(size=(4, ROWS)).cumsum(1)
    near = walks[0] - 2 * walks[1] + rng.normal(0, 0.05, ROWS)
    cells = {name: x.round(2) for name, x in zip("abcde", [*walks, near], strict=True)}
    assert not texts(find(cells))
    cells = shares(rng)
    cells["a"][rng.integers(ROWS)] += 1
    assert not texts(find(cells))


@pytest.mark.parametrize("kind", ["autoregressive", "direct"])
def test_sampled_shares_add_up_and_none_is_negative(kind):
    frame = pd.DataFrame({"id": np.arange(ROWS) // 8} | shares(np.random.default_rng(0)))
    x = fit(frame, {"model.generator.kind": kind}).sample(200, seed=0).x
    np.testing.assert_allclose(x.sum(2), 100)
    assert x.min() >= 0
    assert x.std((0, 1)).min() > 5
