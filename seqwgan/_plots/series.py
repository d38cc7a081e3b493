"""Plots real series beside generated ones."""

import contextlib
import math
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from seqwgan._plots.picture import Picture
from seqwgan._plots.value_text import is_amount_of_time, value_text
from seqwgan.data.schema import Column
from seqwgan.data.sequences import Batch, DatasetSpec, Sequences

LINES = 8  # of each kind in a panel
PANELS = 24
_MAX_DETAILS = 9  # panels that TensorBoard also shows one by one
_MAX_TICKS, _TICK_LETTERS = 8, 9  # of a category's axis
DPI = 100
_WIDTH = 3.45  # of a panel, in inches: TensorBoard shrinks a wider one, and drops thin lines
MAX_STEPS = 2000
COLOURS = {"real": "#1f5fa8", "generated": "#d95f02"}


def examples(data: Sequences) -> Batch:
    """A few training sequences of each class in the data's units, cut to what a plot can show."""
    spec, parts = data.spec, []
    steps, classes = min(spec.steps, MAX_STEPS), len(spec.classes)
    for label in range(max(classes, 1)):
        members = (data.labels == label).nonzero()[:, 0] if classes else torch.arange(len(data))
        count = min(len(members), LINES if classes <= PANELS else 2)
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
    panels = [(label, column) for label in classes for column in range(columns)]
    across = columns if len(classes) > 1 and 1 < columns <= 4 else min(4, math.isqrt(len(panels)))
    down = math.ceil(len(panels) / across)
    title = "Generated" if real is None else "Real training data (left) and generated (right)"
    title += f"; {columns} of {data.features} columns" if columns < data.features else ""
    title += f"; {len(classes)} of {len(found)} classes" if len(classes) < len(found) else ""

    width, height = _WIDTH * across + 0.2, 2 * down + 0.4
    boxes = {}
    with drawing(width, height) as figure:
        figure.suptitle(title, y=1 - 0.08 / height, fontsize=9)
        for index, (label, column) in enumerate(panels):
            left, top = 0.95 + _WIDTH * (index % across), 0.7 + 2 * (index // across)
            axes = figure.add_axes(
                (left / width, 1 - (top + 1.2) / height, (_WIDTH - 1.05) / width, 1.2 / height)
            )
            names = [data.columns[column].name, *([] if label is None else [data.classes[label]])]
            name = ", class ".join(map(printable, names))
            axes.set_title(name, fontsize=8, pad=15)
            shown = data.columns[column]
            real_lines = [] if real is None else _lines(real, label, column, shown)
            _panel(axes, real_lines, _lines(generated, label, column, shown))
            axes.set_ylabel(_shortened(printable(shown.name), 20), labelpad=1)
            label_values(axes.yaxis, shown)
            if index < _MAX_DETAILS:
                box = (top - 0.37, top + 1.6), (left - 0.9, left - 0.9 + _WIDTH)
                boxes[f"{index + 1} {name} (real, generated)"] = tuple(
                    slice(round(DPI * start), round(DPI * end)) for start, end in box
                )
        pixels = rendered(figure)
    return Picture(pixels, {name: pixels[box] for name, box in boxes.items()})


@contextlib.contextmanager
def drawing(width: float, height: float, **options: Any) -> Iterator[Any]:
    """A figure in which users' text is never read as mathematics or TeX."""
    import matplotlib.style  # noqa: PLC0415 (slow to import)
    from matplotlib.backends.backend_agg import FigureCanvasAgg  # noqa: PLC0415
    from matplotlib.figure import Figure  # noqa: PLC0415

    style = {"text.parse_math": False, "font.size": 8}
    with matplotlib.style.context(["default", style]), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about letters that the font lacks
        yield FigureCanvasAgg(Figure((width, height), dpi=DPI, **options)).figure


def rendered(figure: Any) -> NDArray[np.uint8]:
    figure.canvas.draw()
    return np.asarray(figure.canvas.buffer_rgba())[..., :3].copy()


def _lines(
    batch: Batch, label: int | None, position: int, column: Column
) -> list[NDArray[np.float64]]:
    labels = [None] * len(batch.x) if batch.labels is None else batch.labels.tolist()
    rows = [row for row, found in enumerate(labels) if found == label]
    x = batch.x[..., position].numpy().copy()
    if column.kind == "gap":  # nothing comes before a first row
        x[:, 0] = np.nan
    return [x[row, : None if batch.lengths is None else batch.lengths[row]] for row in rows[:LINES]]


def _panel(axes: Any, real: list[NDArray[np.float64]], fake: list[NDArray[np.float64]]) -> None:
    """Both halves share one vertical scale. A blank is a gap, and a lone value a dot."""
    steps = min(max(map(len, real + fake)), MAX_STEPS)
    shift, handles = 1.25 * steps if real else 0, {}
    for start, lines, (side, colour) in zip((0, shift), (real, fake), COLOURS.items(), strict=True):
        for line in (line[:steps] for line in lines):
            is_blank = np.pad(np.isnan(line), 1, constant_values=True)
            dots = {"marker": ".", "ms": 3, "markevery": is_blank[:-2] & is_blank[2:]}
            across = start + np.arange(len(line))
            (handles[side],) = axes.plot(across, line, color=colour, lw=1, **dots)
    axes.set_xticks([0, steps - 1, shift, shift + steps - 1], [0, steps - 1] * 2)
    axes.set_xlabel("step", labelpad=0)
    place = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "borderaxespad": 0}
    axes.legend(handles.values(), handles.keys(), ncols=2, frameon=False, handlelength=1, **place)


def label_values(axis: Any, column: Column) -> None:
    """Levels by name, and times as dates and durations."""

    def text(value: float, _: int) -> str:
        shown = printable(value_text(column, value))
        if column.levels:
            return _shortened(shown, _TICK_LETTERS)
        return shown if is_amount_of_time(column) else shown.replace(" ", "\n")

    axis.get_major_locator().set_params(nbins=3)
    if column.levels:
        axis.set_ticks(range(0, len(column.levels), math.ceil(len(column.levels) / _MAX_TICKS)))
    if column.levels or (column.scale and column.scale.kind != "number"):
        axis.set_major_formatter(text)


def _shortened(text: str, letters: int) -> str:
    return text if len(text) <= letters else text[: letters - 1] + "…"


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text[:30])
