"""The three sweeps, on the C++ kernel."""

import ctypes

import torch
from torch import Tensor

from seqwgan.models.rnn._backends.cpp.binding import Call, Kernel, Sweep
from seqwgan.models.rnn._backends.cpp.build import load_kernel
from seqwgan.models.rnn._backends.interface import (
    BackendUnavailableError,
    InputDeltas,
    Layer,
    OutputDeltas,
    Outputs,
    Tangents,
    Trace,
    Wanted,
    or_zeros,
)
from seqwgan.models.rnn._backends.self_check import TOLERANCE, find_fault

_TRIAL_HIDDEN = 37  # whole vectors and a remainder, at every vector width


def load_sweeps(cell: str, dtype: torch.dtype) -> "CppSweeps":
    def trial(library: ctypes.CDLL) -> str | None:
        sweeps, cpu = CppSweeps(library, cell, dtype), torch.device("cpu")
        return find_fault(sweeps, cell, _TRIAL_HIDDEN, cpu, dtype, TOLERANCE[dtype])

    try:
        return CppSweeps(load_kernel(cell, dtype, trial), cell, dtype)
    except AttributeError as error:  # from ctypes, for a missing symbol
        raise BackendUnavailableError(f"its kernel was not built whole: {error}") from None


class CppSweeps:
    name = "cpp"

    def __init__(self, library: ctypes.CDLL, cell: str, dtype: torch.dtype) -> None:
        self._kernel = Kernel(library, cell, dtype)

    def forward(self, layer: Layer, *, keep: bool) -> tuple[Outputs, Tensor | None]:
        call = Call(self._kernel, Sweep.FORWARD, layer)
        outputs = Outputs(*call.make("outputs"))
        (saved,) = call.make("saved", [keep])
        call.run()
        return outputs, saved

    def reverse(
        self,
        layer: Layer,
        trace: Trace,
        d: OutputDeltas,
        injection: Tensor | None,
        wanted: Wanted,
        *,
        keep: bool,
    ) -> tuple[InputDeltas, Tensor | None]:
        call = self._call_after_forward(Sweep.REVERSE, layer, trace)
        call.read("d_outputs", d)
        call.read("injection", [injection])
        weights = [wanted.weights and weight is not None for weight in layer.inputs[1:5]]
        grads = call.make("d_inputs", [wanted.x, *weights, wanted.states, wanted.states])
        (adjoints,) = call.make("adjoints", [keep])
        call.run()
        return InputDeltas(*grads), adjoints

    def tangent(
        self, layer: Layer, trace: Trace, adjoints: Tensor, t: InputDeltas, wanted: Wanted
    ) -> Tangents:
        call = self._call_after_forward(Sweep.TANGENT, layer, trace)
        weights_move = t.has_weights()
        (jy,) = call.make("jy", [weights_move])
        if weights_move:
            inputs = layer.inputs
            t = t._replace(w_ih=or_zeros(t.w_ih, inputs.w_ih), w_hh=or_zeros(t.w_hh, inputs.w_hh))
            jy[-1].zero_()  # no step reads the last output
        call.read("adjoints", [adjoints])
        call.read("t_inputs", t)
        x, h0 = weights_move and wanted.x, weights_move and wanted.states
        direct = call.make("d_inputs", [x, wanted.weights, wanted.weights, False, False, h0])
        outputs, (injection,) = call.make("t_outputs"), call.make("injection")
        call.run()
        return Tangents(Outputs(*outputs), injection, jy, InputDeltas(*direct))

    def _call_after_forward(self, sweep: Sweep, layer: Layer, trace: Trace) -> Call:
        call = Call(self._kernel, sweep, layer)
        call.read("outputs", [trace.y])
        call.read("saved", [trace.saved])
        return call
