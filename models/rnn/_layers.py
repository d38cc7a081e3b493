"""LSTM, GRU and RNN: torch.nn's modules, with a forward pass that can be differentiated again.

They inherit their parameters, initialisation, attributes and shape checks from torch.nn, and call
its kernels only for an export to ONNX.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import dropout
from torch.nn.utils.rnn import PackedSequence

from seqwgan.models.rnn._backends import check_name, select
from seqwgan.models.rnn._backends.interface import Outputs
from seqwgan.models.rnn._context import (
    are_expanded,
    is_autocasting,
    is_exporting_onnx,
    never_compiled,
    without_autocast,
)
from seqwgan.models.rnn._expanded_weights import ExpandedPass, refuse_opacus_hooks
from seqwgan.models.rnn._lengths import Packing, checked_lengths
from seqwgan.models.rnn._stack import ModulePass, States, Weights
from seqwgan.models.rnn._tape import TAPE, TapedPass

State = Tensor | tuple[Tensor, Tensor]


class FusedRNNBase(nn.RNNBase):
    backend: str = "auto"
    last_backend: str | None = None

    def __init__(self, *args: Any, backend: str = "auto", **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.backend = check_name(backend)

    def flatten_parameters(self) -> None:
        """Do nothing: only cuDNN needs the weights in one block."""

    def extra_repr(self) -> str:
        chosen = "" if self.backend == "auto" else f", backend={self.backend!r}"
        return super().extra_repr() + chosen

    @never_compiled
    def forward(
        self,
        input: Tensor | PackedSequence,
        hx: State | None = None,
        *,
        lengths: Tensor | Sequence[int] | None = None,
    ) -> tuple[Any, Any]:
        """As in torch.nn. `lengths` says how many steps of each padded sequence count."""
        if lengths is None and is_exporting_onnx():  # ONNX has operators for torch's own layers
            return super().forward(input, hx)
        refuse_opacus_hooks(self)
        self._update_flat_weights()  # functional_call and parametrizations replace the weights
        states: Sequence[Any] = () if hx is None else tuple(hx) if self.mode == "LSTM" else (hx,)
        if hx is not None and self.mode == "LSTM" and len(states) != 2:
            raise RuntimeError(f"Expected hx to be the pair (h_0, c_0), got {len(states)} items")
        output: Tensor | PackedSequence
        if not isinstance(input, PackedSequence):
            output, states = self._forward_padded(input, states, lengths)
        elif TAPE.get() is not None:
            raise ValueError(
                "Packing reorders the samples. For per-sample gradients, give `lengths`"
            )
        elif lengths is None:
            output, states = self._forward_packed(input, states)
        else:
            raise ValueError("A PackedSequence has its own lengths; leave out `lengths`")
        return output, self._as_hx(states)

    def _forward_padded(
        self, x: Tensor, states: Sequence[Tensor], lengths: Tensor | Sequence[int] | None
    ) -> tuple[Tensor, tuple[Tensor, ...]]:
        if x.dim() not in (2, 3):
            name = self.mode.partition("_")[0]
            got = f"{x.dim()}D tensor" if name == "RNN" else f"{x.dim()}D"
            raise ValueError(f"{name}: Expected input to be 2D or 3D, got {got} instead")
        batched, batch_axis = x.dim() == 3, 0 if self.batch_first else 1
        if any(state.dim() != x.dim() for state in states):
            ranks = [f"{state.dim()}-D" for state in states]
            names, got = "hx", f"{ranks[0]} tensor"
            if self.mode == "LSTM":
                names, got = "hx and cx", f"({', '.join(ranks)}) tensors"
            raise RuntimeError(
                f"For {'batched' if batched else 'unbatched'} {x.dim()}-D input, "
                f"{names} should also be {x.dim()}-D but got {got}"
            )
        if not batched:
            x, states = x.unsqueeze(batch_axis), [state.unsqueeze(1) for state in states]
        states = self._checked_states(x, states, None)
        x = x.transpose(0, 1) if self.batch_first else x
        if len(x) == 0:
            raise RuntimeError("Expected sequence length to be larger than 0 in RNN")

        y, *final = self._run(x, states, None if lengths is None else checked_lengths(lengths, x))
        if not batched:
            return y.squeeze(1), tuple(state.squeeze(1) for state in final)
        return y.transpose(0, 1) if self.batch_first else y, tuple(final)

    def _forward_packed(
        self, packed: PackedSequence, states: Sequence[Tensor]
    ) -> tuple[PackedSequence, tuple[Tensor, ...]]:
        data, batch_sizes, order, inverse_order = packed
        states = _permuted(self._checked_states(data, states, batch_sizes), order)
        packing = Packing(packed)
        y, *final = self._run(packing.pad(data), states, packing.lengths, packing)
        output = PackedSequence(packing.pack(y), batch_sizes, order, inverse_order)
        return output, _permuted(final, inverse_order)

    def _run(
        self,
        x: Tensor,
        states: Sequence[Tensor],
        lengths: Tensor | None,
        packing: Packing | None = None,
    ) -> Outputs:
        def dropped(y: Tensor) -> Tensor:
            if packing is None:
                return dropout(y, self.dropout)
            return packing.pad(dropout(packing.pack(y), self.dropout))  # the mask that torch draws

        cell, dtype = self.mode.lower(), self._parameter_list()[0].dtype
        # Half precision is computed in float32. The casts stay out here, where autograd sees them.
        working = torch.promote_types(dtype, torch.float32)
        if are_expanded(self._parameter_list()):
            through: ModulePass = ExpandedPass(cell, lengths, packing)
            working = dtype  # an ExpandedWeight cannot be cast
        else:
            backend = select(self.backend, cell, self.hidden_size, x.device, working, x.shape[1])
            through = ModulePass(backend, cell, lengths)
            if (tape := TAPE.get()) is not None:
                through = TapedPass(backend, cell, lengths, tape)
        x, *states = _as(working, (x, *states))
        # Without a cell state, c is h.
        first: States = (states[0], states[-1]) if states else (None, None)
        between = dropped if self.training and self.dropout else None
        with without_autocast(x.device):
            outputs = through.run(x, first, self._weights(working), 1 + self.bidirectional, between)
        self.last_backend = through.ran_on.name
        return Outputs(*_as(dtype, outputs))

    def _parameter_list(self) -> list[Any]:
        return self._flat_weights

    def _weights(self, dtype: torch.dtype) -> list[Weights]:
        flat, groups = iter(_as(dtype, self._parameter_list())), []
        for names in self._all_weights:
            group = [next(flat) for _ in names]
            w_hr = group.pop() if self.proj_size else None
            groups.append(Weights(*group)._replace(w_hr=w_hr))
        return groups

    def _as_hx(self, states: Sequence[Tensor]) -> Any:
        return tuple(states) if self.mode == "LSTM" else states[0]

    def _checked_states(
        self, x: Tensor, states: Sequence[Tensor], batch_sizes: Tensor | None
    ) -> Sequence[Tensor]:
        if states:  # a caller may keep its state in one buffer, and overwrite it before backward
            states = [state.clone() for state in states]
            self.check_forward_args(x, self._as_hx(states), batch_sizes)
        else:
            self.check_input(x, batch_sizes)
        mixed = is_autocasting(x.device)
        for kind, tensors in (("hidden", states), ("parameter", self._parameter_list())):
            for tensor in tensors:
                if tensor.device != x.device:
                    raise RuntimeError(
                        f"Input and {kind} tensors are not at the same device, found input "
                        f"tensor at {x.device} and {kind} tensor at {tensor.device}"
                    )
                if tensor.dtype != x.dtype and not mixed:
                    raise RuntimeError(
                        f"Input and {kind} tensors are not the same dtype, found input "
                        f"tensor with {x.dtype} and {kind} tensor with {tensor.dtype}"
                    )
        return states


def _as(dtype: torch.dtype, tensors: Sequence[Tensor]) -> list[Tensor]:
    return [tensor if tensor.dtype is dtype else tensor.to(dtype) for tensor in tensors]


def _permuted(states: Sequence[Tensor], order: Tensor | None) -> tuple[Tensor, ...]:
    return tuple(state if order is None else state.index_select(1, order) for state in states)


class LSTM(FusedRNNBase, nn.LSTM):
    """`torch.nn.LSTM` with exact derivatives of every order.

    Takes the same arguments, and `backend`: "auto" for the fastest that works, or one of "cpp",
    "triton" and "torch". After a call, `last_backend` names the one that ran.
    """


class GRU(FusedRNNBase, nn.GRU):
    """`torch.nn.GRU` with exact derivatives of every order. See `LSTM` for `backend`."""


class RNN(FusedRNNBase, nn.RNN):
    """`torch.nn.RNN` with exact derivatives of every order. See `LSTM` for `backend`."""
