"""The geometry of the report's charts for one column: real beside generated.

The page draws them as SVG, so names and values stay text, and a wide table costs little.
"""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from seqwgan._evaluation.features import Array, commonest
from seqwgan._evaluation.sets import SequenceSet
from seqwgan._evaluation.validity import column_cells
from seqwgan._plots.value_text import amount_text, is_amount_of_time, value_text
from seqwgan.data.schema import Column
from seqwgan.data.sharing import are_shared
from seqwgan.data.spans import Rows, equal_spans

SIZE = 100  # of both axes of every chart
BINS, LINES, MAX_STEPS, MAX_LEVELS = 30, 8, 120, 40
_SKEWED = 20  # a duration's range over its median, beyond which its histogram is logarithmic


@dataclass(frozen=True)
class ColumnChart:
    """Each pair is of the real sequences, and then of the generated ones."""

    name: str
    kind: str
    counted: str  # what its shares and its histogram count
    levels: list[tuple[str, list[float]]] = field(default_factory=list)  # with their shares
    histograms: list[str] = field(default_factory=list)  # the points of an outline
    ticks: Sequence[str] = ()  # the histograms' least, middle and greatest value
    peak: float = 0.0  # the share in their highest bin
    is_logarithmic: bool = False
    lines: list[list[tuple[str, str]]] = field(default_factory=list)  # each one's path, and dots
    line_ends: Sequence[str] = ()
    steps: int = 0
    figures: list[tuple[str, str, str]] = field(default_factory=list)


def chart(column: Column, position: int, real: SequenceSet, generated: SequenceSet) -> ColumnChart:
    sides = [column_cells(each, position, column) for each in (real, generated)]
    values = [x[np.isfinite(x)] for x in sides]
    bare = ColumnChart(column.name, _kind(column), "sequences" if column.static else "rows")
    if column.is_category or column.discrete or not all(map(len, values)):
        return dataclasses.replace(bare, levels=_levels(column, values))

    ends = [np.quantile(each, (0.002, 0.998), method="nearest") for each in values]
    limits = _range(np.concatenate(ends))
    is_skewed = limits[0] <= _SKEWED * np.median(values[0]) < limits[1]
    is_logarithmic = is_amount_of_time(column) and is_skewed and min(map(np.min, values)) >= 0
    edges = (
        np.expm1(np.linspace(np.log1p(limits[0]), np.log1p(limits[1]), BINS + 1))
        if is_logarithmic
        else _even_edges(limits)
    )
    shown = [x[:LINES, :MAX_STEPS] for x in sides]
    line_range = _range(np.concatenate([x[np.isfinite(x)] for x in shown]))
    steps = min(MAX_STEPS, max(int(each.lengths[:LINES].max()) for each in (real, generated)))
    scaled = np.log1p if is_logarithmic else np.asarray
    paths = [
        [_path(row, scaled(np.array(line_range)), steps) for row in scaled(x)]
        for x in shown
        if not column.static
    ]
    moments = [_moments(column, each.mean(), each.std(), np.median(each)) for each in values]
    return dataclasses.replace(
        _with_histograms(bare, column, edges, [_shares(each, edges) for each in values]),
        is_logarithmic=bool(is_logarithmic),
        lines=paths,
        line_ends=[value_text(column, end) for end in line_range],
        steps=steps,
        figures=[(name, text, moments[1][name]) for name, text in moments[0].items()],
    )


