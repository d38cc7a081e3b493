"""What a roll-out is given, and what it carries from step to step."""

from collections.abc import Callable
from typing import Any, NamedTuple

from torch import Tensor

from seqwgan.models.autoregressive.clock import UnevenClock
from seqwgan.models.autoregressive.masks import Progress
from seqwgan.models.autoregressive.regression import Row


class State(NamedTuple):
    row: Row
    features: Tensor  # (width, B), of that row
    memory: Any  # the recurrent layers' state, before they have read that row
    progress: Progress


class RollOutInputs(NamedTuple):
    """The T rows that are to be drawn after a state."""

    given: Tensor  # (D, T, B): their conditions
    noise: Tensor  # (B, T, at least 2 F)
    forced: Tensor | None  # (T, F): values that all sequences take, and NaN for those to be drawn
    clock: UnevenClock | None  # it replaces the drivers among those conditions
    lengths: Tensor | None = None  # (B,): how many of the rows are wanted; the rest may be anything
    is_new: bool = True  # they do not go on from a history
    must_end: bool = True  # a process is to reach an end in the last of them


RollOut = Callable[[State, RollOutInputs], Tensor]  # to (B, T, F)
