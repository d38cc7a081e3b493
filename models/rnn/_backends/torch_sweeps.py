"""The `torch` backend: the three sweeps in torch operations that work in place, on any device.

The loops know nothing of lengths. A row that has ended runs on, and its results are then erased.
Nothing reaches its adjoints there, so it sends nothing back to the steps that count.
"""

import torch
from torch import Tensor

from seqwgan.models.rnn._backends.hoisted import Drive, HoistedSweeps, Padding
from seqwgan.models.rnn._backends.interface import CELLS, OutputDeltas, Outputs, or_zeros
from seqwgan.models.rnn._backends.layered import Layer, Trace
from seqwgan.models.rnn._backends.reference_cells import REFERENCE_CELLS
from seqwgan.models.rnn._backends.torch_cells import TORCH_CELLS, Values, new_buffer


class TorchSweeps(HoistedSweeps):
    name = "torch"

    def project(self, layer: Layer) -> Tensor:
        """Project straight into the buffer that becomes `Trace.saved`, and add both biases."""
        x, w_ih, _, b_ih, b_hh, h0, _ = layer.inputs
        width = CELLS[layer.cell].slots * h0.shape[-1]
        saved = new_buffer(x, *x.shape[:2], width + h0.shape[-1])
        zero = x.new_zeros(len(w_ih))
        bias = REFERENCE_CELLS[layer.cell].combine(or_zeros(b_ih, zero), or_zeros(b_hh, zero))
        saved[..., :width] = bias
        saved.flatten(0, 1)[:, : len(w_ih)].addmm_(Padding(layer).zero(x).flatten(0, 1), w_ih.t())
        return saved

    def forward_loop(self, layer: Layer, ax: Tensor, keep: bool) -> tuple[Outputs, Tensor | None]:
        _, _, w_hh, _, _, h0, c0 = layer.inputs
        saved, padding, hidden = ax, Padding(layer), h0.shape[-1]
        y = TORCH_CELLS[layer.cell].forward(saved, w_hh, h0, c0)
        outputs = Outputs(padding.erase(y), _last(layer, y), _last(layer, saved[..., -hidden:]))
        return outputs, padding.erase(saved) if keep else None

    def reverse_loop(
        self, layer: Layer, trace: Trace, d: OutputDeltas, injection: Tensor | None, keep: bool
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        cell, padding, hidden = TORCH_CELLS[layer.cell], Padding(layer), trace.y.shape[-1]
        adjoints = new_buffer(trace.y, cell.states, *trace.y.shape).zero_()
        dh, dc = adjoints[0], adjoints[-1]
        if d.y is not None:
            padding.erase(dh.add_(d.y))
        for sequence, final in ((dh, d.h), (dc, d.c)):
            if final is not None:
                sequence[_last_steps(layer)] += final
        if injection is not None:
            dc[:-1] += injection[1:, :, -hidden:]
        ja = None if injection is None else injection[..., :-hidden]
        da, dc0 = cell.reverse(_values(layer, trace), adjoints, ja)
        if injection is not None:
            dc0 += injection[0, :, -hidden:]
        return padding.erase(da), dc0, adjoints if keep else None

    def tangent_loop(
        self, layer: Layer, trace: Trace, adjoints: Tensor, drive: Drive
    ) -> tuple[Outputs, Tensor, Tensor]:
        cell, padding = TORCH_CELLS[layer.cell], Padding(layer)
        ty, tc, injection, da = cell.tangent(_values(layer, trace), adjoints, *drive)
        outputs = Outputs(padding.erase(ty), _last(layer, ty), _last(layer, tc))
        return outputs, padding.erase(injection), padding.erase(da)


def _values(layer: Layer, trace: Trace) -> Values:
    return Values(layer.inputs.w_hh, layer.inputs.c0, *trace)


def _last_steps(layer: Layer) -> tuple[Tensor | int, ...]:
    """The index of each row's last step in a sequence."""
    if layer.lengths is None:
        return (-1,)
    return layer.lengths - 1, torch.arange(len(layer.lengths), device=layer.lengths.device)


def _last(layer: Layer, sequence: Tensor) -> Tensor:
    return sequence[_last_steps(layer)].clone()
