"""The geometry of the report's charts for one column: real beside generated.

The page draws them as SVG, so names and values stay text, and a wide table costs little.
"""

import dataclasses
from dataclasses import dataclass

import numpy as np

from seqwgan._evaluation.features import Array, commonest
from seqwgan._evaluation.sets import SequenceSet
from seqwgan._evaluation.validity import column_cells
from seqwgan.data.schema import Column
from seqwgan.data.sharing import are_shared
from seqwgan.data.spans import Rows, equal_spans

SIZE = 100  # of both axes of every chart
BINS, LINES, MAX_STEPS, MAX_LEVELS = 30, 8, 120, 12


@dataclass(frozen=True)
class ColumnChart:
    """Each pair is of the real sequences, and then of the generated ones."""

    name: str
    kind: str
    levels: list[tuple[str, list[float]]]  # a category's commonest, with their shares
    histograms: list[str]  # the points of an outline
    lines: list[list[str]]  # the path of each sequence
    value_range: tuple[float, float]  # of the histograms
    line_range: tuple[float, float]
    figures: list[tuple[str, float, float]]


def chart(column: Column, position: int, real: SequenceSet, generated: SequenceSet) -> ColumnChart:
    sides = [column_cells(each, position, column) for each in (real, generated)]
    if column.static:
        sides = [x[:, :1] for x in sides]
    values = [x[np.isfinite(x)] for x in sides]
    if column.is_category or column.discrete or not all(map(len, values)):
        found = commonest(values[0], MAX_LEVELS) if column.is_category else column.masses
        levels = [
            (
                column.levels[int(level)] if column.is_category else f"{level:.12g}",
                [np.isclose(each, level, 1e-6, 0).sum() / max(len(each), 1) for each in values],
            )
            for level in found
        ]
        return ColumnChart(column.name, _kind(column), levels, [], [], (0, 0), (0, 0), [])

    value_range = _range(np.concatenate([np.quantile(each, (0.002, 0.998)) for each in values]))
    edges = np.linspace(*value_range, BINS + 1)
    shares = [np.histogram(each.clip(*value_range), edges)[0] / len(each) for each in values]
    histograms = [_outline(each / np.max(shares)) for each in shares]
    shown = [x[:LINES, :MAX_STEPS] for x in sides]
    line_range = _range(np.concatenate([x[np.isfinite(x)] for x in shown]))
    steps = min(MAX_STEPS, max(int(each.lengths[:LINES].max()) for each in (real, generated)))
    lines = [[_path(row, line_range, steps) for row in x] for x in shown if not column.static]
    moments = [(each.mean(), each.std(), np.median(each)) for each in values]
    names = "mean", "standard deviation", "median"
    figures = list(zip(names, moments[0], moments[1], strict=True))
    return ColumnChart(
        column.name, _kind(column), [], histograms, lines, value_range, line_range, figures
    )


def shareable_chart(
    column: Column, position: int, real: SequenceSet, generated: SequenceSet, *, with_lines: bool
) -> ColumnChart:
    """Its range is the column's stored one, and it shows only the bins that are shared."""
    plain = chart(column, position, generated, generated)
    if not plain.histograms:
        return (
            chart(column, position, real, generated)
            if column.is_category or column.discrete
            else plain
        )
    cells, limits = (
        column_cells(real, position, column),
        _range(np.array([column.least, column.greatest])),
    )
    edges, samples = np.linspace(*limits, BINS + 1), column_cells(generated, position, column)
    counts = [np.histogram(x[np.isfinite(x)].clip(*limits), edges)[0] for x in (cells, samples)]
    assert real.owners is not None
    rows = Rows(
        equal_spans(np.zeros(len(real), np.intp), cells.shape[1])._replace(
            owner=real.owners.numpy()
        )
    )
    bins = np.where(np.isnan(cells), -1, edges[1:-1].searchsorted(cells, "right")).ravel()
    shares = [each / max(each.sum(), 1) for each in counts]
    shares[0] *= are_shared(bins, BINS, rows)
    known = {"mean": column.mean, "standard deviation": column.deviation}
    return dataclasses.replace(
        plain,
        histograms=[_outline(each / np.max(shares)) for each in shares],
        lines=[[], *plain.lines[1:]] if with_lines else [],
        value_range=limits,
        figures=[(name, known[name], own) for name, _, own in plain.figures if name in known],
    )


def _kind(column: Column) -> str:
    if column.is_timing:
        return {"gap": "time since the row before", "start": "time of the first row"}[column.kind]
    kind = "category" if column.is_category else "integer" if column.decimals == 0 else "number"
    return f"static {kind}" if column.static else kind


def _range(values: Array) -> tuple[float, float]:
    low, high = (float(values.min()), float(values.max())) if values.size else (0, 0)
    margin = 0 if high - low > 1e-12 * abs(high) else max(0.5, 1e-6 * abs(high))
    return low - margin, high + margin


def _outline(heights: Array) -> str:
    across = np.linspace(0, SIZE, BINS + 1).repeat(2)
    down = SIZE * (1 - np.r_[0, heights.repeat(2), 0])
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(across, down, strict=True))


def _path(values: Array, limits: tuple[float, float], steps: int) -> str:
    """A blank breaks the line, and a lone value is a dot."""
    down, commands = SIZE * (limits[1] - values) / (limits[1] - limits[0]), []
    for step in np.flatnonzero(np.isfinite(down)):
        point = f"{SIZE * step / max(steps - 1, 1):.1f},{down[step]:.1f}"
        commands.append(f"L{point}" if step and np.isfinite(down[step - 1]) else f"M{point}h0")
    return "".join(commands)
