"""The three sweeps in plain torch, for any device and dtype.

Nothing here works in place, so autograd, forward mode and `torch.func` can all see through these
sweeps. That is how the layers get the derivatives that the kernels do not supply.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import torch
from torch import Tensor
from torch.nn.functional import linear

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
from seqwgan.models.rnn._backends.torch_cells import TORCH_CELLS, Step
from seqwgan.models.rnn._context import without_autocast

_Sweep = TypeVar("_Sweep", bound=Callable[..., Any])


class _Padding:
    """Keeps rows that have ended out of a sweep, by selection: a product would let NaN in."""

    def __init__(self, layer: Layer) -> None:
        self.live: Tensor | None = None  # (T, B, 1)
        if layer.lengths is not None:
            steps = torch.arange(len(layer.inputs.x), device=layer.lengths.device)
            self.live = (steps[:, None] < layer.lengths)[..., None]

    def zero(self, sequence: Tensor) -> Tensor:
        return sequence if self.live is None else torch.where(self.live, sequence, 0)

    def advance(self, step: int, new: Tensor, old: Tensor) -> Tensor:
        return new if self.live is None else torch.where(self.live[step], new, old)


def _in_full_precision(sweep: _Sweep) -> _Sweep:
    """A penalty's backward pass runs inside the user's autocast region, too."""

    @functools.wraps(sweep)
    def run(self: object, layer: Layer, *args: Any, **kwargs: Any) -> Any:
        with without_autocast(layer.inputs.x.device):
            return sweep(self, layer, *args, **kwargs)

    return cast("_Sweep", run)


class TorchSweeps:
    name = "torch"

    @_in_full_precision
    def forward(self, layer: Layer, *, keep: bool) -> tuple[Outputs, Tensor | None]:
        cell, padding = TORCH_CELLS[layer.cell], _Padding(layer)
        x, w_ih, w_hh, b_ih, b_hh, h, c = layer.inputs
        y, saved = [], []
        for step, ax in enumerate(linear(padding.zero(x), w_ih, b_ih)):
            a = cell.combine(ax, linear(h, w_hh, b_hh))
            gates, h_new, c_new = cell.forward(a.split(h.shape[-1], -1), c)
            h, c = padding.advance(step, h_new, h), padding.advance(step, c_new, c)
            y.append(h)
            if keep:
                saved.append(torch.cat((*gates, c), -1))
        outputs = Outputs(padding.zero(torch.stack(y)), h, c.clone())  # c may be h
        return outputs, torch.stack(saved) if keep else None

    @_in_full_precision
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
        cell, padding, inputs = TORCH_CELLS[layer.cell], _Padding(layer), layer.inputs
        hidden = inputs.h0.shape[-1]
        dy = None if d.y is None else d.y.unbind()
        dh, dc = or_zeros(d.h, inputs.h0), or_zeros(d.c, inputs.c0)
        das, adjoints = [], []
        for step, values in reversed(list(enumerate(_steps(layer, trace)))):
            dh_total = dh if dy is None else padding.advance(step, dh + dy[step], dh)
            if keep:
                adjoints.append(torch.cat((dh_total, dc), -1))
            slots, dc_p = cell.reverse(values, dh_total, dc)
            da = torch.cat(tuple(slots), -1)
            if injection is not None:
                ja, jc_p = injection[step].split((da.shape[-1], hidden), -1)
                da, dc_p = da + ja, dc_p + jc_p
            dh = padding.advance(step, cell.split(da)[1] @ inputs.w_hh, dh)
            dc = padding.advance(step, dc_p, dc)
            das.append(da)

        dax, dah = cell.split(padding.zero(torch.stack(das[::-1])))
        grads = InputDeltas(x=dax @ inputs.w_ih if wanted.x else None, h0=dh, c0=dc)
        if wanted.weights:
            grads = grads._replace(
                w_ih=_outer_sum(dax, padding.zero(inputs.x)),
                w_hh=_outer_sum(dah, padding.zero(_previous(trace.y, inputs.h0))),
                b_ih=None if inputs.b_ih is None else dax.sum((0, 1)),
                b_hh=None if inputs.b_hh is None else dah.sum((0, 1)),
            )
        return grads, torch.stack(adjoints[::-1]) if keep else None

    @_in_full_precision
    def tangent(
        self, layer: Layer, trace: Trace, adjoints: Tensor, t: InputDeltas, wanted: Wanted
    ) -> Tangents:
        cell, padding, inputs = TORCH_CELLS[layer.cell], _Padding(layer), layer.inputs
        hidden = inputs.h0.shape[-1]
        tx, th0 = padding.zero(or_zeros(t.x, inputs.x)), or_zeros(t.h0, inputs.h0)
        tax = linear(tx, inputs.w_ih)
        if t.has_weights():
            tw_ih, tw_hh = or_zeros(t.w_ih, inputs.w_ih), or_zeros(t.w_hh, inputs.w_hh)
            tax = tax + linear(padding.zero(inputs.x), tw_ih, t.b_ih)
            tah_of_weights = linear(_previous(trace.y, inputs.h0), tw_hh, t.b_hh).unbind()

        th, tc = th0, or_zeros(t.c0, inputs.c0)
        ths, das, injections = [], [], []
        along = zip(_steps(layer, trace), adjoints, tax, strict=True)
        for step, (values, adjoint, tax_step) in enumerate(along):
            tah = linear(th, inputs.w_hh)
            if t.has_weights():
                tah = tah + tah_of_weights[step]
            dh, dc = adjoint.split(hidden, -1)
            new = cell.tangent(values, dh, dc, cell.combine(tax_step, tah).split(hidden, -1), tc)
            th, tc = padding.advance(step, new.th, th), padding.advance(step, new.tc, tc)
            ths.append(th)
            das.append(torch.cat(tuple(cell.reverse(values, dh, dc)[0]), -1))
            injections.append(torch.cat((*new.ja, new.jc_p), -1))

        ty = padding.zero(torch.stack(ths))
        dax, dah = cell.split(padding.zero(torch.stack(das)))
        direct, jy = InputDeltas(), None
        if wanted.weights:
            th_p = padding.zero(_previous(ty, th0))
            direct = direct._replace(w_ih=_outer_sum(dax, tx), w_hh=_outer_sum(dah, th_p))
        if t.has_weights():
            jh0, *jh = dah @ tw_hh
            direct = direct._replace(x=dax @ tw_ih if wanted.x else None, h0=jh0)
            jy = torch.stack((*jh, torch.zeros_like(jh0)))
        injection = padding.zero(torch.stack(injections))
        return Tangents(Outputs(ty, th, tc.clone()), injection, jy, direct)


def _steps(layer: Layer, trace: Trace) -> list[Step]:
    steps, c_p = [], layer.inputs.c0
    for saved in trace.saved:
        *gates, c = saved.split(c_p.shape[-1], -1)
        steps.append(Step(gates, c, c_p))
        c_p = c
    return steps


def _previous(sequence: Tensor, first: Tensor) -> Tensor:
    return torch.cat((first.unsqueeze(0), sequence.narrow(0, 0, len(sequence) - 1)))


def _outer_sum(da: Tensor, z: Tensor) -> Tensor:
    """A weight's gradient: (T, B, N) and (T, B, K) to (N, K)."""
    rows = z.shape[0] * z.shape[1]
    return da.reshape(rows, da.shape[-1]).t() @ z.reshape(rows, z.shape[-1])
