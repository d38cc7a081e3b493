"""`Samples.to_frame`, `--like-input` and .parquet for data that was no table."""

import numpy as np
import pandas as pd
import pytest

import seqwgan
from tests.commands import ROOT, assert_refused, seqwgan_command


def assert_holds(frame, samples, columns):
    live = np.arange(samples.x.shape[1]) < samples.lengths[:, None]
    labelled = [] if samples.labels is None else ["label"]
    assert list(frame) == ["id", "step", *labelled, *columns]
    np.testing.assert_array_equal(frame[["id", "step"]], np.argwhere(live))
    np.testing.assert_array_equal(frame[columns].to_numpy(), samples.x[live], strict=True)
    if labelled:
        assert frame.label.tolist() == np.repeat(samples.labels, samples.lengths).tolist()


@pytest.mark.parametrize("version", [1, 2])
def test_an_old_checkpoint_gives_a_frame(version):
    sampler = seqwgan.load(ROOT / f"tests/checkpoints/v{version}.pt")
    samples = sampler.sample(5, seed=0)
    assert_holds(samples.to_frame(), samples, sampler.columns)
    with pytest.raises(ValueError, match=r"not a static column.*has none"):
        sampler.sample(5, where={"age": 3})


def test_images_give_a_frame_and_the_same_files(smoke_run, monkeypatch):
    monkeypatch.setattr("seqwgan.models.synthesizer.STEPS_AT_ONCE", 2 * 28)
    sampler = seqwgan.load(smoke_run)
    samples = sampler.sample(3, seed=1)
    assert_holds(frame := samples.to_frame(), samples, sampler.columns)
    for name in ("a.csv", "a.parquet"):
        seqwgan_command("sample", smoke_run, "-n", 3, "--seed", 1, "--like-input", "-o", name)
    pd.testing.assert_frame_equal(pd.read_parquet("a.parquet"), frame)
    pd.testing.assert_frame_equal(pd.read_csv("a.csv").astype(frame.dtypes), frame)
    assert_refused(seqwgan_command("sample", smoke_run, "--like-input", "-o", "a.npz"), ".parquet")


def test_samples_made_by_hand_give_a_frame():
    samples = seqwgan.Samples(
        np.arange(6.0).reshape(2, 3, 1), np.array(["b", "a"]), np.array([1, 3])
    )
    assert_holds(samples.to_frame(), samples, ["column_1"])
