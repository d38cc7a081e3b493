"""The habits of well-known public files, each on a small input with a known answer."""

import bz2
import gzip
import lzma
import random
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from seqwgan._cli.overrides import compose
from seqwgan._config.schema import ReadingConfig
from seqwgan._errors import DataError
from seqwgan.data.inputs import InMemory
from seqwgan.data.loading import read_data
from seqwgan.data.preparing import usable_spans
from seqwgan.data.read import Source, formats, open_source
from seqwgan.data.spans import windows
from tests.data_files import (
    assert_read_or_refused,
    assert_unreadable,
    numbers_of,
    read,
    sequences,
    write,
)

HOURS = pd.date_range("2012-01-30 18:00", periods=120, freq="h")
RISING = np.arange(120)[:, None] + 0.5


def save(columns, name="data.csv", **options):
    pd.DataFrame(columns).to_csv(name, **{"index": False} | options)
    return name


def read_memory(data, options, *more, **named):
    return numbers_of(open_source(InMemory(data, *more, **named), options))


def lengths(times, **options):
    """Of the spans that windows are cut from."""
    name = save({"when": times, "v": 0.5})
    return read(name, window=2, time_column="when", **options)[0].spans.length.tolist()


def beats(count=30, steps=40):
    rng, labels = np.random.default_rng(0), np.arange(count) * 2 // count + 1
    x = np.sin(labels[:, None] * np.linspace(0, 6, steps)) + rng.normal(0, 0.05, (count, steps))
    return labels, x.round(3)


@pytest.mark.parametrize("label", ["column_1", "column_41"])
def test_a_series_a_row(label):
    labels, x = beats()
    rows = np.c_[labels, x] if label == "column_1" else np.c_[x, labels]
    name = save(rows, "beats.tsv", sep="\t", header=False)
    for options in ({"label_column": label}, {}):
        assert_unreadable(name, "data.layout=wide", **options)
        series, _ = read(name, layout="wide", **options)
        assert sequences(series) == [
            (str(label), row[:, None].tolist()) for label, row in zip(labels, x, strict=True)
        ]
    assert read(name, layout="long")[0].values.shape == (30, 41)


@pytest.mark.parametrize("padding", ["", ",", ",NaN"])
@pytest.mark.parametrize("header", ["V{}", "{}", "2020-01-{:02}", None])
def test_ragged_series_with_ids(header, padding):
    rows = [[100.5 * n + k for k in range(12 + n % 7)] for n in range(250)]
    rows[-1] += [1.5, 2.5, 3.5]
    lines = [f"D{n},{str(row)[1:-1]}{padding * (19 - len(row))}" for n, row in enumerate(rows)]
    names = [",".join(["name", *(header.format(k + 1) for k in range(19))])] if header else []
    name = write("\n".join(names + lines))
    assert_unreadable(name, "data.layout=wide")
    series, _ = read(name, layout="wide")
    assert [np.ravel(values).tolist() for _, values in sequences(series)] == rows


def test_a_wide_table_with_quoted_numbers_and_the_newest_first():
    name = write('who,2023,2022,2021\na,"1,200.5",900.5,800\nb,"2,100.5","1,900","1,800"\n')
    series, _ = read(name, layout="wide", header_row=1)
    assert series.values[:, 0].tolist() == [800, 900.5, 1200.5, 1800, 1900, 2100.5]


def test_a_hole_in_a_wide_row_is_a_blank():
    name = write("a,b,c\n1.5,2.5,3.5\n4.5,,6.5\n")
    assert np.isnan(read(name, layout="wide")[0].values[4])
    assert read(name, layout="wide", interpolate=True)[0].values[4] == 5.5


def test_many_channels_are_long_but_not_in_silence():
    values = np.random.default_rng(0).normal(size=(300, 20)).cumsum(0)
    series, notes = read(save(values, header=False))
    assert series.values.shape == (300, 20)
    assert "data.layout=wide" in notes


