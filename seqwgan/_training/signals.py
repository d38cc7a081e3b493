"""Turns Ctrl-C and SIGTERM into a request, so that training stops between steps and saves."""

import contextlib
import functools
import os
import signal
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from types import FrameType


@dataclass
class StopRequest:
    signal: int | None = None


@contextlib.contextmanager
def deferred_stop() -> Iterator[StopRequest]:
    """A repeated signal changes nothing: make and job schedulers pass on one that we also get."""
    request, requeue = StopRequest(), _requeue_signal()

    def handle(number: int, frame: FrameType | None) -> None:
        request.signal = number

    can_listen = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, requeue or signal.SIGTERM) if can_listen else ()
    before = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield request
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        if requeue and request.signal == requeue:
            signal.raise_signal(requeue)


@functools.cache
def stop_with_parent(parent: int) -> None:
    """If that process started this one, then its end asks this one to stop."""

    def watch() -> None:
        while True:
            time.sleep(0.2)
            if os.getppid() != parent:
                os.kill(os.getpid(), signal.SIGTERM)

    if os.getppid() == parent:
        threading.Thread(target=watch, daemon=True).start()


def _requeue_signal() -> signal.Signals | None:
    """submitit ignores SIGTERM, and requeues its job on this one. It can have it once we saved."""
    number = getattr(signal, "SIGUSR2", None)
    return number if number and callable(signal.getsignal(number)) else None
