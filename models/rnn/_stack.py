"""Builds a module's directions, projections and dropout out of forward-running stacks."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import linear, pad

from seqwgan.models.rnn._autograd import run_stack
from seqwgan.models.rnn._backends.interface import WEIGHTS, Backend, Outputs, Stack
from seqwgan.models.rnn._lengths import flip

States = tuple[Tensor, Tensor] | tuple[None, None]  # h0 and c0, each (layers, B, width) or zero


class Weights(NamedTuple):
    """Of one direction of one layer."""

    w_ih: Tensor
    w_hh: Tensor
    b_ih: Tensor | None = None
    b_hh: Tensor | None = None
    w_hr: Tensor | None = None

    def is_trained(self) -> bool:
        return any(weight is not None and weight.requires_grad for weight in self)


class ModulePass:
    """One pass through all of a module's layers, on time-major tensors."""

    def __init__(self, backend: Backend, cell: str, lengths: Tensor | None) -> None:
        self._backend, self._cell, self._lengths = backend, cell, lengths
        self.ran_on = backend

    def run(
        self,
        x: Tensor,
        states: States,
        weights: Sequence[Weights],
        directions: int,
        between: Callable[[Tensor], Tensor] | None,
    ) -> Outputs:
        """`weights` and the states' first axis go layer by layer, forward direction first."""
        if directions == 1 and between is None and self._form_one_stack(weights):
            return self._stack(x, weights, states)
        results: list[Outputs] = []
        for index in range(0, len(weights), directions):
            if index and between is not None:
                x = between(x)
            results.append(self._direction(x, weights[index], _states_of(states, index)))
            if directions == 1:
                x = results[-1].y
                continue
            back, flipped = index + 1, flip(x, self._lengths)
            results.append(self._direction(flipped, weights[back], _states_of(states, back)))
            x = torch.cat((results[-2].y, flip(results[-1].y, self._lengths)), -1)
        _, h, c = zip(*results, strict=True)
        return Outputs(x, torch.cat(h), torch.cat(c))

    def _form_one_stack(self, weights: Sequence[Weights]) -> bool:
        """Frozen layers run apart from trained ones, so that nothing is kept for them."""
        return weights[0].w_hr is None and len({layer.is_trained() for layer in weights}) == 1

    def _direction(self, x: Tensor, weights: Weights, states: States) -> Outputs:
        w_ih, w_hh, b_ih, b_hh, w_hr = weights
        if w_hr is None:
            return self._stack(x, [weights], states)
        # A projected LSTM is a plain one with recurrent weight w_hh w_hr, projected afterwards.
        # Its h0 is already projected, so it enters as extra inputs of the first step.
        if states[0] is not None:
            x = torch.cat((x, pad(states[0], (0, 0, 0, 0, 0, len(x) - 1))), -1)
            w_ih, states = torch.cat((w_ih, w_hh), -1), (torch.zeros_like(states[1]), states[1])
        y, h, c = self._stack(x, [Weights(w_ih, w_hh @ w_hr, b_ih, b_hh)], states)
        return Outputs(linear(y, w_hr), linear(h, w_hr), c)

    def _stack(self, x: Tensor, weights: Sequence[Weights], states: States) -> Outputs:
        flat = [weight for layer in weights for weight in layer[:WEIGHTS]]
        stack = Stack(self._cell, x, flat, states[0], states[1], self._lengths)
        outputs, self.ran_on = run_stack(self._backend, stack)
        return outputs


def _states_of(states: States, layer: int) -> States:
    if states[0] is None:
        return states
    return states[0][layer : layer + 1], states[1][layer : layer + 1]