def spelt(*spellings, **named):
    named |= {f"when{k}": spelling for k, spelling in enumerate(spellings)}
    return {name: HOURS.strftime(spelling) for name, spelling in named.items()}


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    "time",
    [
        spelt("%d/%m/%Y", "%H.%M.%S"),
        spelt("%d.%m.%Y %H.%M.%S"),
        spelt("%Y%m%d%H"),
        spelt("%Y%m%d%H%M%S"),
        spelt("%Y年%m月%d日 %H:%M"),
        spelt("%Y-%m-%d %H:%M Europe/Berlin"),
        spelt("%a %b %d %Y %H:%M:%S GMT+0100 (Central European Time)"),
        spelt(trade_date="%Y%m%d", time="%H%M"),
        spelt(trade_date="%Y%m%d", at="%I:%M %p"),
        spelt(dteday="%Y-%m-%d", mnth="%m", hr="%H"),
        spelt(year="%Y", month="%m", day="%d", hour="%H"),
        spelt(Day="%d", Month="%b", Year="%Y", Time="%H:%M"),
        spelt(YEAR="%Y", DOY="%j", HR="%H"),
        spelt(YY="%y", MM="%m", DD="%d", hh="%H", mm="%M"),
        spelt("%Y-%m-%dT%H:%M:%SZ", year="%Y", month="%m", day="%d", hour="%H"),
        {"at": HOURS.strftime("%m/%d/%Y %H:%M").str.removesuffix(" 00:00")},
        {"at": HOURS.astype(str).str.removesuffix(" 00:00:00")},
    ],
    ids=lambda time: " ".join(f"{name}={cells[0]}" for name, cells in time.items()),
)
def test_time_as_people_write_it(time, step):
    name = save(pd.DataFrame(time | {"v": RISING[:, 0]})[::step])
    table = formats.read_table(Source(Path(name), ReadingConfig(window=24)))
    assert (table.roles.learned, table.spans.length.tolist()) == (["v"], [120])
    assert table.frame.v.tolist() == RISING[:, 0].tolist()
    assert (table.times.diff().dropna() == pd.Timedelta(hours=1)).all()


def test_a_named_part_of_the_calendar_brings_the_others():
    name = save(spelt(year="%Y", month="%m", day="%d", hour="%H") | {"v": RISING[:, 0]})
    for part in ("year", "hour"):
        assert read(name, time_column=part)[0].values.tolist() == RISING.tolist()


@pytest.mark.parametrize("times", [44205 + np.arange(120), 1_600_000_000 + 60 * np.arange(120)])
def test_a_spreadsheet_s_days_and_unix_time_under_any_name(times):
    series, _ = read(save({"taken": times[::-1], "v": RISING[::-1, 0]}))
    assert series.values.tolist() == RISING.tolist()


def test_one_column_shows_the_decimal_mark_of_the_next():
    frame = pd.DataFrame({"cost": ["1.234,5", "2,25"], "count": ["3.746", "900"]})
    assert read_memory(frame, ReadingConfig()).values.tolist() == [[1234.5, 3746], [2.25, 900]]


def test_what_is_only_named_like_time_is_learned():
    days, rng = pd.date_range("2020", periods=30), np.random.default_rng(0)
    columns = {name: rng.integers(0, 9, 30) for name in ("hour", "min", "mm", "response_time")}
    assert read(save({"date": days} | columns))[0].columns == list(columns)


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("spelling", ["%F %R %Z", "%F %R", "%d/%m/%Y %R %z"])
@pytest.mark.parametrize(
    ("zone", "start"),
    [
        ("Australia/Sydney", "2021-04-03 12:00"),
        ("Australia/Sydney", "2021-10-02 12:00"),
        ("Europe/Dublin", "2021-10-30 12:00"),
        ("Europe/Lisbon", "2021-10-30 12:00"),
    ],
)
def test_summer_time_neither_mixes_rows_nor_makes_a_gap(zone, start, spelling, step):
    times = pd.date_range(start, periods=120, freq="15min", tz=zone).strftime(spelling)
    series, _ = read(save(pd.DataFrame({"at": times, "v": RISING[:, 0]})[::step]), window=4)
    assert (series.values.tolist(), series.spans.length.tolist()) == (RISING.tolist(), [120])


def test_no_window_crosses_a_gap():
    times = HOURS[:48].append(HOURS[48:96] + pd.Timedelta(days=60))
    series, notes = read(save({"time": times, "v": range(96)}), window=12)
    starts = windows(series.spans, 12, 1).start
    assert starts.tolist() == [*range(37), *range(48, 85)]
    assert "1 gap(s)" in notes
    assert "row 50" in notes
    assert read("data.csv")[0].spans.length.tolist() == [96]
    assert read("data.csv", window=12, drop_columns=["time"])[0].spans.length.tolist() == [96]


