"""Plots real series beside generated ones."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
import torch

from seqwgan._plots.panels import COLOURS, Panels, Picture, drawing, label_values, printable
from seqwgan.data.schema import Column
from seqwgan.data.sequences import Sequences
from seqwgan.data.spans import Floats
from seqwgan.data.spec import Batch, DatasetSpec

LINES = 8  # of each kind in a panel
PANELS = 24
_MAX_DETAILS = 9  # panels that TensorBoard also shows one by one
MAX_STEPS = 2000
_MAX_CANDIDATES, _MAX_CANDIDATE_VALUES = 2000, 1 << 21


def examples(data: Sequences) -> Batch:
    """Training sequences of each class to pick lines from, cut to what a plot can show."""
    spec, parts = data.spec, []
    steps, classes = min(spec.steps, MAX_STEPS), len(spec.classes)
    most = max(_MAX_CANDIDATE_VALUES // (spec.steps * spec.features * max(classes, 1)), LINES)
    most = min(most, _MAX_CANDIDATES)
    for label in range(max(classes, 1)):
        members = (data.labels == label).nonzero()[:, 0] if classes else torch.arange(len(data))
        count = min(len(members), most if classes <= PANELS else 2)
        which = members[torch.arange(count) * len(members) // count]
        x = data.padded(which)[:, :steps, :PANELS]
        x = torch.nn.functional.pad(x, (0, 0, 0, steps - x.shape[1]))
        parts.append((x, data.labels[which], data.lengths[which].clamp(max=steps)))
    x, labels, lengths = map(torch.cat, zip(*parts, strict=True))
    return Batch(x, labels if classes else None, lengths)


def plot(real: Batch | None, generated: Batch, data: DatasetSpec) -> Picture:
    """A panel for each class and column, as far as there is room."""
    found = [None] if generated.labels is None else generated.labels.unique().tolist()
    classes = found[:PANELS]
    columns = min(data.features, PANELS // len(classes))
    places = [(label, column) for label in classes for column in range(columns)]
    across = columns if len(classes) > 1 and 1 < columns <= 4 else min(4, math.isqrt(len(places)))
    title = "Generated" if real is None else "Real training data (left) and generated (right)"
    title += f"; {columns} of {data.features} columns" if columns < data.features else ""
    title += f"; {len(classes)} of {len(found)} classes" if len(classes) < len(found) else ""

    with drawing(title, across) as panels:
        for number, (label, position) in enumerate(places, 1):
            column = data.columns[position]
            names = [column.name, *([] if label is None else [data.classes[label]])]
            name = ", class ".join(map(printable, names))
            sides = [lines_of(side, position, column, label) for side in (real, generated)]
            add_lines(panels, column, sides, name, f"{number} {name} (real, generated)")
        pixels, details = panels.picture()
    return Picture(pixels, dict(itertools.islice(details.items(), _MAX_DETAILS)))


def lines_of(
    batch: Batch | None, position: int, column: Column, label: int | None = None
) -> list[Floats]:
    """A column of some sequences that have the label, from a low mean to a high one."""
    if batch is None:
        return []
    if label is not None and batch.labels is not None:
        batch = batch.select(batch.labels == label)
    x = batch.x[..., position].numpy().copy()
    lengths = np.full(len(x), x.shape[1]) if batch.lengths is None else batch.lengths.numpy()
    if column.kind == "gap":  # nothing comes before a first row
        x[:, 0] = np.nan
    rows, is_known = np.arange(len(x)), np.isfinite(x) & (np.arange(x.shape[1]) < lengths[:, None])
    if len(rows) > LINES:
        rows = rows[is_known.any(1)] if is_known.any() else rows[:1]
        means = x.sum(1, where=is_known) / is_known.sum(1).clip(1)
        places = np.linspace(0.02, 0.98, LINES) * (len(rows) - 1)
        rows = rows[means[rows].argsort()[np.unique(places.round().astype(int))]]
    return [x[row, : lengths[row]] for row in rows]


def add_lines(
    panels: Panels, column: Column, sides: Sequence[list[Floats]], title: str, name: str = ""
) -> None:
    """Real lines, then generated ones, on one scale. A blank is a gap, and a lone value a dot."""
    axes = panels.add(title, "step", printable(column.name), name)
    steps = min(max(len(line) for lines in sides for line in lines), MAX_STEPS)
    shift = 1.25 * steps if sides[0] else 0
    for start, lines, (side, colour) in zip((0, shift), sides, COLOURS.items(), strict=True):
        if lines:  # drawn as one, with blanks between them, which is much faster
            pieces = [np.append(line[:steps], np.nan) for line in lines]
            at = np.concatenate([start + np.arange(len(piece)) for piece in pieces])[:-1]
            values = np.concatenate(pieces)[:-1]
            is_blank = np.pad(np.isnan(values), 1, constant_values=True)
            dots = {"marker": ".", "ms": 3, "markevery": is_blank[:-2] & is_blank[2:]}
            axes.plot(at, values, color=colour, lw=1, label=side, **dots)
    axes.set_xticks([0, steps - 1, shift, shift + steps - 1], [0, steps - 1] * 2)
    label_values(axes.yaxis, column)
