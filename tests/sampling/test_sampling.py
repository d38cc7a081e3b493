"""`seqwgan.load` and `seqwgan sample`."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import seqwgan
from seqwgan._runs import checkpoint as checkpoints
from seqwgan.models import synthesizer
from tests.commands import assert_refused, python, seqwgan_command, train
from tests.image_sets import write_set


def test_samples_are_pixels_with_labels_in_the_data_s_shares(smoke_run):
    state = torch.get_rng_state()
    sampler = seqwgan.load(smoke_run)
    samples = sampler.sample(50)
    assert samples.x.shape == (50, 28, 28)
    assert 0 <= samples.x.min() < samples.x.max() <= 1
    assert np.bincount(samples.labels).tolist() == [5] * 10
    assert samples.lengths.tolist() == [28] * 50
    assert sampler.classes == list(range(10))
    assert torch.equal(state, torch.get_rng_state())


def test_seed_and_label(smoke_run):
    sample = seqwgan.load(smoke_run).sample
    first = sample(4, label=7, seed=0)
    assert first.labels.tolist() == [7] * 4
    for same in ("7", np.int64(7), torch.tensor(7)):
        assert np.array_equal(first.x, sample(4, label=same, seed=0).x)
    assert not np.array_equal(first.x, sample(4, label=7, seed=1).x)
    assert not np.array_equal(first.x, sample(4, label=0, seed=0).x)
    assert not np.array_equal(sample(4, label=7).x, sample(4, label=7).x)


def test_the_size_of_a_pass_changes_nothing(smoke_run, monkeypatch):
    whole = seqwgan.load(smoke_run).sample(12, seed=0)
    monkeypatch.setattr(synthesizer, "STEPS_AT_ONCE", 4 * 28)
    np.testing.assert_allclose(seqwgan.load(smoke_run).sample(12, seed=0).x, whole.x, atol=1e-6)


def test_other_lengths(smoke_run):
    sample = seqwgan.load(smoke_run).sample
    with pytest.warns(UserWarning, match="trained on 28 steps"):
        long = sample(2, length=200, seed=0)
    assert long.lengths.tolist() == [200, 200]
    np.testing.assert_allclose(long.x[:, :5], sample(2, length=5, seed=0).x, atol=1e-6)


def test_a_checkpoint_needs_neither_its_folder_nor_its_data(tmp_path):
    write_set(tmp_path / "sets")
    train("run", "data.root=sets")
    expected = seqwgan.load("run").sample(12, seed=3)
    shutil.move("run/checkpoints/last.pt", "moved.pt")
    shutil.rmtree("run")
    shutil.rmtree("sets")
    assert np.array_equal(seqwgan.load("moved.pt").sample(12, seed=3).x, expected.x)
    assert sorted(expected.labels) == [2] * 6 + [5] * 4 + [9] * 2


def test_the_best_checkpoint_s_moving_average_is_what_samples(smoke_run):
    shutil.copytree(smoke_run, "run")
    stored = checkpoints.read("run" / checkpoints.LAST)
    stored.state["average"]["output.bias"] += 100
    checkpoints.write("run" / checkpoints.BEST, stored)
    assert (seqwgan.load("run").sample(2).x == 1).all()


def test_the_three_formats_hold_the_same_samples(smoke_run):
    expected = seqwgan.load(smoke_run).sample(20, seed=5)
    for name in ("x.npz", "x.csv", "new/x.PNG"):
        assert seqwgan_command("sample", smoke_run, "-n", 20, "--seed", 5, "-o", name).status == 0

    arrays = np.load("x.npz", allow_pickle=False)
    assert np.array_equal(arrays["x"], expected.x)
    assert np.array_equal(arrays["labels"], expected.labels)

    header, *rows = csv.reader(Path("x.csv").read_text().splitlines())
    table = np.array(rows, np.float32).reshape(20, 28, -1)
    assert header == ["id", "step", "label", *arrays["columns"]]
    assert table[3, 9, :3].tolist() == [3, 9, expected.labels[3]]
    assert np.array_equal(table[..., 3:], expected.x)

    with Image.open("new/x.PNG") as picture:
        assert picture.size == (2 * 30 + 2, 10 * 30 + 2)
        second_four = np.asarray(picture)[4 * 30 + 2 :, 30 + 2 :][:28, :28]
    np.testing.assert_allclose(second_four / 255, expected.x[expected.labels == 4][1], atol=0.002)


def test_a_run_without_labels():
    train("run", "model.conditional=false")
    for name in ("x.npz", "x.csv", "x.png"):
        assert seqwgan_command("sample", "run", "-n", 3, "-o", name).status == 0
    assert "labels" not in np.load("x.npz")
    assert Path("x.csv").read_text().startswith("id,step,pixel_0,")
    assert_refused(seqwgan_command("sample", "run", "-o", "y.npz", "--label", 1), "without labels")


def test_a_file_is_replaced_only_when_asked(smoke_run):
    Path("x.csv").write_text("mine")
    assert_refused(seqwgan_command("sample", smoke_run, "-o", "x.csv"), "--force")
    assert Path("x.csv").read_text() == "mine"
    assert seqwgan_command("sample", smoke_run, "-n", 1, "-o", "x.csv", "--force").status == 0
    assert Path("x.csv").read_text().startswith("id,")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--label", "11"], "The labels are 0, 1, 2"),
        (["-n", "0"], "at least 1"),
        (["-n", "1000000000000"], "Out of memory"),
        (["-n", "1" + "0" * 30], "Out of memory"),
        (["--length", "0"], "at least 1"),
        (["--seed", "-1"], "at least 0"),
        (["-o", "x.doc"], ".npz, .csv, .png"),
        (["-o", "x.png", "--length", "5"], "whole images"),
        (["-o", "/dev/null/x.npz"], "/dev/null"),
    ],
)
def test_a_mistake_writes_nothing(arguments, words, smoke_run, tmp_path):
    assert_refused(seqwgan_command("sample", smoke_run, "-o", "x.npz", *arguments), words)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_the_command_imports_only_what_it_uses(smoke_run):
    code = f"""import sys, seqwgan._cli
assert not seqwgan._cli.main(["sample", {str(smoke_run)!r}, "--label", "7", "-o", "x.csv"])
print({{"hydra", "matplotlib", "pandas", "scipy", "sympy", "tensorboard"}} & set(sys.modules))"""
    assert python("-c", code).out.endswith("set()\n")
