"""A small network for each column, which reads a context and the columns before that one."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from seqwgan.models.autoregressive.grid import constant

MAX_NEIGHBOURS = 32  # columns; reading only these keeps the cost linear in the data's width
_GROUP = 8  # columns that share a matrix product


def uniform(*shape: int) -> Tensor:
    return 2 * torch.rand(shape) - 1


def affine(bias: Tensor, weight: Tensor, hidden: Tensor, shortcut: Tensor, given: Tensor) -> Tensor:
    """An output layer for each column, which also reads the conditions (G, N) directly."""
    direct = torch.addmm(bias.flatten(0, 1), shortcut.flatten(0, 1), given)
    return torch.baddbmm(direct.unflatten(0, bias.shape[:2]), weight, hidden)


class Layers(NamedTuple):
    """One column's. The first reads the context, and then the features from `first_read` on."""

    first_read: int
    first: Tensor
    first_bias: Tensor
    second: Tensor
    second_bias: Tensor


class MaskedNetworks(nn.Module):
    """Training runs all columns at once, and masks hide from each the columns from itself on."""

    def __init__(self, context: int, widths: Sequence[int], hidden: int, breaks: int) -> None:
        """`widths` are of each column's features. No group holds both sides of column `breaks`."""
        super().__init__()
        edges = list(itertools.accumulate(widths, initial=0))
        firsts = [*range(0, breaks, _GROUP), *range(breaks, len(widths), _GROUP), len(widths)]
        self.groups = nn.ModuleList(
            _Group(context, edges, range(first, end), hidden)
            for first, end in itertools.pairwise(firsts)
        )

    def forward(
        self, context: Tensor, features: Tensor, extra: Tensor | None, columns: range
    ) -> Tensor:
        """From (D, N) and the features so far, (W, N), to (columns, hidden, N).

        `extra` is added to the first layer, and has the result's shape.
        """
        parts = []
        for group in self.groups:
            assert isinstance(group, _Group)
            first = max(columns.start, group.columns.start)
            end = min(columns.stop, group.columns.stop)
            if first < end:
                own = None if extra is None else extra[first - columns.start : end - columns.start]
                which = slice(first - group.columns.start, end - group.columns.start)
                parts.append(group(context, features, own, which))
        return parts[0] if len(parts) == 1 else torch.cat(parts)

    def layers_of(self, column: int) -> Layers:
        group = next(g for g in self.groups if isinstance(g, _Group) and column in g.columns)
        k = column - group.columns.start
        first = group.first[k, :, : int(group.mask[k].sum())]
        return Layers(
            group.read.start, first, group.first_bias[k], group.second[k], group.second_bias[k]
        )


class _Group(nn.Module):
    def __init__(self, context: int, edges: list[int], columns: range, hidden: int) -> None:
        super().__init__()
        self.columns = columns
        self.read = slice(edges[max(columns.start - MAX_NEIGHBOURS, 0)], edges[columns[-1]])
        ends = [context + edges[column] - self.read.start for column in columns]
        widths = torch.tensor(ends).view(-1, 1, 1)
        self.mask = constant((torch.arange(ends[-1]) < widths).float())
        self.first = nn.Parameter(uniform(len(ends), hidden, ends[-1]) * self.mask / widths.sqrt())
        self.first_bias = nn.Parameter(uniform(len(ends), hidden, 1) / 2)
        self.second = nn.Parameter(uniform(len(ends), hidden, hidden) / math.sqrt(hidden))
        self.second_bias = nn.Parameter(torch.zeros(len(ends), hidden, 1))

    def forward(
        self, context: Tensor, features: Tensor, extra: Tensor | None, which: slice
    ) -> Tensor:
        inputs = torch.cat((context, features[self.read]))
        weights = (self.first[which] * self.mask[which])[..., : inputs.shape[0]]
        bias = self.first_bias[which] if extra is None else extra + self.first_bias[which]
        x = torch.addmm(bias.flatten(0, 1), weights.flatten(0, 1), inputs).relu_()
        x = x.unflatten(0, weights.shape[:2])
        return x + torch.baddbmm(self.second_bias[which], self.second[which], x).relu_()
