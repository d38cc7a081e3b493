"""What the report says of a column, and of a failure."""

import numpy as np
import pytest
import torch

from seqwgan._evaluation import advice
from seqwgan._evaluation.column_charts import chart
from seqwgan._evaluation.sets import SequenceSet
from seqwgan._evaluation.validity import compare_patterns
from seqwgan._plots.value_text import value_text
from seqwgan.data.schema import Column
from seqwgan.data.schema.column import TimeScale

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


def test_gaps_from_seconds_to_months_fill_their_histogram():
    gaps = sequences(np.random.default_rng(0).lognormal(5, 4, (200, 6)))
    drawn = chart(Column("t", "gap", scale=SECONDS), 0, gaps, gaps)
    heights = [float(point.split(",")[1]) for point in drawn.histograms[0].split()]
    assert drawn.is_logarithmic
    assert np.mean(np.array(heights) < 80) > 0.4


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
