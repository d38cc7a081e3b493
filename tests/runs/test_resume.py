"""Stopping a run and going on with it."""

import os
import shlex
import shutil
import signal
from pathlib import Path

import pytest
from filelock import FileLock

from seqwgan._training.wgan import WGAN
from tests.commands import (
    SMOKE,
    assert_refused,
    assert_same_run,
    assert_same_state,
    checkpoint,
    metrics,
    seqwgan_command,
    summary,
    tiny,
    train,
)
from tests.data_files import up_and_down
from tests.image_sets import IMAGES, write_set
from tests.processes import Process, alone


@pytest.fixture
def at_step(monkeypatch):
    """Does something once, in the middle of a step."""

    def arrange(step, action):
        def update(wgan, *inputs, original=WGAN.update_generator):
            if wgan.step + 1 == step and pending:
                pending.pop()()
            return original(wgan, *inputs)

        pending = [action]
        monkeypatch.setattr(WGAN, "update_generator", update)

    return arrange


def resume(folder, *overrides):
    return seqwgan_command("train", f"resume={folder}", *overrides)


@pytest.mark.slow
def test_sigterm_to_a_real_process_then_resume_equals_an_unbroken_run():
    settings = ("train.steps=60", "log.every=1", "eval.every=25")
    log = Path("broken/metrics.jsonl")
    with Process(tiny("broken", *settings)) as process:
        process.wait_until(lambda: log.exists() and log.read_text())
        process.send(signal.SIGTERM)
        assert process.result().status == 128 + signal.SIGTERM
    assert summary("broken")["status"] == "interrupted"
    assert 0 < summary("broken")["step"] == checkpoint("broken")["state"]["step"] < 60

    assert alone(("train", "resume=broken")).status == alone(tiny("whole", *settings)).status == 0
    assert_same_run("broken", "whole")
    assert summary("broken")["status"] == "finished"
    assert list(Path("outputs").iterdir()) == []


@pytest.mark.broad
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("folder", ["run", "my run, é=1"])
def test_the_printed_command_continues_exactly(number, folder, at_step, smoke_run):
    handler = signal.getsignal(number)
    at_step(7, lambda: os.kill(os.getpid(), number))
    result = train(f"'{folder}'", "train.steps=20")
    assert (result.status, summary(folder)["step"]) == (128 + number, 7)
    assert signal.getsignal(number) == handler

    (line,) = (line for line in result.out.splitlines() if "Continue:" in line)
    assert seqwgan_command("train", shlex.split(line)[-1]).status == 0
    assert_same_state(folder, smoke_run)
    assert metrics(folder) == metrics(smoke_run)


def test_a_signal_ends_a_sweep(at_step):
    at_step(2, lambda: os.kill(os.getpid(), signal.SIGTERM))
    result = seqwgan_command("train", "-m", *SMOKE, "seed=0,1", "hydra.sweep.dir=jobs")
    assert result.status == 128 + signal.SIGTERM
    assert summary("jobs/0")["status"] == "interrupted"
    assert not Path("jobs/1").exists()


