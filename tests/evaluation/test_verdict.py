"""Perfect samples pass, and each planted fault is caught and named."""

from unittest.mock import Mock

import numpy as np
import pytest
import torch

from seqwgan._evaluation.baselines import simple_baseline
from seqwgan._evaluation.scores.detection import Detector, TooFewError
from seqwgan._evaluation.sets import SequenceSet
from seqwgan._evaluation.standardiser import Standardiser
from seqwgan.data.schema import Column
from tests.evaluation.processes import faults, prices, rain, reference, verdict_on, volatile

PRICES = ["Low", "High", "Trades"]
PROCESSES = [(volatile, (1, 2000), 24), (rain, (1, 700), 7), (prices, (200, 10), None)]


def warnings_on_fresh_draws(process, shape, window, seed):
    rng = np.random.default_rng(seed)
    data = reference(process(rng, *shape), window)
    return verdict_on(data, process(rng, 1000, window or shape[1])).warnings


@pytest.mark.parametrize("case", PROCESSES)
def test_fresh_draws_pass(case):
    assert warnings_on_fresh_draws(*case, seed=0) == []


@pytest.mark.slow
@pytest.mark.parametrize("case", PROCESSES)
def test_fresh_draws_pass_in_19_of_20_seeds(case, monkeypatch):
    monkeypatch.setattr(Detector, "against_itself", Mock(side_effect=TooFewError))
    warned = [found for seed in range(20) if (found := warnings_on_fresh_draws(*case, seed))]
    print(f"{case[0].__name__}: {20 - len(warned)} of 20 pass", warned)
    assert len(warned) <= 1


@pytest.fixture(scope="module")
def windows():
    rng = np.random.default_rng(0)
    return reference(volatile(rng, 1, 1500), 12), volatile(rng, 600, 12)


def test_a_copula_is_caught_and_does_not_beat_a_copula():
    data = reference(volatile(np.random.default_rng(0), 1500, 24))
    x = simple_baseline(data, 2600)["copula"].x.numpy()
    found = faults(verdict_on(data, x[:1300], copula=x[1300:]))
    assert found.keys() >= {"Detection", "Clustering"}
    assert "do not beat a Gaussian copula" in found["Baselines"]


def test_a_baseline_as_good_as_real_data_gives_only_a_note(windows):
    data, fresh = windows
    verdict = verdict_on(data, fresh[:300], copula=fresh[300:])
    assert verdict.warnings == []
    assert any("do not beat a Gaussian copula" in note for note in verdict.notes)


def test_smoothed_samples(windows):
    data, x = windows[0], windows[1].copy()
    x[:, 1:-1, 1] = (x[:, :-2, 1] + 2 * x[:, 1:-1, 1] + x[:, 2:, 1]) / 4
    verdict = verdict_on(data, x)
    assert "column_2" in faults(verdict)["Too smooth"]
    assert "column_1" not in faults(verdict)["Too smooth"]
    assert verdict.detections["generated"].giveaways[0].column == "column_2"


@pytest.mark.parametrize(("noise", "counts"), [(0, (30, 0)), (0.02, (0, 30))])
def test_five_percent_of_copies_are_counted(noise, counts, windows):
    data, x = windows[0], windows[1].copy()
    blur = noise * np.random.default_rng(1).normal(size=(30, 12, 2))
    x[::20] = SequenceSet.drawn_from(data.training, 30).x.numpy() + blur
    verdict = verdict_on(data, x)
    assert (verdict.copies.exact, verdict.copies.near) == counts
    assert "30 of 600" in faults(verdict)["Copying"]


def test_one_exact_copy_of_measurements_is_no_chance(windows):
    data, x = windows[0], windows[1].copy()
    x[0] = SequenceSet.drawn_from(data.training, 1).x[0].numpy()
    assert "1 of 600" in faults(verdict_on(data, x))["Copying"]


def test_a_collapse(windows):
    found = faults(verdict_on(windows[0], windows[1][np.arange(600) % 3]))
    assert "Collapse" in found
    assert "Copying" not in found


def test_blurred_training_records_fail_the_membership_test():
    rng = np.random.default_rng(0)
    data = reference(rng.normal(size=(300, 10, 2)))
    real = SequenceSet.drawn_from(data.training, 300).x.numpy()
    verdict = verdict_on(data, 0.85 * real + 0.53 * rng.normal(size=real.shape))
    assert not verdict.copies.significant
    assert verdict.membership.auc > 0.9
    assert "Membership" in faults(verdict)


def test_each_broken_rule_is_named_with_its_columns():
    rng = np.random.default_rng(0)
    data, x = reference(prices(rng, 200, 10), columns=PRICES), prices(rng, 200, 10)
    rows = x.reshape(-1, 3)
    rows[:120, :2] = rows[:120, 1::-1] + np.array([0.01, 0])
    x[:40, 5, 2] = 0.5
    text = faults(verdict_on(data, x))["Broken rules"]
    assert '"Low is at most High" in 6%' in text
    assert '"Trades never falls" in 2%' in text
    assert '"Trades is a whole number" in 2%' in text


def test_dry_days_that_are_not_exactly_zero():
    rng = np.random.default_rng(0)
    data = reference(rain(rng, 1, 700), 7)
    assert "0% against 7" in faults(verdict_on(data, rain(rng, 300, 7) + 5e-8))["Zeros"]


def test_clipped_tails():
    rng = np.random.default_rng(0)
    data = reference(rng.standard_t(3, (3000, 4, 1)))
    x = rng.standard_t(3, (3000, 4, 1)).clip(-3, 3)
    assert "Light tails" in faults(verdict_on(data, x))


def visits(rng, count, *, blanks=0.4, share_of_f=0.5, gap=10):
    """A lab value with blanks, a static category, and the days since the visit before."""
    lab = np.where(rng.random((count, 5)) < blanks, np.nan, rng.normal(size=(count, 5)))
    sex = np.repeat(rng.random((count, 1)) > share_of_f, 5, 1)
    return np.stack((lab, sex, rng.exponential(gap, (count, 5))), 2)


@pytest.mark.parametrize(
    ("change", "fault", "column"),
    [
        ({}, None, None),
        ({"blanks": 0}, "Blanks", "lab"),
        ({"share_of_f": 0.95}, "Categories", "sex"),
        ({"gap": 30}, "Detection", "day"),
    ],
)
def test_blanks_categories_and_times(change, fault, column):
    rng = np.random.default_rng(0)
    x = visits(rng, 300)
    kinds = ["lab", Column("sex", "category", levels=["f", "m"]), Column("day", "gap")]
    verdict = verdict_on(reference(x, columns=kinds), visits(rng, 300, **change))
    if fault is None:
        assert verdict.warnings == []
    else:
        assert column in faults(verdict)[fault]
        assert verdict.detections["generated"].giveaways[0].column == column


def test_the_last_standardised_channel_is_the_last_number_and_never_the_time():
    """The predictive score predicts that channel."""
    columns = [Column("a"), Column("b"), Column("t (gap)", "gap")]
    x = torch.tensor([1.0, 2.0, 3.0]).expand(1, 2, 3)
    found = Standardiser(columns)(SequenceSet(x, None, torch.tensor([2])))
    assert found.x[0, 1].tolist() == [3, 1, 2]
