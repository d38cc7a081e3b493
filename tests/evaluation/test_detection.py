"""Detection's features and folds, the copula, and the training score."""

import numpy as np
import pytest
import torch

from benchmarks.detection import detect_arrays
from seqwgan._evaluation.copula import sample_copula
from seqwgan._evaluation.scores import detection, features
from seqwgan._evaluation.scores.features import Summariser
from seqwgan._evaluation.sets import SequenceSet
from seqwgan._evaluation.training_score import DetectionScorer
from seqwgan.data.schema import Column
from tests.evaluation.processes import reference, volatile, whole

NAN = np.nan


def summarised(kind, rows, columns):
    """The features of one padded sequence, against data with a mean of 0 and a deviation of 1."""
    real = np.array([[1.0] * len(columns), [-1.0] * len(columns)])[None].repeat(2, 0)
    for k, column in enumerate(columns):
        if column.is_category:
            real[..., k] = [[0, 1], [1, 1]]
        if column.kind == "gap":
            real[..., k] = 2
    x = np.array([*rows, [99] * len(columns)], float)[None]
    padded = SequenceSet(torch.from_numpy(x), None, torch.tensor([len(rows)]))
    values, names = Summariser(kind, whole(real), columns)(padded, 0)
    return dict(zip(names, values[0].tolist(), strict=True))


def test_the_features_of_a_window(monkeypatch):
    monkeypatch.setattr(features, "NOISE", 0)
    a = np.array([0.0, 3, 2, 2, 6, 5, 1, 4])
    found = summarised("windows", np.c_[a, -a], [Column("a"), Column("b")])
    moves = np.diff(a)
    size = np.abs(moves).mean()

    def autocorrelation(x, lag):
        x = x - x.mean()
        return x[lag:] @ x[:-lag] / (x @ x)

    assert {
        name: value for (column, name), value in found.items() if column == "a"
    } == pytest.approx(
        {
            "share of blanks": 0,
            "mean": a.mean(),
            "standard deviation": a.std(),
            "least value": 0,
            "greatest value": 6,
            "last minus first value": 4,
            "mean absolute increment": size,
            "greatest rise over the mean increment": 4 / size,
            "greatest fall over the mean increment": 4 / size,
            "second difference over the mean increment": np.abs(np.diff(a, 2)).mean() / size,
            "autocorrelation at lag 1": autocorrelation(a, 1),
            "autocorrelation at a quarter of the length": autocorrelation(a, 2),
            "autocorrelation of the increments": autocorrelation(moves, 1),
            "correlation of the increments with b": -1,
        },
        abs=1e-5,
    )


