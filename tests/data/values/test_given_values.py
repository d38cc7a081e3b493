"""The values of a history, or of `where`, reach the samples or are refused."""

import numpy as np
import onnx
import pandas as pd
import pytest

import seqwgan
from tests.data.values.panels import ROLES, STEP, WHO, days, fit, panel, some
from tests.own_code import WALKS

FRAME = panel(
    when=days(),
    sex=np.array(["f", "m", "m"])[WHO % 3],
    zip=np.array(["01234", "56789"])[WHO % 2],
    dose=np.array([1, 2, np.nan, 2])[WHO % 4],
    born=(pd.Timestamp("1960-01-01") + pd.to_timedelta(WHO * 311, "D")),
    left=days().mask(STEP > 0).ffill().add(pd.to_timedelta(WHO + 9, "D")).astype(str),
    ward=some(["a", "b"]),
)
FRAME["left"] = FRAME.left.mask(WHO % 2 == 0, "9999-12-31")
PAST = FRAME[:3]


@pytest.fixture(scope="module")
def sampler(tmp_path_factory):
    return fit(FRAME, run_dir=tmp_path_factory.mktemp("given") / "run", **ROLES)


@pytest.mark.parametrize("changes", [{}, {"sex": "F"}, {"zip": 1234}])
def test_statics_carry_over(sampler, changes):
    result = sampler.sample(4, length=2, history=PAST.assign(**changes), seed=0).to_frame()
    for name in ("sex", "zip", "dose", "born", "left"):
        assert set(result[name]) == set(PAST[name])


@pytest.mark.parametrize(
    ("history", "words"),
    [
        (PAST.assign(sex="x"), "'sex' has 'x'.*one of 'f', 'm'"),
        (PAST.drop(columns="when"), "'born' is relative to the first row's time.*'when'"),
    ],
)
def test_a_static_that_would_change_is_refused(sampler, history, words):
    with pytest.raises(ValueError, match=words):
        sampler.sample(2, history=history)


def test_a_static_number_that_training_never_showed_carries_over(sampler):
    assert set(sampler.sample(2, history=PAST.assign(dose=7)).to_frame()["dose"]) == {7}


def test_an_unknown_level_of_a_changing_column_gets_a_warning(sampler):
    with pytest.warns(UserWarning, match="'ward' has 'c'"):
        sampler.sample(2, history=PAST.assign(ward="c"))


@pytest.mark.filterwarnings("ignore:Only .* came close")
def test_where_takes_pandas_values(sampler):
    def sample(where):
        return sampler.sample(3, where=where, seed=0).to_frame()

    assert sample({"dose": pd.NA}).dose.isna().all()
    assert set(sample(FRAME.loc[0, ["sex", "zip"]]).sex) == {"f"}
    assert set(sample({"zip": pd.Series([1234])}).zip) == {"01234"}
    with pytest.raises(ValueError, match="sex"):
        sample({"sex": pd.NA})


@pytest.mark.slow
def test_a_graph_needs_no_cos_which_older_runtimes_lack_in_float64():
    seqwgan.export(fit(WALKS[:, :2]).run_dir, "model.onnx")
    operators = {node.op_type for node in onnx.load("model.onnx").graph.node}
    assert operators & {"Sin", "Cos"} == {"Sin"}
