"""A wide table's header names its steps, their order and their channels."""

import numpy as np
import pandas as pd
import pytest

from tests.data_files import assert_unreadable, read, sequences, write

MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
DAYS = pd.date_range("2020-01-25", periods=12)
IN_ORDER = {
    "month and day": [f"Mar-{k:02d}" for k in range(1, 13)],
    "month and year": [f"{month}-{year}" for year in (19, 20) for month in MONTHS],
    "fiscal years": [f"FY-{k}" for k in range(2010, 2022)],
    "hyphens": [f"day-{k}" for k in range(1, 13)],
    "before now": [f"t-{k}" for k in range(12, 0, -1)],
    "lags": [f"lag_{k}" for k in range(12, 0, -1)],
    "weeks": [f"week{k}" for k in range(1, 13)],
    "months": MONTHS,
    "quarters": [f"Q{k} {year}" for year in (2019, 2020) for k in range(1, 5)],
    "US dates": [f"{day.month}/{day.day}/{day:%y}" for day in DAYS],
    "day first": list(DAYS.strftime("%d/%m/%Y")),
    "ISO": list(DAYS.strftime("%Y-%m-%d")[:5]),
    "clock": [f"{hour}:00" for hour in range(8, 14)],
    "minutes": ["0", "15", "30"],
    "uneven minutes": ["0", "5", "10", "30", "60", "120"],
    "years": [str(year) for year in range(2013, 2021)],
    "short years": [f"{month} {year}" for year in (20, 21) for month in MONTHS],
    "short quarters": [f"Q{k}-{year}" for year in range(15, 22) for k in range(1, 5)],
    "weekdays": [f"{day}_w{k}" for k in (1, 2) for day in ("Mon", "Tue", "Wed", "Thu", "Fri")],
    "named dates": list(DAYS.strftime("sales_%Y/%m/%d")),
    "decimal commas": [f"{k / 4}s".replace(".", ",") for k in range(9)],
    "no lags": [f"village_{k}" for k in range(1, 13)],
    "named before now": [f"sales_t-{k}" for k in range(12, 0, -1)],
    "am and pm": [f"{hour % 12 or 12}{'ap'[hour > 11]}m" for hour in range(24)],
    "milliseconds": ["-100", "-50", "0", "50", "100"],
}
CYCLES = {  # and other names whose order only the file tells
    "months and years": [f"{month:02}/{year}" for year in (20, 21) for month in range(1, 13)],
    "days and months": list(DAYS.strftime("%a %d %b")),
    "days to go": [f"D-{k}" for k in range(12, 0, -1)],
    "fiscal": MONTHS[6:] + MONTHS[:6],
    "night": ["22:00", "23:00", "0:00", "1:00", "2:00"],
    "new year": ["week51", "week52", "week1", "week2"],
}


def table(names):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(50, 9, (12, len(names))).round(2), columns=names)
    return frame, frame.set_axis([f"k{k}" for k in range(12)]).rename_axis("sku")


def rows_of(frame, **options):
    series, _ = read(write(frame.to_csv()), layout="wide", **options)
    return np.array([rows for _, rows in sequences(series)])


@pytest.mark.parametrize("kind", IN_ORDER)
def test_steps_come_in_time_order_however_the_file_has_them(kind):
    names = IN_ORDER[kind]
    plain, frame = table(names)
    is_bare = names[0].lstrip("-").isdigit()
    for order in (names, names[::-1], *([] if is_bare else [sorted(names)])):
        assert rows_of(frame[order])[..., 0].tolist() == plain.to_numpy().tolist()


@pytest.mark.parametrize("kind", CYCLES)
def test_steps_that_go_once_round_a_cycle_keep_their_order(kind):
    plain, frame = table(CYCLES[kind])
    assert rows_of(frame)[..., 0].tolist() == plain.to_numpy().tolist()


def test_a_first_series_that_rises_like_the_others_is_no_header():
    totals = np.random.default_rng(0).integers(1, 9, (20, 8)).cumsum(1)
    text = pd.DataFrame(totals).to_csv(header=False, index=False)
    assert len(read(write(text), layout="wide")[0].spans.start) == 20


@pytest.mark.parametrize("order", [[0, 1, 2, 3, 4, 5], [0, 2, 4, 1, 3, 5]])
@pytest.mark.parametrize("names", ["hr bp", "hr sat", "pm10 pm25", "market margin"])
def test_columns_of_two_names_are_two_channels(order, names):
    plain, frame = table([f"{name}_{k}" for k in (1, 2, 3) for name in names.split()])
    assert rows_of(frame.iloc[:, order]).tolist() == plain.to_numpy().reshape(12, 3, 2).tolist()
    assert read("data.csv", layout="wide")[0].columns == names.split()


def test_channels_with_other_steps_are_refused():
    _, frame = table(["hr_1", "hr_2", "bp_3", "bp_4"])
    assert_unreadable(write(frame.to_csv()), "data.columns", layout="wide")


def test_rows_of_one_id_that_may_be_channels_are_refused():
    plain, _ = table([f"Time{k}" for k in range(1, 6)])
    frame = plain.assign(trial=np.arange(12) // 2, electrode=np.arange(12) % 2)
    name = write(frame.to_csv(index=False))
    assert_unreadable(name, "'electrode'", "data.id_column", layout="wide", id_column="trial")
    assert len(read(name, layout="wide", id_column=["trial", "electrode"])[0].spans.start) == 12