def test_the_features_of_an_entity():
    columns = [Column("lab"), Column("job", "category", levels=["x", "y"]), Column("day", "gap")]
    rows = [[NAN, 0, 50], [1, 1, 2], [NAN, 1, 3], [4, 1, 1], [2, 0, 9]]
    found = summarised("entities", rows, columns)
    expected = {
        ("", "number of rows"): 5,
        ("lab", "share of blanks"): 0.4,
        ("lab", "first value"): 1,
        ("lab", "last value"): 2,
        ("lab", "least step"): -2,
        ("lab", "greatest step"): 3,
        ("lab", "median step"): 0.5,
        ("job", "number of changes"): 2,
        ("job", "share of 'y'"): 0.6,
        ("job", "share that start with 'x'"): 1,
        ("day", "last value"): 15 - 1,  # the real times are 0 and 2
        ("day", "median step"): 2.5,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize(("series", "steps", "size"), [(1, 500, 50), (1, 100, 10), (30, 25, 25)])
def test_windows_in_different_blocks_share_no_row(series, steps, size):
    data = reference(np.random.default_rng(0).normal(size=(series, steps, 1)), 10, holdout=0)
    real = SequenceSet.drawn_from(data.training, 1000)
    blocks, starts = real.blocks(), real.starts.numpy()
    is_inside = starts % size + 10 <= size
    assert (blocks == np.where(is_inside, starts // size, -1)).all()
    assert real.separate() == pytest.approx(series * steps / 10)


def test_fresh_people_pass_though_each_real_one_has_many_windows():
    def people(count, steps):
        return rng.normal(size=(count, 1, 3)) + [0, 0, 1] * rng.normal(size=(count, steps, 3))

    rng = np.random.default_rng(0)
    data = reference(people(40, 100), 4, holdout=0)
    detector = data.detector(SequenceSet.drawn_from(data.training, 600), 600)
    detector.trees["max_iter"] = 15
    assert detector(whole(people(600, 4))).score < 0.12


def test_chance_for_fresh_windows_and_below_it_for_copies(monkeypatch):
    monkeypatch.setitem(detection.ROUNDS, "windows", 15)
    rng = np.random.default_rng(0)
    real = np.lib.stride_tricks.sliding_window_view(volatile(rng, 1, 800)[0], 8, 0).swapaxes(1, 2)
    fresh, copies = (
        detect_arrays(real, x, starts=np.arange(len(real)), tested_folds=2)
        for x in (volatile(rng, 800, 8), rng.permutation(real))
    )
    assert abs(fresh.score) < 2 * fresh.error < 0.1
    assert copies.score < -0.08


def test_too_few_sequences():
    with pytest.raises(detection.TooFewError):
        detect_arrays(*np.zeros((2, 7, 3, 1)))


def test_the_copula_keeps_values_blanks_correlations_lengths_and_classes():
    rng, labels = np.random.default_rng(0), np.arange(1000) % 2
    x = np.exp(rng.normal(size=(1000, 3, 1)).cumsum(1)) * (1 - 2 * labels)[:, None, None]
    x[rng.random(1000) < 0.3, 2] = NAN
    found = sample_copula(SequenceSet(*map(torch.from_numpy, (x, labels, 3 - labels))), 4000)
    drawn, lengths, classes = found.x.numpy(), found.lengths.numpy(), found.labels.numpy()
    assert (lengths == 3 - classes).all()
    first = drawn[classes == 0, :, 0]
    assert np.isin(first[:, 0], x[::2, 0]).all()
    assert np.isnan(first[:, 2]).mean() == pytest.approx(np.isnan(x[::2, 2]).mean(), abs=0.03)
    assert np.corrcoef(np.log(first[:, :2]).T)[0, 1] == pytest.approx(0.5**0.5, abs=0.05)
    assert (drawn[classes == 1, :2] < 0).all()


def test_the_training_score_ranks_fresh_draws_before_faults_and_copies():
    rng = np.random.default_rng(0)
    data, fresh = reference(volatile(rng, 1, 1000), 12), volatile(rng, 300, 12)
    scorer, noise = DetectionScorer(data, 300), rng.normal(size=fresh.shape)
    state, threads = (torch.get_rng_state(), np.random.get_state()[1]), torch.get_num_threads()
    scores = [scorer(whole(fresh + size * noise)) for size in (0, 0.7, 3)]
    assert scores[0] < 0.1 < scores[1] < scores[2]
    copies = SequenceSet.drawn_from(data.training, 90).x.numpy()
    assert scorer(whole(np.r_[copies, fresh[90:]])) > scores[0] + 0.2
    assert torch.equal(state[0], torch.get_rng_state())
    assert (state[1] == np.random.get_state()[1]).all()
    assert torch.get_num_threads() == threads


def test_the_training_score_ranks_fresh_draws_before_blurred_copies():
    rng = np.random.default_rng(0)
    data = reference(rng.normal(size=(1, 1500, 2)), 24, holdout=0)
    scorer = DetectionScorer(data, 6000)
    fresh = rng.normal(size=(scorer.count, 24, 2))
    copies = SequenceSet.drawn_from(data.training, scorer.count).x.numpy()
    blurred = whole(0.8 * copies + 0.6 * fresh)  # of the same law
    assert scorer._nearness(blurred)[0] < 0.005
    assert scorer(blurred) > scorer(whole(fresh)) + 0.01
