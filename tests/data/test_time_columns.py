"""Times as files really hold them: which column orders the rows, and how samples write it."""

import numpy as np
import pandas as pd
import pytest

from tests.data.tables.frames import described, imitated
from tests.data_files import assert_unreadable, read, write

NOISE = np.random.default_rng(0).normal(size=2000).round(3)


def saved(frame):
    return write(frame.to_csv(index=False))


@pytest.mark.parametrize("first_day", [0, 1])
def test_year_week_and_day_are_in_time_order(first_day):
    days = pd.date_range("2020-11-02", periods=140).isocalendar().reset_index(drop=True)
    frame = days.assign(day=days.day - 1 + first_day, v=NOISE[:140])
    name = saved(frame.sample(frac=1, random_state=0))
    assert read(name)[0].values[:, 0].tolist() == frame.v.tolist()
    assert described(name, window=7)[0].schema.timeline.step == 1
    samples = imitated(name, window=14)
    dates = [
        pd.Timestamp.fromisocalendar(y, w, d + 1 - first_day)
        for y, w, d in samples[list(days)].to_numpy().tolist()
    ]
    assert (pd.Series(dates).groupby(samples.id).diff().dropna() == pd.Timedelta(days=1)).all()


def contracts(**more):
    ends = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.abs(NOISE[:60] * 400).round(), "D")
    return pd.DataFrame({"who": np.arange(60) // 6, "v": NOISE[:60], "until": ends, **more})


def test_an_end_date_does_not_order_rows_that_have_steps():
    series, _ = described(saved(contracts(step=np.arange(60) % 6)), id_column="who")
    assert series.values[:, 0].tolist() == NOISE[:60].tolist()
    assert series.schema.has_dates


def test_an_end_date_alone_is_asked_about():
    assert_unreadable(saved(contracts()), "'until'", "data.time_column=until", id_column="who")


@pytest.mark.parametrize("placeholder", ["9999-12-31", "1800-01-01"])
def test_a_placeholder_among_the_times_is_refused(placeholder):
    frame = contracts().astype({"until": str})
    frame.loc[5::6, "until"] = placeholder
    assert_unreadable(saved(frame), placeholder, id_column="who", time_column="until")


@pytest.mark.parametrize(
    ("name", "first", "step"),
    [("timestamp", 1222819200 * 10**k, 3600 * 10**k) for k in (0, 3, 9)] + [("date", 45000, 0.25)],
)
def test_a_count_since_an_epoch_has_a_calendar_and_comes_back_as_a_count(name, first, step):
    counts = first + step * np.arange(960)
    wave = np.sin(np.arange(960) * 2 * np.pi / (4 if name == "date" else 24))
    path = saved(pd.DataFrame({name: counts, "v": (wave + 0.1 * NOISE[:960]).round(3)}))
    assert described(path, window=24)[0].schema.cycles == ["day"]
    samples = imitated(path, window=24)
    assert samples[name].dtype == counts.dtype
    assert (samples.groupby("id")[name].diff().dropna() == step).all()
    assert samples[name].between(first, counts[-1] + 24 * step).all()


@pytest.mark.parametrize("hour", ["{}", "{:02d}:00"])
def test_hours_from_1_to_24_come_back_so(hour):
    dates = pd.date_range("2021-01-01", periods=20).strftime("%m/%d/%Y").repeat(24)
    hours = [hour.format(k) for k in range(1, 25)]
    name = "Hour" if hour == "{}" else "Time"
    path = saved(pd.DataFrame({"Date": dates, name: hours * 20, "v": NOISE[:480]}))
    samples = imitated(path, window=48)
    assert set(samples[name].astype(str)) == set(hours)
    assert samples.Date.str.fullmatch(r"01/\d\d/2021").all()
    is_new_day = samples.Date != samples.groupby("id").Date.shift().fillna(samples.Date)
    assert set(samples[name][is_new_day].astype(str)) == {hours[0]}


def test_hours_beyond_a_day_come_back_so():
    times = [f"{k // 4}:{15 * (k % 4):02d}" for k in range(200)]
    samples = imitated(saved(pd.DataFrame({"time": times, "v": NOISE[:200]})), window=20)
    assert samples.time.str.fullmatch(r"\d+:(00|15|30|45)").all()
    assert samples.time.str.partition(":")[0].astype(int).max() > 24


def test_a_physionet_export_has_plain_names_and_an_even_time():
    rows = [f"'0:{k / 360:06.3f}',{value}" for k, value in enumerate(NOISE)]
    path = write("\n".join(["'Elapsed time','MLII'", "'hh:mm:ss.mmm','mV'", *rows]))
    assert described(path, window=50)[0].schema.timeline.step == pytest.approx(1 / 360, 1e-3)
    samples = imitated(path, window=50)
    assert list(samples) == ["id", "Elapsed time", "MLII"]
    assert samples["Elapsed time"].str.fullmatch(r"0:0\d\.\d{3}").all()


def test_a_semicolon_that_ends_each_line_is_no_part_of_a_cell():
    rows = NOISE[:90].reshape(30, 3)
    assert (
        read(write("".join(f"{a},{b},{c};\n" for a, b, c in rows)))[0].values.tolist()
        == rows.tolist()
    )


@pytest.mark.parametrize("kind", ["random dates", "office hours"])
def test_rows_between_many_gaps_are_all_used(kind):
    times = pd.date_range("2021-01-04 09:00", periods=900, freq="bh")
    if kind == "random dates":
        days = np.sort(np.random.default_rng(0).integers(0, 500, 900))
        times = times[0].normalize() + pd.to_timedelta(days, "D")
    series, _ = described(pd.DataFrame({"date": times, "v": NOISE[:900]}), window=12)
    assert series.spans.length.tolist() == [900]
    assert series.schema.gap is not None
