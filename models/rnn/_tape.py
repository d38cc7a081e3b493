"""Keeps the factors of each weight's gradient, in place of their sum over the batch.

That gradient is a sum of outer products, one for each row that the weight has multiplied: the
gradient of the result, times the row. Under a gradient penalty, the weight has also multiplied the
first backward pass's rows, which adds as many products again. The sweeps hold all these factors.
"""

from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

from torch import Tensor

from seqwgan.models.rnn._backends.hoisted import Padding
from seqwgan.models.rnn._backends.interface import (
    Backend,
    OutputDeltas,
    Outputs,
    Stack,
    StackDeltas,
    Traces,
    Wanted,
)
from seqwgan.models.rnn._backends.layered import layer_of
from seqwgan.models.rnn._stack import ModulePass, States, Weights


class Factors(NamedTuple):
    """Row r of either belongs to sample r % B."""

    left: Tensor  # (rows, outputs)
    right: Tensor | None  # (rows, inputs); None for a bias


class Tape:
    def __init__(self, samples: int, parameters: Sequence[Tensor]) -> None:
        self.samples, self.is_open = samples, False  # it is open for the last backward pass
        self.factors: dict[Tensor, list[Factors]] = {each: [] for each in parameters}

    def add(self, weight: Tensor | None, left: Tensor, right: Tensor | None = None) -> None:
        """All axes but the last are rows."""
        if self.is_open and weight in self.factors and left.numel():
            right = None if right is None else right.detach().flatten(0, -2)
            self.factors[weight].append(Factors(left.detach().flatten(0, -2), right))

    def check_rows(self, rows: int) -> None:
        if rows % self.samples:
            raise ValueError(
                f"A layer got a batch of {rows}, which is no multiple of the {self.samples} samples"
            )


TAPE: ContextVar[Tape | None] = ContextVar("tape", default=None)


class TapedPass(ModulePass):
    def __init__(self, backend: Backend, cell: str, lengths: Tensor | None, tape: Tape) -> None:
        super().__init__(backend, cell, lengths)
        self._plain, self._tape = backend, tape

    def _form_one_stack(self, weights: Sequence[Weights]) -> bool:
        return False

    def _stack(self, x: Tensor, weights: Sequence[Weights], states: States) -> Outputs:
        """A weight that was computed from parameters takes its usual way, which shows."""
        self._tape.check_rows(x.shape[1])
        is_plain = all(
            w is None or w in self._tape.factors or not w.requires_grad for w in weights[0]
        )
        self._backend = _Taped(self._plain, self._tape, weights[0]) if is_plain else self._plain
        return super()._stack(x, weights, states)


class _Taped:
    """A backend for one layer, whose weights' gradients go to the tape."""

    def __init__(self, backend: Backend, tape: Tape, weights: Weights) -> None:
        self.name, self._backend, self._tape, self._weights = backend.name, backend, tape, weights

    def forward(self, stack: Stack, *, keep: bool) -> tuple[Outputs, Traces]:
        return self._backend.forward(stack, keep=keep)

    def reverse(
        self,
        stack: Stack,
        traces: Traces,
        d: OutputDeltas,
        injections: Traces,
        wanted: Wanted,
        *,
        keep: bool,
    ) -> tuple[StackDeltas, Sequence[Any]]:
        if wanted.weights and not self._tape.is_open:
            raise ValueError("A per-sample loss may hold gradients in inputs, but not in weights")
        wanted = wanted._replace(weights=False, gates=True)
        grads, adjoints = self._backend.reverse(stack, traces, d, injections, wanted, keep=keep)
        self._add(stack, grads.gates, stack.x, stack.h0, traces.y[0])
        for bias, gates in zip(self._weights[2:4], grads.gates, strict=True):
            self._tape.add(bias, gates)
        return grads, [*adjoints, *grads.gates]

    def tangent(
        self,
        stack: Stack,
        traces: Traces,
        adjoints: Sequence[Tensor],
        t: StackDeltas,
        wanted: Wanted,
    ) -> tuple[Outputs, Traces, StackDeltas]:
        found = self._backend.tangent(
            stack, traces, adjoints[:1], t, wanted._replace(weights=False)
        )
        self._add(stack, adjoints[1:], t.x, t.h0, found[0].y)
        return found

    def _add(
        self, stack: Stack, gates: Sequence[Tensor], x: Tensor | None, h0: Tensor | None, y: Tensor
    ) -> None:
        (dax, dah), (w_ih, w_hh, *_) = gates, self._weights
        if x is not None:
            self._tape.add(w_ih, dax, Padding(layer_of(stack, 0, stack.x)).zero(x))
        if h0 is not None:
            self._tape.add(w_hh, dah[:1], h0)
        self._tape.add(w_hh, dah[1:], y[:-1])
