"""`seqwgan train`: its config, its outputs and its sweeps."""

import io
import json
import re
import shlex
import shutil
import sys
from pathlib import Path
from unittest import mock

import pytest
import torch
import yaml
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import seqwgan
from seqwgan._cli import main
from seqwgan._config.schema import Config
from seqwgan._config.validation import keys_of
from seqwgan._training import launch as _launch
from seqwgan._training.trainer import Trainer
from tests.commands import (
    ROOT,
    SMOKE,
    assert_refused,
    assert_same_state,
    checkpoint,
    logged,
    metrics,
    seqwgan_command,
    summary,
    tiny,
    train,
)
from tests.data_files import write


def test_a_run_s_folder(smoke_run):
    facts = summary(smoke_run)
    assert (facts["status"], facts["step"], facts["backend"]) == ("finished", 20, "cpp")
    assert [row["step"] for row in metrics(smoke_run)] == [5, 10, 15, 20]
    for row in metrics(smoke_run):
        loss = 10 * row["gradient_penalty"] - row["wasserstein"]
        assert row["critic_loss"] == pytest.approx(loss, abs=1e-4)
    assert (
        yaml.safe_load((smoke_run / "config.yaml").read_text()) == checkpoint(smoke_run)["config"]
    )
    assert "Finished at step 20" in (smoke_run / "train.log").read_text()
    with Image.open(smoke_run / "samples/step_0000020.png") as picture:
        assert picture.size == (16 * 30 + 2 + 16, 10 * 30 + 2)


def test_tensorboard(smoke_run):
    board = EventAccumulator(str(smoke_run)).Reload()
    assert set(board.Tags()["tensors"]) >= {
        *("loss/critic", "loss/generator", "throughput/steps_per_second"),
        *("critic/wasserstein", "critic/gradient_penalty", "critic/gradient_norm"),
    }
    curve = list(logged(smoke_run, "critic/wasserstein").values())
    assert curve == pytest.approx([row["wasserstein"] for row in metrics(smoke_run)])
    assert b"lambda_gp: 10.0" in board.Tensors("config/text_summary")[0].tensor_proto.string_val[0]
    shown = logged(smoke_run, "samples")[20]
    with Image.open(smoke_run / "samples/step_0000020.png") as saved:
        assert shown.convert("L").tobytes() == saved.tobytes()


def test_a_run_shows_ten_pictures_that_can_be_read():
    assert seqwgan_command(*tiny("run", "train.steps=25", "log.samples_every=null")).status == 0
    pictures = logged("run", "samples")
    assert list(pictures) == [0, 1, 2, 4, 6, 9, 12, 16, 20, 25]
    assert pictures[0].width == 12 * 30 + 2 + 16  # twelve enlarged images, and their label


def test_help_is_short_and_names_only_real_keys():
    text = seqwgan_command("train", "--help").out
    assert "experiment: autoencoder, classic" in text
    assert len(text.splitlines()) <= 25
    named = set(re.findall(r"\b(?:data|model|train|optim|loss)\.\w+", text))
    assert "train.steps" in named
    assert named <= set(keys_of(Config))


@pytest.mark.hydra
def test_it_is_quiet_off_a_terminal_and_its_advice_works():
    result = seqwgan_command("train", *SMOKE, "train.steps=2")
    (folder,) = Path("outputs").iterdir()
    assert (result.status, result.err) == (0, "")
    assert f"The run is in {folder}" in result.out
    advice = shlex.split(result.out.splitlines()[-1])
    assert seqwgan_command(*advice[advice.index("sample") :]).status == 0
    assert Path("samples.png").exists()


