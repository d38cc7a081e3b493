"""Hides known cells of real windows, and measures how well they are filled."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from seqwgan._padding import length_mask
from seqwgan._plots.gaps import PANELS, gap_picture
from seqwgan._plots.panels import Picture
from seqwgan._sampling.filling import filled
from seqwgan.data.sequences import Sequences
from seqwgan.data.spans import Spans
from seqwgan.data.spec import DatasetSpec
from seqwgan.models.gaps import Anchors, runs
from seqwgan.models.synthesizer import Filler, Synthesizer

MAX_STEPS, _MAX_WINDOW_VALUES, _MAX_TAUGHT = 200, 1500, 8000
_RIDGES = (1e-4, 1e-3, 1e-2, 1e-1)
Figures = dict[str, float]


class Windows(NamedTuple):
    x: Tensor  # (B, T, F) in the data's units; NaN for a blank, and beyond a length
    spans: Spans
    ticks: np.ndarray | None  # of the rows within the lengths

    @classmethod
    def of(cls, data: Sequences, most: int) -> "Windows":
        """Images have no labels here, which would tell what is hidden."""
        spec, which = data.spec, data.evenly_spaced(most)
        longest = min(MAX_STEPS, max(_MAX_WINDOW_VALUES // spec.features, 8))
        lengths = data.lengths[which].clamp(max=spec.steps if spec.image_shape else longest)
        is_live = length_mask(lengths, steps := int(lengths.max()))
        x = data.rows(which, steps).double().masked_fill(~is_live[..., None], math.nan)
        rows = (data.starts[which, None] + torch.arange(steps))[is_live].numpy()
        labels = data.labels[which] - len(data) * (bool(spec.image_shape) or not spec.classes)
        numbers = which.numpy()
        spans = Spans(numbers, lengths.numpy(), labels.clamp(min=-1).numpy(), numbers)
        return cls(x, spans.packed(), None if data.ticks is None else data.ticks[rows])

    def gaps(self, spec: DatasetSpec) -> dict[str, Tensor]:
        """By its description, each kind of gap: the known cells that it hides, (B, T, F)."""
        (count, steps, width), rng = self.x.shape, torch.Generator().manual_seed(0)
        rows, lengths = torch.arange(steps), torch.from_numpy(self.spans.length)[:, None, None]
        columns, kinds = torch.arange(width), {}
        is_value = columns < len(spec.value_columns)
        if spec.image_shape:
            is_middle = (columns - (width - 1) / 2).abs() < width / 4
            kinds["the lower half"] = runs(rows, lengths // 2, steps)
            kinds["a box in the middle"] = runs(rows, lengths // 4, lengths // 2) & is_middle
        else:
            if (is_given := torch.tensor([column.known for column in spec.columns])).any():
                kinds["all but the known columns"] = ~is_given
            one = columns == torch.randint(int(is_value.sum()), (count, 1, 1), generator=rng)
            kinds["10% of the cells"] = torch.rand(self.x.shape, generator=rng) < 0.1
            kinds["one column for half a window"] = (
                runs(rows, (lengths + 3) // 4, lengths // 2) & one
            )
            kinds["all columns for a quarter"] = runs(rows, 3 * lengths // 8, (lengths + 3) // 4)
        hidden = {name: mask & is_value & ~self.x.isnan() for name, mask in kinds.items()}
        return {name: mask for name, mask in hidden.items() if mask.any()}

    def filled(self, filler: Filler, is_hidden: Tensor, draws: int, seed: int = 0) -> Tensor:
        """(1 + draws, B, T, F): the best estimate first."""
        is_live = length_mask(torch.from_numpy(self.spans.length), self.x.shape[1])
        values = self.x.masked_fill(is_hidden, math.nan)[is_live].numpy()
        result = self.x.repeat(1 + draws, 1, 1, 1)
        seeds = [None, *range(seed * draws, (seed + 1) * draws)]
        fills = filled(filler, values, self.spans, self.ticks, seeds)
        for own, (x, _) in zip(result, fills, strict=True):
            own[is_live] = torch.from_numpy(x)
        return result


class Judge:
    """Errors are in standard deviations, and a wrong level of a category counts as 1."""

    def __init__(self, spec: DatasetSpec, windows: Windows) -> None:
        units = [(0, 1) if spec.image_shape else (c.mean, c.deviation or 1) for c in spec.columns]
        self._mean, self._deviation = torch.tensor(units, dtype=torch.float64).T
        self._is_level = torch.tensor([column.is_category for column in spec.columns])
        self._real = self._scaled(windows.x)

    def of_fills(self, fills: Tensor, is_hidden: Tensor) -> Figures:
        """Of `Windows.filled`. The band lies between the draws of the ranks that hold 90%."""
        estimate, draws = self._scaled(fills[0]), self._scaled(fills[1:])
        ranked, edge = draws.sort(0).values, max(round(0.05 * (len(draws) + 1)), 1)
        spread = self._distance(draws, draws.roll(1, 0)).mean(0)
        crps = self._distance(draws, self._real).mean(0) - spread / 2
        band = self._of_band(ranked[edge - 1], ranked[-edge], is_hidden)
        figures = self._of_estimate(estimate, draws, is_hidden) | band
        return figures | {"crps": _mean(crps, is_hidden)}

    def of_line(self, is_hidden: Tensor) -> Figures:
        line = self._line(self._real.masked_fill(is_hidden, math.nan))
        return self._of_estimate(line, line[None], is_hidden)

    def of_gaussian(self, training: Sequences, gaps: dict[str, Tensor]) -> dict[str, Figures]:
        """A Gaussian over the whole window, given the known cells. It gets its best ridge."""
        steps = self._real.shape[1]
        taught = self._scaled(Windows.of(training, _MAX_TAUGHT).x)[:, :steps]
        taught = torch.nn.functional.pad(taught, (0, 0, 0, steps - taught.shape[1]), value=math.nan)
        taught = (self._line(taught) * ~self._is_level).flatten(1)
        mean, covariance = taught.mean(0), taught.T.cov(correction=0).reshape(taught.shape[1], -1)
        precisions = [(covariance + k * torch.eye(len(mean))).inverse() for k in _RIDGES]

        def tried(is_hidden: Tensor) -> Iterator[Figures]:
            shown = self._real.masked_fill(is_hidden, math.nan)
            for precision in precisions:
                x, width = (shown * ~self._is_level).flatten(1) - mean, torch.zeros_like(shown)
                for row, own in zip(x, width.flatten(1), strict=True):
                    rest = precision[blank := row.isnan()]
                    inverse = rest[:, blank].inverse()
                    row[blank] = -inverse @ (rest @ row.nan_to_num(0))
                    own[blank] = inverse.diag().sqrt()
                x = torch.where(self._is_level, self._line(shown), (x + mean).view_as(shown))
                band = self._of_band(x - 1.645 * width, x + 1.645 * width, is_hidden)
                yield self._of_estimate(x, x[None], is_hidden) | band

        return {name: min(tried(mask), key=lambda f: f["error"]) for name, mask in gaps.items()}

    def _scaled(self, x: Tensor) -> Tensor:
        return (x - self._mean) / self._deviation

    def _line(self, x: Tensor) -> Tensor:
        anchors = Anchors.of(x)
        line = torch.where(self._is_level, anchors.nearest(x), anchors.line(x.nan_to_num(0)))
        return line.nan_to_num(0)

    def _distance(self, a: Tensor, b: Tensor) -> Tensor:
        """A cell that was left blank is wrong by 1."""
        return torch.where(self._is_level, (a != b).double(), (a - b).abs()).nan_to_num(1)

    def _of_estimate(self, estimate: Tensor, draws: Tensor, is_hidden: Tensor) -> Figures:
        real = self._real
        figures = {"error": _mean(self._distance(estimate, self._real), is_hidden)}
        is_move = (is_hidden[:, 1:] | is_hidden[:, :-1]) & ~real.diff(dim=1).isnan()
        ours, theirs = (
            self._distance(x[:, :, 1:], x[:, :, :-1]).mean(0) for x in (draws, real[None])
        )
        if (usual := _mean(theirs, is_move)) > 0:
            figures["roughness"] = _mean(ours, is_move) / usual
        return figures

    def _of_band(self, low: Tensor, high: Tensor, is_hidden: Tensor) -> Figures:
        is_inside = (self._real >= low - 1e-6) & (self._real <= high + 1e-6)
        is_number = is_hidden & ~self._is_level
        return {"coverage": _mean(is_inside.double(), is_number)} if is_number.any() else {}


def _mean(x: Tensor, where: Tensor) -> float:
    return float(x[where].mean())


class GapScorer:
    """The CRPS of draws in held-out gaps over linear interpolation's error, and their roughness."""

    def __init__(self, data: Sequences, sequences: int) -> None:
        self._windows = Windows.of(data.held_out or data, min(sequences, 200))
        self._judge, self._gaps = Judge(data.spec, self._windows), self._windows.gaps(data.spec)
        self._lines = [self._judge.of_line(mask)["error"] + 1e-3 for mask in self._gaps.values()]

    def __call__(self, filler: Synthesizer, seed: int) -> float:
        assert isinstance(filler, Filler)
        scores = []
        for mask, line in zip(self._gaps.values(), self._lines, strict=True):
            found = self._judge.of_fills(self._windows.filled(filler, mask, 3, seed), mask)
            scores.append(found["crps"] / line * (1 + abs(found.get("roughness", 1) - 1) / 2))
        return sum(scores) / max(len(scores), 1)


def gap_preview(filler: Filler, data: Sequences) -> Picture:
    """The kinds of gap take turns."""
    windows = Windows.of(data, PANELS)
    masks = list(windows.gaps(data.spec).values()) or [windows.x.isinf()]
    is_hidden = torch.stack([masks[row % len(masks)][row] for row in range(len(windows.x))])
    return gap_picture(filler.spec, windows.x, is_hidden, windows.filled(filler, is_hidden, 3))
