"""Kills, full disks and damaged files, each for real."""

import ctypes
import functools
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from torch.utils.tensorboard import SummaryWriter

from seqwgan._runs.checkpoint import BEST, LAST, PREVIOUS, read
from seqwgan._training.trainer import Trainer
from tests.commands import (
    assert_refused,
    assert_same_run,
    checkpoint,
    seqwgan_command,
    summary,
    tiny,
)
from tests.processes import Process, alone, linux_only

pytestmark = pytest.mark.slow

BUSY = ("log.every=1", "checkpoint.every=2", "log.samples_every=3", "eval.every=4")
ENDLESS = ("train.steps=1000000", "optim.decay_fraction=0")


def stamp(path):
    return Path(path).stat().st_mtime_ns if Path(path).exists() else None


def changes(path):
    before = stamp(path)
    return lambda: stamp(path) != before


def test_twenty_kills_at_random_moments_lose_nothing():
    rng, steps = random.Random(0), [0]
    for kill in range(20):
        command = ("train", "resume=run") if kill else tiny("run", *BUSY, *ENDLESS)
        # From the moment when it takes the folder, or from its next checkpoint.
        is_ready = changes("run/.job" if kill % 2 else "run" / LAST)
        with Process(command) as process:
            process.wait_until(is_ready)
            time.sleep(rng.uniform(0, 0.1))
            process.send(signal.SIGKILL)
            assert process.result().status == -signal.SIGKILL
        steps.append(checkpoint("run")["state"]["step"])
    assert steps == sorted(steps)
    assert steps[-1] >= 18

    end = (
        f"train.steps={steps[-1] // 12 * 12 + 12}"  # where all that is due at an end is due anyway
    )
    assert alone(("train", "resume=run", end)).err == ""
    assert alone(tiny("whole", *BUSY, *ENDLESS, end)).status == 0
    assert_same_run("run", "whole")


def die_while_saving(name, count):
    """Once the file is written, and before it has its name."""

    def replace(partial, target, original=Path.replace):
        if Path(target).name == name and not next(left):
            os.kill(os.getpid(), signal.SIGKILL)
        return original(partial, target)

    left = reversed(range(count))
    Path.replace = replace


def test_a_kill_inside_each_kind_of_save():
    settings = (*BUSY, "train.steps=12")
    saves = [("summary.json", 1), ("last.pt", 1), ("best.pt", 1), ("previous.pt", 2)]
    saves += [("metrics.jsonl", 1), ("step_0000009.png", 1)]
    for number, save in enumerate(saves):
        command = ("train", "resume=run") if number else tiny("run", *settings)
        assert alone(command, functools.partial(die_while_saving, *save)).status == -signal.SIGKILL
        assert len(list(Path("run").rglob("*.partial"))) == 1
    assert alone(("train", "resume=run")).status == alone(tiny("whole", *settings)).status == 0
    assert_same_run("run", "whole")


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole") / "run"
    assert seqwgan_command(*tiny(folder, *BUSY, "train.steps=8")).status == 0
    return folder