@pytest.mark.parametrize(
    ("pieces", "expected", "left_out"),
    [
        ({"a": [5, 30, 11, 12, 1]}, [30, 12], "3 piece(s)"),
        ({"a": [30, 5], "b": [8]}, [30, 8], "their 5 row(s)"),
        ({"a": [30], "b": [4, 4]}, [30, 4, 4], None),
        ({"a": [30], "b": [8, 8]}, [30], "their 16 row(s)"),
        ({"a": [30], "rare": [8, 8]}, [30, 8, 8], None),
        ({"a": [8, 8]}, [8, 8], None),
    ],
)
def test_short_pieces_between_gaps_are_left_out(pieces, expected, left_out, monkeypatch):
    rows = [
        (who, who == "rare", HOURS[step] + pd.Timedelta(days=9 * nth), np.sin(step))
        for who, sizes in pieces.items()
        for nth, size in enumerate(sizes)
        for step in range(size)
    ]
    name = save(pd.DataFrame(rows, columns=["who", "kind", "time", "v"]))
    settings = ["data=file", f"data.path={name}", "data.id_column=who", "data.label_column=kind"]
    config = compose([*settings, "data.window=12"]).data
    monkeypatch.setattr("seqwgan.data.read.table._MAX_LOST", 1)  # these files are mostly gaps
    table = read_data(config)
    assert usable_spans(table, 12).length.tolist() == expected
    notes = table.source.notes
    assert [left_out in note for note in notes if "piece" in note] == [True] * bool(left_out)


def test_what_is_a_gap_and_what_is_not():
    working_days = pd.bdate_range("2021-01-04", periods=100)
    months = pd.date_range("2000", periods=40, freq="MS")
    visits = np.random.default_rng(0).integers(5, 400, 50).cumsum()
    assert lengths(working_days.delete([9, 10, 40])) == [97]  # Easter, and one more holiday
    assert lengths(working_days.delete(range(30, 50))) == [30, 50]
    assert lengths(pd.date_range("2021", periods=100).delete(40)) == [40, 59]
    assert lengths(HOURS.delete(20)) == [20, 99]
    utc = pd.date_range("2021-03-28", periods=20, freq="h", tz="UTC")  # it has no summer time
    assert lengths(utc.delete(2)) == [2, 17]
    assert lengths(months.strftime("%m/%d/%Y")) == lengths(months.strftime("%Y%m")) == [40]
    assert lengths(months.delete(7)) == [7, 32]
    assert lengths(visits) == [50]
    assert lengths(np.r_[visits, visits + 100_000]) == [50, 50]


def test_a_code_for_missing_is_named_and_then_left_out():
    co = np.random.default_rng(0).uniform(1, 4, 120).round(1)
    columns = spelt(Date="%d/%m/%Y", Time="%H.%M.%S") | {"CO": co.copy(), "": None}
    columns["CO"][5::10] = -200
    name = save(columns, sep=";", decimal=",")
    assert "data.missing_values=[-200]" in read(name, window=24)[1]
    blanks = np.isnan(read(name, missing_values=["-200"])[0].values[:, 0])
    assert np.flatnonzero(blanks).tolist() == list(range(5, 120, 10))
    series, notes = read(name, missing_values=["-200"], interpolate=True)
    co[5::10] = (co[4::10] + co[6::10]) / 2
    np.testing.assert_allclose(series.values[:, 0], co)
    assert "Warning" not in notes


@pytest.mark.parametrize(
    ("values", "is_code"),
    [([3, -1, 9999.9, 5], True), ([900, -9999, 2000, 700], True), ([97, 99, 95, 90], False)],
)
def test_a_code_stands_apart(values, is_code):
    assert ("data.missing_values" in read(save({"v": values}))[1]) == is_code


def test_codes_in_words_and_in_arrays():
    series, _ = read(write("v\n1\nERR\n3\n4\n"), missing_values=["ERR"], interpolate=True)
    assert series.values[1] == 2
    np.save("x.npy", np.array([1, -99.9, 3], np.float32))
    assert read("x.npy", missing_values=["-99.9"], interpolate=True)[0].values[1] == 2


SALES = "".join(f"{11 + n // 8},{n * n}\n" for n in range(32))


@pytest.mark.parametrize(
    "body",
    [
        SALES + "Total,10416\n",
        SALES + ",10416\n",
        SALES + "\nGrand Total,10416\nAverage,325.5\n",
        SALES.replace("12,64", "11 Total,140\n12,64") + "14 Total,6092\n",
        SALES + "\nSales in thousands\nSource: our shops, by till, by day\n",
    ],
)
@pytest.mark.parametrize("prefix", ["", "S"])
def test_totals_and_footers_are_left_out(body, prefix):
    lines = [prefix * line[:1].isdigit() + line for line in body.splitlines()]
    series, notes = read(write("\n".join(["shop,sales", *lines])), id_column="shop")
    assert series.spans.length.tolist() == [8] * 4
    assert series.values[:, 0].tolist() == [n * n for n in range(32)]
    assert "totals or footer" in notes


