"""Builds stacks, directions and projections out of single forward-running layers."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import linear, pad

from seqwgan.models.rnn._autograd import run_layer
from seqwgan.models.rnn._backends.interface import Backend, Inputs, Layer, Outputs
from seqwgan.models.rnn._lengths import flip


class Weights(NamedTuple):
    """Of one direction of one layer."""

    w_ih: Tensor
    w_hh: Tensor
    b_ih: Tensor | None = None
    b_hh: Tensor | None = None
    w_hr: Tensor | None = None


class Stack:
    """One pass through all of a module's layers, on time-major tensors."""

    def __init__(self, backend: Backend, cell: str, lengths: Tensor | None) -> None:
        self._backend, self._cell, self._lengths = backend, cell, lengths
        self.ran_on = backend

    def run(
        self,
        x: Tensor,
        h0: Tensor,
        c0: Tensor,
        weights: Sequence[Weights],
        directions: int,
        between: Callable[[Tensor], Tensor],
    ) -> Outputs:
        """`weights` and the states' first axis go layer by layer, forward direction first."""
        results: list[Outputs] = []
        for index in range(0, len(weights), directions):
            if index:
                x = between(x)
            results.append(self._direction(x, weights[index], h0[index], c0[index]))
            if directions == 1:
                x = results[-1].y
                continue
            back, flipped = index + 1, flip(x, self._lengths)
            results.append(self._direction(flipped, weights[back], h0[back], c0[back]))
            x = torch.cat((results[-2].y, flip(results[-1].y, self._lengths)), -1)
        _, h, c = zip(*results, strict=True)
        return Outputs(x, torch.stack(h), torch.stack(c))

    def _direction(self, x: Tensor, weights: Weights, h0: Tensor, c0: Tensor) -> Outputs:
        w_ih, w_hh, b_ih, b_hh, w_hr = weights
        if w_hr is None:
            return self._layer(Inputs(x, w_ih, w_hh, b_ih, b_hh, h0, c0))
        # A projected LSTM is a plain one with recurrent weight w_hh w_hr, projected afterwards.
        # Its h0 is already projected, so it enters as extra inputs of the first step.
        x = torch.cat((x, pad(h0.unsqueeze(0), (0, 0, 0, 0, 0, len(x) - 1))), -1)
        w_ih = torch.cat((w_ih, w_hh), -1)
        y, h, c = self._layer(Inputs(x, w_ih, w_hh @ w_hr, b_ih, b_hh, torch.zeros_like(c0), c0))
        return Outputs(linear(y, w_hr), linear(h, w_hr), c)

    def _layer(self, inputs: Inputs) -> Outputs:
        outputs, self.ran_on = run_layer(self._backend, Layer(self._cell, inputs, self._lengths))
        return outputs
