"""Turns Ctrl-C and SIGTERM into a request, so that training stops between steps and saves."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from types import FrameType


@dataclass
class StopRequest:
    signal: int | None = None


@contextlib.contextmanager
def deferred_stop() -> Iterator[StopRequest]:
    """A repeated signal changes nothing: make and job schedulers pass on one that we also get."""
    request = StopRequest()

    def handle(number: int, frame: FrameType | None) -> None:
        request.signal = number

    can_listen = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if can_listen else ()
    before = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield request
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