def test_a_footer_far_below_the_first_rows():
    text = "d,v\n" + "".join(f"{day.date()},1\n" for day in pd.date_range("2000", periods=900))
    assert len(read(write(text + "\nRiders, in thousands, by day\n"))[0].values) == 900


def test_a_series_may_be_called_total():
    name = write("who,v\n" + "North,1\n" * 20 + "Total,5\n" * 3)
    assert read(name, id_column="who")[0].spans.length.tolist() == [20, 3]


@pytest.mark.parametrize("name", ["rownames", "X", "instant", "Sl. No"])
def test_a_saved_row_counter_is_left_out(name):
    series, notes = read(save({name: range(1, 121), "v": RISING[:, 0]}))
    assert series.columns == ["v"]
    assert "saved index" in notes


def test_repeated_names():
    series, notes = read(write("Month,Index,Index\n2000-01,100,1.5\n2000-02,103,2.5\n"))
    assert (series.columns, series.values[1].tolist()) == (["Index", "Index.1"], [103, 2.5])
    assert "renamed 'Index.1'" in notes


def test_engines_get_a_hint_that_leads_to_their_series():
    cycles = [(unit, n) for unit, life in enumerate([40, 44, 46, 50], 1) for n in range(life)]
    name = write("".join(f"{u} {n + 1} {640 + n / 7:.2f} 47.{n}  \n" for u, n in cycles), "e.txt")
    assert "data.id_column=column_1" in read(name, window=20)[1]
    series, _ = read(name, window=20, id_column="column_1")
    assert (series.columns, len(series.spans.start)) == (["column_3", "column_4"], 4)
    assert len(windows(series.spans, 20, 1).start) == 104


def test_an_encoding_can_be_named():
    name = write("日期,温度,湿度,天气\n2022-01-01,19.1,47,晴\n", encoding="gbk")
    series, _ = read(name, encoding="gbk", label_column="天气")
    assert (series.columns, series.classes) == (["温度", "湿度"], ["晴"])
    for encoding in ("utf-8", "klingon", "base64"):
        assert_unreadable(name, "data.encoding", encoding=encoding)


@pytest.mark.parametrize(("encoding", "name"), [("cp1252", "é €"), ("latin-1", "é\x81")])
def test_an_encoding_that_shows_only_late(encoding, name):
    text = "k,v\n" + "a,1\n" * 60_000 + f"{name},2\n"
    series, notes = read(write(text, encoding=encoding), label_column="k")
    assert series.classes == ["a", name]
    assert "data.encoding" in notes


@pytest.mark.parametrize("ending", ["csv.gz", "csv.bz2", "csv.xz", "zip", "npy.gz"])
def test_compressed_files(ending):
    np.save("x.npy", RISING)
    contents = Path("x.npy" if "npy" in ending else save({"v": RISING[:, 0]})).read_bytes()
    path = Path(f"packed.{ending}")
    if ending == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("data.csv", contents)
    else:
        path.write_bytes({".gz": gzip, ".bz2": bz2, ".xz": lzma}[path.suffix].compress(contents))
    assert read(path)[0].values.tolist() == RISING.tolist()
    path.write_bytes(path.read_bytes()[:-30])
    assert_unreadable(path.name, "damaged")


def test_unpacking_stops_at_the_limit(monkeypatch):
    Path("bomb.csv.gz").write_bytes(gzip.compress(bytes(9000)))
    monkeypatch.setattr(formats, "MAX_BYTES", 5000)
    assert_unreadable("bomb.csv.gz", "unpacked", "limit")


ARCHIVES = {
    "a.tsf": "# about\n@attribute name string\n@attribute start date\n@data\n"
    "T1:1979-01-01 00-00-00:1,2,3\nT2:1980-01-01 00-00-00:4,5.5\n",
    "long.arff": "% about\n@RELATION r\n@ATTRIBUTE 'the id' string\n@ATTRIBUTE v NUMERIC\n@DATA\n"
    "'a, b',1\n'a, b',2\n'a, b',3\nc,4\nc, 5.5\n",
    "wide.arff": "@relation r\n@attribute att1 numeric\n@attribute att2 numeric\n"
    "@attribute att3 numeric\n@attribute target {1,2}\n@data\n1,2,3,1\n4,5.5,?,2\n",
    "nested.arff": "@relation r\n@attribute x relational\n@attribute t1 numeric\n@end x\n"
    "@attribute class {1,2}\n@data\n'1,2,3\\n7,8,9',1\n'4,5.5\\n0,0',2\n",
}


