"""Tables from their files to samples, through training. What is checked holds by construction, so
a few steps are enough, except in the slow test of blanks."""

import json

import numpy as np
import pandas as pd
import pytest

import seqwgan
from tests.commands import assert_refused, seqwgan_command
from tests.data.tables.frames import assert_alike, random_table

QUICK = {"experiment": "smoke", "train.steps": 2, "eval.every": 0, "log.samples_every": 0}
QUICK |= {"device": "cpu"}


def ward():
    rng = np.random.default_rng(0)
    patient, hour = np.divmod(np.arange(600), 10)
    hours = pd.to_timedelta(rng.integers(0, 3000, 60)[patient] + hour, "h")
    return pd.DataFrame(
        {
            "patient": [f"P{number}" for number in patient],
            "taken": (pd.Timestamp("2021-01-01") + hours).astype(str),
            "age": rng.integers(20, 90, 60)[patient],
            "sex": rng.integers(0, 2, 60)[patient],
            "=unit": rng.choice(["=east", "west"], 60)[patient],
            "pulse": rng.integers(55, 120, 600),
            "temp": rng.normal(37, 0.5, 600).round(1),
            "fluid_total": 50 * rng.integers(0, 4, (60, 10)).cumsum(1).ravel(),
        }
    )


def prices(days=300):
    rng = np.random.default_rng(0)
    night, day = rng.normal(0, 0.002, days), rng.normal(0, 0.015, days)
    close = 50 * np.exp((night + day).cumsum())
    ends = np.stack((close / np.exp(day), close))
    high, low = (1 + np.abs(rng.normal(0, 0.005, (2, days))) * [[1], [-1]]) * np.sort(ends, 0)[::-1]
    columns = {"Open": ends[0], "High": high, "Low": low, "Close": close}
    return pd.DataFrame(columns, pd.bdate_range("2015-01-01", periods=days, name="Date")).round(2)


def follow_up(patients=200):
    """Uneven visits until the end of follow-up, and a test that is mostly done at the first."""
    rng = np.random.default_rng(0)
    patient = np.arange(patients).repeat(rng.integers(1, 9, patients))
    frame = pd.DataFrame({"id": patient + 1, "day": rng.integers(100, 500, len(patient))})
    frame["day"] = frame.groupby("id").day.cumsum() - frame.groupby("id").day.transform("first")
    frame["futime"] = (
        frame.groupby("id").day.transform("max") + rng.integers(1, 400, patients)[patient]
    )
    frame["trt"] = rng.integers(0, 2, patients)[patient]
    frame["sex"] = rng.choice(["f", "f", "m"], patients)[patient]
    is_blank = rng.random(len(frame)) < np.where(frame.day == 0, 0.1, 0.52)
    frame["chol"] = np.where(is_blank, np.nan, rng.lognormal(5.6, 0.4, len(frame)).round())
    frame["stage"] = rng.integers(1, 5, len(frame))
    return frame


@pytest.fixture(scope="module")
def ward_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ward")
    ward().to_csv(folder / "ward.csv", index=False)
    return seqwgan.fit(folder / "ward.csv", QUICK, run_dir=folder / "run", id_column="patient")


def test_a_ward_comes_back_as_a_ward(ward_run):
    frame = ward_run.sample(50, seed=0).to_frame()
    assert frame.dtypes.equals(ward().dtypes)
    patients = frame.assign(taken=pd.to_datetime(frame.taken)).groupby("patient")
    assert patients.ngroups == 50
    assert (patients[["age", "sex", "=unit"]].nunique() == 1).all(axis=None)
    assert set(frame.sex) <= {0, 1}
    assert frame.temp.equals(frame.temp.round(1))
    assert patients.fluid_total.diff().min() >= 0
    assert set(patients.taken.diff().dropna()) == {pd.Timedelta(hours=1)}
    assert frame.taken.str.endswith(":00:00").all()


def test_the_files_of_a_table(ward_run):
    samples = ward_run.sample(5, seed=3)
    for name, *flags in [("like.csv", "--like-input"), ("a.parquet",), ("a.csv",), ("a.npz",)]:
        result = seqwgan_command(
            "sample", ward_run.run_dir, "-n", 5, "--seed", 3, "-o", name, *flags
        )
        assert result.status == 0
    frame = samples.to_frame()
    pd.testing.assert_frame_equal(pd.read_parquet("a.parquet"), frame)
    harmless = frame.rename(columns={"=unit": "'=unit"}).replace("=east", "'=east")
    pd.testing.assert_frame_equal(pd.read_csv("like.csv"), harmless)
    released = pd.read_csv("a.csv")
    assert list(released) == ["id", "step", *harmless.columns[2:]]
    pd.testing.assert_frame_equal(released.iloc[:, 2:], harmless.iloc[:, 2:], check_dtype=False)
    arrays = np.load("a.npz")
    np.testing.assert_array_equal(arrays["x"], samples.x, strict=True)
    assert arrays["columns"].tolist() == ward_run.columns == list(frame.columns[2:])
    assert arrays["levels_2"].tolist() == ward_run.levels["=unit"] == ["=east", "west"]


