"""Each measure, on data for which its value is known."""

import math

import numpy as np
import pytest
import torch

from seqwgan._evaluation.scores import classifier, moments, timegan
from seqwgan._evaluation.scores.neighbours import Neighbours, coverage
from seqwgan._evaluation.sets import SequenceSet
from tests.evaluation.processes import reference, whole


def test_stretching_follows_each_length():
    x = torch.tensor([[0.0, 4, 9], [0, 2, 8]])[..., None]
    stretched = SequenceSet(x, None, torch.tensor([2, 3])).stretched(5)[..., 0]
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
    assert max(moments.distances(whole(x[:, :4]), SequenceSet(x, None, lengths)).values()) < 1e-6


def test_coverage_of_all_and_of_one_quadrant():
    real, others = torch.randn(300, 2), torch.randn(900, 2)
    assert coverage(real, others) == pytest.approx(1 - 0.5**5, abs=0.03)
    assert coverage(real, others.abs()) == pytest.approx(0.27, abs=0.07)


def test_windows_that_overlap_are_no_neighbours():
    data = reference(np.arange(40.0)[None, :, None], 4, holdout=0)
    neighbours = Neighbours(data.training, data.standardise)
    apart = SequenceSet.drawn_from(data.training, 100).apart()
    assert sorted(apart.starts.tolist()) == list(range(0, 40, 4))
    distances = neighbours.nearness(apart, is_real=True).distances
    assert (distances * np.arange(40).std()).tolist() == pytest.approx([4] * 10, 1e-4)
    assert neighbours.nearness(apart).is_exact.all()


def test_the_judges_of_a_panel_are_independent():
    panel, x = timegan.Panel(3, 2, 4), torch.rand(5, 6, 3, 2, requires_grad=True)
    optimizer = torch.optim.Adam(panel.parameters(), 0.1)
    panel(x).sum().backward()
    optimizer.step()
    (gradient,) = torch.autograd.grad(panel(x)[..., 1].sum(), x)
    assert gradient.abs().sum((0, 1, 3)).bool().tolist() == [False, True, False]


def test_the_discriminative_judge_reads_to_each_sequence_s_end(monkeypatch):
    monkeypatch.setattr(timegan, "DISCRIMINATIVE_STEPS", 150)
    lengths = torch.randint(2, 6, (1000,))
    real, alike, unlike = (SequenceSet(torch.rand(1000, 5, 1), None, lengths) for _ in range(3))
    unlike.x[torch.arange(1000), lengths - 1] += 3
    scores = timegan.discriminative([(real, alike), (real, unlike)], 8)
    assert scores[0] < 0.08
    assert scores[1] > 0.45


def test_the_predictive_judge_learns_from_the_samples_and_is_scored_on_real_data(monkeypatch):
    monkeypatch.setattr(timegan, "PREDICTIVE_STEPS", 700)
    x = torch.rand(500, 1, 1).round().expand(-1, 4, 8).clone()
    opposite = x.clone()
    opposite[..., -1] = 1 - x[..., -1]
    real = whole(x)
    scores = timegan.predictive([real, whole(opposite)], real)
    assert scores[0] < 0.2
    assert scores[1] > 0.8
    assert math.isclose(timegan.constant_predictive(real), 0.5, abs_tol=0.05)
