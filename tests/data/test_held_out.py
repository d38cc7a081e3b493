"""Held-out rows change nothing that is measured, and so nothing in an export."""

import functools

import numpy as np
import pandas as pd
import pytest
import torch
from torch.utils import _pytree as pytree

import seqwgan
from seqwgan._config.presets import load_config
from seqwgan.data.inputs import InMemory
from seqwgan.data.loading import load_data
from seqwgan.data.profile import Profile
from seqwgan.models.autoregressive.batches import take
from tests.own_code import fit

ROLES = {"id_column": "who", "time_column": "when"}


def visits():
    rng, who = np.random.default_rng(0), np.arange(40).repeat(8)
    days = rng.integers(0, 300, 40)[who] + rng.integers(1, 30, (40, 8)).cumsum(1).ravel()
    low, when = rng.normal(80, 9, 320).round(1), pd.Timestamp("2020") + pd.to_timedelta(days, "D")
    cells = {"who": who, "when": when, "age": rng.integers(20, 90, 40)[who], "low": low}
    cells |= {"high": (low + rng.exponential(5, 320)).round(1), "ward": rng.choice([*"abc"], 320)}
    cells |= {"doses": rng.integers(0, 3, (40, 8)).cumsum(1).ravel()}
    return pd.DataFrame(cells | {"left": when + pd.to_timedelta(rng.integers(0, 2, 320), "D")})


def hours():
    rng, when = np.random.default_rng(0), pd.date_range("2020", periods=1500, freq="6h")
    low = (80 + 9 * np.sin(when.day_of_year / 58) + rng.normal(size=1500)).round(1)
    cells = {"who": 0, "when": when, "low": low, "high": (low + rng.exponential(5, 1500)).round(1)}
    return pd.DataFrame(cells | {"ward": rng.choice([*"abc"], 1500)})


def loaded(data, **keys):
    is_frame = isinstance(data, pd.DataFrame)
    config = load_config("file", {"data": ROLES | keys | {"path": None if is_frame else data}})
    return load_data(config, InMemory(data) if is_frame else None)


def measured(data):
    profile = Profile(data.learnable())
    figures = profile.codecs(is_whole=data.is_split_by_time is False), profile.spreads()
    return data.spec.schema, data.spec.groups, figures, profile.quantiles().tolist()


def load(make, frame, is_file):
    if is_file:
        frame.to_csv("data.csv", index=False)
    window = 8 if make is hours else None
    return loaded("data.csv" if is_file else frame, window=window, confidential=True)


@functools.cache
def unchanged(make, is_file):
    return (data := load(make, make(), is_file)), measured(data)


@pytest.mark.parametrize("is_file", [False, True])
@pytest.mark.parametrize(
    ("make", "name", "value"),
    [
        *((make, "low", x) for make in (visits, hours) for x in (80.123, -5.0, 1e6, np.nan)),
        *((make, "ward", x) for make in (visits, hours) for x in ("new", None)),
        (visits, "age", 7),
        (visits, "doses", 0),
        (visits, "left", pd.Timestamp("1999-01-01")),
    ],
)
def test_a_held_out_cell_changes_nothing_that_is_measured(make, name, value, is_file):
    (before, figures), frame = unchanged(make, is_file), make()
    frame.loc[int(before.held_out.starts[0]) + 5, name] = value
    assert measured(load(make, frame, is_file)) == figures
    if not is_file:  # the same cell does matter in the training part
        frame.loc[int(before.starts[0]) + 5, name] = value
        assert measured(load(make, frame, is_file)) != figures


@pytest.mark.parametrize("value", [2.5, None])
def test_a_held_out_cell_does_not_change_the_type_of_a_file_s_column(value):
    (frame := visits()).to_csv("data.csv", index=False)
    before, frame = loaded("data.csv"), frame.astype({"doses": object})
    frame.loc[int(before.held_out.starts[0]) + 5, "doses"] = value
    frame.to_csv("data.csv", index=False)
    assert measured(loaded("data.csv")) == measured(before)


@pytest.mark.broad
@pytest.mark.parametrize("kind", ["autoregressive", "direct"])
def test_the_export_is_the_same(kind):
    frame, exports = visits(), []
    changed, rows = frame.copy(), loaded(frame).held_out.covered()
    changed.loc[rows, ["age", "low", "ward"]] = 7, -0.123, "new"
    for k, each in enumerate((frame, changed)):
        seqwgan.export(
            fit(each, {"model.generator.kind": kind}, run_dir=f"run{k}", **ROLES), f"{k}.pt"
        )
        exports.append(
            pytree.tree_map_only(torch.Tensor, torch.Tensor.tolist, torch.load(f"{k}.pt"))
        )
        del exports[-1]["state"]["normal"]  # the scale of anomaly scores is tuned on them
    assert exports[0] == exports[1]


def test_a_history_may_hold_what_only_held_out_rows_have():
    frame = hours().iloc[:400].copy()
    frame.loc[[390, 399], "low"], frame.loc[395, "ward"] = np.nan, None
    sampler = fit(frame, window=8, **ROLES)
    assert not any(column.blanks for column in sampler._spec.columns)
    histories = frame[-12:], frame[-12:].ffill()
    found, filled = (sampler.sample(5, history=each, seed=0).x for each in histories)
    np.testing.assert_array_equal(found, filled)


@pytest.mark.broad
def test_a_forecast_goes_on_from_a_value_that_only_held_out_rows_have():
    frame = hours()[:500].assign(price=[10.0] * 470 + [12.5] * 30, late=[np.nan] * 470 + [1.0] * 30)
    notes = " ".join(loaded(frame, window=8).notes)
    assert "Only held-out rows vary in 'price', 'late'" in notes
    futures = fit(frame, window=8, **ROLES).sample(500, history=frame, length=3, seed=0).to_frame()
    assert (futures["price"] == 12.5).mean() > 0.9
    assert futures["price"].between(11.25, 12.5).all()


def test_a_level_that_comes_back_in_held_out_rows_names_no_series():
    frame = hours()[:500].drop(columns="who").assign(ward=["a"] * 200 + ["b"] * 270 + ["a"] * 30)
    assert loaded(frame, window=8, id_column=None).spec.columns[2].levels == ["a", "b"]


def test_a_held_out_cell_that_is_no_date_is_named():
    frame = visits()
    frame["left"], row = frame["left"].astype(str), int(loaded(frame).held_out.starts[0])
    frame.loc[row, "left"] = "pending"
    with pytest.raises(ValueError, match="'pending' is not a date"):
        loaded(frame)


def test_a_held_out_sequence_may_be_longer_than_all_that_train():
    config = load_config("file", {"data.confidential": False})
    lengths = np.r_[10, 10, 40, np.arange(97) % 13 + 8]
    data = load_data(
        config, InMemory(np.random.default_rng(0).normal(size=(100, 40, 1)), None, lengths)
    )
    assert (data.spec.steps, data.spec.has_even_batches) == (20, True)
    longest = data.held_out.lengths.argmax()[None]
    assert data.held_out.take(longest).x.shape[1] == 40
    for most, rows in ((64, 40), (30, 30)):
        segments = take(data.held_out, longest, None, most)
        assert segments.x.shape[1] == int(segments.live) == rows
