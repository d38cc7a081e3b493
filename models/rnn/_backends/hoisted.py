"""The part of each sweep that needs no loop over time, as torch operations on whole sequences.

Projecting the inputs and summing the weights' gradients are large matrix products, which torch does
well. A subclass supplies the three loops that remain. The sweeps here change no
tensor in place, so autograd can see through them wherever it can see through the loops.
"""

import functools
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

import torch
from torch import Tensor
from torch.nn.functional import linear

from seqwgan.models.rnn._backends.interface import OutputDeltas, Outputs, Wanted, or_zeros
from seqwgan.models.rnn._backends.layered import InputDeltas, Layer, LayeredSweeps, Tangents, Trace
from seqwgan.models.rnn._backends.reference_cells import REFERENCE_CELLS
from seqwgan.models.rnn._context import without_autocast

_Sweep = TypeVar("_Sweep", bound=Callable[..., Any])


class Padding:
    """Keeps rows that have ended out of a sweep, by selection: a product would let NaN in."""

    def __init__(self, layer: Layer) -> None:
        self.live: Tensor | None = None  # (T, B, 1)
        if layer.lengths is not None:
            steps = torch.arange(len(layer.inputs.x), device=layer.lengths.device)
            self.live = (steps[:, None] < layer.lengths)[..., None]

    def zero(self, sequence: Tensor) -> Tensor:
        return sequence if self.live is None else torch.where(self.live, sequence, 0)

    def erase(self, sequence: Tensor) -> Tensor:
        """`zero`, in place."""
        return sequence if self.live is None else sequence.masked_fill_(~self.live, 0)

    def advance(self, step: int, new: Tensor, old: Tensor) -> Tensor:
        return new if self.live is None else torch.where(self.live[step], new, old)


class Drive(NamedTuple):
    """All that the tangent loop is given, apart from what the other two left."""

    tax: Tensor  # (T, B, G H), the tangent of the input's projection; the loop may overwrite it
    tah: Tensor | None  # the same for the hidden state's, as far as it is due to the weights
    th0: Tensor
    tc0: Tensor


def _in_full_precision(sweep: _Sweep) -> _Sweep:
    """A penalty's backward pass runs inside the user's autocast region, too."""

    @functools.wraps(sweep)
    def run(self: object, layer: Layer, *args: Any, **kwargs: Any) -> Any:
        with without_autocast(layer.inputs.x.device):
            return sweep(self, layer, *args, **kwargs)

    return cast("_Sweep", run)


class HoistedSweeps(LayeredSweeps):
    """The loops return zeros beyond a row's length in y, da and the injection."""

    @abstractmethod
    def forward_loop(self, layer: Layer, ax: Tensor, keep: bool) -> tuple[Outputs, Tensor | None]:
        """Given the result of `project`, return what `forward_layer` does."""

    @abstractmethod
    def reverse_loop(
        self, layer: Layer, trace: Trace, d: OutputDeltas, injection: Tensor | None, keep: bool
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        """Return da as (T, B, S H), the gradient of c0, and with `keep` the adjoints."""

    @abstractmethod
    def tangent_loop(
        self, layer: Layer, trace: Trace, adjoints: Tensor, drive: Drive
    ) -> tuple[Outputs, Tensor, Tensor]:
        """Return the outputs' tangents, the injection, and the reverse sweep's da once more."""

    def project(self, layer: Layer) -> Tensor:
        """The input's projection, (T, B, G H)."""
        inputs = layer.inputs
        return linear(Padding(layer).zero(inputs.x), inputs.w_ih, inputs.b_ih)

    @_in_full_precision
    def forward_layer(self, layer: Layer, *, keep: bool) -> tuple[Outputs, Tensor | None]:
        return self.forward_loop(layer, self.project(layer), keep)

    @_in_full_precision
    def reverse_layer(
        self,
        layer: Layer,
        trace: Trace,
        d: OutputDeltas,
        injection: Tensor | None,
        wanted: Wanted,
        *,
        keep: bool,
    ) -> tuple[InputDeltas, Tensor | None]:
        da, dc0, adjoints = self.reverse_loop(layer, trace, d, injection, keep)
        cell, inputs = REFERENCE_CELLS[layer.cell], layer.inputs
        dax = cell.input_part(da)
        grads = InputDeltas(x=dax @ inputs.w_ih if wanted.x else None)
        if wanted.states:
            grads = grads._replace(h0=cell.hidden_part(da[0]) @ inputs.w_hh, c0=dc0)
        if wanted.gates:
            grads = grads._replace(gates=(dax, cell.hidden_part(da)))
        if wanted.weights:
            padding, dah = Padding(layer), cell.hidden_part(da)
            grads = grads._replace(
                w_ih=_outer_sum(dax, padding.zero(inputs.x)),
                w_hh=_outer_sum(dah, padding.zero(_previous(trace.y, inputs.h0))),
                b_ih=None if inputs.b_ih is None else dax.sum((0, 1)),
                b_hh=None if inputs.b_hh is None else dah.sum((0, 1)),
            )
        return grads, adjoints

    @_in_full_precision
    def tangent_layer(
        self, layer: Layer, trace: Trace, adjoints: Tensor, t: InputDeltas, wanted: Wanted
    ) -> Tangents:
        padding, inputs = Padding(layer), layer.inputs
        tx, th0 = padding.zero(or_zeros(t.x, inputs.x)), or_zeros(t.h0, inputs.h0)
        tax, tah = linear(tx, inputs.w_ih), None
        if t.has_weights():
            tw_ih, tw_hh = or_zeros(t.w_ih, inputs.w_ih), or_zeros(t.w_hh, inputs.w_hh)
            tax = tax + linear(padding.zero(inputs.x), tw_ih, t.b_ih)
            tah = linear(_previous(trace.y, inputs.h0), tw_hh, t.b_hh)
        drive = Drive(tax, tah, th0, or_zeros(t.c0, inputs.c0))
        outputs, injection, da = self.tangent_loop(layer, trace, adjoints, drive)

        cell = REFERENCE_CELLS[layer.cell]
        dax, dah = cell.input_part(da), cell.hidden_part(da)
        direct, jy = InputDeltas(), None
        if wanted.weights:
            th_p = padding.zero(_previous(outputs.y, th0))
            direct = direct._replace(w_ih=_outer_sum(dax, tx), w_hh=_outer_sum(dah, th_p))
        if t.has_weights():
            jh0, *jh = dah @ tw_hh
            direct = direct._replace(x=dax @ tw_ih if wanted.x else None, h0=jh0)
            jy = torch.stack((*jh, torch.zeros_like(jh0)))
        return Tangents(outputs, injection, jy, direct)


def _previous(sequence: Tensor, first: Tensor) -> Tensor:
    return torch.cat((first.unsqueeze(0), sequence.narrow(0, 0, len(sequence) - 1)))


def _outer_sum(da: Tensor, z: Tensor) -> Tensor:
    """A weight's gradient: (T, B, N) and (T, B, K) to (N, K)."""
    rows = z.shape[0] * z.shape[1]
    return da.reshape(rows, da.shape[-1]).t() @ z.reshape(rows, z.shape[-1])
