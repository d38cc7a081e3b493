"""Splitting, windows, scaling and lengths."""

import random
from dataclasses import replace

import numpy as np
import pytest
import torch

from seqwgan._config.presets import load_config
from seqwgan._errors import DataError
from seqwgan._padding import zero_padded
from seqwgan.data.inputs import InMemory
from seqwgan.data.loading import load_data
from seqwgan.data.profile import Profile
from seqwgan.data.schema import Schema
from seqwgan.data.sines import sines
from seqwgan.data.spans import Spans, split, windows
from seqwgan.data.standardising import standardised
from seqwgan.models.direct import DirectFamily
from seqwgan.models.direct.scaling import Scaling


def spans_of(lengths, labels=None, owners=None):
    lengths, count = np.array(lengths), len(lengths)
    labels, owners = np.array(labels or [0] * count), np.array(owners or range(count))
    return Spans(lengths.cumsum() - lengths, lengths, labels, owners)


def prepared(values, lengths, window=None, stride=1, holdout=0, labels=None, ignored=("all",)):
    values = np.array(values, float).reshape(sum(lengths), -1)
    x = np.zeros((len(lengths), max(lengths), values.shape[1]))
    x[np.arange(max(lengths)) < np.array(lengths)[:, None]] = values
    keys = {"window": window, "stride": stride, "holdout": holdout, "ignore_rules": ignored}
    return load_data(load_config("file", {"data": keys}), InMemory(x, labels, lengths))


def direct(data):
    config = load_config("file", {"model.generator.calibrated": False})
    return DirectFamily(config, data.spec, DirectFamily.measure(config, Profile(data)))


def scaling_of(data):
    return Scaling(data.spec.columns, direct(data).measured)


def in_network_units(data):
    x, _, lengths, _ = data.take(torch.arange(len(data)))
    return scaling_of(data).encode(standardised(data.spec.columns, x), lengths), lengths


def in_units(data):
    """To the direct generator's units, and back as its samples are."""
    x, lengths = in_network_units(data)
    unclipped = [replace(c, least=-np.inf, greatest=np.inf) for c in data.spec.columns]
    data = replace(data, spec=replace(data.spec, schema=Schema(unclipped)))
    return direct(data).synthesizer(None).finish(x, lengths).numpy()


def test_every_window_of_a_ramp_rises_and_none_is_a_copy():
    data = prepared(range(100), [100], window=24, stride=4)
    expected = np.arange(0, 77, 4)[:, None] + np.arange(24)
    np.testing.assert_allclose(in_units(data)[..., 0], expected, atol=1e-4)
    assert data.values.shape == (100, 1)


def test_no_window_crosses_an_id_and_a_short_series_stays_whole():
    data = prepared([1] * 5 + [2] * 9 + [3] * 30, [5, 9, 30], window=8)
    expected = [[1] * 5 + [0] * 3] + [[2] * 8] * 2 + [[3] * 8] * 23
    np.testing.assert_allclose(in_units(data)[..., 0], expected, atol=1e-3)
    assert not data.take(torch.tensor([0, 1])).x[0, 5:].any()
    assert "1 series are shorter" in data.notes[0]


def test_tiny_huge_and_constant_columns_come_back():
    walk = np.random.default_rng(0).normal(size=200).cumsum()
    values = np.stack([1e-3 + 1e-7 * walk, 1e8 + 1e-3 * walk, np.full(200, 0.1)], 1)
    data = prepared(values, [200], window=10, stride=10)
    error = np.abs(in_units(data).reshape(200, 3) - values).max(0)
    assert (error <= 1e-5 * np.ptp(values, axis=0)).all()


def test_a_small_movement_is_magnified():
    rng = np.random.default_rng(0)
    walks = 30 * rng.normal(size=(500, 1, 2)) + rng.normal(size=(500, 6, 2)) * [1, 5]
    x, _ = in_network_units(prepared(walks, [6] * 500))
    assert x.var(1, correction=0).mean(0).tolist() == pytest.approx([1, 1], abs=1e-3)


