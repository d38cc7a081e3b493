"""What a roll-out is given, and what it carries from step to step."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from seqwgan.models.autoregressive.masks import Progress
from seqwgan.models.autoregressive.regression import Row

# From the row before, (B, F), to the next row's drivers, (B, K), if they depend on what is drawn.
Clock = Callable[[Tensor], Tensor]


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
    clock: Clock | None
    lengths: Tensor | None = None  # (B,): how many of the rows are wanted; the rest may be anything
    is_new: bool = True  # they do not go on from a history
    must_end: bool = True  # a process is to reach an end in the last of them

    def conditions(self, step: int, before: Tensor) -> Tensor:
        """(D, B), by the clock. It must be asked once for each step, with the row before."""
        assert self.clock is not None
        drivers = self.clock(before).T
        return torch.cat((self.given[: -len(drivers), step], drivers.to(self.given)))


RollOut = Callable[[State, RollOutInputs], Tensor]  # to (B, T, F)
