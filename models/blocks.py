"""Parts that the generator and the critic share."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass
from typing import Any

import torch
from torch import Tensor, nn

from seqwgan._config.schema import Config, ModelConfig, NetworkConfig
from seqwgan._padding import zero_padded
from seqwgan.data.spec import DatasetSpec
from seqwgan.models.rnn import GRU, LSTM

_RECURRENT_LAYERS: Mapping[str, type[LSTM | GRU]] = {"lstm": LSTM, "gru": GRU}
_LEAK = 0.2


@dataclass(frozen=True)
class Body:
    """Recurrent layers, then a head that reads each step's state. It works time-major."""

    cell: str
    backend: str
    hidden_size: int
    num_layers: int
    head_size: int  # 0 makes the head linear
    level_size: int  # 0 for no network on the sequence's mean

    @classmethod
    def of(cls, model: ModelConfig, network: NetworkConfig, level_size: int = 0) -> "Body":
        sizes = network.hidden_size, network.num_layers, network.head_size, level_size
        return cls(model.cell, model.backend, *sizes)

    def rnn(self, inputs: int, *, bidirectional: bool = False) -> LSTM | GRU:
        layer = _RECURRENT_LAYERS[self.cell]
        return layer(
            inputs,
            self.hidden_size,
            self.num_layers,
            bidirectional=bidirectional,
            backend=self.backend,
        )

    def hidden_layer(self, states: int | None = None) -> nn.Module:
        """It reads `states` values, or else one step's state."""
        if not self.head_size:
            return nn.Identity()
        return nn.Sequential(nn.Linear(states or self.hidden_size, self.head_size), LeakyReLU())

    def output_layer(self, outputs: int, states: int | None = None) -> nn.Linear:
        return nn.Linear(self.head_size or states or self.hidden_size, outputs)

    def level_network(self, inputs: int, outputs: int) -> nn.Module:
        size = self.level_size
        first, second = nn.Linear(inputs, size), nn.Linear(size, size)
        return nn.Sequential(first, LeakyReLU(), second, LeakyReLU(), nn.Linear(size, outputs))


class LeakyReLU(nn.Module):
    """nn.LeakyReLU(0.2, inplace=True). Under a penalty, that one backpropagates its second
    derivative, which is all zeros, through everything before it."""

    class Function(torch.autograd.Function):
        @staticmethod
        def forward(ctx: Any, x: Tensor) -> Tensor:
            y = nn.functional.leaky_relu_(x, _LEAK)
            ctx.mark_dirty(y)
            ctx.save_for_backward(y)
            return y

        @staticmethod
        def backward(ctx: Any, dy: Tensor) -> Tensor:
            (y,) = ctx.saved_tensors
            return torch.ops.aten.leaky_relu_backward(dy, y.detach(), _LEAK, True)

    def forward(self, x: Tensor) -> Tensor:
        return self.Function.apply(x)


@dataclass(frozen=True)
class Conditions:
    """What both networks are conditioned on."""

    classes: int  # 0 without labels
    embedding_size: int
    longest: int | None  # None if all lengths are equal
    positions: int  # steps that get a learned term, which tells them where they are; or 0

    @classmethod
    def of(cls, config: Config, spec: DatasetSpec, *, positions: bool = True) -> "Conditions":
        """Windows get no positions, since their steps are all alike. A generator that could tell
        them apart, where the critic cannot, would pass off a fixed pattern as noise."""
        longest = spec.steps if spec.has_lengths else None
        steps = spec.steps if positions and config.data.window is None else 0
        return cls(len(spec.classes), config.model.embedding_size, longest, steps)

    def module(self) -> "_Join":
        return _Join(self)


class _Join(nn.Module):
    """Concatenates to each step's inputs its position, the label, the length and its progress."""

    def __init__(self, conditions: Conditions) -> None:
        super().__init__()
        classes, size, self.longest, positions = astuple(conditions)
        self.position = nn.Parameter(torch.randn(positions, size)) if positions else None
        self.embedding = nn.Embedding(classes, size) if classes else None
        self.size: int = size * (bool(classes) + bool(positions)) + (2 if self.longest else 0)

    def forward(self, parts: list[Tensor], labels: Tensor | None, lengths: Tensor | None) -> Tensor:
        """Each part is (T, B, some width)."""
        steps = len(parts[0])
        if (self.embedding is not None and labels is None) or (self.longest and lengths is None):
            raise ValueError(
                "This network is conditioned on labels or lengths that it was not given"
            )
        if self.position is not None:  # steps beyond the trained length repeat its last term
            at = torch.arange(steps, device=self.position.device).clamp(max=len(self.position) - 1)
            at = at[:, None].expand(-1, parts[0].shape[1])
            terms = nn.functional.embedding(at.flatten(), self.position)
            parts = [*parts, terms.view(steps, -1, self.position.shape[1])]
        if self.embedding is not None:
            parts = [*parts, self.embedding(labels).expand(steps, -1, -1)]
        if self.longest and lengths is not None:
            past = torch.arange(1, steps + 1, device=lengths.device)[:, None] / lengths
            shares = torch.stack((past, (lengths / self.longest).expand_as(past)), -1)
            parts = [*parts, 4 * shares.clamp(max=1).to(parts[0].dtype) - 2]
        parts = [part for part in parts if part.shape[-1]] or parts
        return parts[0] if len(parts) == 1 else torch.cat(parts, -1)


def mean_over_steps(x: Tensor, lengths: Tensor | None) -> Tensor:
    """(T, B, some width). A sum's gradient, unlike a mean's, needs no copy."""
    steps = len(x) if lengths is None else lengths[:, None]
    return zero_padded(x, lengths, time_major=True).sum(0) / steps


def at_steps(x: Tensor, steps: Tensor) -> Tensor:
    """From (T, B, some width), the steps (K, B) of each sequence, or (K, 1) of all."""
    # The backward pass of gather is repeatable only on a CPU, and that of indexing only on a GPU.
    if x.is_cpu:
        return x.gather(0, steps[..., None].expand(-1, *x.shape[1:]))
    return x[steps, torch.arange(x.shape[1], device=x.device)]
