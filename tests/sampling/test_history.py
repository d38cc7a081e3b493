"""Samples that go on from real rows."""

import numpy as np
import pandas as pd
import pytest

import seqwgan
from tests.commands import assert_refused, seqwgan_command
from tests.own_code import WALKS, fit

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "shop": np.repeat(np.arange(20), 12),
        "day": np.tile(pd.date_range("2024-03-01", periods=12), 20),
        "region": np.repeat(["north", "south"] * 10, 12),
        "price": (np.repeat(np.arange(20) * 10 + 50, 12) + RNG.normal(size=240)).round(2),
        "total": RNG.integers(0, 30, (20, 12)).cumsum(1).ravel(),
    }
)
PAST = FRAME[FRAME.shop == 17].head(8)


@pytest.fixture(scope="module")
def sampler(tmp_path_factory):
    folder = tmp_path_factory.mktemp("history") / "run"
    return fit(FRAME, run_dir=folder, id_column="shop", time_column="day")


def test_futures_go_on_from_the_last_row(sampler):
    frame = sampler.sample(50, length=3, history=PAST, seed=0).to_frame()
    first, last = frame.groupby("shop").first(), PAST.iloc[-1]
    assert (len(frame), len(first)) == (150, 50)
    assert (first.day == pd.Timestamp("2024-03-09")).all()
    assert (frame.region == "south").all()
    assert (first.total >= last.total).all()
    assert (first.price - last.price).abs().max() < 15  # the shops lie between 50 and 240
    assert first.price.nunique() > 20


def test_a_frame_a_file_and_an_array_give_the_same_futures(sampler):
    def futures(history):
        return sampler.sample(3, length=2, history=history, seed=1).x

    expected = futures(PAST)
    PAST.to_csv("past.csv", index=False)
    array = PAST[sampler.columns].assign(region=sampler.levels["region"].index("south")).to_numpy()
    for history in (array, PAST[::-1], PAST.drop(columns="shop"), PAST[sampler.columns[::-1]]):
        np.testing.assert_array_equal(futures(history), expected)
    flags = ["--history", "past.csv", "-n", "3", "--length", "2", "--seed", "1", "-o", "out.npz"]
    assert seqwgan_command("sample", sampler.run_dir, *flags).status == 0
    np.testing.assert_array_equal(np.load("out.npz")["x"], expected)
    assert futures(PAST.head(1)).shape == expected.shape


@pytest.mark.parametrize(
    ("history", "words"),
    [
        (FRAME, "20 series"),
        (PAST.drop(columns="price"), "price"),
        (PAST.assign(price=np.nan), "blank"),
        (PAST.assign(total=-1e30), "far outside"),
        (np.zeros((4, 2)), r"\(steps, 3\)"),
        (np.zeros((0, 3)), "at least one step"),
        (np.full((4, 3), 0.5), "positions"),
        ([["a", "b", "c"]], "numbers"),
    ],
)
def test_a_bad_history_is_refused(sampler, history, words):
    with pytest.raises(ValueError, match=words):
        sampler.sample(2, history=history)


def test_a_blank_that_training_never_showed_takes_the_value_before_it(sampler):
    prices = [1.0, 2.0, 2.0, 3.0, 3.0, 3.0, 1.0, 2.0]
    full = PAST.assign(price=prices)
    gappy = full.assign(price=full["price"].mask(full["price"].diff() == 0))
    np.testing.assert_array_equal(*(sampler.sample(2, history=h, seed=0).x for h in (gappy, full)))


def test_a_generator_of_whole_sequences_takes_no_history(smoke_run):
    PAST.to_csv("past.csv")
    result = seqwgan_command("sample", smoke_run, "--history", "past.csv", "-o", "out.npz")
    assert_refused(result, "model.generator.kind")


def test_samples_pass_the_training_range_unless_they_are_clipped():
    edge = np.full((1, WALKS.shape[2]), WALKS.max())
    for clip in (False, True):
        sampler = fit(WALKS, run_dir=f"{clip}", clip=clip, holdout=0)
        x = seqwgan.load(sampler.run_dir).sample(200, history=edge, seed=0).x
        assert (x.max((0, 1)) <= WALKS.max((0, 1))).all() == clip
