"""Charts that compare real and generated sequences as wholes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from seqwgan._evaluation import moments
from seqwgan._evaluation.sets import Set
from seqwgan._plots.series import COLOURS, drawing, printable, rendered
from seqwgan.data._sequences import DatasetSpec

_POINTS, _COLUMNS = 1000, 8


def overview(real: Set, generated: Set, nearest: Mapping[str, Tensor]) -> NDArray[np.uint8]:
    steps = int(real.lengths.median())
    points = [each[:_POINTS].stretched(steps).flatten(1).double() for each in (real, generated)]
    mean = points[0].mean(0)
    axes = torch.linalg.svd(points[0] - mean, full_matrices=False).Vh[:2].T
    with drawing(9, 4, layout="constrained") as figure:
        left, right = figure.subplots(1, 2)
        for (name, colour), each in zip(COLOURS.items(), points, strict=True):
            flat = ((each - mean) @ axes).numpy()
            left.scatter(flat[:, 0], flat[:, -1], s=5, color=colour, alpha=0.4, label=name)
            if name in nearest:
                right.ecdf(nearest[name].numpy(), color=colour)
        left.set_title("The real data's first two principal components")
        left.legend()
        right.set(title="Distance to the nearest training sequence", ylabel="share", xlim=(0, None))
        return rendered(figure)


def by_column(real: Set, generated: Set, data: DatasetSpec) -> NDArray[np.uint8]:
    """Marginals and autocorrelations of the first columns."""
    count = min(data.features, _COLUMNS)
    with drawing(8, 0.4 + 1.5 * count, layout="constrained") as figure:
        rows: Any = figure.subplots(count, 2, squeeze=False)
        for (name, colour), each in zip(COLOURS.items(), (real, generated), strict=True):
            lags = min(moments.MOST_LAGS, int(each.lengths.max()) - 1)
            values = moments.quantiles(each).double().numpy() * data.scaling.scale
            values += data.scaling.center
            found = moments.autocorrelations(each, lags).numpy()
            for column, (left, right) in enumerate(rows):
                left.ecdf(values[:, column], color=colour, label=name)
                right.plot(range(1, lags + 1), found[:, column], color=colour)
                left.set_title(f"{printable(data.columns[column])}: distribution", loc="left")
                right.set_title("autocorrelation by lag", loc="left")
        rows[0, 0].legend()
        return rendered(figure)
