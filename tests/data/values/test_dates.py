"""Dates keep their markers, periods, zones and formats."""

import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from dateutil import tz

from tests.data.tables.frames import described, imitated
from tests.data.values.panels import (
    ROLES,
    ROWS,
    STEP,
    STEPS,
    WHO,
    assert_comes_back,
    days,
    panel,
    saved,
    some,
)

IS_LAST = STEP == STEPS - 1
LATER = days() + pd.to_timedelta(np.random.default_rng(1).integers(1, 90, ROWS), "D")
FORMS = {
    "text": lambda text: text,
    "day first": lambda text: text.str.replace(r"(.*)-(.*)-(.*)", r"\3/\2/\1", regex=True),
    "digits": lambda text: text.str.replace("-", "").astype(int),
    "objects": lambda text: text.map(datetime.date.fromisoformat),
    "seconds": lambda text: pd.Series(np.array(text.tolist(), "datetime64[s]")),
    "arrow": lambda text: text.map(datetime.date.fromisoformat).astype(pd.ArrowDtype(pa.date32())),
}


def text_of(dates):
    return dates.dt.strftime("%Y-%m-%d")


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("marker", ["9999-12-31", "2099-12-31"])
def test_an_open_end_is_in_each_last_row_and_in_no_other(form, marker):
    frame = panel(when=days(), valid_to_date=FORMS[form](text_of(LATER).mask(IS_LAST, marker)))
    assert_comes_back(frame)
    cells = imitated(frame, noise=1, **ROLES).valid_to_date
    assert ((cells == frame.valid_to_date.iloc[-1]) == IS_LAST).all()


@pytest.mark.parametrize("ending", [None, "csv"])
def test_several_markers_and_blanks_are_told_apart(ending):
    special = pd.Series(some(["9999-12-31 23:59:59", "1900-01-01", "0001-01-01", None, "", "", ""]))
    frame = panel(when=days(), until=special.mask(special == "", text_of(LATER)))
    assert_comes_back(frame, ending)


def test_a_column_of_nothing_but_a_marker_stays_so():
    assert set(imitated(panel(when=days(), to="9999-12-31"), noise=1, **ROLES).to) == {"9999-12-31"}


def test_one_entity_s_far_date_is_no_marker():
    frame = panel(when=days(), until=text_of(LATER).mask(WHO == 3, "2150-06-07"))
    assert "2150" not in repr(described(frame, confidential=True, **ROLES)[0].schema)


@pytest.mark.parametrize("frequency", ["Y", "Y-JUN", "Q-MAR", "M", "W", "W-WED", "D", "h"])
def test_periods_come_back(frequency):
    periods = pd.period_range("2001-01-01", periods=20, freq=frequency)[WHO % 7 + STEP]
    assert_comes_back(frame := panel(when=periods))
    gaps = imitated(frame, noise=1, **ROLES).when.astype("int64").diff()
    assert (gaps[STEP > 0] == 1).all()


@pytest.mark.parametrize("zone", [None, "Europe/Paris", "+05:30"])
def test_arrow_nanoseconds_come_back(zone):
    times = pa.array(days()).cast(pa.timestamp("ns", zone))
    assert_comes_back(panel(when=pd.Series(times, dtype=pd.ArrowDtype(times.type))))


@pytest.mark.parametrize(
    "zone",
    [
        tz.gettz("Europe/Berlin"),
        tz.tzoffset(None, 9 * 3600),
        tz.tzlocal(),
        datetime.timezone(datetime.timedelta(hours=5, minutes=30), "IST"),
        datetime.timezone(-datetime.timedelta(hours=3, minutes=30)),
    ],
)
def test_daily_dates_stay_on_their_days_in_any_zone(zone):
    frame = panel(when=days().dt.tz_localize(zone), due=LATER.dt.tz_localize(zone))
    result = imitated(frame, **ROLES)
    for name in ("when", "due"):
        assert list(map(str, result[name])) == list(map(str, frame[name]))
    assert_comes_back(frame, "csv")
    assert (imitated(frame, noise=1, **ROLES).when.dt.hour == 0).all()


@pytest.mark.parametrize(
    "spell",
    [
        "{:%m/%d/%y}".format,
        "{:%d-%m-%y}".format,
        "{:%d.%m.%y %H:%M}".format,
        "{0.month}/{0.day}/{0:%y} {0:%I:%M %p}".format,
        "{:%a, %d %b %Y %H:%M:%S %z}".format,
        "{:%Y-%m-%d %H:%M %Z}".format,
        lambda time: f"{time:%d%b%Y}".upper(),
        lambda time: time.isoformat(timespec="milliseconds"),
    ],
)
def test_the_time_and_other_dates_keep_their_format(spell):
    minutes = pd.to_timedelta(np.random.default_rng(0).integers(500, 1400, ROWS), "min")
    when, sent = ((d + minutes).dt.tz_localize("America/New_York") for d in (days(), LATER))
    assert_comes_back(panel(when=when.map(spell), sent=sent.map(spell)), "csv")


def test_dates_in_no_one_format_are_learned_with_a_note():
    mixed = text_of(LATER).mask(STEP == 1, LATER.dt.strftime("%d %b %Y"))
    frame = panel(when=days(), sent=mixed)
    assert imitated(frame, **ROLES).sent.tolist() == text_of(LATER).tolist()
    assert any("'sent' has no one format" in note for note in described(frame, **ROLES)[1])


def test_times_that_only_sometimes_have_a_fraction_are_learned():
    fractions = pd.to_timedelta(some([0, 0, 276]), "ms")
    due = (LATER + fractions).dt.tz_localize("Europe/Amsterdam")
    name = saved(panel(when=days(), due=due.map(str)), "csv")
    assert imitated(name, **ROLES).due.map(pd.Timestamp).map(str).equals(due.map(str))
