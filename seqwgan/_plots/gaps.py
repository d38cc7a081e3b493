"""Draws sequences with gaps, the same ones filled, and the real ones, side by side."""

import math

import numpy as np
import torch
from torch import Tensor

from seqwgan._plots.images import grid
from seqwgan._plots.panels import COLOURS, Picture, drawing, label_values, printable
from seqwgan.data.spec import DatasetSpec

PANELS = 12


def gap_picture(spec: DatasetSpec, real: Tensor, is_hidden: Tensor, fills: Tensor) -> Picture:
    """`real` is (B, T, F), and `fills` has the best estimate of each and then some draws."""
    if spec.image_shape:
        sides = torch.stack((real.masked_fill(is_hidden, 0.5), *fills, real), 1)
        rows = torch.arange(len(real)).repeat_interleave(sides.shape[1])
        return Picture(grid(spec.as_images(sides.flatten(0, 1)), rows, 28), {})
    steps = np.arange(real.shape[1])
    shift, masked = 1.15 * len(steps), real.masked_fill(is_hidden, math.nan)
    with drawing("With gaps, filled (the estimate and draws), and real") as panels:
        for row in range(min(len(real), PANELS)):
            sizes = is_hidden[row].sum(0).roll(-row)
            column = spec.columns[f := (int(sizes.argmax()) + row) % len(sizes)]
            name = printable(column.name)
            axes = panels.add(name, "", name, f"{row + 1} {name} (with gaps, filled, real)")
            for k, x in enumerate(fills[:, row, :, f]):
                look = {"lw": 0.6, "alpha": 0.5} if k else {"lw": 1.2}
                axes.plot(steps + shift, x, color=COLOURS["generated"], label="filled", **look)
            for k, x in enumerate((masked, masked, real)):
                axes.plot(
                    steps + k * shift, x[row, :, f], color=COLOURS["real"], lw=1.2, label="real"
                )
            axes.set_xticks(len(steps) / 2 + shift * np.arange(3), ["with gaps", "filled", "real"])
            label_values(axes.yaxis, column)
        return panels.picture()
