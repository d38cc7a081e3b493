"""Sweeps that fan out through Hydra's launchers."""

import contextlib
import os
import signal
import time
from pathlib import Path

import pytest
from filelock import FileLock
from hydra import compose, initialize_config_module

from seqwgan._training.signals import stop_with_parent
from tests.commands import (
    assert_refused,
    assert_same_run,
    checkpoint,
    metrics,
    python,
    summary,
    tiny,
)
from tests.processes import PATIENCE, Process, alone, linux_only

pytestmark = pytest.mark.slow


def test_joblib_runs_jobs_side_by_side_and_outlives_one_that_fails():
    sweep = tiny(None, "launcher=joblib", "hydra.launcher.n_jobs=2", "data.root=nowhere,null")
    result = python("-m", "seqwgan", *sweep, env=os.environ | {"OMP_NUM_THREADS": "1"})
    assert_refused(result, "nowhere", "0 failed")
    (folder,) = Path("outputs").iterdir()
    assert summary(folder / "0")["status"] == "failed"
    assert alone(tiny("alone")).status == 0
    assert_same_run(folder / "1", "alone")


def test_the_slurm_preset_asks_to_be_requeued():
    with initialize_config_module("seqwgan.configs", version_base="1.3"):
        launcher = compose("config", ["launcher=slurm"], return_hydra_config=True).hydra.launcher
    assert launcher._target_.endswith("SlurmLauncher")
    assert launcher.max_num_timeout > 0


def child_of(parent):
    for path in Path("/proc").glob("[0-9]*/status"):
        with contextlib.suppress(OSError):
            if f"\nPPid:\t{parent}\n" in path.read_text():
                return int(path.parent.name)
    raise LookupError(parent)


@linux_only
def test_a_job_that_submitit_requeues_goes_on_where_it_was():
    settings = ("train.steps=80", "checkpoint.every=0", "log.every=1")
    sweep = tiny(None, *settings, "hydra/launcher=submitit_local", "hydra.sweep.dir=jobs", "-m")
    with Process(sweep, OMP_NUM_THREADS=1) as process:
        log = Path("jobs/0/metrics.jsonl")
        process.wait_until(lambda: log.exists() and log.stat().st_size)
        (job,) = (path.name for path in Path("jobs/.submitit").iterdir() if path.name.isdigit())
        os.kill(child_of(job), signal.SIGUSR2)  # as Slurm does before the time is up
        result = process.result()
    assert result.status == 0, result.err
    assert "Resuming from step" in Path("jobs/0/train.log").read_text()
    assert checkpoint("jobs/0")["state"]["step"] == 80
    assert [row["step"] for row in metrics("jobs/0")] == list(range(1, 81))


def work_for_a_command_that_ends():
    """The command is this process, and the job goes on in a fork of it."""
    command, started = os.getpid(), Path("run/metrics.jsonl")
    if os.fork():
        while not started.exists():
            time.sleep(0.01)
        os._exit(0)
    stop_with_parent(command)


def test_a_job_saves_and_stops_when_its_command_has_ended():
    alone(tiny("run", "train.steps=3000", "checkpoint.every=0"), work_for_a_command_that_ends)
    with FileLock("run/.lock", timeout=PATIENCE):
        assert 0 < checkpoint("run")["state"]["step"] < 3000