@pytest.mark.parametrize("name", ARCHIVES)
def test_the_archives_formats(name):
    options = {"long.arff": {"id_column": "the id"}, "wide.arff": {"layout": "wide"}}.get(name, {})
    series, _ = read(write(text := ARCHIVES[name], name), **options)
    assert (series.values[:, 0].tolist(), series.spans.length.tolist()) == (
        [1, 2, 3, 4, 5.5],
        [3, 2],
    )
    assert series.classes == (["1", "2"] if "{1,2}" in text else [])
    draw = random.Random(0)
    for at in draw.sample(range(len(text)), 30):
        write(text[:at] + draw.choice(":,'?@\n x") + text[at + draw.choice([0, 1, 20]) :], name)
        assert_read_or_refused(name)


@pytest.mark.parametrize(
    ("name", "key", "value"),
    [
        ("t.parquet", "separator", "tab"),
        ("t.parquet", "header_row", 1),
        ("t.parquet", "decimal", "comma"),
        ("t.xlsx", "encoding", "gbk"),
        ("data.csv", "date_order", "dmy"),
        ("t.npy", "layout", "wide"),
        ("t.npy", "date_order", "dmy"),
    ],
)
def test_a_setting_without_effect_is_refused(name, key, value):
    frame = pd.read_csv(save({"v": [1.5, 2.5]}))
    frame.to_parquet("t.parquet"), frame.to_excel("t.xlsx"), np.save("t.npy", np.ones((2, 2, 2)))
    assert_unreadable(name, f"data.{key} is for", "no effect", **{key: value})


def frames():
    plain = pd.DataFrame({"who": [7, 3] * 60, "at": HOURS, "a": RISING[:, 0], "b": range(120)})
    plain["on"] = plain.b % 3 == 0
    yield plain
    yield plain.set_index("at").rename_axis(None)
    yield plain.set_index(["who", "at"])
    yield plain.set_index("at", drop=False).tz_localize("Asia/Tokyo")
    yield plain.set_index("at").to_period("h")
    yield plain.set_axis([f"r{n}" for n in range(120)])
    yield plain.set_axis([5] * 120).convert_dtypes()
    yield plain.convert_dtypes(dtype_backend="pyarrow")
    yield plain.astype(object)
    yield plain.astype(str)
    yield plain.astype({"who": "category", "b": "category", "a": "float32"})
    yield plain.rename(columns={"a": 0, "b": ("x", 1)})


@pytest.mark.parametrize("frame", list(frames()))
def test_a_frame_is_read_as_its_file_is_and_stays_as_it_was(frame):
    before, (expected, _) = frame.copy(), read(save(next(frames())), id_column="who")
    series = read_memory(frame, ReadingConfig(id_column="who", missing_values=["-1"]))
    assert sequences(series) == sequences(expected)
    pd.testing.assert_frame_equal(frame, before)


def test_a_table_keeps_its_dtypes_text_and_blanks():
    columns = {"n": pd.array([1, None, -9], "Int16"), "k": pd.Categorical(["x", None, "y"])}
    frame = pd.DataFrame(columns | {"f": np.ones(3, "f4"), "on": True, "at": HOURS[:3][::-1]})
    table = formats.read_table(open_source(InMemory(frame), ReadingConfig(missing_values=["-9"])))
    pd.testing.assert_frame_equal(table.frame, frame.replace({"n": {-9: pd.NA}})[::-1])


def test_an_array_in_memory():
    x = np.arange(12.0).reshape(2, 3, 2)
    x[0, 1, 0] = np.nan
    series = read_memory(x, ReadingConfig(interpolate=True), ["b", "a"], [3, 1])
    assert sequences(series) == [("b", [[0, 1], [2, 3], [4, 5]]), ("a", [[6, 7]])]
    assert np.isnan(x[0, 1, 0])
    with pytest.raises(DataError, match="are for arrays"):
        read_memory(pd.DataFrame(x[1]), ReadingConfig(), labels=[1, 2, 3])
