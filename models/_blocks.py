"""Parts that the generator and the critic share."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from seqwgan.models.rnn import GRU, LSTM

RECURRENT_LAYERS: Mapping[str, type[LSTM | GRU]] = {"lstm": LSTM, "gru": GRU}
_LEAK = 0.2


@dataclass(frozen=True)
class Body:
    """Recurrent layers, then a head that reads each step's state. It works time-major."""

    cell: str
    backend: str
    hidden_size: int
    num_layers: int
    head_size: int  # 0 makes the head linear

    def rnn(self, inputs: int) -> LSTM | GRU:
        layer = RECURRENT_LAYERS[self.cell]
        return layer(inputs, self.hidden_size, self.num_layers, backend=self.backend)

    def hidden_layer(self) -> nn.Module:
        if not self.head_size:
            return nn.Identity()
        return nn.Sequential(nn.Linear(self.hidden_size, self.head_size), _LeakyReLU())

    def output_layer(self, outputs: int) -> nn.Linear:
        return nn.Linear(self.head_size or self.hidden_size, outputs)


class _LeakyReLU(nn.Module):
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


class LabelInput(nn.Module):
    """Joins a label's embedding to every step's inputs. With no classes it adds nothing."""

    def __init__(self, classes: int, size: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(classes, size) if classes else None
        self.size = size if classes else 0

    def forward(self, parts: list[Tensor], labels: Tensor | None) -> Tensor:
        """Each part is (T, B, some width)."""
        if self.embedding is not None:
            if labels is None:
                raise ValueError("This network is conditioned on labels, and was given none")
            parts = [*parts, self.embedding(labels).expand(len(parts[0]), -1, -1)]
        return torch.cat(parts, -1)
