""".npy, .npz and .ts files."""

import io
import random
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.lib import format as npy

from tests.data_files import assert_read_or_refused, assert_unreadable, read, sequences, write

X = np.arange(24.0).reshape(3, 4, 2)


def npz(**arrays):
    np.savez_compressed("data.npz", **arrays)
    return "data.npz"


@pytest.mark.parametrize("x", [X, X.astype(">f4"), X.astype(np.uint8), np.asfortranarray(X)])
def test_sequences_of_any_number_type(x):
    np.save("data.npy", x)
    for name in ("data.npy", npz(anything=x), npz(X=x, other=[1])):
        assert sequences(read(name)[0]) == [(None, rows) for rows in X.tolist()]


@pytest.mark.parametrize("labels", [[2, 10, 2], [2.0, 10.0, 2.0], [b"2", b"10", b"2"]])
def test_labels_lengths_and_columns(labels):
    x = X.copy()
    x[1, 1:] = np.nan
    series, _ = read(npz(x=x, labels=labels, lengths=[4, 1, 4], columns=["a", "b"]))
    assert sequences(series) == [("2", X[0].tolist()), ("10", [[8, 9]]), ("2", X[2].tolist())]
    assert (series.columns, series.classes) == (["a", "b"], ["2", "10"])


def test_fewer_axes():
    x = X[0]
    assert sequences(read(npz(x=x[:, 0]))[0]) == [(None, x[:, :1].tolist())]
    assert sequences(read(npz(x=x), window=2)[0]) == [(None, x.tolist())]
    assert sequences(read(npz(x=x, labels=list("abab")), window=2)[0])[1] == ("b", [[2], [3]])
    assert_unreadable(npz(x=x), "data.window", "x[:, :, None]")


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"a": X, "b": X}, "called x"),
        ({"x": X[None]}, "(sequences, steps, features)"),
        ({"x": X[:0]}, "(0, 4, 2)"),
        ({"x": X * 1j}, "complex"),
        ({"x": X, "labels": [1, 2]}, "labels must have the shape (3,)"),
        ({"x": X, "labels": [1, np.nan, 2]}, "labels[1]"),
        ({"x": X, "lengths": [1, 5, 2]}, "from 1 to 4"),
        ({"x": X, "lengths": [1, 1.5, 2]}, "whole numbers"),
        ({"x": X, "columns": ["a", "a"]}, "same name"),
        ({"x": np.ones((1001, 1, 1)), "labels": np.arange(1001)}, "1,001 different labels"),
    ],
)
def test_a_bad_archive(arrays, words):
    assert_unreadable(npz(**arrays), words)


def test_a_table_s_setting_is_refused():
    assert_unreadable(npz(x=X), "data.id_column is for tables", id_column="a")


class Trap:
    def __reduce__(self):
        return Path("sprung").touch, ()


def test_nothing_is_unpickled():
    trap = np.array([Trap()] * 3)
    np.save("data.npy", trap)
    for name in ("data.npy", npz(x=X, labels=trap)):
        assert_unreadable(name, "Python objects")
    assert not Path("sprung").exists()


@pytest.mark.parametrize(
    ("shape", "words"), [((10**6,) * 3, "limit"), ((900, 900, 900), "cut short")]
)
def test_a_declared_size_is_checked_before_it_is_taken(shape, words):
    file = io.BytesIO()
    npy.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": shape})
    Path("data.npy").write_bytes(file.getvalue())
    with zipfile.ZipFile("data.npz", "w") as archive:
        archive.writestr("x.npy", file.getvalue())
    for name in ("data.npy", "data.npz"):
        assert_unreadable(name, words)


def test_an_archive_s_declared_size_is_checked():
    with zipfile.ZipFile("data.npz", "w") as archive:
        archive.writestr("x.npy", b"")
        archive.filelist[0].file_size = 1 << 40
    assert_unreadable("data.npz", "when unpacked", "limit")


