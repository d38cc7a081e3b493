"""Runs the commands in processes of their own, forked from one that has imported torch already."""

import contextlib
import multiprocessing
import os
import socket
import sys
import tempfile
import time
from multiprocessing import forkserver
from pathlib import Path

import pytest
import torch

from seqwgan._cli import main
from tests.commands import ROOT, Result

PATIENCE = 600  # seconds until a process counts as hung
LOOPBACK = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.warm"])


class Process:
    """`prepare` is called in the new process, before the command. It has one thread."""

    def __init__(self, arguments, prepare=None, **variables):
        self._logs = Path(tempfile.mkdtemp(dir=Path.cwd(), prefix="logs_"))
        environment = os.environ | {name: str(value) for name, value in variables.items()}
        given = (list(map(str, arguments)), prepare, environment, self._logs)
        self._process = _CONTEXT.Process(target=_run, args=given)
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(ROOT)  # where the server finds `tests`
            forkserver.ensure_running()
        self._process.start()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._process.kill()
        self._process.join()

    def send(self, number):
        os.kill(self._process.pid, number)

    def wait_until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert self._process.is_alive(), self.result()
            assert time.monotonic() < deadline
            time.sleep(0.002)

    def result(self):
        self._process.join(PATIENCE)
        assert self._process.exitcode is not None, "it hangs"
        texts = ((self._logs / name).read_text() for name in ("out", "err"))
        return Result(self._process.exitcode, *texts)


def alone(arguments, prepare=None):
    with Process(arguments, prepare) as process:
        return process.result()


@contextlib.contextmanager
def ranks(*commands, prepare=None, **variables):
    """A process for each command, with the variables that torchrun would give it."""
    variables |= {"WORLD_SIZE": len(commands), "GLOO_SOCKET_IFNAME": LOOPBACK}
    variables |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}
    with contextlib.ExitStack() as stack:
        yield [
            stack.enter_context(Process(command, prepare, RANK=rank, LOCAL_RANK=rank, **variables))
            for rank, command in enumerate(commands)
        ]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _run(arguments, prepare, environment, logs):
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, name in enumerate(("out", "err"), 1):
        os.dup2(os.open(logs / name, os.O_WRONLY | os.O_CREAT), descriptor)
    torch.set_num_threads(1)
    if prepare is not None:
        prepare()
    sys.exit(main(arguments))
