"""Calibration gives the direct generator's columns the data's distributions."""

import numpy as np
import pytest

import seqwgan
from seqwgan._cli.overrides import compose
from seqwgan.data.loading import load_data
from tests.commands import train


def test_every_class_is_measured():
    np.savez("x.npz", x=np.ones((101, 2, 1)), labels=[0, 1] * 50 + [2])
    data = load_data(
        compose(["data=file", "data.path=x.npz", "data.holdout=0", "data.confidential=false"])
    )
    assert data.labels[data.evenly_spaced(most=10)].bincount().tolist() == [5, 5, 1]


def test_calibration_restores_a_column_s_values_and_spares_one_that_barely_moves():
    rng, shape = np.random.default_rng(0), (60, 8)
    switch, tail = 10.0 * (rng.random(shape) < 0.2), rng.exponential(size=shape)
    slow = rng.normal(size=(60, 1)) + 0.01 * rng.normal(size=shape)
    np.save("x.npy", np.stack((switch, tail, slow), -1))
    for on in (True, False):
        settings = ("data=file", "data.path=x.npy", "data.holdout=0", "train.steps=1")
        settings += ("model.generator.kind=direct", "data.ignore_rules=[all]")
        assert (
            train(str(on).lower() + "_run", *settings, f"model.generator.calibrated={on}").status
            == 0
        )
    ours, plain = (seqwgan.load(run).sample(500, seed=0).x for run in ("true_run", "false_run"))

    def on_a_level(x):
        return np.mean(np.minimum(abs(x[..., 0]), abs(x[..., 0] - 10)) < 1e-3)

    assert on_a_level(ours) > 0.98
    assert on_a_level(plain) < 0.8
    shares = [0.1, 0.5, 0.9]
    assert np.quantile(ours[..., 1], shares) == pytest.approx(np.quantile(tail, shares), rel=0.15)
    order = np.lexsort((ours[..., 1].ravel(), plain[..., 1].ravel()))  # clipping makes ties
    assert (np.diff(ours[..., 1].ravel()[order]) >= 0).all()
    np.testing.assert_array_equal(ours[..., 2], plain[..., 2])
