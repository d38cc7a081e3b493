"""Every chart is a panel in a grid. TensorBoard and the report show the panels one by one too."""

import contextlib
import io
import math
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from seqwgan._plots.value_text import is_amount_of_time, value_text
from seqwgan.data.schema import Column

Pixels = NDArray[np.uint8]  # (height, width) in grey, or (height, width, 3)
COLOURS = {"real": "#1f5fa8", "generated": "#d95f02"}
# In pixels. TensorBoard shrinks a wider panel, and drops thin lines.
_DPI, _WIDTH, _BANNER = 100, 345, 30
_LEFT, _RIGHT, _ABOVE, _BELOW = 90, 22, 38, 48  # around a panel's axes
_MAX_TICKS, _TICK_LETTERS = 8, 9  # of a category's axis


class Picture(NamedTuple):
    pixels: Pixels
    details: dict[str, Pixels]  # by title: panels, which fit a TensorBoard card or a phone


def png_bytes(pixels: Pixels) -> bytes:
    Image.fromarray(pixels).save(file := io.BytesIO(), format="PNG")
    return file.getvalue()


class Panels:
    def __init__(self, figure: Any, banner: str, across: int, height: int, width: int) -> None:
        self.figure, self._across, self._height, self._width = figure, across, height, width
        self._banner, self._names = banner, list[str]()

    def add(self, title: str, xlabel: str, ylabel: str, name: str = "") -> Any:
        """The next panel's axes. `name` is its own among the details."""
        self._names.append(name or f"{title}: {ylabel} by {xlabel}")
        axes = self.figure.add_axes((0, 0, 1, 1))
        axes.set_title(title, fontsize=8, pad=15, y=1)
        axes.set_xlabel(xlabel, labelpad=0)
        axes.set_ylabel(_shortened(ylabel, 20), labelpad=1)
        return axes

    def picture(self) -> Picture:
        """A legend lies above its panel, unless it has more than two entries."""
        count, width, height, boxes = len(self._names), self._width, self._height, {}
        across = max(min(count, self._across), 1)
        size = np.array([across * width, _BANNER + height * math.ceil(count / across)])
        self.figure.set_size_inches(size / _DPI)
        self.figure.suptitle(self._banner, y=1 - 8 / size[1], fontsize=9)
        above = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "borderaxespad": 0, "ncols": 2}
        for k, (name, axes) in enumerate(zip(self._names, self.figure.axes, strict=True)):
            left, top = k % across * width, _BANNER + k // across * height
            boxes[name] = np.s_[top : top + height, left : left + width]
            corner = left + _LEFT, size[1] - top - height + _BELOW
            inside = width - _LEFT - _RIGHT, height - _ABOVE - _BELOW
            axes.set_position((*(corner / size), *(inside / size)))
            named = dict(zip(*axes.get_legend_handles_labels()[::-1], strict=True))
            place = above if len(named) <= 2 else {"loc": "lower right", "fontsize": 7}
            axes.legend(named.values(), named, frameon=False, handlelength=1.2, **place)
        self.figure.canvas.draw()
        pixels = np.asarray(self.figure.canvas.buffer_rgba())[..., :3].copy()
        return Picture(pixels, {name: pixels[box] for name, box in boxes.items()})


@contextlib.contextmanager
def drawing(
    banner: str, across: int = 3, height: int = 205, width: int = _WIDTH
) -> Iterator[Panels]:
    """Users' text in the panels is never read as mathematics or TeX."""
    import matplotlib.style  # noqa: PLC0415 (slow to import)
    from matplotlib.backends.backend_agg import FigureCanvasAgg  # noqa: PLC0415
    from matplotlib.figure import Figure  # noqa: PLC0415

    style = {"text.parse_math": False, "font.size": 8}
    with matplotlib.style.context(["default", style]), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about letters that the font lacks
        yield Panels(FigureCanvasAgg(Figure(dpi=_DPI)).figure, banner, across, height, width)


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
