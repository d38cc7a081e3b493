"""Parts that the generator and the critic share."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from seqwgan.models.rnn import GRU, LSTM

RECURRENT_LAYERS: Mapping[str, type[LSTM | GRU]] = {"lstm": LSTM, "gru": GRU}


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

    def head(self, outputs: int) -> nn.Sequential:
        if not self.head_size:
            return nn.Sequential(nn.Linear(self.hidden_size, outputs))
        return nn.Sequential(
            nn.Linear(self.hidden_size, self.head_size),
            nn.LeakyReLU(0.2, inplace=True),
            nn.Linear(self.head_size, outputs),
        )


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
