"""The three sweeps, on the C++ kernel."""

import torch
from torch import Tensor

from seqwgan.models.rnn._backends.cpp.binding import Call, Sweep
from seqwgan.models.rnn._backends.cpp.build import load_kernel
from seqwgan.models.rnn._backends.interface import (
    InputDeltas,
    Layer,
    OutputDeltas,
    Outputs,
    Tangents,
    Trace,
    Wanted,
    or_zeros,
)


class CppSweeps:
    name = "cpp"

    def __init__(self, cell: str, dtype: torch.dtype) -> None:
        self._cell, self._dtype = cell, dtype
        self._kernel = load_kernel(cell, dtype)

    def forward(self, layer: Layer, *, keep: bool) -> tuple[Outputs, Tensor | None]:
        call = Call(Sweep.FORWARD, layer, self._cell, self._dtype)
        outputs = call.make_outputs("outputs")
        saved = call.make("saved") if keep else None
        call.run(self._kernel)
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
        call.read("d_outputs", *d)
        call.read("injection", injection)
        grads = call.make_gradients(
            x=wanted.x,
            w_ih=wanted.weights,
            w_hh=wanted.weights,
            b_ih=wanted.weights and layer.inputs.b_ih is not None,
            b_hh=wanted.weights and layer.inputs.b_hh is not None,
            h0=True,
            c0=True,
        )
        adjoints = call.make("adjoints") if keep else None
        call.run(self._kernel)
        return grads, adjoints

    def tangent(
        self, layer: Layer, trace: Trace, adjoints: Tensor, t: InputDeltas, wanted: Wanted
    ) -> Tangents:
        call = self._call_after_forward(Sweep.TANGENT, layer, trace)
        jy, weights_move = None, t.has_weights()
        if weights_move:
            inputs = layer.inputs
            t = t._replace(w_ih=or_zeros(t.w_ih, inputs.w_ih), w_hh=or_zeros(t.w_hh, inputs.w_hh))
            jy = call.make("jy")
            jy[-1].zero_()  # no step reads the last output
        call.read("adjoints", adjoints)
        call.read("t_inputs", *t)
        direct = call.make_gradients(
            x=weights_move and wanted.x, w_ih=wanted.weights, w_hh=wanted.weights, h0=weights_move
        )
        result = Tangents(call.make_outputs("t_outputs"), call.make("injection"), jy, direct)
        call.run(self._kernel)
        return result

    def _call_after_forward(self, sweep: Sweep, layer: Layer, trace: Trace) -> Call:
        call = Call(sweep, layer, self._cell, self._dtype)
        call.read("outputs", trace.y)
        call.read("saved", trace.saved)
        return call
