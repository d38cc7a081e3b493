"""Per-sample gradients: by torch's ExpandedWeights, which Opacus's "ew" mode also uses.

An ExpandedWeight takes part only in `linear`, and takes row i of that call's input for sample i.
So here every product is one step's, with its rows in the order of the user's batch.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from seqwgan.models.rnn._backends import REFERENCE
from seqwgan.models.rnn._backends.hoisted import Padding
from seqwgan.models.rnn._backends.interface import CELLS, Outputs
from seqwgan.models.rnn._backends.layered import Inputs, Layer
from seqwgan.models.rnn._backends.reference_cells import REFERENCE_CELLS
from seqwgan.models.rnn._lengths import Packing
from seqwgan.models.rnn._stack import ModulePass, States, Weights


class ExpandedPass(ModulePass):
    def __init__(self, cell: str, lengths: Tensor | None, packing: Packing | None) -> None:
        super().__init__(REFERENCE, cell, lengths)
        self._packing = packing

    def _form_one_stack(self, weights: Sequence[Weights]) -> bool:
        return False

    def _direction(self, x: Tensor, weights: Weights, states: States) -> Outputs:
        cell, y = REFERENCE_CELLS[self._cell], []
        widths = weights.w_hh.shape[1], weights.w_hh.shape[0] // CELLS[self._cell].gates
        h, c = (
            x.new_zeros(x.shape[1], width) if state is None else state[0]
            for state, width in zip(states, widths, strict=True)
        )
        padding = Padding(Layer(self._cell, Inputs(x, *weights[:4], h, c), self._lengths))
        for step, x_step in enumerate(padding.zero(x)):
            ax = self._linear(x_step, weights.w_ih, weights.b_ih)
            a = cell.combine(ax, self._linear(h, weights.w_hh, weights.b_hh))
            _, h_new, c_new = cell.forward(a.split(c.shape[-1], -1), c)
            if weights.w_hr is not None:
                h_new = self._linear(h_new, weights.w_hr, None)
            h, c = padding.advance(step, h_new, h), padding.advance(step, c_new, c)
            y.append(h)
        return Outputs(padding.zero(torch.stack(y)), h[None], c[None])

    def _linear(self, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        packing = self._packing
        if packing is None or packing.sorted_indices is None:
            result = linear(rows, weight, bias)
        else:
            result = linear(rows[packing.unsorted_indices], weight, bias)[packing.sorted_indices]
        if result.requires_grad:
            result.register_hook(_refuse_second_order)
        return result


def _refuse_second_order(_: Tensor) -> None:
    """ExpandedWeights would add the inner gradient to `grad_sample`, and miss the outer one."""
    if torch.is_grad_enabled():
        raise RuntimeError(
            "ExpandedWeights cannot give per-sample gradients of a gradient, such as a gradient "
            "penalty's. Use torch.func.vmap over torch.func.grad, or seqwgan.per_sample_gradients."
        )


def refuse_opacus_hooks(layer: nn.Module) -> None:
    """Opacus's hooks replay a layer on its first argument, and see only its first output."""
    # Opacus sets this attribute on each layer that it will replay, and deletes it with its hooks.
    if "ft_compute_sample_grad" not in vars(layer):
        return
    trains = layer.training and any(weight.requires_grad for weight in layer.parameters())
    if trains and torch.is_grad_enabled():
        raise RuntimeError(
            f"Opacus's hooks cannot compute per-sample gradients of seqwgan.{type(layer).__name__}."
            ' Pass grad_sample_mode="ew" to make_private, or use opacus.layers.DPLSTM or DPGRU.'
        )
