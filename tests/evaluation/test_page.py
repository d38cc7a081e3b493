"""What the report says of a column, and of a failure."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from seqwgan._evaluation.checks import findings
from seqwgan._evaluation.checks.validity import Pattern, compare_patterns
from seqwgan._evaluation.report import advice
from seqwgan._evaluation.report.column_charts import chart, column_picture
from seqwgan._evaluation.sets import SequenceSet
from seqwgan._plots import series
from seqwgan._plots.panels import Panels
from seqwgan._plots.value_text import value_text
from seqwgan.data.schema import Column
from seqwgan.data.schema.column import TimeScale
from seqwgan.data.spec import Batch

SECONDS, DAYS = TimeScale("date"), TimeScale("date", "day", is_local=True)


def sequences(x, lengths=None):
    x = torch.as_tensor(x, dtype=torch.float64)[..., None]
    return SequenceSet(x, None, torch.tensor(lengths or [x.shape[1]] * len(x)))


@pytest.mark.parametrize(
    ("column", "value", "text"),
    [
        (Column("t", "start", scale=SECONDS), 1.38386e9, "2013-11-07 21:33"),
        (Column("born", "date", scale=DAYS), 365, "1971-01-01"),
        (Column("t", "gap", scale=SECONDS), 9000, "2.5 hours"),
        (Column("left", "date", scale=DAYS, since="row"), 12, "12 days"),
        (Column("salary"), 1.38386e9, "1,383,860,000"),
    ],
)
def test_times_are_shown_as_dates_and_durations(column, value, text):
    assert value_text(column, value) == text


def test_a_warning_gives_a_gap_as_a_duration():
    step = Pattern("t", "step", None, 1.6e5, 1.36e6, significant=True)
    (text,) = findings.of_patterns([step], [Column("t", "gap", scale=SECONDS)])
    assert "15.7 days against 44.4 hours in t" in text


def test_plots_name_their_times_and_levels_and_keep_every_label_in_its_panel(monkeypatch):
    levels = [f"Send confirmation {k}" for k in range(20)]
    columns = [Column("t", "start", scale=SECONDS), Column("gap", "gap", scale=SECONDS)]
    columns.append(Column("activity", "category", levels=levels))
    x = torch.from_numpy(
        np.random.default_rng(0).random((4, 5, 3)) * [3e7, 1e6, 19] + [1.4e9, 0, 0]
    )
    figures, picture_of = [], Panels.picture
    monkeypatch.setattr(
        Panels, "picture", lambda self: figures.append(self.figure) or picture_of(self)
    )
    batch = Batch(x, None, None)
    picture = series.plot(batch, batch, SimpleNamespace(features=3, columns=columns, classes=[]))
    start, gap, activity = ([t.get_text() for t in a.get_yticklabels()] for a in figures[0].axes)
    assert all(text.startswith("201") for text in start)
    assert any(text.endswith(" days") for text in gap)
    assert activity[0] == "Send con…"
    assert np.isnan(figures[0].axes[1].lines[0].get_ydata()[0])  # a first row has no gap
    for panel in picture.details.values():
        assert (panel[[0, -1]] == 255).all()
        assert (panel[:, [0, -1]] == 255).all()


def drawn(monkeypatch, column, x):
    """The axes of its histogram, its sequences and its autocorrelations."""
    figures, picture_of = [], Panels.picture
    monkeypatch.setattr(
        Panels, "picture", lambda self: figures.append(self.figure) or picture_of(self)
    )
    column_picture([chart(column, 0, x, x)], x, x)
    return figures[0].axes


def test_a_blank_breaks_a_line_and_a_lone_value_is_a_dot(monkeypatch):
    line = drawn(monkeypatch, Column("v"), sequences([[0, np.nan, 1, 2, np.nan]]))[1].lines[0]
    np.testing.assert_array_equal(line.get_ydata(), [0, np.nan, 1, 2, np.nan])
    assert np.flatnonzero(line.get_markevery()).tolist() == [0]


def test_a_histogram_has_both_its_scales(monkeypatch):
    axes = drawn(monkeypatch, Column("v"), sequences([[0.0, 0.0, 0.0, 10.0]]))[0]
    assert (axes.get_xlim(), axes.patches[0].get_data().values.max()) == ((0, 10), 0.75)
    assert axes.get_ylabel() == "share of rows"


def test_gaps_from_seconds_to_months_fill_their_histogram(monkeypatch):
    gaps = sequences(np.random.default_rng(0).lognormal(5, 4, (200, 6)))
    axes = drawn(monkeypatch, Column("t", "gap", scale=SECONDS), gaps)[0]
    heights, edges, _ = axes.patches[0].get_data()
    assert (
        np.ptp(np.diff(axes.xaxis.get_transform().transform(edges))) < 1e-9 < np.ptp(np.diff(edges))
    )
    assert np.mean(heights > 0.2 * heights.max()) > 0.4


def test_a_static_column_counts_each_sequence_once_everywhere():
    column = Column("sex", "category", levels=["f", "m"], static=True)
    people = sequences([[0] * 9, [1] * 9, [1] * 9, [1] * 9], [9, 1, 1, 1])
    shares = {each.level: each.real for each in compare_patterns([column], people, people)}
    assert dict(chart(column, 0, people, people).levels)["f"][0] == shares["f"] == 0.25


def test_every_level_is_shown_or_counted():
    codes = sequences(np.arange(100).reshape(10, 10))
    levels = chart(
        Column("code", "category", levels=list(map(str, range(100)))), 0, codes, codes
    ).levels
    assert levels[-1] == ("60 other levels", pytest.approx([0.6, 0.6]))


def test_the_most_serious_failure_comes_first_and_decides_the_fitness():
    warnings = sorted(["Too rough: a", "Collapse: b", "Leak: c"], key=advice.seriousness)
    assert warnings == ["Leak: c", "Collapse: b", "Too rough: a"]
    assert "Do not hand them" in advice.fitness({"warnings": warnings})
