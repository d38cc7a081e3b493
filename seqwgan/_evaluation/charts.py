"""Charts that compare real and generated sequences as wholes."""

import contextlib
import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from seqwgan._evaluation import moments
from seqwgan._evaluation.cycles import Cycle
from seqwgan._evaluation.features import MAX_LEVELS, Array, commonest
from seqwgan._evaluation.neighbours import MAX_DIMENSIONS
from seqwgan._evaluation.reference import Reference
from seqwgan._evaluation.sets import SequenceSet
from seqwgan._evaluation.standardiser import Standardiser
from seqwgan._evaluation.validity import column_cells
from seqwgan._plots.picture import Picture
from seqwgan._plots.series import COLOURS, DPI, drawing, label_values, printable, rendered
from seqwgan.data.schema import Column

MAX_POINTS, MAX_COLUMNS, MAX_PROFILES = 1000, 8, 9
_WIDTH, _ACROSS, _BANNER = 340, 3, 24  # a panel's width and the banner's height are in pixels
_SLOTS = {"day": ("hour", ""), "week": ("weekday", "MTWTFSS"), "year": ("month", "JFMAMJJASOND")}
_DISTANCES = {
    "real": ("other training sequences", COLOURS["real"], "-"),
    "held_out": ("unseen real sequences", COLOURS["real"], ":"),
    "generated": ("the samples", COLOURS["generated"], "-"),
}


def overview(
    data: Reference, real: SequenceSet, generated: SequenceSet, nearest: Mapping[str, Tensor]
) -> Picture:
    steps = min(int(real.lengths.median()), max(2, MAX_DIMENSIONS // data.standardise.width))
    points = [
        data.standardise(each[:MAX_POINTS]).stretched(steps).flatten(1).double()
        for each in (real, generated)
    ]
    mean = points[0].mean(0)
    directions = torch.linalg.svd(points[0] - mean, full_matrices=False).Vh[:2].T
    with _panels(1 + bool(nearest), 340) as panels:
        axes = panels.add("Principal components of the real data", "first", "second")
        for (name, colour), each in zip(COLOURS.items(), points, strict=True):
            flat = ((each - mean) @ directions).numpy()
            axes.scatter(flat[:, 0], flat[:, -1], s=5, color=colour, alpha=0.4, label=name)
        if nearest:
            axes = panels.add(
                "Distance to the nearest training sequence", "distance", "share nearer"
            )
            for name, distances in nearest.items():
                label, colour, style = _DISTANCES[name]
                axes.ecdf(distances.numpy(), color=colour, linestyle=style, label=label)
            axes.set_xlim(0, 1.6 * max(float(d.quantile(0.95)) for d in nearest.values()) or 1)
        return panels.picture()


def by_column(data: Reference, real: SequenceSet, generated: SequenceSet) -> Picture:
    """Distributions of the first columns. Its details are the first numbers' autocorrelations."""
    columns, sides = data.schema.columns, dict(zip(COLOURS, (real, generated), strict=True))
    changing = [k for k, c in enumerate(columns) if not (c.static or c.is_category)][:MAX_COLUMNS]
    with _panels(len(changing) + len(columns[:MAX_COLUMNS]), 220) as panels:
        for k, column in enumerate(columns[:MAX_COLUMNS]):
            cells = {name: column_cells(side, k, column) for name, side in sides.items()}
            _distribution(panels, column, {name: x[np.isfinite(x)] for name, x in cells.items()})
        for k in changing:
            axes = panels.add(printable(columns[k].name), "lag, in steps", "autocorrelation")
            standardise = Standardiser(
                [Column("", mean=columns[k].mean, deviation=columns[k].deviation)]
            )
            for name, side in sides.items():
                alone = standardise(SequenceSet(side.x[..., k, None], None, side.lengths))
                lags = min(moments.MAX_LAGS, int(side.lengths.max()) - 1)
                found = moments.autocorrelations(alone, lags)[:, 0].numpy()
                axes.plot(range(1, lags + 1), found, ".-", color=COLOURS[name], label=name)
            axes.locator_params(axis="x", integer=True)
        return panels.picture()


def _distribution(panels: "_Panels", column: Column, sides: Mapping[str, Array]) -> None:
    labels = (
        ("share, of the commonest levels", "")
        if column.is_category
        else ("value", "share up to it")
    )
    axes = panels.add(printable(column.name), *labels, is_detail=False)
    codes = commonest(sides["real"], MAX_LEVELS)[::-1] if column.is_category else np.empty(0)
    for name, values in ((name, values) for name, values in sides.items() if len(values)):
        style: dict[str, Any] = {"color": COLOURS[name], "label": name}
        if column.is_category:
            shares, height = (values == codes[:, None]).mean(1), 0.4 if name == "real" else -0.4
            axes.barh(range(len(codes)), shares, height, align="edge", **style)
        else:
            axes.ecdf(moments.quantiles(torch.from_numpy(values)[:, None])[:, 0], **style)
    shown = dataclasses.replace(column, levels=[column.levels[int(code)] for code in codes])
    label_values(axes.yaxis if column.is_category else axes.xaxis, shown)


def profiles(cycles: Sequence[Cycle]) -> Picture:
    """Those that the samples miss most."""
    shown = sorted(cycles, key=lambda cycle: -cycle.missed)[:MAX_PROFILES]
    with _panels(len(shown), 220, banner="Real and generated profiles") as panels:
        for cycle in shown:
            label, names = _SLOTS[cycle.cycle]
            axes = panels.add(printable(cycle.column), label, "above its mean")
            for side, values in zip(COLOURS, (cycle.real, cycle.generated), strict=True):
                axes.plot(np.array(values, float), ".-", color=COLOURS[side], label=side)
            if names:
                axes.set_xticks(range(len(names)), names)
        return panels.picture()


class _Panels:
    """A grid in which each panel stands alone, so that a narrow page can stack them."""

    def __init__(self, figure: Any, across: int, height: int) -> None:
        self._figure, self._across, self._height = figure, across, height
        self._details: dict[str, tuple[slice, slice]] = {}

    def add(self, title: str, xlabel: str, ylabel: str, *, is_detail: bool = True) -> Any:
        row, place = divmod(len(self._figure.axes), self._across)
        left, top = place * _WIDTH, _BANNER + row * self._height
        if is_detail:
            box = np.s_[top : top + self._height, left : left + _WIDTH]
            self._details[f"{title}: {ylabel} by {xlabel}"] = box
        width, height = self._figure.bbox.size
        bottom, tall = height - top - self._height + 56, self._height - 82
        inside = ((left + 76) / width, bottom / height, (_WIDTH - 106) / width, tall / height)
        axes = self._figure.add_axes(inside, xlabel=xlabel, ylabel=ylabel)
        axes.set_title(title, fontsize=9)
        return axes

    def picture(self) -> Picture:
        for axes in self._figure.axes:
            axes.legend(fontsize=7)
        pixels = rendered(self._figure)
        return Picture(pixels, {name: pixels[box] for name, box in self._details.items()})


@contextlib.contextmanager
def _panels(
    count: int, height: int, banner: str = "This picture shows real data"
) -> Iterator[_Panels]:
    across = min(count, _ACROSS)
    total = _BANNER + height * math.ceil(count / across)
    with drawing(across * _WIDTH / DPI, total / DPI) as figure:
        figure.suptitle(banner, y=1 - 6 / total, fontsize=9)
        yield _Panels(figure, across, height)
