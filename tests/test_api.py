"""`seqwgan.fit` and `seqwgan.evaluate`."""

import json
import logging
import os
import random
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import seqwgan
from seqwgan._cli.overrides import compose
from seqwgan._config.presets import load_config
from seqwgan._training.trainer import Trainer
from tests.commands import ROOT, assert_same_state, python, seqwgan_command, summary, train
from tests.data_files import up_and_down
from tests.own_code import QUICK, WALKS, fit

ROLES = {"id_column": "who", "label_column": "trend"}


@pytest.mark.parametrize("preset", [p.stem for p in (ROOT / "configs/experiment").glob("*.yaml")])
def test_the_presets_are_read_as_hydra_reads_them(preset):
    expected = compose(["data=file", f"experiment={preset}"])
    assert load_config("file", {"experiment": preset}) == expected


def test_a_frame_a_path_and_the_command_give_the_same_weights():
    path = up_and_down()
    settings = (f"data.{key}={value}" for key, value in ROLES.items())
    train("command", "data=file", f"data.path={path}", "train.critic_iterations=2", *settings)
    frame = pd.read_csv(path, converters=dict.fromkeys(["level", "tiny", "huge"], float))
    before = frame.copy()
    for name, data in (("frame", frame), ("path", Path(path))):
        sampler = fit(data, run_dir=name, **ROLES)
        assert sampler.run_dir == Path(name).absolute()
        assert sampler.classes == ["down", "up"]
        assert_same_state(name, "command")
    pd.testing.assert_frame_equal(frame, before)


def test_a_tensor_with_labels_and_lengths_equals_its_file():
    labels, lengths = ["a", "b"] * 12, np.arange(24) % 3 + 4
    np.savez("x.npz", x=WALKS, labels=labels, lengths=lengths)
    fit("x.npz", run_dir="file")
    x = torch.tensor(WALKS, requires_grad=True)
    with torch.no_grad():
        sampler = fit(x, labels=labels, lengths=torch.tensor(lengths))
    assert sampler.run_dir.parent == Path("outputs").absolute()
    assert_same_state(sampler.run_dir, "file")
    assert set(sampler.sample(30).lengths) == {4, 5, 6}


@pytest.mark.broad
def test_the_caller_s_state_is_left_as_it_was(capsys):
    def state():
        loggers = [logging.getLogger(name) for name in (None, "seqwgan", "matplotlib")]
        return (
            [(each.level, list(each.handlers), each.propagate) for each in loggers],
            [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
            (torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate()),
            (torch.get_num_threads(), torch.is_grad_enabled(), Path.cwd(), dict(os.environ)),
        )

    fit(config={"eval.every": 4})  # on first import, libraries set variables and draw numbers
    before = state()
    sampler = fit(config={"eval.every": 4})
    sampler.sample(2)
    with pytest.raises(ValueError, match="window"):
        fit(window=99)
    assert state() == before
    assert len(list(Path("outputs").iterdir())) == 2
    assert capsys.readouterr().out.count("Finished at step 4") == 2
    assert "Finished at step 4" in (sampler.run_dir / "train.log").read_text()


@pytest.mark.slow
def test_it_imports_no_hydra_and_sets_up_no_logging():
    code = f"""import logging, sys, numpy, seqwgan
assert not {{"pandas", "sklearn", "matplotlib", "tensorboard"}} & set(sys.modules)
seqwgan.fit(numpy.random.rand(9, 4, 2), {QUICK})
assert not {{"hydra", "omegaconf"}} & set(sys.modules) and not logging.root.handlers"""
    result = python("-c", code)
    assert result.status == 0, result.err


@pytest.fixture
def usual_interrupts():
    """A shell starts its background jobs with SIGINT ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.broad
def test_an_interrupt_saves_the_run_and_reaches_the_caller(monkeypatch, usual_interrupts):
    def step(trainer, original=Trainer.train_step):
        if trainer.step == 1 and trainer.config.resume is None:
            signal.raise_signal(signal.SIGINT)
        return original(trainer)

    fit(run_dir="whole")
    monkeypatch.setattr(Trainer, "train_step", step)
    with pytest.raises(KeyboardInterrupt):
        fit(run_dir="run")
    assert (summary("run")["status"], summary("run")["step"]) == ("interrupted", 2)
    with pytest.raises(ValueError, match="other data"):
        seqwgan.fit(WALKS + 1, {"resume": "run"})
    assert seqwgan.fit(WALKS, {"resume": Path("run")}).run_dir == Path("run").absolute()
    assert_same_state("run", "whole")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"config": {"optim.lrr": 1}}, "Did you mean optim.lr?"),
        ({"config": {"optim": {"lr": -1}}}, "optim.lr must be above 0"),
        ({"config": {"experiment": "none"}}, "one of autoencoder"),
        ({"config": {"data.window": 3}, "window": 4}, "given twice"),
        ({"id_colum": "who"}, "Did you mean data.id_column?"),
        ({"path": "x.csv"}, "first argument"),
        ({"data": None}, "needs data"),
        ({"data": "nowhere.csv"}, "no such file"),
        ({"data": "x.npy", "labels": [1]}, "for arrays"),
        ({"labels": [1, 2]}, "labels"),
        ({"loss": "squares"}, "one of wasserstein, hinge, relativistic"),
    ],
)
def test_a_mistake_is_a_value_error_and_leaves_nothing(arguments, words):
    with pytest.raises(ValueError, match=words):
        fit(**arguments)
    assert list(Path().iterdir()) == []


def test_divergence_is_an_error_that_names_the_run():
    with pytest.raises(ValueError, match=r"diverged .* checkpoint is in .*run"):
        fit(config={"optim.lr": 1e30}, run_dir="run")


@pytest.mark.slow
def test_evaluate_gives_what_the_command_prints():
    lengths = np.arange(24) % 3 + 4
    sampler = fit(lengths=lengths, run_dir="run")
    with pytest.raises(ValueError, match="data="):
        seqwgan.evaluate("run")
    result = seqwgan.evaluate("run", data=WALKS, judges=0)
    np.savez("x.npz", x=WALKS, lengths=lengths)
    printed = seqwgan_command("evaluate", "run", "--data", "x.npz", "--judges", 0, "--json").out
    assert result | {"data": result["data"] | {"name": "x.npz"}} == json.loads(printed)

    given = seqwgan.evaluate(sampler, data=WALKS, samples=sampler.sample(31), judges=0)
    assert (given["sequences"], given["samples"]) == (31, "memory")


def test_a_run_with_labels_that_dies_in_its_first_step_can_be_evaluated(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "train_step", lambda self: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            fit(labels=["a", "b"] * 12, lengths=[4, 5, 6] * 8, run_dir="run")
    assert "label_agreement" in seqwgan.evaluate("run", data=WALKS, judges=0)["scores"]