def test_a_terminal_gets_a_bar_with_rate_and_time_left(monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    assert main(["train", *SMOKE, "train.steps=2"]) == 0
    assert "2/2" in terminal.getvalue()
    assert "<00:00" in terminal.getvalue()
    assert "step/s" in terminal.getvalue()


@pytest.mark.broad
@pytest.mark.parametrize("preset", [p.stem for p in (ROOT / "configs/experiment").glob("*.yaml")])
@pytest.mark.hydra
def test_every_preset_runs(preset):
    quick = ("data.bundled=true", "train.steps=1", "train.batch_size=4", "hydra.run.dir=run")
    if preset in ("stocks", "energy"):
        quick += ("data.path=" + write("v\n" + "\n".join(map(str, range(5, 35)))),)
    assert seqwgan_command("train", f"experiment={preset}", *quick).status == 0
    assert summary("run")["status"] == "finished"


def test_the_classic_preset_is_the_textbook_s():
    config = yaml.safe_load(seqwgan_command("train", "experiment=classic", "--cfg", "job").out)
    assert config["optim"] == {
        "lr": 1e-4,
        "betas": [0.0, 0.9],
        "eps": 1e-8,
        "decay_fraction": 0.0,
        "critic_lr": None,
        "generator_lr": None,
    }
    assert [config["model"][name]["num_layers"] for name in ("generator", "critic")] == [2, 2]
    assert config["model"]["critic"]["score"] == "last"


@pytest.mark.broad
@pytest.mark.parametrize(
    ("override", "shape"),
    [
        ("model.cell=gru", (28, 28)),
        ("model.backend=torch", (28, 28)),
        ("model.conditional=false", (28, 28)),
        ("model.critic.score=last", (28, 28)),
        ("loss.penalty=r1", (28, 28)),
        ("optim.betas=[0,0.5]", (28, 28)),
        ("train.batch_size=1", (28, 28)),
        ("seed=1", (28, 28)),
        ("data.pixels_per_step=1", (784, 1)),
        ("data.pixels_per_step=112", (7, 112)),
    ],
)
def test_a_setting_takes_effect(override, shape, plain_metrics):
    assert train("run", "train.steps=2", override).status == 0
    assert summary("run")["backend"] == ("torch" if "torch" in override else "cpp")
    assert seqwgan.load("run").sample(3).x.shape == (3, *shape)
    assert metrics("run") != plain_metrics


@pytest.fixture(scope="module")
def plain_metrics(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    assert train(folder, "train.steps=2").status == 0
    return metrics(folder)


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ("optim.lrr=1", "Did you mean optim.lr?"),
        ("+optim.lrr=1", "Did you mean optim.lr?"),
        ("trian.steps=1", "Did you mean train.steps?"),
        ("~seed", "no value for seed"),
        ("experiment=clasic", "classic"),
        ("data=nothing", "fashion_mnist"),
        ("optim.lr=fast", "optim.lr must be a finite number"),
        ("optim.lr=nan", "optim.lr must be a finite number"),
        ("optim.lr=0", "optim.lr must be above 0"),
        ("optim.lr=1,2", "--multirun"),
        ("optim.lr=${nothing}", "nothing"),
        ("optim=3", "optim is a group"),
        ("optim.betas=[0.5]", "two numbers"),
        ("optim.betas=[0,1]", "below 1"),
        ("train.steps=2.5", "whole number"),
        ("train.steps=true", "whole number"),
        ("train.critic_iterations=0", "at least 1"),
        ("train.steps=null", "whole number"),
        ("loss.lambda_gp=-1", "at least 0"),
        ("model.cell=rnn", "one of lstm, gru"),
        ("data.pixels_per_step=5", "divisor of 784"),
        ("data.image_size=7", "must divide 49"),
        ("data.keep_labels=[1,300]", "[300]"),
        ("device=gpu", "auto, cpu, cuda"),
        ("device=cuda:99", "not available"),
        ("device=cuda:01", "cuda:N"),
        ("device=cuda:128", "cuda:N"),
        ("model.noise_size=1e30", "at most"),
        ("model.noise_size=1e12", "Out of memory"),
        ("model.critic.hidden_size=1e12", "Out of memory"),
        ("seed=-1", "at least 0"),
        ("data.root=a=b", "quote"),
        ("steps", "KEY=VALUE"),
    ],
)
@pytest.mark.hydra
def test_a_mistake_is_refused_before_any_work(override, words, tmp_path):
    assert_refused(train("run", override), words)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_intervals_and_the_global_random_state_change_nothing():
    train("plain")
    torch.manual_seed(123)
    before = torch.get_rng_state()
    train("busy", "log.every=1", "log.samples_every=1", "checkpoint.every=1", "eval.every=1")
    train("idle", "eval.every=0")
    assert_same_state("plain", "busy")
    assert_same_state("plain", "idle")
    assert torch.equal(before, torch.get_rng_state())


