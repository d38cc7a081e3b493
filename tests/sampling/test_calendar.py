"""Samples know the calendar, begin when they are asked to, and follow known columns.

The regressions are fitted before the first step, so these runs need hardly any training.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import signal

import seqwgan
from seqwgan._config.presets import load_config
from seqwgan._training.trainer import Trainer
from seqwgan.data.inputs import InMemory
from seqwgan.data.loading import load_data
from seqwgan.data.schema.formats.times import written
from tests.commands import seqwgan_command
from tests.data.settings import data_config, read_series

QUICK = {"experiment": "smoke", "train.steps": 2, "eval.every": 0, "log.samples_every": 0}
pytestmark = pytest.mark.filterwarnings("ignore:The generator was trained on")


def loads(days=60, zone="Europe/Berlin"):
    """Through a change of the clocks. The load peaks at 18:00, and follows the temperature."""
    rng, time = (
        np.random.default_rng(0),
        pd.date_range("2024-03-01", periods=24 * days, freq="h", tz=zone),
    )
    temperature = 10 + 4 * rng.normal(size=len(time))
    load = truth(time.hour, temperature) + rng.normal(size=len(time))
    tariff = rng.choice(["high", "low"], len(time))
    return pd.DataFrame(
        {"time": time, "load": load, "temp": temperature.round(1), "tariff": tariff}
    )


def truth(hour, temperature):
    return 100 + 40 * np.cos((np.asarray(hour) - 18) * np.pi / 12) + 3 * np.asarray(temperature)


@pytest.fixture(scope="module")
def sampler(tmp_path_factory):
    run = tmp_path_factory.mktemp("loads") / "run"
    return seqwgan.fit(loads(), QUICK, run_dir=run, window=24, known_columns=["temp", "tariff"])


def plan(start="2024-04-30", rows=48):
    time = pd.date_range(start, periods=rows, freq="h", tz="Europe/Berlin")
    return pd.DataFrame({"time": time, "temp": np.linspace(2.25, 17.75, rows), "tariff": "low"})


@pytest.mark.parametrize("start", [None, "2025-01-01 05:00", "2025-03-29"])
def test_the_daily_cycle_keeps_to_the_local_clock(sampler, start):
    frame = sampler.sample(60, length=72, start=start, seed=0).to_frame()
    by_hour = frame.load.groupby(frame.time.dt.hour).median()
    assert np.abs(by_hour - truth(by_hour.index, 10)).max() < 8
    firsts = frame.groupby("id").time.first()
    assert (
        firsts.nunique() > 30
        if start is None
        else set(firsts) == {pd.Timestamp(start, tz="Europe/Berlin")}
    )


@pytest.mark.parametrize("history", [None, "with times", "without times"])
def test_the_future_follows_what_is_given(sampler, history):
    given, past = plan(), loads().iloc[-49:-1]
    past = {None: None, "with times": past, "without times": past.drop(columns="time")}[history]
    frame = sampler.sample(100, given=given, history=past, seed=0).to_frame()
    pd.testing.assert_frame_equal(frame[given.columns][-48:].reset_index(drop=True), given)
    middle = np.median(frame.load.to_numpy().reshape(100, 48), 0)
    assert np.abs(middle - truth(given.time.dt.hour, given.temp))[1:].mean() < 2


def test_the_commands_take_a_start_and_given_rows_from_an_export(sampler):
    seqwgan.export(sampler, "model.pt")
    plan(rows=5).drop(columns="time").to_csv("plan.csv", index=False)
    arguments = "--given", "plan.csv", "--start", "2030-06-01", "--like-input", "-o", "x.csv"
    assert seqwgan_command("sample", "model.pt", "-n", 2, *arguments).status == 0
    frame = pd.read_csv("x.csv")
    assert frame.temp.tolist() == plan(rows=5).temp.tolist() * 2
    assert frame.time[0].startswith("2030-06-01 00:00")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"given": plan().drop(columns="temp")}, "needs 'temp'"),
        ({"given": plan().assign(temp=[1.0, np.nan] * 24)}, "blank in 'temp', in row 2"),
        ({"given": plan().assign(tariff="free")}, "one of 'high', 'low'"),
        ({"given": plan().drop(index=7)}, "gap in time before row 8"),
        ({"given": plan(), "length": 3}, "leave out length"),
        ({"given": plan(), "start": "2025-01-01"}, "leave out start"),
        ({"given": plan("2025-01-01"), "history": loads().tail(9)}, "one step after the history"),
        ({"given": np.ones((3, 2))}, "must be a DataFrame"),
        ({"start": "soon"}, "must be a date"),
        ({"start": "9999-12-31 20:00"}, "in the year 9999, and column 'time' holds only"),
    ],
)
def test_a_wrong_scenario_is_refused(sampler, arguments, words):
    with pytest.raises(ValueError, match=words):
        sampler.sample(2, **arguments)


def test_a_far_start_is_kept_or_refused():
    frame, time = loads(5, None), loads(5, None).time
    fine = seqwgan.fit(frame.assign(time=time.dt.as_unit("ns")), QUICK, window=4)
    with pytest.raises(ValueError, match="holds only 1678 to 2261"):
        fine.sample(1, start="2300-01-01")
    seconds = frame.assign(time=time.dt.as_unit("s").astype("int64"))
    counted = seqwgan.fit(seconds, QUICK, window=4, time_column="time")
    assert counted.sample(1, start="2300-01-01").to_frame().time[0] == 10_413_792_000
    narrow = seqwgan.fit(seconds.astype({"time": "int32"}), QUICK, window=4, time_column="time")
    with pytest.raises(ValueError, match="holds only 1902 to 2037"):
        narrow.sample(1, start="2050-01-01")


def test_an_offset_keeps_its_seconds():
    time = pd.Series([pd.Timestamp("1880-01-01", tz="Europe/Berlin")])
    assert written(time, "%H:%M%:z")[0] == "00:00+00:53:28"


def cycles_of(time, values):
    frame = pd.DataFrame({"time": time, "v": values})
    return read_series(data_config(window=12), InMemory(frame))[0].schema.cycles


@pytest.mark.parametrize("seed", range(3))
def test_only_cycles_that_the_data_covers_and_shows_are_used(seed):
    noise = np.random.default_rng(seed).normal(size=1500)
    hours, days = (pd.date_range("2020-01-01", periods=1500, freq=step) for step in "hD")
    assert cycles_of(hours, noise.cumsum()) == cycles_of(days, noise.cumsum()) == []
    assert cycles_of(hours, noise + np.sin(hours.hour * np.pi / 12)) == ["day"]
    assert cycles_of(days, noise + 2 * (days.day_of_week == 6)) == ["week"]
    seasons = noise + 2 * np.cos(days.day_of_year / 58.1)
    assert (cycles_of(days, seasons), cycles_of(days[:200], seasons[:200])) == (["year"], [])


def test_every_month_is_trained_on_and_no_row_is_held_out_too():
    time = pd.date_range("2023-01-01", "2023-12-31", freq="6h")
    frame = pd.DataFrame(
        {
            "time": time,
            "v": np.cos(time.day_of_year / 58.1)
            + np.random.default_rng(0).normal(0, 0.1, len(time)),
        }
    )
    data = load_data(load_config("file", {"data.window": 8}), InMemory(frame))
    trained, held_out = data.covered(), data.held_out.covered()
    assert not (trained & held_out).any()
    assert held_out.mean() == pytest.approx(0.1, abs=0.01)
    assert pd.Series(trained).groupby(time.month).mean().min() > 0.8


def test_uneven_times_keep_office_hours_and_their_grid():
    rng, slots = (
        np.random.default_rng(0),
        pd.date_range("2024-01-01", "2024-12-31", freq="15min", tz="America/New_York"),
    )
    slots = slots[(slots.day_of_week < 5) & (slots.hour >= 8) & (slots.hour < 17)]
    times = slots[np.sort(rng.integers(len(slots), size=(200, 6)), 1).ravel()]
    frame = pd.DataFrame(
        {"id": np.arange(1200) // 6, "time": times, "minutes": rng.poisson(30, 1200)}
    )
    new = seqwgan.fit(frame, QUICK, run_dir="run").sample(300, seed=0).to_frame()
    assert set(new.time.dt.day_of_week) == set(range(5))
    assert set(new.time.dt.strftime("%H:%M:%S")) == set(slots.strftime("%H:%M:%S"))
    assert new.time.dt.hour.value_counts(normalize=True).max() < 0.2
    assert new.groupby("id").time.is_monotonic_increasing.all()


def test_a_short_log_keeps_the_hours_of_each_weekday():
    rng, slots = np.random.default_rng(0), pd.date_range("2024-01-01", "2024-01-20", freq="15min")
    day, hour = slots.day_of_week, slots.hour
    slots = slots[
        ((day < 5) & (hour >= 8) & (hour < 17)) | ((day == 5) & (hour >= 9) & (hour < 12))
    ]
    times = slots[np.sort(rng.integers(len(slots), size=(400, 6)), 1).ravel()]
    frame = pd.DataFrame({"id": np.arange(2400) // 6, "time": times, "v": rng.normal(size=2400)})
    new = seqwgan.fit(frame, QUICK, run_dir="run", holdout=0).sample(1000, seed=0).to_frame()
    assert set(new.time.dt.strftime("%a %H")) == set(slots.strftime("%a %H"))


def test_the_verdict_fails_samples_that_lose_a_cycle(sampler, no_report):
    def lost(shift):
        frame = loads(days=120)[-1440:].assign(id=np.arange(1440) // 24)
        frame["load"] = np.roll(frame.load, shift)
        result = seqwgan.evaluate(sampler, data=loads(), samples=frame, judges=0)
        return [text for text in result["warnings"] if text.startswith("Lost cycles")]

    assert lost(0) == []
    assert lost(6) == ["Lost cycles: the samples miss most of the daily profile of load."]


@pytest.mark.slow
def test_an_onnx_graph_draws_its_own_start(sampler):
    seqwgan.export(sampler, "model.onnx")  # which compares the graph with PyTorch
    noise = np.random.default_rng(0).normal(size=(200, 24, 7))
    peaks = sampler.from_noise(noise)[..., 0].argmax(1)
    assert len(set(peaks)) > 20


@pytest.mark.slow
def test_the_report_plots_the_cycles(sampler):
    result = seqwgan.evaluate(sampler, data=loads(), judges=0)
    assert [each["cycle"] for each in result["validity"]["cycles"]] == ["day"]
    assert "Daily, weekly and yearly profiles" in Path(result["report"]).read_text()


def test_a_direction_goes_round_through_north():
    turns = np.random.default_rng(0).normal(0, 8, 2000)
    sampler = seqwgan.fit(
        pd.DataFrame({"wind": turns.cumsum().round() % 360}), QUICK, run_dir="run", window=24
    )
    x = sampler.sample(300, length=100, seed=0).x[..., 0]
    assert (x.min(), x.max()) == (0, 359)
    assert (np.abs(np.diff(x)) > 300).mean() > 0.005
    assert np.abs((np.diff(x) + 180) % 360 - 180).max() < 60


@pytest.mark.parametrize("dtype", [int, bool])
def test_a_weekend_flag_follows_the_date(dtype):
    days = pd.date_range("2024-01-01", periods=90)
    frame = pd.DataFrame(
        {"date": days, "weekend": (days.day_of_week > 4).astype(dtype), "v": np.arange(90.0) % 11}
    )
    new = seqwgan.fit(frame, QUICK, run_dir="run", window=7).sample(20, seed=0).to_frame()
    assert new.weekend.equals((new.date.dt.day_of_week > 4).astype(dtype))


def test_long_roll_outs_are_brought_back_to_the_level_of_their_season():
    rng, time = np.random.default_rng(0), pd.date_range("2021-01-01", periods=2900, freq="6h")
    v = signal.lfilter([1], [1, -0.9], rng.normal(size=len(time))) + 8 * np.cos(
        time.day_of_year / 58.1
    )
    config = load_config("file", QUICK | {"data.window": 8})
    data = load_data(config, InMemory(pd.DataFrame({"time": time, "v": v.to_numpy()})))
    trainer = Trainer(config, data, torch.device("cpu"))
    generator = trainer.wgan.generator
    generator.next.numbers.regression.intercept += 0.03

    def bias():
        noise = torch.randn(20, 1501, 3, generator=torch.Generator().manual_seed(0))
        return (
            trainer.family.synthesizer(generator)(noise, None, None)[:, 40:].mean()
            - v.to_numpy().mean()
        )

    before = abs(bias())
    for step in range(20, 800, 20):
        trainer.wgan.objective.end_step(step, trainer.wgan.critic)
    assert before > 0.3
    assert abs(bias()) < 0.4 * before
