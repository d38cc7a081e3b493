"""Random tables, and the way from a table to samples of it without a trained generator."""

import dataclasses

import numpy as np
import pandas as pd
import torch

from seqwgan._config.presets import load_config
from seqwgan.data.inputs import InMemory
from seqwgan.data.rules import Projection
from seqwgan.data.schema import Sampled
from seqwgan.data.schema.frames import to_frame
from seqwgan.data.spans import windows
from tests.data.settings import read_series


def described(data, **options):
    """Returns the series of a DataFrame or a file, and the notes."""
    is_frame = isinstance(data, pd.DataFrame)
    config = load_config("file", {"data": options | {"path": None if is_frame else data}})
    return read_series(config.data, InMemory(data) if is_frame else None)


def imitated(data, noise=0.0, **options):
    """The table's own sequences, with noise, put through all that follows a generator."""
    series, _ = described(data, **options)
    schema = series.schema
    rng, window = np.random.default_rng(0), options.get("window")
    spans = windows(series.spans, window, window or 1)
    rows = spans.start[:, None] + np.arange(spans.length.max())
    x = series.values[np.minimum(rows, len(series.values) - 1)]
    x = x + noise * rng.normal(size=x.shape) * (np.nanstd(series.values, 0) + 0.1)
    x = Projection(schema)(torch.tensor(x), torch.tensor(spans.length)).numpy()
    timeline, live = schema.timeline, (np.arange(x.shape[1]) < spans.length[:, None])[..., None]
    timeline = timeline and dataclasses.replace(timeline, hours=None)
    ticks = timeline and timeline.ticks(schema.columns, np.where(live, x, np.nan), rng)
    labels = spans.label if series.classes else None
    x, rest = np.split(x, [len(schema.value_columns)], 2)
    return to_frame(schema, Sampled(x, spans.length, labels, ticks, rest))


def random_table(seed):
    """Returns a table of 40 entities with a random choice of columns, and checks of its rules."""
    rng = np.random.default_rng(seed)
    lengths = rng.integers(4, 9, 40) if rng.random() < 0.5 else np.full(40, 6)
    entity = np.repeat(np.arange(40), lengths)
    size = len(entity)

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    def static(values):
        return pd.Series(np.asarray(values)[entity])

    def running(steps):
        return pd.Series(steps).groupby(entity).cumsum()

    def blanked(cells):
        return cells.mask(rng.random(size) < 0.25)

    def words(count):
        return pd.Series(rng.choice(["north", "=south", "east, far", "西"][:count], size))

    def dates(unit):
        return pd.Timestamp("2021-03-01") + pd.to_timedelta(ticks, unit)

    def never_falls(name):
        return lambda frame: (frame.groupby("who", observed=True)[name].diff().dropna() >= 0).all()

    def is_static(name):
        return lambda frame: frame.groupby("who", observed=True)[name].nunique().max() == 1

    ticks = running(rng.integers(1, pick(2, 9), size))
    ticks += static(rng.integers(0, pick(1, 300), 40))
    middle = pd.Series(rng.normal(50, 10, size).round(2))
    choices = {
        "price": (middle, lambda f: (f.price == f.price.round(2)).all()),
        "single": (pd.Series(rng.normal(size=size), dtype="float32"), None),
        "tiny": (pd.Series(rng.integers(0, 256, size), dtype="uint8"), None),
        "count": (blanked(pd.Series(rng.poisson(20, size), dtype="Int32")), None),
        "total": (running(rng.integers(0, 9, size)), never_falls("total")),
        "rain": (blanked(middle.clip(55).round() - 55), lambda f: f.rain.min() == 0),
        "flag": (pd.Series(rng.random(size) < 0.3), None),
        "maybe": (blanked(pd.Series(rng.random(size) < 0.5, dtype=pick("boolean", object))), None),
        "region": (blanked(words(4).astype(pick("str", object, "string", "category"))), None),
        "grade": (
            words(3).astype(pd.CategoricalDtype(["east, far", "north", "=south"], True)),
            None,
        ),
        "code": (pd.Series(rng.choice([3, 10, 17], size)).astype(pick("category", "int16")), None),
        "zip": (static(rng.permutation(["01234", "05678"] * 20)).astype("str"), is_static("zip")),
        "age": (static(rng.integers(18, 90, 40)), is_static("age")),
        "born": (static(pd.to_datetime(rng.integers(0, 9000, 40), unit="D")), is_static("born")),
        "wait": (blanked(pd.Series(pd.to_timedelta(rng.integers(0, 999, size), "min"))), None),
        "same": (pd.Series(np.full(size, pick(7, 2.5, "x"))), None),
    }
    names = list(rng.choice(list(choices), rng.integers(2, 9), replace=False))
    cells = {str(name): choices[name][0] for name in names}
    checks = [choices[name][1] for name in names if choices[name][1]]
    if "price" in cells:
        cells |= {"top": np.ceil(middle + rng.random(size)), "again": middle}
        checks.append(lambda f: (f.price <= f.top).all() and f.again.equals(f.price))
    cells["who"] = pick(
        pd.Series(entity + 1).astype(pick("int64", "int16", "float64")),
        pd.Series([f"P{k}" for k in entity]).astype(pick("str", object)),
    )
    cells["when"] = pick(
        ticks,
        ticks / 4,
        dates("D"),
        dates("h").dt.tz_localize("UTC").dt.tz_convert("Europe/Paris"),
        dates("ms").astype("datetime64[ms]"),
        dates("D").dt.strftime("%Y-%m-%d"),
        pd.to_timedelta(ticks, "s"),
    )
    checks.append(
        lambda f: all(
            times.is_unique and times.is_monotonic_increasing for _, times in f.groupby("who").when
        )
    )
    frame = pd.DataFrame(cells)
    return frame[rng.permutation(frame.columns)], checks


def assert_alike(result, frame, checks):
    pd.testing.assert_series_equal(result.dtypes, frame.dtypes)
    assert not set(result.who) & set(frame.who)
    assert all(check(result) for check in checks)
    for name in {"region", "grade", "code", "zip", "same", "maybe"} & set(frame):
        assert set(result[name].dropna()) <= set(frame[name].dropna())
    assert not result.loc[:, frame.notna().all()].isna().any(axis=None)
