"""Several processes train one run, on loopback."""

import functools
import os
import signal
from pathlib import Path

import pytest
import torch

from seqwgan._runs.checkpoint import LAST
from seqwgan._training.distributed import DistributedContext
from seqwgan._training.launch import identify
from seqwgan._training.trainer import Trainer
from seqwgan.data import read
from tests.commands import (
    ROOT,
    assert_refused,
    assert_same_run,
    checkpoint,
    metrics,
    python,
    seqwgan_command,
    summary,
    tiny,
)
from tests.data_files import up_and_down
from tests.models.rnn.oracle import assert_matches
from tests.processes import LOOPBACK, free_port, linux_only, ranks

pytestmark = pytest.mark.slow

ROLES = ("data.id_column=who", "data.label_column=trend")
NETWORKS = ("generator", "critic", "average")


def together(*commands, **options):
    with ranks(*commands, **options) as processes:
        return [process.result() for process in processes]


def keep_own_weights():
    def step(trainer, original=Trainer.train_step):
        result = original(trainer)
        torch.save(trainer.state_dict(), f"rank_{trainer.distributed.rank}.pt")
        return result

    Trainer.train_step = step


def assert_close_runs(first, second):
    states = [checkpoint(folder)["state"] for folder in (first, second)]
    for name in NETWORKS:
        torch.testing.assert_close(*(state[name] for state in states), atol=1e-4, rtol=0)
    for row, expected in zip(metrics(first), metrics(second), strict=True):
        assert row == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("size", "is_series"), [(2, False), (3, True)])
def test_several_processes_compute_what_one_does(size, is_series):
    settings = ["train.steps=3", "log.every=1", "model.backend=cpp"]
    if is_series:  # with lengths, and a batch that does not divide evenly
        settings += ["data=file", f"data.path={up_and_down()}", *ROLES, "train.batch_size=7"]
    results = together(*[tiny("team", *settings)] * size, prepare=keep_own_weights)
    assert [result.status for result in results] == [0] * size
    assert f"in {size} processes" in results[0].out
    others = "".join(result.out + result.err for result in results[1:])
    assert [line for line in others.splitlines() if not line.startswith("[Gloo]")] == []
    assert len(list(Path("team").glob("events.*"))) == 2  # the settings, and the curves

    assert seqwgan_command(*tiny("one", *settings)).status == 0
    assert_close_runs("team", "one")
    for rank in range(size):
        for name in NETWORKS:
            own = torch.load(f"rank_{rank}.pt")[name]
            assert_matches(own, checkpoint("team")["state"][name], 0)


def test_a_run_resumes_with_another_number_of_processes():
    settings = ("optim.decay_fraction=0", "log.every=1")
    seqwgan_command(*tiny("run", *settings, "train.steps=1"))
    assert [r.status for r in together(*[("train", "resume=run", "train.steps=2")] * 2)] == [0, 0]
    assert seqwgan_command("train", "resume=run", "train.steps=3").status == 0
    seqwgan_command(*tiny("one", *settings, "train.steps=3"))
    assert_close_runs("run", "one")


def signal_rank_1(number):
    def step(trainer, original=Trainer.train_step):
        if (trainer.distributed.rank, trainer.step) == (1, 3):
            os.kill(os.getpid(), number)
        return original(trainer)

    Trainer.train_step = step


@pytest.mark.parametrize(("number", "seconds"), [(signal.SIGKILL, 600), (signal.SIGSTOP, 5)])
def test_a_dead_or_frozen_rank_ends_the_job(number, seconds, smoke_run):
    command, prepare = tiny("run", "checkpoint.every=2"), functools.partial(signal_rank_1, number)
    with ranks(command, command, prepare=prepare, SEQWGAN_TEAM_TIMEOUT=seconds) as (leader, _):
        assert_refused(leader.result(), "Another process of this job has died")
    assert (summary("run")["status"], checkpoint("run")["state"]["step"]) == ("failed", 2)


