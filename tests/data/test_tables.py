"""Tables as people save them."""

import datetime
import random
import sys
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from seqwgan.data.read import delimited, read_table, sheets, source
from tests.data_files import (
    assert_read_or_refused,
    assert_unreadable,
    read,
    sequences,
    values,
    write,
)

DAYS = [datetime.date(2024, 1, 9) + datetime.timedelta(5 * n) for n in range(8)]
TRUTH = [[1234.5 + 100.25 * n, -0.125 * n] for n in range(8)]
NAMES = ["price €", "été"]


def saved(draw):
    """One table, with a random choice of each habit."""
    separator = draw.choice([",", ";", "\t", "|"])
    spelling = draw.choice(["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d %b %Y", "%Y/%m/%d %H:%M"])
    swap = str.maketrans(",.", draw.choice([",.", ".,", " ,"]))
    number, space = draw.choice(["{}", "{:,}", "{:.6e}"]), draw.choice(["", " "])
    has_header, has_index = draw.random() < 0.8, draw.random() < 0.3
    rows = [
        [day.strftime(spelling), *(number.format(v).translate(swap) for v in row)]
        for day, row in zip(DAYS, TRUTH, strict=True)
    ]
    rows = draw.choice([rows, rows[::-1], draw.sample(rows, len(rows))])
    rows = [[str(n)] * has_index + row for n, row in enumerate(rows)]
    rows = [[""] * has_index + [draw.choice(["date", "DATE"]), *NAMES]] * has_header + rows
    end = draw.choice(["", separator])
    lines = [
        separator.join(f'"{c}"' if separator in c else space + c + space for c in row) + end
        for row in rows
    ]
    if draw.random() < 0.4:
        lines.insert(draw.randrange(1, len(lines)), draw.choice(["", separator * 2]))
    lines = draw.choice([[], ["Prices", ""], ["My export" + separator * 2]]) + lines
    newline = draw.choice(["\n", "\r\n", "\r"])
    encoding = draw.choice(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
    return write(newline.join(lines) + newline * draw.randrange(3), encoding=encoding), has_header


@pytest.mark.parametrize("seed", range(150))
def test_any_way_of_saving_gives_the_same_table(seed):
    name, has_header = saved(random.Random(seed))
    series, notes = read(name)
    assert series.values.tolist() == TRUTH
    assert series.columns == NAMES if has_header else "no header" in notes
    assert "taken as the time" in notes


@pytest.mark.parametrize("seed", range(150))
def test_a_damaged_table_is_read_or_refused_but_never_crashes(seed):
    draw = random.Random(seed)
    name, _ = saved(draw)
    raw = bytearray(Path(name).read_bytes())
    for _ in range(draw.randint(1, 4)):
        at = draw.randrange(len(raw))
        raw[at : at + draw.choice([0, 1, 30, 300])] = bytes([draw.choice(b'\0\n",;.-:e9 \xff')])
    Path(name).write_bytes(raw)
    assert_read_or_refused(name)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("v\n1,5\n2,25\n3\n", [[1.5], [2.25], [3]]),
        ("1,5\n7,25\n", [[1, 5], [7, 25]]),
        ("0\n1\n2\n", [[0], [1], [2]]),
        ("t\n0\n1\n2\n", [[0], [1], [2]]),
        ("# a b\n1.5  2\n 3 4e0\n", [[1.5, 2], [3, 4]]),
        ("sep=;\na;b\n1.500;2,5\n2.000;3\n", [[1500, 2.5], [2000, 3]]),
        ("a;b\n1.500;2.5\n2.000;3\n", [[1.5, 2.5], [2, 3]]),
        ('a,b\n"1,500",2.5\n900,3\n', [[1500, 2.5], [900, 3]]),
        ("a,b\n1.500,2\n2.000,3\n", [[1.5, 2], [2, 3]]),
        ("Rate,100\na,b\n1,2\n3,4\n", [[1, 2], [3, 4]]),
        ("a,b,c\n°C,%,m/s\n1,2,3\n4,5,6\n", [[1, 2, 3], [4, 5, 6]]),
        ("a,b,c,d\n,,m,kg\n1,2,3,4\n5,6,7,8\n", [[1, 2, 3, 4], [5, 6, 7, 8]]),
        (",0,1\n0,5,6\n1,7,8\n", [[5, 6], [7, 8]]),
        ("0,1\n5.5,6\n7.5,8\n", [[5.5, 6], [7.5, 8]]),
        ("Unnamed: 0.1,Unnamed: 0,a\n0,7,5\n1,3,6\n", [[5], [6]]),
        ('"a","b"\n"1",5,6\n"2",7,8\n', [[5, 6], [7, 8]]),
        ("a,b\nTRUE,5%\nFALSE,7.5%\n", [[1, 5], [0, 7.5]]),
        ("a\n0.00000000000000000001953\n1\n", [[1.953e-20], [1]]),
        ("time,a\n2,7\n0,5\n1,6\n", [[5], [6], [7]]),
        ("Date,a\n20240105,6\n20231231,5\n", [[5], [6]]),
        ("T,a\n20.5,5\n19,6\n22,7\n", [[20.5, 5], [19, 6], [22, 7]]),
        ("day,at,a\n2024-01-02,9:00,7\n2024-01-01,10:00,6\n2024-01-01,9:00,5\n", [[5], [6], [7]]),
        ("at,a\n23:58,5\n23:59,6\n00:00,7\n", [[5], [6], [7]]),
        ("d,a\n2024-01-02,7\n2024-01-01,6\n2024-01-01,5\n", [[5], [6], [7]]),
        ("x y\n512 300\n513 301\n", [[512, 300], [513, 301]]),
        ("v\n1 512\n2 513\n", [[1512], [2513]]),
        ("Device,ABC\ntime,a,b\n2,7,8\n1,5,6\n", [[5, 6], [7, 8]]),
        ("Plant A, line 2, March\ntime,a,b\n2,7,8\n1,5,6\n", [[5, 6], [7, 8]]),
        ("time,temp\ns,degC\n2,6\n1,5\n", [[5], [6]]),
        ("Price,Low,High\nTicker,X,X\nDate,,\n2024-01-01,5,6\n2024-01-02,7,8\n", [[5, 6], [7, 8]]),
        ("d,a\n12/31/67,5\n12/31/68,6\n12/31/69,7\n", [[5], [6], [7]]),
        ("d,a\n24.01.30,5\n24.01.31,6\n24.02.01,7\n", [[5], [6], [7]]),
        ("at,a\n00:05,7\n23:55,6\n23:50,5\n", [[5], [6], [7]]),
        ("d,lap,a\n2024-01-01 10:00,9:30,5\n2024-01-01 10:05,1:10,6\n", [[5], [6]]),
        ("0,1,2\n7,5,6\n4,8,9\n3,3,3\n", [[7, 5, 6], [4, 8, 9], [3, 3, 3]]),
        ("0,1,2\n3,4,5\n6,7,8\n", [[0, 1, 2], [3, 4, 5], [6, 7, 8]]),
        ("0\n5.5\n6.5\n", [[5.5], [6.5]]),
        (",,a\n0,0,5\n0,1,6\n", [[5], [6]]),
        ("Index,a\n4010,5\n4001,6\n", [[4010, 5], [4001, 6]]),
        ("Vd,Id\n1,0.5\n2,0.5\n", [[1, 0.5], [2, 0.5]]),
        ("id,step,a\n1,0,5\n2,1,6\n", [[5], [6]]),
        ("id,step,2020,2021,2022\n0,0,1,2,3\n0,1,4,5,6\n", [[1, 2, 3], [4, 5, 6]]),
        ("d,a\n01/03/2024,6\n01/02/2024,5\n", [[5], [6]]),
    ],
)
def test_a_table_s_values(text, expected):
    assert values(text) == expected


