"""A column of any pandas or Arrow type comes back as it went in, or a message names it."""

import dataclasses
import datetime
import sys
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import seqwgan
from seqwgan._config.validation import build
from seqwgan.data.schema import Schema
from tests.commands import seqwgan_command
from tests.data.tables.frames import described, imitated
from tests.data.values.panels import ROLES, ROWS, assert_comes_back, days, fit, panel, saved, some


def columns(seed):
    rng = np.random.default_rng(seed)
    whole = pd.Series(rng.integers(0, 100, ROWS))
    words = pd.Series(some(["=1+1", "b", "é c"], seed), dtype=object)
    dates = days(seed=seed) + pd.to_timedelta(whole, "D")
    moments, waits = dates + pd.to_timedelta(whole * 61, "s"), pd.to_timedelta(whole, "min")
    cents = whole.map(lambda n: Decimal(n).scaleb(-2))

    def arrow(cells, kind):
        return pd.Series(pa.array(cells).cast(kind), dtype=pd.ArrowDtype(kind))

    numbers = ["int8", "uint16", "int32", "uint64", "float32", "float64"]
    found = {name: whole.astype(name) for name in [*numbers, "Int8", "UInt32", "Float32", "object"]}
    found |= {f"arrow {name}": arrow(whole, pa.type_for_alias(name)) for name in numbers}
    texts = ["object", "str", "string[python]", "string[pyarrow]", "category"]
    found |= {f"text {name}": words.astype(name) for name in texts}
    found |= {f"digits {name}": whole.map("{:03}".format).astype(name) for name in texts[:4]}
    for unit in ("s", "ms", "us", "ns"):
        found[f"datetime {unit}"] = moments.dt.as_unit(unit)
        found[f"timedelta {unit}"] = waits.dt.as_unit(unit)
        found[f"arrow timestamp {unit}"] = arrow(moments, pa.timestamp(unit, "Asia/Tokyo"))
        found[f"arrow duration {unit}"] = arrow(waits, pa.duration(unit))
    found |= {f"period {name}": dates.dt.to_period(name) for name in ("D", "W", "M", "Q-MAR")}
    return found | {
        "bool": whole > 50,
        "boolean": (whole > 50).astype("boolean"),
        "zoned": moments.dt.tz_localize("UTC").dt.tz_convert("America/New_York"),
        "date objects": dates.dt.date,
        "datetime objects": pd.Series(list(moments.dt.to_pydatetime()), dtype=object),
        "decimal objects": cents,
        "bytes": words.map(str.encode),
        "category of numbers": (whole % 3).astype("category"),
        "arrow bool": arrow(whole > 50, pa.bool_()),
        "arrow string": arrow(words, pa.string()),
        "arrow large string": arrow(words, pa.large_string()),
        "arrow digits": arrow(some(["007", "010", "123"], seed), pa.string()),
        "arrow binary": arrow(words, pa.binary()),
        "arrow date": arrow(dates, pa.date32()),
        "arrow decimal": arrow(cents, pa.decimal128(12, 2)),
        "arrow dictionary": arrow(words, pa.dictionary(pa.int8(), pa.string())),
        "arrow null": arrow([None] * ROWS, pa.null()),
        "arrow empty text": arrow([None] * ROWS, pa.string()),
        "arrow empty number": arrow([None] * ROWS, pa.int32()),
    }


def others():
    """Types that Parquet changes, or does not hold."""
    small = pd.Series(some([0, 0, 1, 2]))
    dates = pd.to_datetime(small + 18_000, unit="D")
    return {
        "sparse whole": small.astype(pd.SparseDtype("int64")),
        "sparse zeros": (small / 2).astype(pd.SparseDtype("float64", 0.0)),
        "sparse blanks": small.where(small > 0).astype(pd.SparseDtype("float64")),
        "sparse flags": (small > 0).astype(pd.SparseDtype("bool")),
        "half": small.astype("float16"),
        "complex": small + 1j,
        "intervals": pd.Series(pd.arrays.IntervalArray.from_arrays(small, small + 1)),
        "date intervals": pd.Series(pd.arrays.IntervalArray.from_arrays(dates, dates)),
        "category of dates": dates.astype("category"),
        "category of periods": dates.dt.to_period("D").astype("category"),
        "category of Arrow text": small.map("a{}".format)
        .astype("string[pyarrow]")
        .astype("category"),
        "category with none": pd.Series(some(["none", "1", "2", "3+"]), dtype="category"),
        "arrow date64": dates.astype(pd.ArrowDtype(pa.date64())),
        "arrow two bytes": pd.Series(some([b"ab", b"cd"]), dtype=pd.ArrowDtype(pa.binary(2))),
    }


def with_blanks(cells, seed):
    can_be_blank = not isinstance(cells.dtype, np.dtype) or cells.dtype.kind not in "iub"
    is_blank = np.random.default_rng(seed).random(ROWS) < 0.2
    return cells.mask(is_blank) if can_be_blank and not cells.hasnans else cells


def table(seed):
    found = columns(seed)
    return panel(when=days(), **{k: with_blanks(c, seed) if seed else c for k, c in found.items()})


def assert_same(result, frame):
    for name in frame.columns[1:]:
        assert result[name].dtype == frame[name].dtype, name
        assert list(map(repr, result[name].dropna())) == list(map(repr, frame[name].dropna())), name
        assert result[name].isna().equals(frame[name].isna()), name


@pytest.mark.parametrize("seed", [0, 1])
def test_every_type_comes_back_from_a_frame(seed):
    frame = table(seed).assign(**others())
    assert_same(imitated(frame, **ROLES), frame)