@pytest.mark.filterwarnings("ignore:Only .* came close")
def test_static_values_can_be_chosen(ward_run):
    frame = ward_run.sample(6, where={"age": 44, "=unit": "west"}, seed=0).to_frame()
    assert (frame.patient.nunique(), set(frame.age), set(frame["=unit"])) == (6, {44}, {"west"})
    command = ("sample", ward_run.run_dir, "-n", 4, "--like-input", "-o", "a.csv")
    seqwgan_command(*command, "--where", "sex=1", "--where", "AGE=60")
    assert pd.read_csv("a.csv")[["age", "sex"]].drop_duplicates().to_numpy().tolist() == [[60, 1]]
    for condition, words in [
        ("pulse=70", "Those are age, sex, =unit"),
        ("sex=2", "The nearest value is 1"),
        ("age=old", "must be a number"),
        ("age", "COLUMN=VALUE"),
    ]:
        assert_refused(seqwgan_command(*command, "--force", "--where", condition), words)
    with pytest.raises(ValueError, match="no category 'north'"):
        ward_run.sample(1, where={"=unit": "north"})


def test_inspect_shows_kinds_and_rules():
    follow_up().to_csv("a.csv", index=False)
    command = ("inspect", "a.csv", "data.time_column=day", "data.kinds=[stage:category]")
    facts = json.loads(seqwgan_command(*command, "--json").out)
    kinds = [(kind["kind"], kind["static"]) for kind in facts["kinds"]]
    assert dict(zip(facts["columns"], kinds, strict=True)) == {
        "futime": ("integer", True),
        "trt": ("boolean", True),
        "sex": ("category", True),
        "chol": ("integer", False),
        "stage": ("category", False),
    }
    assert (facts["time"], facts["missing"][3]) == ("uneven", follow_up().chol.isna().sum())
    assert "elapsed:futime" in seqwgan_command(*command).out
    assert "elapsed" not in seqwgan_command(*command, "data.ignore_rules=[elapsed:futime]").out


def test_prices_keep_their_order_and_their_business_days():
    prices().to_csv("ohlc.csv")
    frame = seqwgan.fit("ohlc.csv", QUICK, window=10).sample(300, seed=0).to_frame()
    assert list(frame) == ["id", "Date", "Open", "High", "Low", "Close"]
    ends = frame[["Open", "Close"]]
    assert ((frame.Low <= ends.min(axis=1)) & (ends.max(axis=1) <= frame.High)).all()
    assert pd.to_datetime(frame.Date).dt.day_of_week.max() == 4


def fit_follow_up(config):
    sampler = seqwgan.fit(follow_up(), config, id_column="id", time_column="day")
    frame = sampler.sample(600, seed=0).to_frame()
    assert frame.dtypes.equals(follow_up().dtypes)
    assert (set(frame.stage), set(frame.trt)) == ({1, 2, 3, 4}, {0, 1})
    gaps = frame.groupby("id").day.diff().dropna()
    assert gaps.min() > 0
    assert gaps.nunique() > 20
    assert (frame.day <= frame.futime).all()
    assert (frame.groupby("id").day.first() == 0).all()
    return frame


def test_uneven_visits_train_as_they_are():
    assert set(fit_follow_up(QUICK).groupby("id").size()) == set(range(1, 9))


@pytest.mark.slow
def test_blanks_come_at_the_data_s_rate_and_in_its_pattern():
    real, frame = follow_up(), fit_follow_up({"train.steps": 300, "device": "cpu"})
    rates = [each.chol.isna().groupby(each.day == 0).mean() for each in (real, frame)]
    np.testing.assert_allclose(*rates, atol=0.06)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(100, 106))
def test_a_random_table_goes_through_training(seed):
    frame, checks = random_table(seed)
    sampler = seqwgan.fit(frame, QUICK, id_column="who", time_column="when")
    assert_alike(sampler.sample(60, seed=0).to_frame(), frame, checks)


def test_a_generator_without_blanks_gets_them_at_the_data_s_rate():
    config = QUICK | {"model.generator.kind": "direct"}
    real, sampler = follow_up(), seqwgan.fit(follow_up(), config, time_column="day")
    frame = sampler.sample(2000, seed=0).to_frame()
    rates = [each.chol.isna().groupby(each.day == 0).mean() for each in (real, frame)]
    np.testing.assert_allclose(*rates, atol=0.03)
    assert frame.dtypes.equals(real.dtypes)


def test_a_continuation_keeps_the_history_s_static_dates():
    frame = ward().assign(taken=lambda f: pd.to_datetime(f.taken))
    frame["born"] = pd.Timestamp("2020-01-01") - pd.to_timedelta(frame.age * 365, "D")
    frame["taken"] += pd.to_timedelta(np.arange(600) % 10, "D")
    sampler = seqwgan.fit(frame, QUICK, id_column="patient", time_column="taken")
    result = sampler.sample(2, length=3, history=frame[:6], seed=0).to_frame()
    assert set(result.born) == {frame.born[0]}
    assert result.taken.tolist() == 2 * frame.taken[6:9].tolist()