@pytest.mark.parametrize(
    ("text", "words", "remedy", "expected"),
    [
        ("a;b\n1.500;2\n", "data.decimal", {"decimal": "comma"}, [[1500, 2]]),
        ('a,b\n"1,500",2\n', "row 2, column 'a'", {"decimal": "point"}, [[1500, 2]]),
        ("d,a\n01/02/2024,5\n02/01/2024,6\n", "date_order=mdy", {"date_order": "dmy"}, [[6], [5]]),
        ("time,a\n5,1\n1,2\n2,3\n", "not in order", {"time_column": "time"}, [[2], [3], [1]]),
        ("p,q,a\n2024-01-01,2024-02-01,1\n", "'p', 'q'", {"time_column": "q"}, [[1]]),
        ("a\tb\n998\t2\n1.000\t3\n", "thousands", {"decimal": "comma"}, [[998, 2], [1000, 3]]),
        ("p,a\n5:30,1\n5:10,2\n5:55,3\n", "not in order", {"drop_columns": ["p"]}, [[1], [2], [3]]),
        (
            "date,a\n30012024,1\n31012024,2\n01022024,3\n",
            "order",
            {"columns": ["a"], "drop_columns": ["date"]},
            [[1], [2], [3]],
        ),
        ("a,2020\n1,2\n3,4\n", "data.header_row", {"header_row": 1}, [[1, 2], [3, 4]]),
    ],
)
def test_what_is_unclear_is_refused_and_its_remedy_works(text, words, remedy, expected):
    assert_unreadable(write(text), words)
    assert values(text, **remedy) == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "no data"),
        ("a,b\n", "no rows"),
        ("a,b\n1,\0\n", "not a text file"),
        ("Title\n\na,b\n1,2\n\n3,4x\n5,6\n", "row 6, column 'b': '4x' is not a number"),
        ("a,b\n" + "1,2\n" * 500 + "1,oops\n", "row 502, column 'b': 'oops'"),
        ("a,b\n" + "1,2\n" * 500 + "1,2,3\n", "row 502 has 3 cells"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "row 3 has more cells"),
        ('a,b\n1,2\n"3,4\n5,6\n', "row 3 never closes"),
        ("a,b\n1,2\n3,inf\n", "row 3, column 'b'"),
        ("a,b\n1,2\n3,1e200\n", "row 3, column 'b'"),
        ("a;b\n1,5;2\n2,5;2\n3.5;2\n", "row 4, column 'a'"),
        ("a,b\n1,5%\n2,0.06\n", "per cent"),
        ("d,a\n2024-02-28,1\n2024-02-30,2\n", "row 3, column 'd': '2024-02-30'"),
        ("d,a\n2024-02-28,1\n,2\n", "row 3, column 'd' is empty"),
        ("d,a\n2024-01-01,1\n2024-01-02,2\nTotal,3\n", "row 4, column 'd': 'Total'"),
        ("d\n2024-01-01\n", "no column is left"),
    ],
)
def test_a_fault_is_named(text, words):
    assert_unreadable(write(text), words)


