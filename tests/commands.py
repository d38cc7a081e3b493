"""Runs the commands as a user would, and reads what they leave."""

import contextlib
import io
import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import torch
from hydra.core.override_parser.overrides_parser import OverridesParser
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

from seqwgan._cli import main
from seqwgan._config.presets import load_config

ROOT = Path(__file__).resolve().parents[1]
# Tests of the score and of the pictures turn them on.
SMOKE = ("experiment=smoke", "device=cpu", "eval.every=0", "log.samples_every=0")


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


def tiny(folder, *overrides):
    """The arguments of the cheapest run. Without a folder, it gets one under outputs/."""
    data = ("data.image_size=7", "data.pixels_per_step=7", "data.keep_labels=[0,1]")
    return (
        *("train", *SMOKE, "train.steps=4", "train.batch_size=4", "train.critic_iterations=2"),
        *(() if "data=file" in overrides else data),
        *(() if folder is None else (f"hydra.run.dir={folder}",)),
        *overrides,
    )


def config_of(*overrides):
    """Of plain KEY=VALUE overrides, without the wait for Hydra to compose it."""
    items = OverridesParser.create().parse_overrides(list(overrides))
    values = {item.get_key_element(): item.value() for item in items}
    return load_config(values.pop("data", "mnist"), values)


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


def logged(folder, tag):
    """TensorBoard's numbers or pictures of this tag, by step."""
    events = EventAccumulator(str(folder), {"tensors": 0}).Reload().Tensors(tag)
    return {
        step: x.float_val[0] if x.float_val else Image.open(io.BytesIO(x.string_val[2]))
        for step, x in ((event.step, event.tensor_proto) for event in events)
    }


def checkpoint(folder):
    return torch.load(Path(folder) / "checkpoints/last.pt", weights_only=True)


def assert_same_state(first, second):
    """Bit for bit: weights, moving average, optimisers and the position in the data."""
    _assert_identical(checkpoint(first)["state"], checkpoint(second)["state"], "")


def assert_same_run(first, second):
    """Its state, every point and picture, and no file more or less."""
    assert_same_state(first, second)
    assert metrics(first) == metrics(second)
    assert _points(first) == _points(second)
    assert _files(first) == _files(second)
    for key in ("status", "step", "score", "best_step"):
        assert summary(first)[key] == summary(second)[key]


def _points(folder):
    """All that the event files hold: a reader that hides doubled points must not be needed."""
    points = [
        (event.step, value.tag, *value.tensor.float_val, *value.tensor.string_val)
        for path in sorted(Path(folder).glob("events.*"))
        for event in LegacyEventFileLoader(str(path)).Load()
        for value in event.summary.value
        if value.metadata.plugin_data.plugin_name in ("scalars", "images")
    ]
    assert points
    return [point[:2] if "throughput" in point[1] else point for point in points]


def _files(folder):
    names = {str(path.relative_to(folder)) for path in Path(folder).rglob("*")}
    return {name for name in names if not name.startswith(("events.", ".lock"))}


def _assert_identical(first, second, key):
    if isinstance(first, (list, tuple)):
        _assert_identical(dict(enumerate(first)), dict(enumerate(second)), key)
    elif isinstance(first, dict):
        assert first.keys() == second.keys(), key
        for name in first:
            _assert_identical(first[name], second[name], f"{key}/{name}")
    else:
        assert torch.equal(first, second) if torch.is_tensor(first) else first == second, key
