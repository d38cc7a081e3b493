"""Scores find planted faults, flag as few normal rows as was asked, and refuse no odd cell."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import seqwgan
from tests.commands import seqwgan_command, tiny
from tests.sampling.test_filling import QUICK, holed, shop


def sensors(count, seed):
    rng, time = np.random.default_rng(seed), pd.date_range("2024-01-01", periods=count, freq="h")
    drift = pd.Series(rng.normal(0, 4, count)).ewm(span=30).mean()
    heat = 5 * np.sin(time.hour * np.pi / 12) + drift + rng.normal(0, 0.1, count)
    columns = {
        "heat": heat,
        "load": 2 * heat + rng.normal(0, 0.3, count),
        "wind": rng.normal(0, 0.3, count) - heat,
    }
    return pd.DataFrame({"time": time, **columns}).round(dict.fromkeys(columns, 3))


@pytest.fixture(scope="module")
def sampler(tmp_path_factory):
    return seqwgan.fit(sensors(3000, 0), QUICK, window=12, run_dir=tmp_path_factory.mktemp("run"))


@pytest.mark.parametrize("rate", [0.003, 0.01, 0.1])
def test_normal_rows_are_flagged_at_the_rate_that_was_asked(sampler, rate):
    assert rate / 3 < sampler.score(sensors(6000, 1), rate).anomaly.mean() < 3 * rate


@pytest.mark.parametrize(
    "fault",
    [
        lambda x: x[300:312] + 6 * (np.arange(12) == 5),
        lambda x: x[300:312] + 3,
        lambda x: np.full(12, x[300]),
        lambda x: x[312:324],
    ],
    ids=["spike", "shift", "frozen", "wrong hour"],
)
def test_a_fault_is_found_and_its_column_is_blamed(sampler, fault):
    frame = sensors(600, 1)
    frame.loc[300:311, "heat"] = fault(frame.heat.to_numpy())
    worst = (found := sampler.score(frame)).loc[found.score.idxmax()]
    assert 300 <= worst.name <= 312
    assert worst.anomaly
    assert found.column[found.score[300:312].idxmax()] == "heat"


def test_a_day_without_its_swing_and_an_absurd_level_are_flagged():
    def load(seed):
        time = pd.date_range("2024-01-01", periods=144 * 20, freq="10min")
        swing = 10 * np.sin((time.hour + time.minute / 60).to_numpy() * np.pi / 12)
        return pd.DataFrame(
            {"time": time, "load": swing + np.random.default_rng(seed).normal(size=len(time))}
        ), swing

    sampler, (frame, swing) = seqwgan.fit(load(0)[0], QUICK, window=12, stride=12), load(1)
    assert sampler.score(frame).anomaly.mean() < 0.03
    frame.loc[1440:1583, "load"] -= swing[1440:1584]
    assert sampler.score(frame).anomaly[1440:1584].mean() > 0.5
    assert sampler.score(frame.assign(load=frame.load + 500)).anomaly.all()


def test_a_row_s_score_does_not_depend_on_other_entities():
    frame = shop()[["id", "low"]].assign(day=np.random.default_rng(0).integers(1, 90, 600).cumsum())
    sampler = seqwgan.fit(frame, QUICK, time_column="day")
    firsts = sampler.score(frame.groupby("id").head(1))
    assert np.allclose(firsts.score, sampler.score(frame).score[firsts.index], atol=0.01)
    with pytest.raises(ValueError, match="id column"):
        sampler.score(frame.drop(columns="id"))


def test_a_shift_has_no_echo_a_day_before(sampler):
    frame = sensors(600, 1)
    frame.loc[300:311, "load"] += 4
    assert sampler.score(frame, 0.001).anomaly[250:290].sum() <= 1


def test_a_spike_does_not_spread_to_its_neighbours(sampler):
    frame = sensors(600, 1)
    frame.loc[300, "load"] += 100
    assert sampler.score(frame)[280:340].query("score > 3.5").index.tolist() == [300]


def test_the_rows_come_back_in_their_order_from_a_frame_a_file_and_an_export(sampler):
    frame = sensors(400, 1)
    shuffled = frame.sample(frac=1, random_state=0).assign(score="mine")
    found, plain = sampler.score(shuffled), sampler.score(frame)
    pd.testing.assert_frame_equal(found[list(shuffled)], shuffled)
    assert found._score.sort_index().tolist() == plain.score.tolist()
    assert list(plain)[4:] == ["score", "column", "anomaly", "critic"]
    seqwgan.export(sampler, "model.pt")
    frame.to_csv("in.csv", index=False, sep=";")
    assert not seqwgan_command(
        "score", "model.pt", "in.csv", "-o", "out.csv", "--plot", "p.png"
    ).status
    written = pd.read_csv("out.csv", sep=";")
    assert written[["score", "column", "anomaly"]].equals(
        plain[["score", "column", "anomaly"]].astype(written.dtypes[4:])
    )
    assert Image.open("p.png").size[0] > 1000


def test_a_run_that_has_not_finished_measures_its_file():
    sensors(500, 0).to_csv("in.csv", index=False)
    run = seqwgan.fit("in.csv", QUICK, window=12).run_dir
    unfinished = seqwgan.load(run / "checkpoints/previous.pt")
    assert unfinished.score("in.csv").score.equals(seqwgan.load(run).score("in.csv").score)


def test_blanks_new_levels_and_broken_rules_are_scored():
    sampler = seqwgan.fit(shop(), QUICK, confidential=False)
    frame = shop(1)
    frame.loc[10, "price"], frame.loc[50, "kind"] = np.nan, "gift"
    frame.loc[90, "amount"] += 5
    found = sampler.score(frame)
    assert found.loc[[10, 50], "column"].tolist() == ["price", "kind"]
    assert found.loc[90, "column"] in ("units", "price", "amount")
    assert found.nlargest(3, "score").index.sort_values().tolist() == [10, 50, 90]
    assert sampler.score(holed(frame, list(frame)[1:], 0.5)).score.notna().all()


def test_a_wrong_step_of_a_case_is_flagged():
    rng, ways = np.random.default_rng(0), ["open check pay close", "open check ask check refuse"]
    cases = [(k, step) for k in range(200) for step in rng.choice(ways).split()]
    frame = pd.DataFrame(cases, columns=["id", "activity"])
    sampler = seqwgan.fit(frame, QUICK)
    steps = ["open", "pay", "close", "open", "check"]
    found = sampler.score(pd.DataFrame({"id": [1, 1, 1, 2, 2], "activity": steps}))
    assert found.score.idxmax() == 1
    assert found.score.drop(1).max() < 6 < found.score[1]


@pytest.mark.broad
@pytest.mark.parametrize("kind", ["direct", "autoregressive", "infilling"])
def test_whole_signals_get_a_score_each(kind):
    rng, steps = np.random.default_rng(0), np.linspace(0, 6, 50)
    x = np.sin(steps + rng.normal(0, 0.1, (120, 1))) + rng.normal(0, 0.02, (120, 50))
    sampler = seqwgan.fit(x[:100, :, None], QUICK | {"model.generator.kind": kind})
    x[-5:, 20:24] += 2
    found = sampler.score(x[100:])
    assert len(found) == 20
    assert found.score[-5:].min() > found.score[:-5].max()
    assert found.anomaly[-5:].all()
    assert found.equals(sampler.score(torch.tensor(x[100:, :, None])))
    wide = pd.DataFrame(x[100:]).add_prefix("t")
    again = seqwgan.fit(
        pd.DataFrame(x[:100]).add_prefix("t"), QUICK | {"model.generator.kind": kind}, layout="wide"
    )
    assert np.allclose(again.score(wide).score, found.score, atol=0.01)


def test_images_and_strings_get_a_score_each():
    assert not seqwgan_command(*tiny("run")).status
    sampler = seqwgan.load("run")
    x = np.r_[sampler.sample(5, seed=0).x, np.eye(7)[None].repeat(2, 0) * 1.0]
    found = sampler.score(x)
    assert found.score[5:].min() > found.score[:5].max()
    assert found.critic.nunique() == 6
    np.save("in.npy", x)
    assert not seqwgan_command("score", "run", "in.npy", "-o", "out.csv", "--plot", "p.png").status
    assert np.allclose(pd.read_csv("out.csv").score, found.score)
    words = seqwgan.fit(["abab", "baba", "abba"] * 20, QUICK)
    assert words.score(["abab", "", "abzb"]).anomaly.tolist() == [False, True, True]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda sampler: sampler.score(sensors(50, 1), 5), "false_alarms"),
        (lambda sampler: sampler.score(sensors(50, 1).drop(columns="time")), "time column"),
        (lambda sampler: sampler.score(sensors(50, 1).drop(columns="wind")), "needs 'wind'"),
        (lambda sampler: sampler.score(Path("none.csv")), "no such file"),
    ],
)
def test_a_mistake_is_named(sampler, call, cause):
    with pytest.raises(ValueError, match=cause):
        call(sampler)