def test_a_decimal_mark_that_shows_only_late():
    assert values("a;b\n" + "1;2\n" * 300 + "1.000;2,5\n")[-1] == [1000, 2.5]


def test_the_separator_can_be_named():
    assert values("1,5\n7,25\n", separator="none") == [[1.5], [7.25]]


@pytest.mark.parametrize("roles", [{}, {"id_column": "ticker"}])
def test_labels_that_share_their_times_are_series(roles):
    text = "time,ticker,p\n1,A,1\n2,A,2\n1,B,3\n2,B,4\n"
    series, _ = read(write(text), label_column="ticker", **roles)
    assert sequences(series) == [("A", [[1], [2]]), ("B", [[3], [4]])]


def test_roles():
    text = "ID,When,Kind,v\n01,2,NA,2\n1,1,b,7\n01,1,NA,1\n1,2, b ,8\n1,3,NA,9\n"
    series, notes = read(write(text), id_column="id", time_column="when", label_column="kind")
    assert sequences(series) == [("NA", [[1], [2]]), ("b", [[7], [8]]), ("NA", [[9]])]
    assert "label changes" in notes
    assert_unreadable("data.csv", "'who'", "'ID', 'When'", id_column="who")
    assert_unreadable("data.csv", "has a role already", id_column="ID", time_column="id")
    assert_unreadable("data.csv", "id of its own", id_column="v", drop_columns=["Kind"])
    assert_unreadable(write("k,v\na,1\n,2\n"), "row 3, column 'k' is empty", label_column="k")


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        ("10 9 2.0 2", ["2", "9", "10"]),
        ("0.5 1.0", ["0.5", "1.0"]),
        ("b A a", ["A", "a", "b"]),
        ("UP up up e\u0301 \xe9", ["up", "\xe9"]),
    ],
)
def test_classes(labels, classes):
    text = "k,v\n" + "".join(f"{label},1\n" for label in labels.split())
    assert read(write(text), label_column="k")[0].classes == classes


