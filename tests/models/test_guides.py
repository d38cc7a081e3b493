"""What the generator is told of the data: anchors, the shaping filter and calibration."""

import numpy as np
import pytest
import torch

import seqwgan
from seqwgan._cli.overrides import compose
from seqwgan.data.loading import load_data
from seqwgan.models.direct.guides import Anchors, Shaper
from tests.commands import train


def test_anchors_come_up_by_their_shares_within_the_class_asked_for():
    centers = torch.tensor([[0.0, 0], [5, 0], [0, -7]], dtype=torch.float64)
    which = torch.tensor([0] * 100 + [1] * 300 + [2] * 3)
    offsets = 0.1 * torch.randn(len(which), 1) * torch.tensor([1.0, 1.0])
    anchors = Anchors(most=16, classes=2, features=2)
    anchors.fit(centers[which] + offsets, which // 2, separate=len(which))

    picked = anchors.pick(torch.randn(4000), torch.zeros(4000).long())
    owners = torch.cdist(picked, centers.float()).argmin(1)
    assert (owners.bincount(minlength=3) / 4000).tolist() == pytest.approx(
        [0.25, 0.75, 0], abs=0.03
    )
    extremes = anchors.pick(torch.tensor([-99.0, 99.0]), torch.ones(2).long())
    torch.testing.assert_close(extremes, (centers[2] + offsets[-3:].mean(0)).float().expand(2, -1))
    assert anchors.offset(torch.tensor([1.0, -1.0])).abs().max() < 1e-6  # no offset goes there


def test_overlapping_windows_get_few_anchors():
    anchors = Anchors(most=256, classes=0, features=1)
    anchors.fit(torch.randn(2400, 1).double(), None, separate=100)
    assert len(anchors.pick(torch.randn(9999), None).unique()) == 25


@pytest.mark.parametrize("steps", [12, 100])
def test_shaped_noise_is_about_as_rough_and_as_related_as_the_data(steps):
    noise = torch.randn(steps, 500, 2).double()
    white, walk = noise[..., 0], noise[..., 1].cumsum(0)
    shaper = Shaper(steps, features=4)
    shaper.fit(torch.stack((white, walk, -white, 0 * walk), -1), torch.full((500,), steps))
    made = shaper(torch.randn(steps, 500, 4), None)
    roughness = made.diff(dim=0).std((0, 1)) / (made - made.mean(0)).std((0, 1))
    assert roughness[0] == pytest.approx(2**0.5, abs=0.1)
    assert roughness[1] < 1
    torch.testing.assert_close(made[..., 0], -made[..., 2], atol=1e-4, rtol=0)
    assert made[..., 3].diff(dim=0).std() > 1  # flat where measured, but not frozen


def test_shaping_sees_every_part_of_a_long_sequence():
    x = torch.randn(200, 8, 1).double().repeat(1, 1, 2)
    x[150:160, 0, 1] += 5
    shaper = Shaper(200, features=2)
    shaper.fit(x, torch.tensor([200, 1, 33, *[200] * 5]))
    assert torch.linalg.svdvals(shaper.mixing)[-1] > 0.01  # the columns are not taken for one


def test_every_class_is_measured():
    np.savez("x.npz", x=np.ones((101, 2, 1)), labels=[0, 1] * 50 + [2])
    data = load_data(
        compose(["data=file", "data.path=x.npz", "data.holdout=0", "data.confidential=false"])
    )
    assert data.labels[data.evenly_spaced(most=10)].bincount().tolist() == [5, 5, 1]


def test_shaping_reads_nothing_beyond_a_length():
    x, lengths = torch.randn(9, 3, 2), torch.tensor([9, 1, 4])
    shaper = Shaper(9, features=2)
    shaper.fit(x.cumsum(0).double(), lengths)
    for row, length in enumerate(lengths):
        alone = shaper(x[:length, row, None], None)[:, 0]
        torch.testing.assert_close(shaper(x, lengths)[:length, row], alone)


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
