"""A generator whose recurrent layers get other inputs at each step."""

import dataclasses
from typing import Any

import torch
from torch import Tensor, nn

from seqwgan.models.blocks import Body, Conditions, LeakyReLU, at_steps
from seqwgan.models.generator import Generator
from seqwgan.models.noise import Noise

_MAX_STRETCHES = 28  # the steps of a longer sequence share their inputs with their neighbours


class MappedGenerator(Generator):
    """A mapping network turns the noise and the label into the inputs of every step.

    With the same code at each step, the recurrent state has to carry a sequence's whole plan, and
    samples within a class turn out more alike.
    """

    def __init__(
        self, body: Body, conditions: Conditions, noise: Noise, *, steps: int, **output: Any
    ) -> None:
        self._steps, self._stretches = steps, min(steps, _MAX_STRETCHES)
        self._code_size, width = noise.per_sequence, 6 * body.hidden_size
        self._input_size = max(body.hidden_size // 2, 1)
        positions = conditions.positions if steps > self._stretches else 0
        rest = dataclasses.replace(conditions, classes=0, positions=positions)
        super().__init__(
            body, rest, Noise(0, noise.per_step), extra_inputs=self._input_size, **output
        )
        self.label = dataclasses.replace(conditions, positions=0, longest=None).module()
        self.mapping = nn.Sequential(
            nn.Linear(self._code_size + self.label.size, width),
            LeakyReLU(),
            nn.Linear(width, self._stretches * self._input_size),
        )

    def _values(
        self, noise: Tensor, labels: Tensor | None, lengths: Tensor | None, *extra: Tensor
    ) -> Tensor:
        code = self.label([noise[:1, :, : self._code_size]], labels, None)[0]
        inputs = self.mapping(code).unflatten(1, (self._stretches, -1)).transpose(0, 1)
        if not len(noise) == self._steps == self._stretches:  # later steps repeat the last inputs
            steps = torch.arange(len(noise), device=noise.device).clamp(max=self._steps - 1)
            inputs = at_steps(inputs, (steps * self._stretches // self._steps)[:, None])
        return super()._values(noise[..., self._code_size :], None, lengths, inputs)