def test_every_type_comes_back_from_parquet():
    frame = table(2)
    result = imitated(saved(frame, "parquet"), **ROLES)
    assert result["arrow decimal"].equals(frame["arrow decimal"])
    # pandas' own reader fails on these, or gives them another dtype.
    changed = ["arrow dictionary", "arrow decimal", "decimal objects"]
    changed += ["object", "category of numbers"]
    for name in changed:
        assert result[name].dropna().tolist() == frame[name].dropna().tolist()
    assert_same(result, pd.read_parquet(saved(frame.drop(columns=changed), "parquet")))


def test_every_type_comes_back_from_csv():
    kinds = table(0).dtypes  # durations and weeks become free text, and units do not show
    kept = [
        k for k, dtype in kinds.items() if dtype.kind != "m" and k[-2:] not in (" W", "ms", "us")
    ]
    frame = pd.read_csv(saved(table(0)[kept], "csv"), dtype=str)
    result = imitated("panel.csv", **ROLES)
    floats = ["decimal objects", "arrow decimal"]  # 0.50 in a text file is the number 0.5
    assert_same(pd.read_csv(saved(result, "csv"), dtype=str), frame.drop(columns=floats))


def trained_table():
    """One unit and one size of each type."""
    frame = table(3).assign(**others())
    return frame.drop(columns=frame.filter(regex=r" (s|ms|us|D|M)$|[iI]nt(16|32)|^digits|^text s"))


@pytest.fixture(scope="module")
def sampler(tmp_path_factory):
    return fit(trained_table(), run_dir=tmp_path_factory.mktemp("types") / "run", **ROLES)


@pytest.mark.broad
def test_a_trained_model_gives_every_type(sampler):
    frame, result = trained_table(), sampler.sample(20, seed=0).to_frame()
    assert result.dtypes.astype(str).to_dict() == frame.dtypes.astype(str).to_dict()
    for name in ("a.parquet", "a.csv"):
        command = ("sample", sampler.run_dir, "-n", 20, "--seed", 0, "--like-input", "-o", name)
        assert seqwgan_command(*command).status == 0
    written, expected = (pq.read_schema(name) for name in ("a.parquet", saved(table(3), "parquet")))
    for field in (field for field in expected if field.name in frame):
        assert written.field(field.name).type == field.type or field.name == "decimal objects"
    text = pd.read_csv("a.csv", dtype=str)
    assert "'=1+1" in set(text["arrow string"])
    assert not text.map(lambda cell: str(cell).startswith("=")).any(axis=None)


def test_a_model_that_was_trained_with_pyarrow_samples_without_it(sampler, monkeypatch):
    expected = sampler.sample(5, seed=0).to_frame()
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    result = seqwgan.load(sampler.run_dir).sample(5, seed=0).to_frame()
    assert not any(isinstance(dtype, pd.ArrowDtype) for dtype in result.dtypes)
    for name in ("arrow string", "arrow int8", "arrow timestamp ns", "arrow decimal"):
        assert result[name].dropna().tolist() == expected[name].dropna().tolist()


@pytest.mark.parametrize(
    "cells",
    [
        pd.Series([[1, 2]] * ROWS, dtype=pd.ArrowDtype(pa.list_(pa.int64()))),
        pd.Series([{"a": 1}] * ROWS, dtype=pd.ArrowDtype(pa.struct({"a": pa.int64()}))),
        pd.Series(some([datetime.time(8), datetime.time(9)]), dtype=pd.ArrowDtype(pa.time32("s"))),
        pd.Series(some([uuid.UUID(int=1), uuid.UUID(int=2)])),
        pd.Series(pd.to_timedelta(np.arange(ROWS) * 1001, "ns")),
    ],
)
def test_a_column_that_cannot_come_back_is_named(cells):
    notes = described(panel(odd=cells), **ROLES)[1]
    assert any("'odd'" in note for note in notes)
    assert imitated(panel(odd=cells), **ROLES).v.equals(panel().v)


def test_decimals_stay_within_their_digits_and_may_be_the_id():
    def decimals(values, *size):
        return pd.Series(list(map(Decimal, values)), dtype=pd.ArrowDtype(pa.decimal128(*size)))

    frame = panel(share=decimals([f"{k / 13:.2f}" for k in range(ROWS)], 3, 2))
    frame["who"] = decimals(frame.who.tolist(), 22, 0)
    result = imitated(frame, noise=2, **ROLES)
    assert result.dtypes.equals(frame.dtypes)
    assert not set(result.who) & set(frame.who)


def test_parquet_from_another_tool_keeps_its_whole_numbers():
    codes = some([2**62 + 1, 2**62 + 2, None])
    pq.write_table(pa.table(panel().to_dict("list") | {"code": codes}), "other.parquet")
    assert imitated("other.parquet", **ROLES).code.equals(pd.Series(codes, dtype="Int64"))


@pytest.mark.parametrize("name", ["period M", "arrow date", "arrow digits"])
def test_a_label_keeps_its_type_and_its_names(name):
    cells = columns(0)[name].drop_duplicates()[:2].repeat(ROWS // 2).reset_index(drop=True)
    assert_comes_back(frame := panel(kind=cells), label_column="kind")
    series, _ = described(frame, label_column="kind", **ROLES)
    assert set(series.classes) == set(map(str, cells))
    assert build(Schema, dataclasses.asdict(series.schema)) == series.schema


@pytest.mark.parametrize("is_file", [False, True])
def test_a_space_among_letters_is_a_category(is_file):
    frame = pd.DataFrame({"line": np.arange(300) // 15, "letter": list("the cat sat on " * 20)})
    frame.to_csv("text.csv", index=False)
    samples = imitated("text.csv" if is_file else frame, id_column="line")
    assert samples.letter.tolist() == frame.letter.tolist()