def test_what_was_logged_after_the_last_checkpoint_is_not_doubled(at_step, smoke_run):
    at_step(17, lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        train("run", "train.steps=20", "checkpoint.every=8", "log.every=5")
    with Path("run/metrics.jsonl").open("a") as file:
        file.write('{"step": 17, "critic_loss": 0}\n{"step": 2')
    assert resume("run").status == 0
    assert_same_state("run", smoke_run)
    assert metrics("run") == metrics(smoke_run)


@pytest.mark.slow
def test_a_finished_run_takes_more_steps_and_new_settings():
    train("run", "optim.decay_fraction=0")
    assert resume("run").status == 0
    assert resume("run", "train.steps=6", "optim.lr=1e-5", "model.backend=torch").status == 0
    assert (summary("run")["step"], summary("run")["backend"]) == (6, "torch")
    assert checkpoint("run")["state"]["critic_optimizer"]["param_groups"][0]["lr"] == 1e-5
    assert resume("run", "train.steps=7", "optim.lr=3e-3").status == 0  # typed, though the default
    assert metrics("run")[-1]["learning_rate"] == 3e-3


def test_a_preset_does_not_shorten_a_run():
    seqwgan_command(*tiny("run", "train.steps=21"))
    assert resume("run", "experiment=smoke").status == 0
    assert checkpoint("run")["config"]["train"]["steps"] == 21


def test_a_default_value_typed_inside_a_group_counts():
    train("run")
    assert resume("run", "train={batch_size:64,steps:5}").status == 0
    assert checkpoint("run")["config"]["train"]["batch_size"] == 64


def test_settings_that_fail_at_once_do_not_replace_the_run_s_own():
    train("run")
    assert resume("run", "train.steps=6", "optim.lr=1e30").status == 1
    assert resume("run", "train.steps=6").status == 0


def test_the_summary_is_true_of_a_run_that_is_killed(at_step):
    train("run")
    seen, folder = [], Path("run").resolve()
    at_step(8, lambda: seen.append(summary(folder)))
    resume("run", "train.steps=9", "checkpoint.every=3", "hydra.job.chdir=true")
    assert (seen[0]["status"], seen[0]["step"]) == ("interrupted", 6)
    assert summary("run")["status"] == "finished"


def test_the_first_command_with_resume_added():
    train("run")
    assert train("run", "resume=run", "train.steps=6").status == 0
    assert summary("run")["step"] == 6


@pytest.mark.slow
def test_resuming_into_another_folder_leaves_the_first():
    train("run")
    assert resume("run", "train.steps=6", "hydra.run.dir=branch").status == 0
    assert [checkpoint(folder)["state"]["step"] for folder in ("run", "branch")] == [4, 6]
    assert_refused(resume("run", "hydra.run.dir=branch"), "already holds a run")

    shutil.copy("run/checkpoints/last.pt", "branch/checkpoints/older.pt")
    assert resume("branch/checkpoints/older.pt", "train.steps=5").status == 0
    (new,) = Path("outputs").iterdir()
    assert [checkpoint(folder)["state"]["step"] for folder in (new, "branch")] == [5, 6]


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ("model.critic.hidden_size=64", "model.critic.hidden_size is 16 in the run, not 64"),
        ("experiment=classic", "model.critic.score is joint in the run, not last"),
        ("data=fashion_mnist", "data.name is mnist in the run, not fashion_mnist"),
        ("seed=3", "seed is 0 in the run, not 3"),
        ("train.steps=2", "the run is at step 20"),
    ],
)
def test_a_change_that_cannot_hold_is_refused(override, words, smoke_run):
    shutil.copytree(smoke_run, "run")
    assert_refused(resume("run", override), words)
    assert summary("run") == summary(smoke_run)


def test_data_may_move_but_not_change(tmp_path):
    write_set(tmp_path / "first")
    write_set(tmp_path / "other", images=IMAGES.flip(1))
    train("run", "data.root=first")
    Path("first").rename("moved")
    assert_refused(resume("run", "data.root=other"), "other data")
    assert resume("run", "data.root=moved", "train.steps=5").status == 0


def test_a_run_in_use_or_missing(smoke_run):
    shutil.copytree(smoke_run, "jobs/0")
    with FileLock("jobs/0/.lock"):
        assert_refused(resume("jobs/0"), "Another process")
    assert_refused(resume("jobs"), "such as", "jobs/0")
    assert_refused(resume("nowhere"), "does not exist")


@pytest.mark.slow
def test_a_finished_warm_start_stays_finished():
    series = "data=file", f"data.path={up_and_down()}", "data.id_column=who", "log.every=1"
    assert (
        seqwgan_command(*tiny("run", *series, "likelihood.warm_start=0.8", "train.steps=13")).status
        == 0
    )
    for steps in (26, 40):
        assert seqwgan_command("train", "resume=run", f"train.steps={steps}").status == 0
    assert [row["step"] for row in metrics("run") if "critic_loss" in row] == list(range(11, 41))
