"""What the report says of a column, and of a failure."""

import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch

import seqwgan
from seqwgan._evaluation.checks import findings
from seqwgan._evaluation.checks.validity import Pattern, compare_patterns
from seqwgan._evaluation.report import advice
from seqwgan._evaluation.report.column_charts import chart, column_picture, shareable_chart
from seqwgan._evaluation.sets import SequenceSet
from seqwgan._plots import series
from seqwgan._plots.panels import Panels
from seqwgan._plots.value_text import value_text
from seqwgan.data.schema import Column
from seqwgan.data.schema.column import TimeScale
from seqwgan.data.spec import Batch
from tests.own_code import fit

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
    (found,) = findings.of_patterns([step], [Column("t", "gap", scale=SECONDS)])
    assert "15.7 days against 44.4 hours in t" in found.text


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
    assert (axes.get_xlim(), axes.patches[0].get_data().values.max()) == ((-5, 15), 0.75)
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


def test_a_histogram_s_edges_lie_between_the_values_of_a_grid():
    knots = np.random.default_rng(0).integers(14, 45, (100, 5))
    real, own = sequences(knots * 1.15078), sequences((knots * 1.15078).round(3))
    histogram = chart(Column("gust"), 0, real, own).histogram
    np.testing.assert_array_equal(*histogram.shares)
    assert np.abs(histogram.edges / 1.15078 % 1 - 0.5).max() < 0.01


def test_one_stray_value_is_named_and_left_out_of_the_figures():
    x = np.random.default_rng(0).uniform(0, 20, (100, 5))
    stray = np.where(x == x.max(), 1048, x)
    found = chart(Column("wind"), 0, sequences(stray), sequences(x))
    assert "1,048" in found.notes[0]
    assert [float(real) for _, real, _ in found.figures] == pytest.approx([10, 5.8, 10], abs=1.5)


def test_example_lines_span_the_levels_and_show_rare_events():
    x = torch.zeros(400, 6, 1)
    x[395:, 2], x[100:110, 3] = 5.0, 1.0
    assert max(line.max() for line in series.lines_of(Batch(x, None, None), 0, Column("rain"))) > 0


def test_a_shared_chart_counts_entities_and_marks_what_it_withholds():
    values = np.r_[np.linspace(0, 10, 200), 19.5][:, None].repeat(9, 1)
    real = sequences(values, [1] * 100 + [9] * 101)
    real = SequenceSet(real.x, None, real.lengths, owners=torch.arange(201))
    column = Column("age", static=True, mean=7.0, least=0.0, greatest=20.0)
    shared, own = (make(column, 0, real, real) for make in (shareable_chart, chart))
    assert shared.figures[0] == own.figures[0]
    assert np.isnan(shared.histogram.shares[0][-1])
    assert "withheld" in shared.notes[0]


@pytest.mark.slow
def test_a_page_with_dates_long_names_broken_rules_and_a_leak_shows_its_claims():
    rng, long = np.random.default_rng(0), "<b>salary</b> " + "of the year before " * 4 + "last"
    frame = pd.DataFrame({"who": np.arange(360) // 6, "low": rng.normal(size=360).round(2)})
    frame["time"] = pd.date_range("2024-01-01", periods=360, freq="h", tz="Europe/Paris")
    frame["high"], frame["due"] = frame.low + rng.random(360).round(2), frame.time.dt.date
    frame[long] = rng.normal(5e4, 9e3, 60).round()[frame.who]
    sampler = fit(frame, id_column="who", time_column="time")
    faulty = pd.concat([frame.assign(who=frame.who + 100 * k) for k in range(3)], ignore_index=True)
    faulty["high"] = faulty.low - 3 * rng.random(len(faulty))
    result = seqwgan.evaluate(sampler, data=frame, samples=faulty, judges=1)
    page = Path(result["report"]).read_text()
    assert {"Broken rules", "Leak", "Detection"} <= {
        w.partition(":")[0] for w in result["warnings"]
    }
    assert set(re.findall(r'href="#([^"]+)"', page)) <= set(re.findall(r' id="([^"]+)"', page))
    assert page.index("Contents") < page.index('id="columns"') < page.index('id="rules"')
    assert "come every 3600 second(s), from 2024-01-01" in page
    assert "in Europe/Paris" in page
    assert re.search(r'<tr class="flagged"><td>Detection', page)
    assert re.search(r"in the samples: -?[\d.]+ \(.* to .*\), against -?[\d.]+ \(", page)
    assert "&lt;b&gt;salary" in page
    assert "± 0.0000" not in page
    assert ("membership test has" in page) != ("Membership, since" in page)