def test_a_request_to_one_rank_stops_all_at_the_same_step():
    command, prepare = (
        tiny("run", "train.steps=9"),
        functools.partial(signal_rank_1, signal.SIGTERM),
    )
    assert [r.status for r in together(command, command, prepare=prepare)] == [143, 143]
    assert (summary("run")["status"], checkpoint("run")["state"]["step"]) == ("interrupted", 4)


def test_a_sweep_has_one_folder_and_outlives_a_job_that_one_rank_refuses():
    sweep = tiny(None, "train.batch_size=1,4", "optim.lr=1e30,1e-3", "-m")
    assert_refused(together(sweep, sweep)[0], "too few for 2")
    (folder,) = Path("outputs").iterdir()
    statuses = [summary(folder / str(job))["status"] for job in range(4)]
    assert statuses == ["failed", "failed", "diverged", "finished"]


def see_other_data_on_rank_1():
    if os.environ["RANK"] == "1":
        other, open_source = Path(up_and_down("other.csv", 30)), read.open_source
        read.open_source = lambda _, options, **how: open_source(other, options, **how)


def test_ranks_that_read_different_data_are_refused():
    command = tiny("run", "data=file", f"data.path={up_and_down()}", *ROLES)
    for result in together(command, command, prepare=see_other_data_on_rank_1):
        assert_refused(result, "differ in their data")
    assert not ("run" / LAST).exists()


def test_a_torch_without_distributed_trains_in_one_process():
    code = """import sys, torch.distributed as dist
del dist.Store, dist.PrefixStore
from seqwgan._cli import main
sys.exit(main(sys.argv[1:]))"""
    result = python("-c", "import torch._dynamo, torchvision\n" + code, *tiny("run"))
    assert (result.status, summary("run")["status"]) == (0, "finished"), result.err


def test_a_script_that_trains_twice_is_no_restart(monkeypatch):
    def attempt(number):
        (folder := Path(f"logs/attempt_{number}/0")).mkdir(parents=True)
        monkeypatch.setenv("TORCHELASTIC_ERROR_FILE", str(folder / "error.json"))
        return [
            identify(DistributedContext(), [setting]) for setting in ("seed=0", "seed=1", "seed=0")
        ]

    first, second = attempt(0), attempt(1)
    assert len({name for name, is_restart in first if not is_restart}) == 3
    assert second == [(name, True) for name, _ in first]


DIES_ONCE = """
import os, runpy, signal
from seqwgan._training.trainer import Trainer

def step(trainer, original=Trainer.train_step):
    attempt = os.environ["TORCHELASTIC_RESTART_COUNT"]
    if (trainer.distributed.rank, trainer.step, attempt) == (1, 3, "0"):
        os.kill(os.getpid(), signal.SIGKILL)
    return original(trainer)

Trainer.train_step = step
runpy.run_path({!r}, run_name="__main__")
"""


@linux_only
def test_torchrun_s_restart_resumes_the_run():
    Path("dies_once.py").write_text(DIES_ONCE.format(str(ROOT / "train.py")))
    settings = ("train.steps=6", "checkpoint.every=2", "log.every=1")
    overrides = tiny(None, *settings)[1:]
    launcher = ("-m", "torch.distributed.run", "--nproc-per-node=2", "--max-restarts=1")
    place = ("--master-addr=127.0.0.1", f"--master-port={free_port()}")
    environment = os.environ | {"GLOO_SOCKET_IFNAME": LOOPBACK, "OMP_NUM_THREADS": "1"}
    result = python(*launcher, *place, "dies_once.py", *overrides, env=environment)
    assert result.status == 0, result.err
    assert "Resuming from step 2" in result.out
    (run,) = Path("outputs").iterdir()
    together(*[tiny("whole", *settings)] * 2)
    assert_same_run(run, "whole")