def test_the_critic_sees_what_sampling_would_write():
    values = np.random.default_rng(0).normal(size=(240, 2)).clip(-0.5, 0.5)
    data = prepared(values, [3, 5, 7, 9] * 10, ignored=[])
    scaling, lengths = scaling_of(data), torch.tensor([9, 4])
    wild = zero_padded(5 * torch.randn(2, 9, 2), lengths)
    seen = scaling.decode(scaling.constrain(wild, lengths), lengths)
    written = direct(data).synthesizer(None).finish(wild, lengths)
    expected = standardised(data.spec.columns, written)
    torch.testing.assert_close(seen, zero_padded(expected, lengths), atol=1e-4, rtol=0)
    assert (written[0] == data.spec.columns[0].least).any()
    assert scaling_of(prepared(range(9), [9], window=9)).constrain(wild, None) is wild


def test_scaling_never_sees_the_held_out_part():
    first, second = (prepared([*range(80), *[v] * 20], [100], 10, holdout=0.2) for v in (0, 1e9))
    assert first.spec.columns == second.spec.columns
    assert direct(first).measured == direct(second).measured
    assert (len(first), first.spec.held_out) == (71, 11)


@pytest.mark.parametrize("seed", range(60))
def test_no_row_is_on_both_sides_and_no_class_leaves_training(seed):
    draw = random.Random(seed)
    count = draw.choice([1, 2, 5, 60])
    lengths = [draw.choice([1, 4, 9, 200]) for _ in range(count)]
    labels = [draw.choice([0, 0, 0, 1, 2]) for _ in range(count)]
    spans = spans_of(lengths, labels, sorted(draw.randrange(count) for _ in range(count)))
    window = draw.choice([None, min(5, max(lengths))])
    *parts, how = split(spans, draw.choice([0.1, 0.5, 0.99]), window)
    training, held_out = (windows(part, window, 1) for part in parts)
    sides = training.covers(sum(lengths)), held_out.covers(sum(lengths))
    assert (sides[0] ^ sides[1]).all()
    assert set(training.label) == set(labels)
    assert set(training.length) <= {min(length, window or length) for length in lengths}
    if how == "whole series":
        assert not set(training.owner) & set(held_out.owner)
    for start, owner, label in zip(held_out.start, held_out.owner, held_out.label, strict=True):
        assert (training.start[(training.owner == owner) & (training.label == label)] < start).all()


def test_each_class_gives_its_share_of_ids():
    held_out = split(spans_of([3] * 50, [0] * 40 + [1] * 10), 0.1, None).held_out
    assert np.bincount(held_out.label).tolist() == [4, 1]


def test_drawn_lengths_follow_each_class_s():
    data = prepared(range(21), [2, 2, 2, 5, 10], labels=[0, 0, 0, 0, 1]).spec
    pairs = torch.stack(data.draw(100, torch.Generator()), 1).tolist()
    assert sorted(pairs) == [[0, 2]] * 60 + [[0, 5]] * 20 + [[1, 10]] * 20
    assert sorted(data.draw(8, torch.Generator(), (0,))[1].tolist()) == [2] * 6 + [5] * 2


@pytest.mark.parametrize(
    ("lengths", "window", "words"),
    [([50], None, "data.window=24"), ([5, 9], 10, "has 9 steps"), ([10**5 + 1, 1], None, "limit")],
)
def test_what_cannot_be_trained_on(lengths, window, words):
    with pytest.raises(DataError, match=words):
        prepared(range(sum(lengths)), lengths, window)


def test_sines():
    angles = np.arcsin(2 * sines()["x"][:, :3] - 1)
    phase, frequency = angles[:, 0], angles[:, 1] - angles[:, 0]
    for drawn in (phase, frequency):
        assert np.quantile(drawn, [0, 0.5, 1]) == pytest.approx([0, 0.05, 0.1], abs=1e-3)
    np.testing.assert_allclose(angles[:, 2], 2 * frequency + phase, atol=1e-7)
