"""The values that each numeric column can take, and the cells of the line that round to them."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from seqwgan.data.schema import Codec

FAR = 1e6  # stands for no bound; it is finite so that no gradient is NaN


def constant(values: Tensor) -> Tensor:
    """A buffer that follows from the codecs, and so stays out of checkpoints."""
    return nn.Buffer(values, persistent=False)


class Grid(nn.Module):
    """Each buffer's first axis is the column, and it broadcasts against (columns, 1, rows)."""

    def __init__(self, codecs: Sequence[Codec]) -> None:
        super().__init__()

        def each(value: Callable[[Codec], float]) -> Tensor:
            return constant(torch.tensor([float(value(f)) for f in codecs]).view(-1, 1, 1))

        def padded(lists: list[list[float]]) -> Tensor:
            most = max(map(len, lists), default=0)
            table = torch.tensor([values + [FAR] * (most - len(values)) for values in lists])
            return constant(table.view(len(lists), most))

        self.codecs = list(codecs)
        self.mean, self.scale = each(lambda f: f.mean), each(lambda f: f.scale)
        self.spacing = each(lambda f: (f.column.step or 0) / f.width)
        self.origin = each(lambda f: (f.column.offset - f.center) % (f.column.step or 1) / f.width)
        self.step = each(lambda f: f.step)
        self.lower = each(lambda f: -FAR if f.bounds[0] is None else f.bounds[0])
        self.upper = each(lambda f: FAR if f.bounds[1] is None else f.bounds[1])
        self.least = each(lambda f: f.usual_range[0])
        self.greatest = each(lambda f: f.usual_range[1])
        self.masses = padded([f.masses for f in codecs])
        self.lattice = padded([f.lattice for f in codecs])
        self.borders = padded([f.borders for f in codecs])
        self.lattice_size = each(lambda f: len(f.lattice))
        self.turn = each(lambda f: 4 * bool(f.column.period))

    def nearest(self, x: Tensor, others: Tensor | float) -> Tensor:
        """Moves each angle by whole turns, to within half a turn of the other."""
        if not any(f.column.period for f in self.codecs):
            return x
        turn = self.turn.view(-1, *[1] * (x.dim() - 1))
        return x - turn * ((x - others) / 4).round()

    @torch.no_grad()
    def cells(self, x: Tensor, margin: Tensor) -> tuple[Tensor, Tensor]:
        """The edges of what rounds to `x`. A continuous value gets `margin` on each side."""
        low, high = x - margin, x + margin
        if any(f.column.step for f in self.codecs):
            plain, half = (x * self.scale + self.mean).sinh(), self.spacing / 2
            below, above = (((plain + h).asinh() - self.mean) / self.scale for h in (-half, half))
            low = torch.where(half > 0, below.minimum(low), low)
            high = torch.where(half > 0, above.maximum(high), high)
        if self.lattice.numel():
            places = torch.searchsorted(self.lattice, (x - margin)[:, 0].contiguous())
            within = places < self.lattice_size[:, 0]
            within &= (x + margin)[:, 0] >= self.lattice[:, :1]
            places = places * within
            low = torch.where(within[:, None], self.borders.gather(1, places)[:, None], low)
            high = torch.where(within[:, None], self.borders.gather(1, places + 1)[:, None], high)
        return low, high

    def rounded(self, x: Tensor, column: int) -> Tensor:
        """The value of the cell that each of `x`, (1, 1, N), lies in."""
        codec, result = self.codecs[column], x
        if codec.column.step:
            mean, scale = self.mean[column], self.scale[column]
            spacing, origin = self.spacing[column], self.origin[column]
            multiples = (((x * scale + mean).sinh() - origin) / spacing).round()
            result = ((multiples * spacing + origin).asinh() - mean) / scale
        if count := len(codec.lattice):
            borders = self.borders[column, : count + 1]
            if torch.jit.is_tracing():  # for ONNX, which has no binary search
                places = (borders[:, None] < x).sum(1, keepdim=True)
            else:
                places = torch.bucketize(x, borders)
            common = self.lattice[column][(places - 1).clamp(0, count - 1)]
            result = torch.where((places > 0) & (places <= count), common, result)
        return result
