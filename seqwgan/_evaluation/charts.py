"""Charts that compare real and generated sequences as wholes."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from seqwgan._evaluation import moments
from seqwgan._evaluation.cycles import Cycle
from seqwgan._evaluation.neighbours import MAX_DIMENSIONS
from seqwgan._evaluation.reference import Reference
from seqwgan._evaluation.sets import SequenceSet
from seqwgan._evaluation.standardiser import Standardiser
from seqwgan._plots.picture import Pixels
from seqwgan._plots.series import COLOURS, drawing, printable, rendered
from seqwgan.data.schema import Column

MAX_POINTS, MAX_COLUMNS, MAX_PROFILES = 1000, 8, 9
_SLOTS = {"day": ("hour", ""), "week": ("weekday", "MTWTFSS"), "year": ("month", "JFMAMJJASOND")}
_DISTANCES = {
    "real": ("from the other training sequences", COLOURS["real"], "-"),
    "held_out": ("from unseen real sequences", COLOURS["real"], ":"),
    "generated": ("from the samples", COLOURS["generated"], "-"),
}


def overview(
    data: Reference, real: SequenceSet, generated: SequenceSet, nearest: Mapping[str, Tensor]
) -> Pixels:
    steps = min(int(real.lengths.median()), max(2, MAX_DIMENSIONS // data.standardise.width))
    points = [
        data.standardise(each[:MAX_POINTS]).stretched(steps).flatten(1).double()
        for each in (real, generated)
    ]
    mean = points[0].mean(0)
    axes = torch.linalg.svd(points[0] - mean, full_matrices=False).Vh[:2].T
    with drawing(9, 4, layout="constrained") as figure:
        figure.suptitle("This picture shows real data", fontsize=9)
        left, right = figure.subplots(1, 2)
        for (name, colour), each in zip(COLOURS.items(), points, strict=True):
            flat = ((each - mean) @ axes).numpy()
            left.scatter(flat[:, 0], flat[:, -1], s=5, color=colour, alpha=0.4, label=name)
        for name, distances in nearest.items():
            label, colour, style = _DISTANCES[name]
            right.ecdf(distances.numpy(), color=colour, linestyle=style, label=label)
        left.set_title("The real data's first two principal components")
        left.legend()
        right.set(title="Distance to the nearest training sequence", ylabel="share", xlim=(0, None))
        if nearest:
            right.legend(loc="lower right")
        return rendered(figure)


def by_column(data: Reference, real: SequenceSet, generated: SequenceSet) -> Pixels:
    """Marginals and autocorrelations of the first columns. A category is shown by its codes."""
    columns = data.schema.columns[:MAX_COLUMNS]
    with drawing(8, 0.6 + 1.5 * len(columns), layout="constrained") as figure:
        figure.suptitle("This picture shows real data", fontsize=9)
        rows: Any = figure.subplots(len(columns), 2, squeeze=False)
        for k, (column, (left, right)) in enumerate(zip(columns, rows, strict=True)):
            sides = [
                SequenceSet(each.x[..., k, None], None, each.lengths) for each in (real, generated)
            ]
            alone = Column(column.name, mean=column.mean, deviation=column.deviation)
            standardise = Standardiser([alone])
            for (name, colour), side in zip(COLOURS.items(), sides, strict=True):
                if len(values := side.rows()[side.rows().isfinite()]):
                    left.ecdf(moments.quantiles(values[:, None])[:, 0], color=colour, label=name)
                lags = min(moments.MAX_LAGS, int(side.lengths.max()) - 1)
                found = moments.autocorrelations(standardise(side), lags)[:, 0]
                right.plot(range(1, lags + 1), found.numpy(), color=colour)
            left.set_title(f"{printable(column.name)}: distribution", loc="left")
            right.set_title("autocorrelation by lag", loc="left")
        rows[0, 0].legend()
        return rendered(figure)


def profiles(cycles: Sequence[Cycle]) -> Pixels:
    """Those that the samples miss most."""
    shown = sorted(cycles, key=lambda cycle: -cycle.missed)[:MAX_PROFILES]
    across = min(len(shown), 3)
    down = math.ceil(len(shown) / across)
    with drawing(3 * across, 2.2 * down, layout="constrained") as figure:
        for place, cycle in enumerate(shown, 1):
            axes, (label, names) = figure.add_subplot(down, across, place), _SLOTS[cycle.cycle]
            for (side, colour), values in zip(
                COLOURS.items(), (cycle.real, cycle.generated), strict=True
            ):
                axes.plot(np.array(values, float), ".-", color=colour, label=side)
            axes.set(title=printable(cycle.column), xlabel=label, ylabel="above its mean")
            if names:
                axes.set_xticks(range(len(names)), names)
        figure.axes[0].legend()
        return rendered(figure)
