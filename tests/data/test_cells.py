"""Single cells: numbers, dates, and text that a spreadsheet must not run."""

import datetime
import random

import numpy as np
import pandas as pd
import pytest

from seqwgan.data.read import dates
from seqwgan.data.read.numbers import number
from seqwgan.data.spreadsheet_text import escaped, own_header, own_roles, unescaped


def test_a_number_comes_back_however_it_is_dressed():
    draw = random.Random(0)
    for _ in range(2000):
        value = round(draw.uniform(-1, 1) * 10 ** draw.randint(0, 10), draw.randint(0, 4))
        mark = draw.choice(".,")
        group = draw.choice(["", " ", "\xa0", "'", ",."[mark == ","]])
        digits = f"{abs(value):,.4f}".translate({ord(","): group, ord("."): mark})
        digits = draw.choice(["{}", "${}", "{} €", "{}%"]).format(digits)
        signs = ["-{}", "\u2212{}", "({})"] if value < 0 else ["{}", "+{}"]
        cell = draw.choice(signs).format(digits)
        assert number(f" {cell} ", mark) == value, cell


def test_what_python_reads_is_read_alike():
    draw = random.Random(0)
    for _ in range(5000):
        cell = "".join(draw.choices("0123456789.e-+", k=draw.randint(1, 6)))
        try:
            expected = float(cell)
        except ValueError:
            expected = -float(cell[:-1]) if number(cell, ".") and cell[:-1].strip("-.") else None
            assert expected is None or cell.endswith("-"), cell  # as ledgers write a minus
        assert expected is None or number(cell, ".") == expected, cell


@pytest.mark.parametrize("cell", ["1,5", "1,23", "1.2.3", "12 3", "(-1)", "(1", "1e", "0x1", "1_0"])
def test_not_a_number(cell):
    assert number(cell, ".") is None


DATES = {
    "dmy": ["%d/%m/%Y", "%d.%m.%y", "%d-%b-%Y", "%d %B %Y", "%a, %d %b %Y", "%d-%b-%y"],
    "mdy": ["%m/%d/%Y", "%m-%d-%y", "%B %d, %Y", "%A, %b %d %Y"],
    "ymd": ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%y-%m-%d"],
}
CLOCKS = ["", " %H:%M", "T%H:%M:%S", " %I:%M:%S %p", ", %H:%M:%S.%f", " %H:%M%z", " %H:%M UTC"]


@pytest.mark.parametrize("clock", CLOCKS)
def test_a_date_comes_back_however_it_is_spelt(clock):
    draw = random.Random(clock)
    for order, spelling in [(order, each) for order, all_ in DATES.items() for each in all_]:
        unit = 60 if clock else dates.DAY
        seconds = [unit * draw.randrange(1_700_000_000 // unit) for _ in range(20)]
        zone = datetime.timezone(datetime.timedelta(hours=draw.randint(-9, 9) * ("%z" in clock)))
        cells = [
            datetime.datetime.fromtimestamp(s, zone).strftime(spelling + clock) for s in seconds
        ]
        assert all(map(dates.is_date, cells)), cells[0]
        (times,) = dates.readings(pd.Series(cells, dtype=object), (order,)).values()
        assert times.tolist() == seconds, cells[0]


@pytest.mark.parametrize(
    "cells",
    [
        ["2023Q4", "2024-Q1"],
        ["Dec 2023", "Jan 2024"],
        ["2023-12", "2024-01"],
        ["Dec-23", "Jan-24"],
        ["2023-W52", "2024-W01"],
        ["31Dec2023", "1JAN2024"],
        ["20231231 23:00:00", "20240101 00:00:00"],
        ["Sun Dec 31 23:00:00 2023", "Mon Jan  1 00:00:00 2024"],
        ["2023-11-05 01:30:00 EDT", "2023-11-05 01:10:00 EST"],
        ["12/2023", "1/2024"],
        ["1st Sept 2023", "2nd OCT 2023"],
        ["9/1/2024", "9/1/2024 0:30"],
        ["2024-01-01T12:00+02:00", "2024-01-01T11:00Z"],
    ],
)
def test_the_second_is_later(cells):
    (times,) = dates.readings(pd.Series(cells, dtype=object), ("dmy",)).values()
    assert times[0] < times[1]


@pytest.mark.parametrize("cell", ["2024.10", "1,2024", "1 234 567", "1.234.567", "1-2", "May", "7"])
def test_not_a_date(cell):
    assert not dates.is_date(cell)


def test_times_of_day():
    cells = pd.Series(["12:05 AM", "1:02:03.5", "12:00 pm", "25:00", "noon"], dtype=object)
    np.testing.assert_array_equal(dates.times_of_day(cells), [300, 3723.5, 43200, 90000, np.nan])


def test_escaped_text_is_no_formula_and_comes_back():
    draw = random.Random(0)
    for _ in range(3000):
        text = "".join(draw.choices("=+-@' \ta(", k=draw.randint(1, 4)))
        assert not escaped(text).lstrip().startswith(tuple("=+-@"))
        assert unescaped(escaped(text)) == text
    assert escaped("-1") == "-1"


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize("columns", [["a"], ["label", "a"], ["Step", "_id"]])
def test_our_header_keeps_apart_from_the_user_s(columns, labelled):
    header = own_header(columns, labelled=labelled)
    assert header[own_roles(header) :] == columns
    assert len({name.lower() for name in header}) == len(header)
