import math

import numpy as np
import pytest
from scipy import stats

from seqwgan._privacy import entropy
from seqwgan._privacy.accounting import Charge, epsilon_of, least_noise, precision_of
from seqwgan._privacy.allowance import MAX_KEYS, Allowance
from seqwgan._privacy.budget import Budget, charges_in


def test_the_secret_noise_has_its_distribution():
    normal = entropy.normal(100_001).numpy()
    assert stats.kstest(normal, "norm").pvalue > 1e-7
    assert abs(np.corrcoef(normal[:50_000] ** 2, normal[50_001:] ** 2)[0, 1]) < 0.025
    assert stats.kstest([entropy.laplace() for _ in range(3000)], "laplace").pvalue > 1e-7


@pytest.mark.parametrize(
    "measure",
    [
        lambda own: own.sums(np.zeros((3, 20_000))),
        lambda own: own.histogram(np.full(3, -1), np.arange(3), 20_000),
        lambda own: own.products(np.zeros((3, 1)), np.arange(3), np.zeros(3, int), 20_000),
    ],
)
def test_a_sum_gets_its_allowance_s_noise_and_uses_it_up(measure):
    allowance = Allowance(1 / 9, 1e-6)
    assert measure(allowance).std() == pytest.approx(3, rel=0.03)
    with pytest.raises(RuntimeError, match="spent"):
        measure(allowance)


def test_parts_add_up_to_the_whole():
    whole = Allowance(2.0, 1e-6)
    parts = [whole.part(0.3), *whole.parts([1, 0, 5])]
    assert sum(each._precision for each in parts) == pytest.approx(2)
    assert sum(each._delta for each in parts) == pytest.approx(1e-6)
    assert whole._precision == 0


def test_a_key_of_one_entity_is_named_no_more_often_than_delta():
    """Each of them has as many keys as it may, or one key in a great many rows."""
    entities = np.repeat(np.arange(400), MAX_KEYS)
    for keys in (np.arange(len(entities)), entities):
        named = Allowance(4.0, 0.05).common(keys, entities, 10**6)
        assert len(named) < 400 * 0.05
    assert Allowance(4.0, 1e-9).common(entities % 2, entities, 5).tolist() == [0, 1]
    assert not len(Allowance(1e6, 0.4).common(np.arange(999), np.zeros(999, int), 999))


def test_the_accountant_agrees_with_the_exact_figure_for_gaussian_sums():
    noise = (precision_of(2, 1e-6) / 4) ** -0.5
    assert 2 <= epsilon_of([Charge(noise, 1, 1), Charge(noise, 1, 3)], 1e-6, 2) < 2.05
    assert epsilon_of([Charge(noise, 1, 4, 0.5, 1e-6)], 2e-6, 2) == pytest.approx(2.52, abs=0.02)
    assert epsilon_of([Charge(noise, 1, 4, 0, 1e-6)], 1e-6, 2) == math.inf


def test_the_least_noise_uses_up_the_budget_and_no_more():
    spent = [Charge(4, 1, 1, 0.1)]
    noise = least_noise(spent, 0.02, 300, 3, 1e-6, 100)
    assert 2.95 < epsilon_of([*spent, Charge(noise, 0.02, 300)], 1e-6, 3) <= 3
    assert least_noise(spent, 0.02, 300, 1, 1e-6, 100) is None


def test_the_statistics_get_the_noise_that_is_charged(tmp_path, monkeypatch):
    monkeypatch.setattr(entropy, "laplace", lambda: 3.0)
    budget = Budget(5, None, "one", {})
    count, allowance = budget.open(5000)
    budget.keep_in([tmp_path])
    (charge,) = charges_in([tmp_path]).values()
    assert (charge.noise, charge.delta) == pytest.approx((allowance.noise, allowance._delta))
    assert count - 5000 == pytest.approx(3 / charge.epsilon, abs=0.5)
    assert charge.delta < budget.delta <= 0.1 / count


@pytest.mark.broad
def test_a_line_that_a_kill_cut_short_loses_no_later_one(tmp_path):
    budget = Budget(5, None, "one", {})
    budget.open(5000)
    budget.plan(0.1, 10)
    budget.keep_in([tmp_path])
    with (tmp_path / "privacy.jsonl").open("a") as file:
        file.write('\n{"name": "a')
    budget.spend(3)
    assert [each.count for each in charges_in([tmp_path]).values()] == [1, 3]
