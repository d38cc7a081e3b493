"""Charts that compare real and generated sequences as wholes."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from seqwgan._evaluation.checks.cycles import Cycle
from seqwgan._evaluation.reference import Reference
from seqwgan._evaluation.scores.neighbours import MAX_DIMENSIONS
from seqwgan._evaluation.sets import SequenceSet
from seqwgan._plots.panels import COLOURS, Picture, drawing, printable

MAX_POINTS, MAX_PROFILES = 1000, 9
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
    with drawing("This picture shows real data", height=340) as panels:
        axes = panels.add("Principal components of the real data", "first", "second")
        for (name, colour), each in zip(COLOURS.items(), points, strict=True):
            flat = ((each - mean) @ directions).numpy()
            axes.scatter(flat[:, 0], flat[:, -1], s=5, color=colour, alpha=0.4, label=name)
        if nearest:
            title = "Distance to the nearest training sequence"
            axes = panels.add(title, "distance", "share nearer")
            for name, distances in nearest.items():
                label, colour, style = _DISTANCES[name]
                axes.ecdf(distances.numpy(), color=colour, linestyle=style, label=label)
            axes.set_xlim(0, 1.6 * max(float(d.quantile(0.95)) for d in nearest.values()) or 1)
        return panels.picture()


def profiles(cycles: Sequence[Cycle], zone: str) -> Picture:
    """Those that the samples miss most."""
    shown = sorted(cycles, key=lambda cycle: -cycle.missed)[:MAX_PROFILES]
    with drawing("Real and generated profiles") as panels:
        for cycle in shown:
            label, names = _SLOTS[cycle.cycle]
            label += f", {zone}" * (cycle.cycle == "day")
            axes = panels.add(printable(cycle.column), label, "above its mean")
            for side, values in zip(COLOURS, (cycle.real, cycle.generated), strict=True):
                axes.plot(np.array(values, float), ".-", color=COLOURS[side], label=side)
            if names:
                axes.set_xticks(range(len(names)), names)
        return panels.picture()
