"""Rules between columns, relations and predictions: fresh draws pass, and each loss is named."""

import numpy as np
import pandas as pd
import pytest

import seqwgan
from seqwgan._evaluation.checks import findings
from seqwgan._evaluation.checks.validity import broken_rules
from seqwgan._evaluation.checks.verdict import Verdict
from seqwgan._evaluation.sets import SequenceSet
from seqwgan.data.schema import Column
from tests.evaluation.processes import faults, reference, volatile, whole

OUTCOME = Column("outcome", "category", levels=["alive", "dead", "left"])
STUDY = ["age", OUTCOME, "lab", "pulse", "weight", "rare"]


def study(rng, count, *, age=1.0, lab=1.0, weight=0.0):
    """Age and the lab value bear on death. Pulse and weight vary mostly between patients."""
    years, level, pulse, heavy = rng.normal(size=(4, count, 1))
    is_dead = age * years + lab * level + rng.normal(size=(count, 1)) > 0.5
    outcome = np.where(is_dead, 1, rng.choice([0, 2], (count, 1)))
    noise = 0.2 * rng.normal(size=(3, count, 6))
    labs = np.where(rng.random((count, 6)) < 0.2, np.nan, np.exp(level + noise[0]))
    rare = rng.random((count, 1)) < 0.05
    columns = years, outcome, labs, pulse + noise[1], heavy + weight * pulse + noise[2], rare
    return np.stack(np.broadcast_arrays(*columns), 2)


def analysed(data, x):
    verdict, held_out = Verdict(data, {"generated": whole(x)}), data.training.held_out
    real = SequenceSet.drawn_from(data.training, 5000)
    verdict.add_analyses(real, held_out and SequenceSet.drawn_from(held_out, 5000))
    return verdict


def changed(verdict):
    return {tuple(each.columns) for each in verdict.relations if each.significant}


@pytest.mark.parametrize(("real", "generated"), [(300, 1000), (300, 30), (40, 1000)])
def test_fresh_entities_raise_no_alarm(real, generated):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        data = reference(study(rng, real), columns=STUDY)
        assert analysed(data, study(rng, generated)).warnings == []


def test_windows_of_one_series_are_not_taken_for_independent():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        verdict = analysed(reference(volatile(rng, 1, 400), 12), volatile(rng, 1000, 12))
        assert (verdict.warnings, len(verdict.relations)) == ([], 1)


def test_a_lost_effect_between_static_columns_is_named():
    rng = np.random.default_rng(0)
    verdict = analysed(reference(study(rng, 300), columns=STUDY), study(rng, 1000, age=0))
    assert changed(verdict) == {("age", "outcome")}
    assert faults(verdict).keys() == {"Lost relations"}
    assert "first rows, the correlation of age with outcome = dead is 0." in verdict.warnings[0]


def test_a_relation_that_the_samples_make_up_is_named():
    rng = np.random.default_rng(0)
    verdict = analysed(reference(study(rng, 300), columns=STUDY), study(rng, 1000, weight=1))
    assert changed(verdict) == {("pulse", "weight")}
    assert "pulse with weight" in faults(verdict)["False relations"]


def test_errors_count_entities_and_not_rows():
    rng = np.random.default_rng(0)
    real, fresh = study(rng, 100, weight=0.5), study(rng, 100, weight=0.5)
    real[:, 0, 3] = fresh[:, 0, 3] = np.nan  # so that only all rows have this pair

    def error(repeats):
        verdict = analysed(
            reference(real.repeat(repeats, 1), columns=STUDY), fresh.repeat(repeats, 1)
        )
        return next(each.error for each in verdict.relations if each.columns == STUDY[3:5])

    assert 0.08 < error(1) == pytest.approx(error(10), rel=0.01)


def test_a_model_that_learns_from_unrelated_columns_predicts_no_better_than_a_constant():
    rng = np.random.default_rng(0)
    data = reference(study(rng, 1000, weight=2), columns=STUDY, holdout=0.3)
    verdict = analysed(data, study(rng, 1000))
    poor = [each for each in verdict.predictions if each.significant]
    assert {each.column for each in poor} == {"pulse", "weight"}
    assert all(each.errors["real"] < 0.3 and each.errors["generated"] > 0.9 for each in poor)
    assert "for weight in first rows" in faults(verdict)["Poor predictions"]
    score = analysed(data, study(rng, 1000, weight=2)).scores["column_prediction"]
    assert score["generated"] == pytest.approx(score["real"], abs=0.02)


def test_one_lost_relation_is_found_among_a_hundred_columns():
    rng = np.random.default_rng(0)
    real, fresh = rng.normal(size=(2, 300, 3, 100))
    real[..., 98] += real[..., 3]
    assert changed(analysed(reference(real), fresh)) == {("column_4", "column_99")}


def test_one_odd_entity_is_one_break_of_a_rule_however_many_rows_it_has():
    rng = np.random.default_rng(0)
    town = rng.integers(0, 6, (200, 1)).repeat(20, 1)
    x = np.stack((town, town // 2), 2).astype(float)
    columns = [Column(name, "category", levels=list("abcdef")) for name in ("town", "land")]
    data, fresh = reference(x[:100], columns=columns), x[100:].copy()
    real = SequenceSet.drawn_from(data.training, 100)
    for count, is_fault in ((1, False), (30, True)):
        fresh[:count, :, 1] = (x[100 : 100 + count, :, 1] + 1) % 3
        found = broken_rules(data.schema, real, whole(fresh))
        assert found
        assert bool(list(findings.of_rules(found))) == is_fault


def ledger(seed):
    rng, ids = np.random.default_rng(seed), np.repeat(np.arange(120), 6)
    frame = pd.DataFrame({"id": ids, "visit": np.tile(np.arange(1, 7), 120)})
    frame["units"] = rng.integers(1, 9, 720)
    frame["price"] = rng.lognormal(2, 1, 720).round(2)
    frame["total"] = (frame.units * frame.price).round(2)
    frame["balance"] = (rng.uniform(5e3, 9e3, 120)[ids] - frame.groupby("id").total.cumsum()).round(
        2
    )
    frame["state"] = np.where(frame.visit == 6, "shut", rng.choice(["new", "old"], 720))
    return frame


@pytest.mark.usefixtures("no_report")
@pytest.mark.slow
def test_the_rules_of_a_ledger_are_checked_in_any_tool_s_samples():
    real, fresh = ledger(0), ledger(1)
    seqwgan.fit(real, {"train.steps": 1, "eval.every": 0}, run_dir="run", id_column="id")

    def judged(samples):
        return seqwgan.evaluate("run", data=real, samples=samples, judges=0)

    assert judged(fresh)["warnings"] == []
    assert judged(None)["validity"]["broken_rules"] == []
    fresh["total"] += 0.05
    text = judged(fresh)["warnings"][0]
    assert '"total = units x price" in 100%' in text
    assert '"balance = the balance before - total" in 83%' in text


@pytest.mark.usefixtures("no_report")
def test_the_verdict_says_when_it_cannot_check_analyses():
    x = np.random.default_rng(0).normal(size=(30, 4, 1))
    seqwgan.fit(x, {"train.steps": 1, "eval.every": 0}, run_dir="run")
    result = seqwgan.evaluate("run", data=x, judges=0)
    assert result["analyses"] == dict.fromkeys(
        ("relations", "predictions", "labels", "augmentation")
    )
    skipped = {text.split(".")[0] for text in result["skipped"]}
    assert {"Relations between columns", "Predictions of held-out data"} <= skipped
