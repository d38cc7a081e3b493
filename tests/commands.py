"""Runs the commands as a user would, and reads what they leave."""

import contextlib
import io
import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import torch

from seqwgan._cli import main

ROOT = Path(__file__).resolve().parents[1]
SMOKE = ("experiment=smoke", "device=cpu", "eval.every=0")  # tests of the score turn it on


class Result(NamedTuple):
    status: int
    out: str
    err: str


def seqwgan_command(*arguments):
    """In this process, which saves importing torch again."""
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
            if isinstance(status, str):
                print(status, file=sys.stderr)
                status = 1
    return Result(status, out.getvalue(), err.getvalue())


def train(folder, *overrides):
    return seqwgan_command("train", *SMOKE, "train.steps=4", f"hydra.run.dir={folder}", *overrides)


def python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=240, **options)
    return Result(done.returncode, done.stdout, done.stderr)


def assert_refused(result, *words):
    assert result.status != 0
    assert "Traceback" not in result.err
    assert len(result.err.splitlines()) <= 8
    for word in words:
        assert str(word) in result.err


def summary(folder):
    return json.loads((Path(folder) / "summary.json").read_text())


def metrics(folder):
    """Without the timings, which no two runs share."""
    rows = map(json.loads, (Path(folder) / "metrics.jsonl").read_text().splitlines())
    return [{k: v for k, v in row.items() if not k.endswith("per_second")} for row in rows]


def checkpoint(folder):
    return torch.load(Path(folder) / "checkpoints/last.pt", weights_only=True)


def assert_same_state(first, second):
    """Bit for bit: weights, moving average, optimisers and the position in the data."""
    _assert_identical(checkpoint(first)["state"], checkpoint(second)["state"], "")


def _assert_identical(first, second, key):
    if isinstance(first, dict):
        assert first.keys() == second.keys(), key
        for name in first:
            _assert_identical(first[name], second[name], f"{key}/{name}")
    else:
        assert torch.equal(first, second) if torch.is_tensor(first) else first == second, key