def random_ts(draw):
    channels, stamped, labelled = draw.randint(1, 3), draw.random() < 0.3, draw.random() < 0.7
    case = draw.choice([str, str.lower, str.upper])
    lines = ["# about", case(f"@timeStamps {stamped}"), f"@dimensions {channels}", ""]
    lines += [case(f"@classLabel {labelled}") + " up -1" * labelled, case("@data")]
    expected = []
    for _ in range(draw.randint(1, 4)):
        rows = [[draw.uniform(-9, 9) for _ in range(channels)] for _ in range(draw.randint(1, 5))]
        steps = draw.sample(range(len(rows)), len(rows)) if stamped else range(len(rows))
        cell = "(2024-01-01 10:0{0}:00,{1})" if stamped else draw.choice(["{1}", " {1} "])
        parts = [",".join(cell.format(t, rows[t][k]) for t in steps) for k in range(channels)]
        expected.append((draw.choice(["up", "-1"]) if labelled else None, rows))
        lines.append(":".join(parts + [expected[-1][0]] * labelled))
    return draw.choice(["\n", "\r\n"]).join(lines), expected


@pytest.mark.parametrize("seed", range(40))
def test_a_ts_file_comes_back_and_a_damaged_one_never_crashes(seed):
    draw = random.Random(seed)
    text, expected = random_ts(draw)
    name = write(text, "data.ts", draw.choice(["utf-8", "utf-8-sig", "utf-16"]))
    assert sequences(read(name)[0]) == expected
    for _ in range(10):
        at = draw.randrange(len(text))
        write(text[:at] + draw.choice(":,()?@\n x") + text[at + draw.choice([0, 1, 40]) :], name)
        assert_read_or_refused(name)


@pytest.mark.parametrize(
    ("cases", "words"),
    [
        ("", "no cases"),
        ("1,2:3,x:a", "line 5, channel 2, step 2: 'x'"),
        ("1,2:3:a", "[1, 2] steps"),
        ("1,2:3,4:c", "not one of 'a', 'b'"),
        ("1,2:3,4:a\n1,2:b", "line 6 has 1 channel(s), and should have 2"),
        ("1:3:a", "line 5 has 1 step(s), and should have 2"),
    ],
)
def test_a_bad_ts_file(cases, words):
    header = "@equalLength true\n@seriesLength 2\n@classLabel true a b\n@data\n"
    assert_unreadable(write(header + cases, "data.ts"), words)


def test_a_missing_value_is_a_blank_in_its_place():
    np.savez("x.npz", x=(holed := np.where(X == 13, np.nan, X)))
    np.testing.assert_array_equal(read("x.npz")[0].values, holed.reshape(-1, 2))
    series, _ = read(write("@classLabel true a\n@data\n1,?:3,4:a", "x.ts"))
    np.testing.assert_array_equal(series.values, [[1, 3], [np.nan, 4]])


@pytest.mark.parametrize("channels", [3, 12])
def test_an_array_with_its_channels_first_is_asked_about(channels):
    np.save("x.npy", np.random.default_rng(0).normal(size=(20, channels, 150)).cumsum(2))
    assert_unreadable("x.npy", "channels first", "transpose", "data.layout=long")
    assert read("x.npy", layout="long")[0].values.shape == (20 * channels, 150)


def test_labels_that_are_measurements_are_refused():
    rng = np.random.default_rng(0)
    np.savez("x.npz", x=rng.normal(size=(60, 5, 1)), labels=rng.random(60))
    assert_unreadable("x.npz", "60 different numbers", "where=")


def test_a_label_as_numpy_writes_it_is_a_whole_number():
    np.savetxt(
        "x.csv", np.c_[np.arange(20) % 2, np.random.default_rng(0).random((20, 4))], delimiter=","
    )
    assert read("x.csv", layout="wide", label_column="column_1")[0].classes == ["0", "1"]
