"""The three sweeps, on the C++ kernel."""

import ctypes
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from seqwgan.models.rnn._backends.cpp.binding import Call, Kernel, Sweep
from seqwgan.models.rnn._backends.cpp.build import load_kernel
from seqwgan.models.rnn._backends.interface import (
    BackendUnavailableError,
    OutputDeltas,
    Outputs,
    Stack,
    StackDeltas,
    Traces,
    Wanted,
    carry_of,
    or_zeros,
)
from seqwgan.models.rnn._backends.self_check import TOLERANCE, find_fault

_TRIAL_HIDDEN = 37  # whole vectors and a remainder, at every vector width
_BFLOAT16_TOLERANCE = 2e-2


def load_sweeps(cell: str, dtype: torch.dtype, *, bfloat16: bool) -> "CppSweeps":
    tolerance = _BFLOAT16_TOLERANCE if bfloat16 else TOLERANCE[dtype]

    def trial(library: ctypes.CDLL) -> str | None:
        sweeps, cpu = CppSweeps(library, cell, dtype), torch.device("cpu")
        return find_fault(sweeps, cell, _TRIAL_HIDDEN, cpu, dtype, tolerance)

    try:
        return CppSweeps(load_kernel(cell, dtype, trial, bfloat16=bfloat16), cell, dtype)
    except AttributeError as error:  # from ctypes, for a missing symbol
        raise BackendUnavailableError(f"its kernel was not built whole: {error}") from None


class CppSweeps:
    name = "cpp"

    def __init__(self, library: ctypes.CDLL, cell: str, dtype: torch.dtype) -> None:
        self._kernel = Kernel(library, cell, dtype)

    def forward(self, stack: Stack, *, keep: bool) -> tuple[Outputs, Traces]:
        call = Call(self._kernel, Sweep.FORWARD, stack)
        outputs = Outputs(*call.make("outputs"))
        saved = call.make("saved") if keep else []
        if keep and stack.cell == "lstm":
            y = call.make("y", [True] * (stack.depth - 1) + [False])
            y[-1] = outputs.y
        else:  # each layer overwrites its input
            y = [carry_of(each, outputs.y.shape[-1]) for each in saved]
        call.run()
        return outputs, Traces(y, saved)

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
        call = self._call_after_forward(Sweep.REVERSE, stack, traces)
        call.read("d_outputs", d)
        call.read("jy", injections.y)
        call.read("injection", injections.saved)
        call.make("between", [stack.depth > 1])
        x, h0, c0 = call.make("d_inputs", [wanted.x, wanted.states, wanted.states])
        weights = call.make("d_weights", [wanted.weights and w is not None for w in stack.weights])
        adjoints = call.make("adjoints") if keep else []
        # Only a GRU's two projections differ in their gradients.
        gates = call.make("gates", [True] * (1 + (stack.cell == "gru"))) if wanted.gates else []
        call.run()
        return StackDeltas(x, weights, h0, c0, gates[:1] + gates[-1:]), adjoints

    def tangent(
        self,
        stack: Stack,
        traces: Traces,
        adjoints: Sequence[Tensor],
        t: StackDeltas,
        wanted: Wanted,
    ) -> tuple[Outputs, Traces, StackDeltas]:
        call = self._call_after_forward(Sweep.TANGENT, stack, traces)
        call.read("adjoints", adjoints)
        call.read("t_inputs", (t.x, t.h0, t.c0))
        x, h0, jy = None, None, [None] * stack.depth
        if any(each is not None for each in t.weights):
            pairs = zip(t.weights, stack.weights, strict=True)
            call.read("t_weights", [w if w is None else or_zeros(tw, w) for tw, w in pairs])
            x, h0 = call.make("d_inputs", [wanted.x, wanted.states], zeroed=True)
            jy = call.make("jy", zeroed=True)
        matrices = [wanted.weights, wanted.weights, False, False] * stack.depth
        weights = call.make("d_weights", matrices)
        outputs, injections = Outputs(*call.make("t_outputs")), call.make("injection")
        call.run()
        return outputs, Traces(jy, injections), StackDeltas(x, weights, h0, None)

    def _call_after_forward(self, sweep: Sweep, stack: Stack, traces: Traces) -> Call:
        call = Call(self._kernel, sweep, stack)
        call.read("y", traces.y)
        call.read("saved", traces.saved)
        return call
