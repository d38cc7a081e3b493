"""The checkpoint file, and the promise that old ones keep opening."""

import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import yaml

import seqwgan
from seqwgan._runs import checkpoint as checkpoints
from tests.commands import ROOT, assert_refused, seqwgan_command, summary

STORED = ROOT / "tests/checkpoints"


@pytest.mark.parametrize(
    ("version", "kind", "step"),
    [*((version, "", 4) for version in range(1, checkpoints.VERSION + 1)), (3, "_images", 12)],
)
def test_every_format_version_samples_and_resumes(version, kind, step):
    path, expected = STORED / f"v{version}{kind}.pt", np.load(STORED / f"v{version}{kind}.npz")
    assert torch.load(path, weights_only=True)["version"] == version
    samples = seqwgan.load(path).sample(len(expected["x"]), seed=0)
    np.testing.assert_allclose(samples.x, expected["x"], atol=1e-4)
    np.testing.assert_array_equal(samples.labels, expected.get("labels"))
    more = f"train.steps={step + 2}"
    result = seqwgan_command("train", f"resume={path}", more, "hydra.run.dir=run")
    assert (result.status, summary("run")["step"]) == (0, step + 2)
    assert f"from step {step}" in result.out


def test_a_stored_table_model_gives_the_same_table():
    """It pins the stored form of categories, blanks, rules and the times of windows."""
    table = seqwgan.load(STORED / "v3_table.pt").sample(3, seed=0).to_frame()
    expected = pd.read_csv(STORED / "v3_table.csv", parse_dates=["time"])
    pd.testing.assert_frame_equal(table, expected, check_dtype=False, atol=0.11)


def test_a_config_from_the_first_release_still_trains():
    Path("old.yaml").write_text(yaml.safe_dump(torch.load(STORED / "v1.pt")["config"]))
    source = ("--config-path", Path.cwd(), "--config-name", "old")
    assert seqwgan_command("train", *source, "hydra.run.dir=run").status == 0
    assert summary("run")["step"] == 4


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


def flip_a_weight(path):
    stored = bytearray(path.read_bytes())
    weights = torch.load(path)["state"]["average"]["rnn.weight_hh_l0"].numpy().tobytes()
    stored[stored.index(weights) + 8] ^= 1
    path.write_bytes(stored)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda path: path.write_bytes(b""), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "damaged"),
        (flip_a_weight, "checksum"),
        (lambda path: torch.save({"weights": torch.ones(1)}, path), "not a seqwgan checkpoint"),
        (lambda path: torch.save(Trap(), path), "not a seqwgan checkpoint"),
        (lambda path: torch.save(torch.load(path) | {"version": 99}, path), "Upgrade"),
        (lambda path: torch.save(torch.load(path) | {"score": 0}, path), "was altered"),
        (lambda path: torch.save(torch.load(path) | {"version": 1, "data": 0}, path), "incomplete"),
    ],
)
def test_a_bad_file_is_refused_by_name(spoil, words, smoke_run):
    spoil(Path(shutil.copy(smoke_run / checkpoints.LAST, "bad.pt")))
    assert_refused(seqwgan_command("sample", "bad.pt", "-o", "x.npz"), "bad.pt", words)
    assert not Path("sprung").exists()