def test_interpolation_follows_time_and_stays_within_a_series():
    text = "s,time,v\na,0,0\na,1,NA\na,4,8\na,5,\nb,0,?\nb,1,100\n"
    assert values(text, id_column="s", interpolate=True) == [[0], [2], [8], [8], [100], [100]]
    assert np.isnan(values("s,v\na,1\na,2\nb,\n", id_column="s", interpolate=True)[2][0])


@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("ending", ["xlsx", "parquet"])
def test_binary_tables(ending, index):
    frame = pd.DataFrame(TRUTH, columns=NAMES).assign(day=pd.to_datetime(DAYS), kind=[1, 2] * 4)
    frame = frame.assign(who=["a", "b"] * 4).sample(frac=1, random_state=0)
    (frame.to_excel if ending == "xlsx" else frame.to_parquet)(f"t.{ending}", index=index)
    series, _ = read(f"t.{ending}", id_column="who", label_column="kind")
    assert sorted(sequences(series)) == [("1", TRUTH[::2]), ("2", TRUTH[1::2])]
    assert series.columns == NAMES


def test_a_sheet_with_a_title_and_numbers_as_text():
    book = openpyxl.Workbook()
    sheet = book.create_sheet("Data")
    for row in (["Title"], [], [None, "a", "b"], [None, 1, "2,5"], [], [None, 3.5, 4.125]):
        sheet.append(row)
    book.save("t.xlsx")
    series, notes = read("t.xlsx")
    assert (series.values.tolist(), series.columns) == ([[1, 2.5], [3.5, 4.125]], ["a", "b"])
    assert "'Data' is read" in notes
    sheet["B6"] = "oops"
    book.save("t.xlsx")
    assert_unreadable("t.xlsx", "row 6, column 'a'")


def test_limits_come_before_reading(monkeypatch):
    assert_unreadable(write("1," * 20_000 + "1\n"), "columns", "limit is 10,000")
    assert_unreadable(write("a," * 9000 + "a\n" + "1,1\n" * 120_000), "values", "limit")
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1000000"] = 1
    book.save("far.xlsx")
    assert_unreadable("far.xlsx", "cells", "limit")
    with zipfile.ZipFile("bomb.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", bytes(5000))
    monkeypatch.setattr(sheets, "_MAX_SHEET_BYTES", 4000)
    assert_unreadable("bomb.xlsx", "5,000 bytes when unpacked")
    pd.DataFrame(np.zeros((50, 2)), columns=["a", "b"]).to_parquet("t.parquet")
    monkeypatch.setattr(source, "MAX_VALUES", 99)
    assert_unreadable("t.parquet", "100 values")


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.npy", "t.npz", "t.ts", "t.pkl"])
def test_a_file_of_another_kind(name):
    assert_unreadable(write("a,b\n1,2\n", name))


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    assert_unreadable(write("", "t.xlsx"), "pip install openpyxl")


@pytest.mark.parametrize("rows", range(9))
def test_a_zero_in_front_is_seen_wherever_it_lies(rows, monkeypatch):
    monkeypatch.setattr(delimited, "_PIECE", 7)
    name = write("a,b\n" + "1,10\n" * rows + "2,01\n")
    assert read_table(source.Source(Path(name))).frame.b.iloc[-1] == "01"


def test_a_large_file():
    head, row = "Title\n\nday,a,b\n", "2024-01-01,0.123456789012,1234567.25\n"
    series, _ = read(write(head + row * 300_000 + "2023-01-01,7,8\n"))
    assert series.values[:2].tolist() == [[7, 8], [0.123456789012, 1234567.25]]
    assert len(series.values) == 300_001
    assert_unreadable(write(head + row * 300_000 + "2023-01-01,7,8,9\n"), "row 300004 has 4")


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("a,city\n1,Oslo\n", {"drop_columns": ["City"]}, [[1]]),
        ("a,b\n1,x\n2,y\n", {"columns": ["a"]}, [[1], [2]]),
        ("a,b\n1,2\n,4\n", {}, [[1, 2], [np.nan, 4]]),
        ("a,b\n1,2\n,4\n", {"interpolate": True}, [[1, 2], [1, 4]]),
        ("a,b\n1,2\n3\n", {}, [[1, 2], [3, np.nan]]),
        ("a,b\n1,\n2,\n", {}, [[1, np.nan], [2, np.nan]]),
    ],
)
def test_text_can_be_left_out_and_an_empty_cell_is_a_blank(text, options, expected):
    np.testing.assert_array_equal(values(text, **options), expected)