def shareable_chart(
    column: Column, position: int, real: SequenceSet, generated: SequenceSet, *, with_lines: bool
) -> ColumnChart:
    """Its range is the column's stored one, and it shows only the bins that are shared."""
    if column.is_category or column.discrete:
        return chart(column, position, real, generated)
    if not (plain := chart(column, position, generated, generated)).histograms:
        return plain
    limits = _range(np.array([column.least, column.greatest]))
    edges = _even_edges(limits)
    cells, samples = (column_cells(each, position, column) for each in (real, generated))
    assert real.owners is not None
    spans = equal_spans(np.zeros(len(real), np.intp), cells.shape[1])
    rows = Rows(spans._replace(owner=real.owners.numpy()))
    bins = np.where(np.isnan(cells), -1, edges[1:-1].searchsorted(cells, "right")).ravel()
    shares = [_shares(x[np.isfinite(x)], edges) for x in (cells, samples)]
    known = _moments(column, column.mean, column.deviation)
    return dataclasses.replace(
        _with_histograms(
            plain, column, edges, [shares[0] * are_shared(bins, BINS, rows), shares[1]]
        ),
        is_logarithmic=False,
        lines=[[], *plain.lines[1:]] if with_lines and plain.lines else [],
        figures=[(name, known[name], own) for name, _, own in plain.figures if name in known],
    )


def _levels(column: Column, values: list[Array]) -> list[tuple[str, list[float]]]:
    """The commonest, and then all others together."""
    if column.is_category:
        found = commonest(np.append(values[0], range(len(column.levels))), MAX_LEVELS)
        names = [column.levels[int(level)] for level in found]
    else:
        found, names = np.array(column.masses), [value_text(column, m) for m in column.masses]
    shares = [
        [float(np.isclose(x, level, 1e-9, 0).sum() / max(len(x), 1)) for x in values]
        for level in found
    ]
    if (others := len(column.levels) - len(found)) > 0:
        names.append(f"{others:,} other levels")
        shares.append((1 - np.sum(shares, 0)).clip(0).tolist())
    return list(zip(names, shares, strict=True))


def _moments(
    column: Column, mean: float, deviation: float, median: float | None = None
) -> dict[str, str]:
    texts = {"mean": value_text(column, mean), "standard deviation": amount_text(column, deviation)}
    return texts if median is None else texts | {"median": value_text(column, median)}


def _kind(column: Column) -> str:
    if column.is_timing:
        return {"gap": "time since the row before", "start": "time of the first row"}[column.kind]
    kind = "integer" if column.kind == "number" and column.decimals == 0 else column.kind
    kind += (
        f", as the time since the {'first ' * (column.since == 'first')}row" if column.since else ""
    )
    return f"static {kind}" if column.static else kind


def _even_edges(limits: tuple[float, float]) -> Array:
    return np.linspace(*limits, BINS + 1)


def _shares(values: Array, edges: Array) -> Array:
    return np.histogram(values.clip(edges[0], edges[-1]), edges)[0] / max(len(values), 1)


def _with_histograms(
    chart: ColumnChart, column: Column, edges: Array, shares: list[Array]
) -> ColumnChart:
    across, outlines = np.linspace(0, SIZE, BINS + 1).repeat(2), []
    for each in shares:
        down = SIZE * (1 - np.r_[0, each.repeat(2), 0] / np.max(shares))
        outlines.append(" ".join(f"{x:.1f},{y:.1f}" for x, y in zip(across, down, strict=True)))
    ticks = [value_text(column, edge) for edge in edges[:: BINS // 2]]
    return dataclasses.replace(chart, histograms=outlines, ticks=ticks, peak=float(np.max(shares)))


def _range(values: Array) -> tuple[float, float]:
    low, high = (float(values.min()), float(values.max())) if values.size else (0, 0)
    margin = 0 if high - low > 1e-12 * abs(high) else max(0.5, 1e-6 * abs(high))
    return low - margin, high + margin


def _path(values: Array, limits: Array, steps: int) -> tuple[str, str]:
    """A line that each blank breaks, and a dot for each lone value."""
    down, line, dots = SIZE * (limits[1] - values) / (limits[1] - limits[0]), "", ""
    is_given = np.append(np.isfinite(down), False)  # which is also before the first
    for step in np.flatnonzero(is_given):
        point = f"{SIZE * step / max(steps - 1, 1):.1f},{down[step]:.1f}"
        if is_given[step - 1] or is_given[step + 1]:
            line += f"L{point}" if is_given[step - 1] else f"M{point}"
        else:
            dots += f"M{point}h0"
    return line, dots
