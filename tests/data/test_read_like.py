"""Histories, samples and test data are read as the run's own data was."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from seqwgan._config.presets import load_config
from seqwgan._evaluation.reference import Reference
from seqwgan.data.inputs import InMemory
from seqwgan.data.loading import load_data, read_like
from tests.data.settings import read_series
from tests.own_code import WALKS


def panel():
    """Twelve patients of four visits, in which -200 means missing."""
    frame = pd.DataFrame({"patient": np.arange(48) // 4, "day": np.arange(48) % 4})
    frame["site"] = np.where(frame.patient % 2, "北京", "上海")
    frame["note"], frame["level"] = "none", np.arange(48) + 0.125
    frame.loc[5, "level"] = -200
    return frame


SETTINGS = {"id_column": "patient", "time_column": "day", "drop_columns": ["note"]}
SETTINGS |= {"missing_values": [-200], "window": 3, "holdout": 0}


def reader(data, **settings):
    """Returns the run's own series, and a function that reads another input like it."""
    is_frame = isinstance(data, pd.DataFrame)
    config = load_config("file", {"data": settings | {"path": None if is_frame else data}})
    memory = InMemory(data) if is_frame else None
    spec = load_data(config, memory).spec

    def read(given):
        given = Path(given) if isinstance(given, str) else InMemory(given)
        return read_like(spec, config.data, given)

    return read_series(config.data, memory)[0], read


def assert_same(found, expected):
    np.testing.assert_array_equal(found.values, expected.values)
    np.testing.assert_array_equal(found.spans, expected.spans)


def test_a_table_may_lack_a_dropped_column_and_the_other_settings_still_apply():
    own, read = reader(panel(), **SETTINGS)
    found = read(panel().drop(columns="note").iloc[:, ::-1].sort_values("day", kind="stable"))
    assert_same(found, own)
    assert found.spans.length.tolist() == [4] * 12
    assert np.isnan(found.values[5, 1])


def test_a_missing_column_that_the_run_learned_is_named():
    with pytest.raises(ValueError, match="the run needs 'level'"):
        reader(panel(), **SETTINGS)[1](panel().drop(columns="level"))


@pytest.mark.parametrize(
    ("title", "options"),
    [
        ("Export\n\n", {"sep": ";", "decimal": ",", "encoding": "gbk"}),  # as the run's file
        ("", {"sep": ";", "decimal": ",", "encoding": "gbk"}),
        ("", {"sep": ",", "decimal": ".", "encoding": "utf-8"}),  # as samples are written
    ],
)
def test_a_file_may_be_written_as_the_run_s_was_or_as_samples_are(title, options):
    def save(name, title, encoding, **options):
        Path(name).write_bytes((title + panel().to_csv(index=False, **options)).encode(encoding))
        return name

    name = save("own.csv", "Export\n\n", "gbk", sep=";", decimal=",")
    form = {"separator": "semicolon", "decimal": "comma", "encoding": "gbk", "header_row": 3}
    own, read = reader(name, **SETTINGS, **form)
    assert_same(read(save("later.csv", title, **options)), own)


def test_a_few_rows_take_the_guesses_that_the_whole_file_allowed():
    days = pd.date_range("2021-02-01", periods=60)
    frame = pd.DataFrame({"on": days.strftime("%d/%m/%Y"), "v": np.arange(60.0) ** 2})
    frame["due"] = (days + pd.to_timedelta(np.arange(60) % 3, "D")).strftime("%d/%m/%Y")
    own, read = reader(frame, time_column="on", window=5)
    assert own.values[:3, 1].tolist() == [0, 1, 2]
    found = read(frame[:3])  # which could be the second of January, February and March
    np.testing.assert_array_equal(found.values, own.values[:3])
    assert np.diff(found.ticks).tolist() == [1, 1]


def test_no_guess_takes_a_column_that_the_run_learned():
    frame = pd.DataFrame(
        {"index": [1, 2, 3, 1] * 9, "day": [3, 2, 1, 7] * 9, "v": np.arange(36.5)[1:]}
    )
    own, read = reader(frame, window=3)
    np.testing.assert_array_equal(read(frame[:3]).values, own.values[:3])


def test_a_wide_run_reads_wide_files_and_long_samples():
    pd.DataFrame(WALKS[..., 0].round(3)).add_prefix("d").to_csv("wide.csv", index=False)
    own, read = reader("wide.csv", layout="wide")
    assert_same(read("wide.csv"), own)
    long = {"id": np.arange(144) // 6, "step": np.arange(144) % 6, "value": own.values[:, 0]}
    pd.DataFrame(long).to_csv("long.csv", index=False)
    assert_same(read("long.csv"), own)


def test_an_id_gets_the_same_judge_whether_it_was_guessed_or_named():
    frame, kinds = panel().rename(columns={"patient": "id"})[["id", "level"]], []
    for settings in ({}, {"id_column": "id"}, {"id_column": "id", "window": 3}):
        config = load_config("file", {"data": settings | {"missing_values": [-200]}})
        kinds.append(Reference.of(load_data(config, InMemory(frame)), config.data).kind)
    assert kinds == ["entities", "entities", "windows"]
