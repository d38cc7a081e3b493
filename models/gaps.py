"""Gaps in sequences of (B, T, F): cutting them out, and drawing a line across them."""

from typing import NamedTuple

import torch
from torch import Tensor

FAR = 1 << 30  # a distance that only separates one series from another


class Anchors(NamedTuple):
    """For each cell, the nearest known ones of its column. Each is (2, B, T, F): before, after."""

    rows: Tensor
    distances: Tensor  # FAR if there is none
    weights: Tensor  # in a straight line between them, which is level beyond the outermost

    @classmethod
    def of(cls, x: Tensor, places: Tensor | None = None) -> "Anchors":
        """`x` has NaN for a blank. `places`, (T,), count its rows, if those are not adjacent."""
        is_blank, steps = x.isnan().mT.contiguous(), torch.arange(x.shape[1], device=x.device)
        before = torch.where(is_blank, 0, steps).cummax(2).values
        after = torch.where(is_blank, steps[-1], steps).flip(2).cummin(2).values.flip(2)
        rows, places = torch.stack((before, after)), steps if places is None else places
        distances = (places[rows] - places).abs().clamp(max=FAR)
        distances = distances.masked_fill(is_blank.expand_as(rows).gather(3, rows), FAR).float()
        nearness = (distances < FAR) / (distances + 1e-9)
        weights = nearness / nearness.sum(0).clamp(min=1 / FAR)
        return cls(*(each.mT.contiguous() for each in (rows, distances, weights)))

    def line(self, x: Tensor) -> Tensor:
        """Through the values that `x` has at the anchors. It is 0 in a column that has none."""
        return (x.expand_as(self.rows).gather(2, self.rows) * self.weights).sum(0)

    def nearest(self, x: Tensor) -> Tensor:
        """NaN in a column that has no anchor."""
        distances, side = self.distances.min(0, keepdim=True)
        return x.gather(1, self.rows.gather(0, side)[0]).masked_fill(distances[0] >= FAR, torch.nan)


def runs(places: Tensor, starts: Tensor, lengths: Tensor | int) -> Tensor:
    """(B, T, 1): the rows of one run in each sequence. `starts` and `lengths` are (B, 1, 1)."""
    return (places[:, None] >= starts) & (places[:, None] < starts + lengths)
