import dataclasses
import datetime
import decimal

import numpy as np
import pandas as pd
import pytest

from seqwgan._config.presets import load_config
from seqwgan._config.validation import build
from seqwgan.data.inputs import InMemory
from seqwgan.data.loading import load_data, read_like
from seqwgan.data.schema import Schema
from tests.data.tables.frames import assert_alike, described, imitated, random_table

ROLES = {"id_column": "who", "time_column": "when"}


def panel(entities=50, steps=4, **columns):
    rng = np.random.default_rng(0)
    who, when = np.divmod(np.arange(entities * steps), steps)
    return pd.DataFrame({"who": who, "when": when, "v": rng.normal(size=len(who)), **columns})


@pytest.mark.parametrize("seed", range(20))
def test_any_output_has_the_dtypes_categories_and_rules_of_a_random_table(seed):
    frame, checks = random_table(seed)
    assert_alike(imitated(frame, noise=2, **ROLES), frame, checks)
    pd.testing.assert_frame_equal(
        imitated(frame, **ROLES).drop(columns="who"), frame.drop(columns="who")
    )
    schema = described(frame, **ROLES)[0].schema
    assert build(Schema, dataclasses.asdict(schema)) == schema


DAYS = pd.Series(pd.date_range("2021-03-20", periods=40))


@pytest.mark.parametrize(
    "times",
    [
        pd.Series(pd.bdate_range("2021-01-01", periods=40)),
        pd.Series(pd.date_range("2019-01-31", periods=40, freq="ME")),
        pd.Series(pd.date_range("2019-01-01", periods=40, freq="QS")),
        pd.Series(pd.date_range("2021-03-01 08:30", periods=40, freq="D", tz="America/New_York")),
        pd.Series(pd.period_range("2019-01", periods=40, freq="M")),
        pd.Series((np.arange(40) / 10).round(1)),
        DAYS.dt.date,
        DAYS.dt.strftime("%d.%m.%Y"),
        DAYS.dt.strftime("%Y-%m-%dT%H:%M:%SZ"),
        DAYS.dt.strftime("%Y%m%d").astype(int),
        pd.Series([datetime.time(9, minute) for minute in range(40)]),
    ],
)
def test_even_times_come_back_in_their_type_and_are_not_learned(times):
    frame = panel(6, 40).assign(when=pd.concat([times] * 6, ignore_index=True))
    assert described(frame, **ROLES)[0].values.shape[1] == 1
    pd.testing.assert_series_equal(imitated(frame, **ROLES).when, frame.when)


def test_windows_get_times_that_suit_their_values():
    times = pd.Series(pd.date_range("2020-01-01", periods=4800, freq="h", tz="UTC"))
    local, hours = times - pd.Timedelta(hours=5), np.arange(4800)
    warmth = hours / 100 + np.sin(hours / 24 * 2 * np.pi) + panel(4800, 1).v / 10
    frame = pd.DataFrame({"t": times, "month": local.dt.month, "hour": local.dt.hour, "v": warmth})
    result = imitated(frame, time_column="t", window=30)
    assert list(result) == ["id", "t", "month", "hour", "v"]
    assert (result.groupby("id").t.diff().dropna() == pd.Timedelta(hours=1)).all()
    assert (result.hour == (result.t.dt.hour - 5) % 24).all()
    assert ((result.hour - frame.hour + 1) % 24 <= 2).mean() > 0.8  # by chance, 1 in 8
    assert (result.t - frame.t).abs().median() < pd.Timedelta(days=15)


@pytest.mark.parametrize(
    ("frequency", "rows", "part", "peak"),
    [
        ("D", 700, "day_of_week", 5),
        ("B", 500, "day_of_week", 0),
        ("MS", 360, "month", 12),
        ("3h", 800, "hour", 18),
        ("h", 6000, "day_of_week", 6),
    ],
)
def test_a_window_s_peak_falls_where_the_data_s_do(frequency, rows, part, peak):
    times = pd.Series(pd.date_range("1990-01-01", periods=rows, freq=frequency))
    sales = 10 * (getattr(times.dt, part) == peak) + panel(rows, 1).v
    frame, window = pd.DataFrame({"t": times, "sales": sales}), 200 if frequency == "h" else 13
    result = imitated(frame, time_column="t", window=window)
    assert (getattr(result.t[result.sales > 5].dt, part) == peak).all()
    assert result.t.min() > times.min()


def test_rare_categories_are_pooled_and_one_persons_value_is_nowhere():
    jobs = np.repeat(["cook"] * 25 + ["nurse"] * 15 + [f"job {k}" for k in range(10)], 4)
    towns = np.repeat(["Rome"] * 30 + ["Oslo"] * 19 + ["Secretville"], 4)
    frame = panel(job=jobs, town=pd.Categorical(towns))
    series, notes = described(frame, confidential=True, **ROLES)
    assert [c.levels for c in series.schema.columns[1:]] == [
        ["cook", "nurse", "other"],
        ["Oslo", "Rome"],
    ]
    assert "Secretville" not in repr((series.schema, notes))
    assert sum("pooled" in note for note in notes) == 2
    assert list(imitated(frame, confidential=True, **ROLES).town.cat.categories) == ["Oslo", "Rome"]


def test_free_text_and_identifiers_are_left_out_with_a_note():
    frame = panel(remark=[f"Seen on day {k}." for k in range(200)], visit_id=np.arange(200) * 7)
    frame["tags"] = [["a"]] * 200
    frame = frame.assign(email=frame.who.map("{}@example.org".format), paid=frame.visit_id + 1)
    _, notes = described(frame, **ROLES)
    assert list(imitated(frame, **ROLES)) == ["who", "when", "v", "paid"]
    assert sum("is left out" in note for note in notes) == 4
    assert "visit_id" in imitated(frame, kinds={"visit_id": "integer"}, **ROLES)


