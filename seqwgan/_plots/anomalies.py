"""Draws scored data, with what was flagged marked."""

import numpy as np

from seqwgan._plots.panels import COLOURS, Pixels, drawing, label_values, printable
from seqwgan.data.schema import Column
from seqwgan.data.spans import Floats, Indices, Mask

_MAX_COLUMNS, _MAX_SEQUENCES, _HEIGHT = 8, 60, 150


def anomaly_picture(
    columns: list[Column],
    values: Floats,
    starts: Indices,
    scores: Floats,
    flags: Mask,
    blamed: Indices,
) -> Pixels:
    """The scores of rows or of sequences, above the columns that are blamed most often."""
    counts = np.bincount(blamed[flags], minlength=len(columns))[: len(columns)]
    shown, at = sorted(np.argsort(-counts, kind="stable")[:_MAX_COLUMNS]), np.arange(len(scores))
    unit = "row" if len(scores) == len(values) else "sequence"
    marks = {"color": "#c00000", "label": "flagged"}
    normal = {"color": COLOURS["real"], "label": "normal"}
    banner = f"{flags.sum():,} of {len(flags):,} are flagged"
    with drawing(banner, 1, _HEIGHT, width=1100) as panels:
        axes = panels.add("", unit, "score")
        axes.plot(at, scores, "-" if unit == "row" else ".", color="grey", lw=0.5)
        axes.plot(at[flags], scores[flags], ".", **marks)
        for f in shown:
            axes = panels.add("", "row" if unit == "row" else "step", printable(columns[f].name))
            is_own = flags & (blamed == f)
            if unit == "row":
                axes.plot(values[:, f], color=COLOURS["real"], lw=0.5)
                axes.plot(at[is_own], values[is_own, f], ".", **marks)
            else:
                lines = np.split(values[:, f], starts[1:])
                for which, look in ((~flags, normal), (flags, marks)):
                    for k in at[which][:_MAX_SEQUENCES]:
                        axes.plot(lines[k], lw=0.5, alpha=0.6, **look)
            label_values(axes.yaxis, columns[f])
        return panels.picture().pixels
