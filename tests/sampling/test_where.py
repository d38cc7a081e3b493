"""`where` with ranges and lists, on a table with two id columns."""

import numpy as np
import pandas as pd
import pytest

from tests.commands import seqwgan_command
from tests.data.tables.frames import described
from tests.own_code import fit

RNG, SERIES = np.random.default_rng(0), np.arange(90).repeat(4)
FRAME = pd.DataFrame(
    {
        "store": SERIES // 3,
        "item": np.array(["tea", "rice", "oil"])[SERIES % 3],
        "aisle": np.array(["drinks", "food", "food"])[SERIES % 3],
        "age": RNG.integers(30, 80, 90)[SERIES],
        "arm": RNG.integers(0, 3, 90)[SERIES],
        "sold": RNG.normal(50, 5, 360),
    }
).assign(years=lambda frame: frame.age)


@pytest.fixture(scope="module")
def sampler(tmp_path_factory):
    roles = {"id_column": ["store", "item"], "label_column": "arm"}
    return fit(FRAME, {"train.steps": 2}, run_dir=tmp_path_factory.mktemp("where") / "run", **roles)


def test_each_combination_of_ids_is_a_series(sampler):
    assert len(described(FRAME, id_column=["store", "item"])[0].spans.start) == 90
    frame = sampler.sample(30, seed=0).to_frame()
    assert list(frame) == list(FRAME)
    assert set(frame.item) == set(FRAME.item)
    assert not set(frame.store) & set(FRAME.store)
    with pytest.raises(ValueError, match="3 series"):
        sampler.sample(1, history=FRAME[FRAME.store == 0])


def test_the_id_that_is_too_rare_to_learn_gets_the_new_values():
    schema = described(FRAME.assign(store=SERIES), id_column=["item", "store"])[0].schema
    assert (schema.of_kind("id")[0].name, schema.columns[0].name) == ("store", "item")


def test_ranges_and_lists(sampler):
    where = {"age": (40, 60), "item": ["tea", "oil"], "arm": [0, 2]}
    frame = sampler.sample(40, where=where, seed=0).to_frame()
    assert frame.age.between(40, 60).all()
    assert frame.age.nunique() > 8
    assert (set(frame.item), set(frame.arm)) == ({"tea", "oil"}, {0, 2})
    flags = ["-n", 40, "--seed", 0, "--like-input", "-o", "a.csv", "--where"]
    seqwgan_command("sample", sampler.run_dir, *flags, "age=40..60", "item=tea,oil", "arm=0,2")
    pd.testing.assert_frame_equal(pd.read_csv("a.csv"), frame, check_dtype=False)
    assert sampler.sample(9, where={"age": (60, None)}, seed=0).to_frame().age.min() >= 60


@pytest.mark.parametrize(
    ("where", "words"),
    [
        ({"age": 5}, "goes from about"),
        ({"age": (200, 300)}, "goes from about"),
        ({"age": (40.2, 40.8)}, "precision"),
        ({"age": (60, 40)}, "lower end"),
        ({"item": []}, "empty list"),
        ({"item": ("oil", "tea")}, "in a list"),
        ({"age": 40, "years": 50}, "contradict"),
        ({"item": "tea", "aisle": "food"}, "break a rule"),
    ],
)
def test_what_is_impossible_is_refused(sampler, where, words):
    with pytest.raises(ValueError, match=words):
        sampler.sample(2, where=where)


def test_a_category_with_many_levels_pads_no_other():
    codes = [f"c{k % 300}" for k in range(2000)]
    frame = pd.DataFrame({"id": np.arange(2000) // 4, "code": RNG.permutation(codes)})
    sampler = fit(frame.assign(side=RNG.choice(["l", "r"], 2000)), {"train.steps": 2})
    assert sampler.sample(200, seed=0).to_frame().code.nunique() > 200
    first = sampler._synthesizer.generator.first
    assert first.to_levels.shape[:2] == (2, 3)
    assert first.wide["0"].level_bias.any()
