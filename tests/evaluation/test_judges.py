"""Each measure, on data for which its value is known."""

import math

import numpy as np
import pytest
import torch

from seqwgan._evaluation import classifier, moments, timegan
from seqwgan._evaluation.neighbours import Neighbours, coverage
from seqwgan._evaluation.sets import Set
from seqwgan.data._preparing import Cutting, prepare
from seqwgan.data._series import Series, equal_spans


def whole(x):
    return Set(x, None, torch.full((len(x),), x.shape[1]))


def test_stretching_follows_each_length():
    x = torch.tensor([[0.0, 4, 9], [0, 2, 8]])[..., None]
    stretched = Set(x, None, torch.tensor([2, 3])).stretched(5)[..., 0]
    assert stretched.tolist() == [[0, 1, 2, 3, 4], [0, 1, 2, 5, 8]]


def test_frechet_of_two_gaussians():
    first, second = torch.randn(2, 50_000, 3)
    assert classifier.frechet(first, 3 * second + 1) == pytest.approx(3 * (1 + 2**2), rel=0.03)
    assert classifier.frechet(first, first) < 1e-9


def test_each_distance_sees_its_own_fault():
    def draw():
        return torch.randn(400, 30, 1).cumsum(1).expand(-1, -1, 2)

    real, x = whole(draw()), draw()
    faults = {
        "marginal": x + 2,
        "autocorrelation": x[:, torch.randperm(30)],
        "cross_correlation": torch.stack((x[..., 0], x[..., 1].roll(1, 0)), -1),
    }
    for fault, fake in faults.items():
        found = moments.distances(real, whole(fake))
        assert {name for name in found if found[name] > (1 if name == "marginal" else 0.1)} == {
            fault
        }


def test_padding_is_in_no_distance():
    x, lengths = torch.randn(50, 6, 2), torch.full((50,), 4)
    assert max(moments.distances(whole(x[:, :4]), Set(x, None, lengths)).values()) < 1e-6


def test_coverage_of_all_and_of_one_quadrant():
    real, others = torch.randn(300, 2), torch.randn(900, 2)
    assert coverage(real, others) == pytest.approx(1 - 0.5**5, abs=0.03)
    assert coverage(real, others.abs()) == pytest.approx(0.27, abs=0.07)


def test_windows_that_overlap_are_no_neighbours():
    series = Series(np.arange(40.0)[:, None], ["a"], equal_spans(np.zeros(1, int), 40), [])
    data = prepare("file", "", series, Cutting(4, 1, 0), labelled=False)
    neighbours = Neighbours(data)
    own = neighbours.apart(100)
    assert sorted(own.tolist()) == list(range(0, 40, 4))
    distances = neighbours.nearness(Set.of(data, own), own).distances
    assert (distances * data.spec.scaling.scale[0]).tolist() == pytest.approx([4] * 10, 1e-4)
    assert neighbours.nearness(Set.of(data, own)).copies == 1


def test_the_discriminative_judge_reads_to_each_sequence_s_end(monkeypatch):
    monkeypatch.setattr(timegan, "DISCRIMINATIVE_STEPS", 150)
    lengths = torch.randint(2, 6, (1000,))
    real, alike, unlike = (Set(torch.rand(1000, 5, 1), None, lengths) for _ in range(3))
    unlike.x[torch.arange(1000), lengths - 1] += 3
    assert timegan.discriminative(real, alike, 8, 0) < 0.08
    assert timegan.discriminative(real, unlike, 8, 0) > 0.45


def test_the_predictive_judge_learns_from_the_samples_and_is_scored_on_real_data(monkeypatch):
    monkeypatch.setattr(timegan, "PREDICTIVE_STEPS", 700)
    x = torch.rand(500, 1, 1).round().expand(-1, 4, 8).clone()
    opposite = x.clone()
    opposite[..., -1] = 1 - x[..., -1]
    real = whole(x)
    assert timegan.predictive(real, real, 0) < 0.2
    assert timegan.predictive(whole(opposite), real, 0) > 0.8
    assert math.isclose(timegan.constant_predictive(real), 0.5, abs_tol=0.05)
