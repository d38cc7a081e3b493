import numpy as np
import pytest
import torch

from seqwgan.data.inputs import InMemory
from seqwgan.data.loading import load_data
from seqwgan.data.profile import Policy, Profile
from seqwgan.data.profile.codecs import fit_codecs
from tests.commands import config_of
from tests.data.tables.matrices import find, spans_of


@pytest.mark.slow
def test_the_limits_of_large_data_cover_every_group():
    values = np.random.default_rng(0).normal(size=(4200, 100, 2))
    values[1::2, :, 1] += 50
    config = config_of("data=file", "data.holdout=0", "data.confidential=false")
    data = load_data(config, InMemory(values, np.arange(4200) % 2))
    codec = Profile(data).codecs(is_whole=True)[1]
    least, greatest = codec.decode(torch.tensor(codec.limits).double())
    assert least < -3 < 53 < greatest


def test_a_few_rows_among_many_break_a_rule_and_widen_a_range():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 100_000)).round(2)
    cells = {"a": a, "b": b, "copy": a + 0, "sum": a + b, "rising": np.abs(a).cumsum().round(2)}
    cells["even"] = 2.0 * rng.integers(0, 5000, len(a))
    assert {rule.kind for rule in find(cells).rules} >= {"identical", "sum", "never_falls"}
    for name in ("copy", "sum", "rising"):
        cells[name][54_321] -= 9
    cells["even"][54_321], b[[7, 70_001, 90_003]] = 9991, 40
    schema = find(cells)
    assert not {rule.kind for rule in schema.rules} & {"identical", "sum", "linear", "never_falls"}
    assert schema.columns[5].step == 1
    values = np.stack(list(cells.values()), 1)
    codec = fit_codecs(values, Policy(spans_of([len(a)])), schema, is_whole=False)[1]
    assert codec.limits[1] >= codec.encoded([40])[0]


def test_a_spike_counts_once_in_the_units_of_a_large_column():
    x = np.random.default_rng(0).normal(size=200_000)
    x[54_321] = 1000
    (codec,) = fit_codecs(x[:, None], Policy(spans_of([len(x)])), find({"x": x}), is_whole=False)
    assert codec.encoded(x).std() == pytest.approx(1, abs=0.01)