@pytest.mark.parametrize(
    "spoil",
    [
        lambda stored: b"",
        lambda stored: stored[: len(stored) // 2],
        lambda stored: stored[:-1],
        lambda stored: stored[:999] + bytes([stored[999] ^ 1]) + stored[1000:],
    ],
)
def test_resume_falls_back_on_the_checkpoint_before(spoil, whole):
    last = shutil.copytree(whole, Path("run")) / LAST
    last.write_bytes(spoil(last.read_bytes()))
    result = seqwgan_command("train", "resume=run")
    assert result.status == 0
    assert all(text in result.err for text in ("last.pt", "Falling back", "previous.pt", "step 6"))
    assert_same_run("run", whole)
    assert read("run" / PREVIOUS).step == 6  # the damaged one has not taken its place


def test_a_run_that_lost_last_pt_is_still_protected_and_resumed(whole):
    (shutil.copytree(whole, Path("run")) / LAST).unlink()
    assert_refused(seqwgan_command(*tiny("run")), "already holds a run")
    assert "Falling back" in seqwgan_command("train", "resume=run").err
    assert_same_run("run", whole)


def test_other_people_s_events_and_pictures_are_left_alone():
    with SummaryWriter("run") as writer:
        writer.add_scalar("loss/generator", 1.0, 500)
    (theirs,) = Path("run").iterdir()
    before = theirs.read_bytes()
    assert seqwgan_command(*tiny("run")).status == 0
    assert seqwgan_command("train", "resume=run").status == 0
    assert theirs.read_bytes() == before
    shutil.copytree("run/samples", "other/samples")
    assert_refused(seqwgan_command(*tiny("other")), "would overwrite samples/step_")


def test_with_every_checkpoint_damaged_nothing_is_touched(whole):
    run = shutil.copytree(whole, Path("run"))
    os.truncate(run / BEST, 100)
    assert_refused(seqwgan_command("sample", run, "-o", "x.npz"), "best.pt is damaged", run / LAST)
    for name in (LAST, PREVIOUS):
        os.truncate(run / name, 100)
    assert_refused(seqwgan_command("train", "resume=run"), "last.pt is dam", "previous.pt is dam")
    assert (run / "metrics.jsonl").read_text() == (whole / "metrics.jsonl").read_text()


def limit_files(size):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def mount(*arguments):
    subprocess.run(["mount", *arguments], check=True)


def on_a_disk_of_its_own(source, fault):
    """Only this process sees the disk. What is left on it is copied to `after`."""
    user, group = os.getuid(), os.getgid()
    if ctypes.CDLL(None).unshare(0x10000000 | 0x20000):  # CLONE_NEWUSER | CLONE_NEWNS
        sys.exit(77)
    try:
        maps = {"setgroups": "deny", "uid_map": f"0 {user} 1", "gid_map": f"0 {group} 1"}
        for name, text in maps.items():
            Path("/proc/self", name).write_text(text)
        mount("-t", "tmpfs", "-o", "size=4m", "tmpfs", "disk")
    except (OSError, subprocess.SubprocessError):
        sys.exit(77)
    shutil.copytree(source, "disk/run")

    def step(trainer, original=Trainer.train_step):
        if trainer.step == 10:
            filler = os.open("disk/filler", os.O_WRONLY | os.O_CREAT)
            os.write(filler, bytes(4 << 20))
        return original(trainer)

    if fault == "full":
        Trainer.train_step = step
    else:
        mount("-o", "remount,ro", "disk")
    result = seqwgan_command("train", "resume=disk/run", "train.steps=12")
    shutil.copytree("disk/run", "after")
    print(result.err, file=sys.stderr, end="")
    sys.exit(result.status)


@linux_only
@pytest.mark.parametrize(
    ("fault", "words", "step"), [("full", "No space left", 10), ("read-only", "Read-only", 8)]
)
def test_a_disk_that_takes_no_more(fault, words, step, whole):
    Path("disk").mkdir()
    result = alone((), functools.partial(on_a_disk_of_its_own, whole, fault))
    if result.status == 77:
        pytest.skip("this system lets no user mount a disk")
    assert_refused(result, words, "disk/run")
    assert checkpoint("after")["state"]["step"] == step
    assert seqwgan_command("train", "resume=after", "train.steps=12").status == 0


def test_a_quota_that_ends_inside_a_checkpoint(whole):
    shutil.copytree(whole, "run")
    size = (whole / LAST).stat().st_size // 2
    settings = ("train.steps=10", "eval.every=0")
    result = alone(("train", "resume=run", *settings), functools.partial(limit_files, size))
    assert_refused(result, "Cannot write", ".pt", "File too large")
    assert ("run" / LAST).read_bytes() == (whole / LAST).read_bytes()
    assert not list(Path("run").rglob("*.partial"))
    assert summary("run")["status"] == "failed"


def test_two_processes_cannot_resume_the_same_run(whole):
    shutil.copytree(whole, "run")
    command, is_saved = ("train", "resume=run", *ENDLESS), changes("run" / LAST)
    with Process(command) as first:
        first.wait_until(is_saved)
        assert_refused(seqwgan_command(*command), "Another process")
        first.wait_until(changes("run" / LAST))


def test_processes_that_start_together_get_their_own_folders():
    with Process(tiny(None)) as first, Process(tiny(None)) as second:
        assert first.result().status == second.result().status == 0
    assert [summary(run)["step"] for run in Path("outputs").iterdir()] == [4, 4]


def note_memory():
    def step(trainer, original=Trainer.train_step):
        if trainer.step in (1000, 9999):
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            print("resident", pages * resource.getpagesize())
        return original(trainer)

    Trainer.train_step = step


@linux_only
def test_memory_stays_flat_over_10_000_steps():
    settings = ("train.steps=10000", "train.critic_iterations=1", "train.batch_size=2")
    settings += ("data.pixels_per_step=49",)
    settings += (
        "model.conditional=false",
        "model.generator.head_size=0",
        "model.critic.head_size=0",
    )
    result = alone(tiny("run", *settings, "eval.every=500", "log.every=20"), note_memory)
    assert result.status == 0
    early, late = (int(line[9:]) for line in result.out.splitlines() if line.startswith("resident"))
    assert late - early < 2 << 20  # one small tensor kept at each step would take more
