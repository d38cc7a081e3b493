"""The checkpoint file."""

import os
import shutil
from pathlib import Path

import pytest
import torch

from seqwgan._runs import checkpoint as checkpoints
from tests.commands import assert_refused, seqwgan_command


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