def test_runs_started_in_the_same_instant_get_their_own_folders(monkeypatch):
    monkeypatch.setattr(_launch, "time", mock.Mock(strftime=lambda form: "noon"))
    for _ in range(2):
        seqwgan_command("train", *SMOKE, "train.steps=1")
    assert len(list(Path("outputs").glob("noon*"))) == 2


def test_a_new_run_never_overwrites_an_old_one():
    train("run")
    before = {path: path.read_bytes() for path in Path("run").rglob("*") if path.is_file()}
    assert_refused(train("run", "seed=1"), "already holds a run")
    assert before == {path: path.read_bytes() for path in Path("run").rglob("*") if path.is_file()}


@pytest.mark.broad
@pytest.mark.parametrize("name", ["config.yaml", "metrics.jsonl", "summary.json", "train.log"])
def test_a_user_s_own_file_is_never_overwritten(name, smoke_run):
    shutil.copytree(smoke_run / "checkpoints", "mine/checkpoints")
    Path("mine", name).write_text("[1]")
    assert seqwgan_command("train", "resume=mine", "train.steps=21").status == 0
    assert checkpoint("mine")["state"]["step"] == 20
    shutil.rmtree("mine/checkpoints")
    assert_refused(train("mine"), name)
    assert [path.read_text() for path in Path("mine").iterdir()] == ["[1]"]


def test_divergence_stops_the_run_and_keeps_the_last_good_checkpoint():
    result = train("run", "optim.lr=1e30", "checkpoint.every=1")
    assert result.status == 1
    assert "lower optim.lr" in result.out
    assert summary("run")["status"] == "diverged"
    assert all(value.isfinite().all() for value in checkpoint("run")["state"]["critic"].values())


def test_a_crash_is_recorded(monkeypatch):
    monkeypatch.setattr(Trainer, "train_step", lambda self: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        train("run")
    assert (summary("run")["status"], summary("run")["error"]) == ("failed", "division by zero")


def sweep(*overrides):
    return seqwgan_command(
        "train", "-m", *SMOKE, "train.steps=4", "hydra.sweep.dir=jobs", *overrides
    )


@pytest.mark.slow
def test_each_job_of_a_sweep_equals_the_same_run_alone():
    assert sweep("optim.lr=1e-3,3e-3", "train.critic_iterations=1,5").status == 0
    for job, (lr, iterations) in enumerate([(1e-3, 1), (1e-3, 5), (3e-3, 1), (3e-3, 5)]):
        train(f"alone{job}", f"optim.lr={lr}", f"train.critic_iterations={iterations}")
        assert_same_state(f"jobs/{job}", f"alone{job}")
    assert len({json.dumps(metrics(f"jobs/{job}")) for job in range(4)}) == 4


@pytest.mark.slow
def test_a_sweep_goes_on_after_a_job_diverges_or_is_refused():
    assert sweep("optim.lr=1e30,1e-3").status == 0
    assert [summary(f"jobs/{job}")["status"] for job in (0, 1)] == ["diverged", "finished"]
    assert_refused(sweep("data.root=nowhere,null", "hydra.sweep.dir=more"), "nowhere")
    assert summary("more/1")["status"] == "finished"


@pytest.mark.parametrize("override", ["optim.lr=1e-3,-1", "optim.rl=1,2"])
def test_a_bad_value_anywhere_in_a_sweep_is_refused_first(override):
    assert_refused(sweep("seed=range(2)", override), "optim.lr")
    assert not Path("jobs").exists()


def test_a_sweep_s_folder_is_not_reused():
    sweep("seed=0")
    before = Path("jobs/multirun.yaml").read_text()
    assert_refused(sweep("seed=1"), "already holds a sweep")
    assert Path("jobs/multirun.yaml").read_text() == before


def test_every_crash_in_a_sweep_is_shown(monkeypatch):
    monkeypatch.setattr(Trainer, "train_step", lambda self: 1 / 0)
    result = sweep("seed=0,1")
    assert (result.status, result.err.count("ZeroDivisionError")) == (1, 2)