def test_kinds_can_be_set():
    rng = np.random.default_rng(0)
    frame = panel(**{name: rng.choice([1, 2, 9], 200) for name in "ab"}, c=rng.poisson(300, 200))
    frame.loc[::25, "c"] = 300
    kinds = ["a:category", "B:integer", "c:mass", "v:integer"]
    v, a, b, c = described(frame, kinds=kinds, **ROLES)[0].schema.columns
    assert (v.decimals, a.levels, b.masses, c.masses) == (0, ["1", "2", "9"], [], [300])
    result = imitated(frame, noise=1, kinds=kinds, **ROLES)
    assert set(result.a) == {1, 2, 9} < set(result.b)
    assert result.dtypes.equals(frame.dtypes)


def test_a_rule_can_be_turned_off():
    frame = panel(n=np.arange(200) // 4 * 7 % 50)
    result = imitated(frame, noise=1, ignore_rules=["static:n", "whole:n"], **ROLES)
    assert result.groupby("who").n.nunique().min() > 1
    assert (result.n % 1).any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kinds": ["v"]}, "COLUMN:KIND"),
        ({"kinds": ["w:integer"]}, "not a learned column"),
        ({"kinds": ["v:boolean"]}, "200 different values"),
        ({"kinds": ["v:category"]}, "none of its values is shared"),
        ({"kinds": ["v:mass"]}, "no value is shared"),
        ({"kinds": ["word:decimal"]}, "does not hold numbers"),
        ({"ignore_rules": ["max:word"]}, "Did you mean 'static:word'"),
    ],
)
def test_a_wrong_setting_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        described(panel(word="a"), **options, **ROLES)


def test_too_many_categories_are_refused():
    frame = panel(7625, 4, code=[f"c{k % 6100}" for k in range(30_500)])
    with pytest.raises(ValueError, match=r"'code' has 6,100 categories.*6,000 in a column"):
        described(frame, **ROLES)


@pytest.mark.parametrize("last", ["a", [np.nan, 1] * 100])
def test_too_many_columns_are_refused_if_they_hold_categories_or_blanks(last):
    frame = panel(**{f"c{k}": 1.5 for k in range(255)}, last=last)
    with pytest.raises(ValueError, match=r"257 columns.*the limit is 256"):
        described(frame, **ROLES)


def test_another_table_is_encoded_with_the_runs_levels():
    frame = panel(word=["b", "b", "b", "a"] * 50).assign(when=lambda f: f.when**2)
    config = load_config("file", {"data": ROLES})
    spec, rows = load_data(config, InMemory(frame)).spec, frame[:4]
    other = read_like(spec, config.data, InMemory(rows.assign(word=["a", "new", None, "b"])))
    np.testing.assert_array_equal(other.values[:, 1], [0, 1, np.nan, 1])
    assert other.values[1:, 2].tolist() == [1, 3, 5]


@pytest.mark.parametrize(
    "change",
    [
        lambda f: f.assign(d=pd.to_datetime(f.n, unit="D")).convert_dtypes(dtype_backend="pyarrow"),
        lambda f: f.assign(n=pd.cut(f.n, [-np.inf, 50, np.inf])),
        lambda f: f.assign(n=f.n.map(lambda n: decimal.Decimal(n) / 4)),
        lambda f: f.assign(n=f.n.astype(object), when=f.when.astype(str)),
        lambda f: f.assign(who=pd.to_datetime(f.who, unit="D"), empty=np.nan, never=pd.NaT),
        lambda f: f.assign(when=((f.when + 22) % 24).map("{:02}:00".format)),
    ],
)
def test_unusual_dtypes_come_back(change):
    frame = change(panel(n=np.random.default_rng(0).integers(0, 99, 200)))
    result = imitated(frame, **ROLES)
    pd.testing.assert_frame_equal(result.assign(who=frame.who), frame)
    assert list(map(type, result.iloc[0])) == list(map(type, frame.iloc[0]))


def test_other_dates_keep_their_place_beside_the_time():
    rng, frame = np.random.default_rng(0), panel()
    admitted = pd.to_datetime(rng.integers(18_000, 19_000, 50)[frame.who], unit="D")
    frame["when"] = admitted + pd.to_timedelta(frame.when, "D")
    frame["paid"] = frame.when + pd.to_timedelta(rng.integers(1, 30, 200), "D")
    frame["born"] = admitted - pd.to_timedelta(rng.integers(1, 9000, 50)[frame.who], "D")
    result = imitated(frame, noise=1, **ROLES)
    assert ((result.born <= result.when) & (result.when < result.paid)).all()
    assert (result.paid - result.when).max() < pd.Timedelta(days=90)


def test_names_that_are_not_text_come_back():
    frame = panel().set_axis([0, 1, 2], axis=1)
    assert list(imitated(frame, id_column="0", time_column="1")) == [0, 1, 2]


@pytest.mark.parametrize("options", [{"time_column": "when"}, {"drop_columns": ["when"]}])
def test_text_that_may_be_the_id_is_not_learned_unasked(options):
    frame = panel(10, 20).assign(who=lambda f: "P" + f.who.astype(str))
    with pytest.raises(ValueError, match=r"data\.id_column=who"):
        described(frame, window=5, **options)
    assert (
        described(frame, window=5, kinds=["who:category"], **options)[0].schema.columns[0].name
        == "who"
    )
