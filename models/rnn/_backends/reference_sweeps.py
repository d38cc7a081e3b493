"""The three loops over time, as plainly as torch can say them. The backends are checked by these.

Nothing here works in place, so autograd, forward mode and `torch.func` can all see through these
sweeps. That is how the layers get the derivatives that the kernels do not supply.
"""

import torch
from torch import Tensor
from torch.nn.functional import linear

from seqwgan.models.rnn._backends.hoisted import Drive, HoistedSweeps, Padding
from seqwgan.models.rnn._backends.interface import OutputDeltas, Outputs, or_zeros
from seqwgan.models.rnn._backends.layered import Layer, Trace
from seqwgan.models.rnn._backends.reference_cells import REFERENCE_CELLS, Step


class ReferenceSweeps(HoistedSweeps):
    name = "torch"

    def forward_loop(self, layer: Layer, ax: Tensor, keep: bool) -> tuple[Outputs, Tensor | None]:
        cell, padding = REFERENCE_CELLS[layer.cell], Padding(layer)
        _, _, w_hh, _, b_hh, h, c = layer.inputs
        y, saved = [], []
        for step, ax_step in enumerate(ax):
            a = cell.combine(ax_step, linear(h, w_hh, b_hh))
            gates, h_new, c_new = cell.forward(a.split(h.shape[-1], -1), c)
            h, c = padding.advance(step, h_new, h), padding.advance(step, c_new, c)
            y.append(h)
            if keep:
                saved.append(torch.cat((*gates, c), -1))
        outputs = Outputs(padding.zero(torch.stack(y)), h, c.clone())  # c may be h
        return outputs, torch.stack(saved) if keep else None

    def reverse_loop(
        self, layer: Layer, trace: Trace, d: OutputDeltas, injection: Tensor | None, keep: bool
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        cell, padding, inputs = REFERENCE_CELLS[layer.cell], Padding(layer), layer.inputs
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
            if step:
                dh = padding.advance(step, cell.hidden_part(da) @ inputs.w_hh, dh)
            dc = padding.advance(step, dc_p, dc)
            das.append(da)
        kept = torch.stack(adjoints[::-1]) if keep else None
        return padding.zero(torch.stack(das[::-1])), dc, kept

    def tangent_loop(
        self, layer: Layer, trace: Trace, adjoints: Tensor, drive: Drive
    ) -> tuple[Outputs, Tensor, Tensor]:
        cell, padding = REFERENCE_CELLS[layer.cell], Padding(layer)
        th, tc, hidden = drive.th0, drive.tc0, drive.th0.shape[-1]
        tah_of_weights = None if drive.tah is None else drive.tah.unbind()
        ths, das, injections = [], [], []
        along = zip(_steps(layer, trace), adjoints, drive.tax, strict=True)
        for step, (values, adjoint, tax) in enumerate(along):
            tah = linear(th, layer.inputs.w_hh)
            if tah_of_weights is not None:
                tah = tah + tah_of_weights[step]
            dh, dc = adjoint.split(hidden, -1)
            new = cell.tangent(values, dh, dc, cell.combine(tax, tah).split(hidden, -1), tc)
            th, tc = padding.advance(step, new.th, th), padding.advance(step, new.tc, tc)
            ths.append(th)
            das.append(torch.cat(tuple(cell.reverse(values, dh, dc)[0]), -1))
            injections.append(torch.cat((*new.ja, new.jc_p), -1))
        ty, injection, da = (padding.zero(torch.stack(steps)) for steps in (ths, injections, das))
        return Outputs(ty, th, tc.clone()), injection, da


def _steps(layer: Layer, trace: Trace) -> list[Step]:
    steps, c_p = [], layer.inputs.c0
    for saved in trace.saved:
        *gates, c = saved.split(c_p.shape[-1], -1)
        steps.append(Step(gates, c, c_p))
        c_p = c
    return steps
