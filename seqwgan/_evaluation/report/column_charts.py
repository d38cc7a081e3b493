"""What the report shows of each column: real beside generated, as figures and as panels."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from seqwgan._evaluation.checks.validity import column_cells
from seqwgan._evaluation.scores import moments
from seqwgan._evaluation.scores.features import Array, commonest
from seqwgan._evaluation.sets import SequenceSet
from seqwgan._evaluation.standardiser import Standardiser
from seqwgan._plots.panels import COLOURS, Panels, Picture, drawing, label_values, printable
from seqwgan._plots.series import add_lines, lines_of
from seqwgan._plots.value_text import amount_text, is_amount_of_time, value_text
from seqwgan.data.profile import Policy
from seqwgan.data.schema import Column
from seqwgan.data.spans import equal_spans

BINS, MAX_LEVELS = 30, 40
_MAX_GRID, _STRAY = 20 * BINS, 3  # points in a histogram's range; ranges of the other values
_SKEWED = 20  # a duration's range over its median, beyond which its histogram is logarithmic


class Histogram(NamedTuple):
    edges: Array
    shares: list[Array]  # NaN where they are withheld
    is_logarithmic: bool = False


@dataclass(frozen=True)
class ColumnChart:
    """Each pair is of the real sequences, and then of the generated ones."""

    column: Column
    position: int
    kind: str
    counted: str  # what its shares and its histogram count
    levels: list[tuple[str, list[float]]] = field(default_factory=list)  # with their shares
    histogram: Histogram | None = None
    figures: list[tuple[str, str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def chart(column: Column, position: int, real: SequenceSet, generated: SequenceSet) -> ColumnChart:
    cells = [column_cells(side, position, column) for side in (real, generated)]
    values = [each[np.isfinite(each)] for each in cells]
    bare = ColumnChart(column, position, _kind(column), "sequences" if column.static else "rows")
    if column.is_category or column.discrete or not all(map(len, values)):
        return replace(bare, levels=_levels(column, values))
    ends = np.array([np.quantile(x, (0.002, 0.998), method="nearest") for x in values])
    (low, high), usual, notes = _range(ends), _without_strays(values[0]), []
    edges, is_skewed = _edges(low, high, values[0]), low <= _SKEWED * np.median(values[0]) < high
    if is_log := bool(is_amount_of_time(column) and is_skewed and min(map(np.min, values)) >= 0):
        edges = np.expm1(np.linspace(np.log1p(low), np.log1p(high), BINS + 1))
    if len(strays := np.setdiff1d(values[0], usual)):
        texts = " and ".join(value_text(column, value) for value in strays)
        notes.append(f"The real figures leave out {texts}, far from all other values.")
    ours, theirs = (_moments(column, x) for x in (usual, values[1]))
    histogram = Histogram(edges, [_shares(x, edges) for x in values], is_log)
    figures = [(name, text, theirs[name]) for name, text in ours.items()]
    return replace(bare, histogram=histogram, figures=figures, notes=notes)


def shareable_chart(
    column: Column, position: int, real: SequenceSet, generated: SequenceSet
) -> ColumnChart:
    """Its range is the column's stored one, and it shows only the bins that are shared."""
    if (plain := chart(column, position, real, generated)).histogram is None:
        return plain
    cells, samples = (column_cells(each, position, column) for each in (real, generated))
    samples = samples[np.isfinite(samples)]
    low, high = np.quantile(samples, (0.002, 0.998))
    margin = (high - low) / 2  # a stored end may be a long series' one spike
    ends = np.array([column.least, column.greatest]).clip(low - margin, high + margin)
    edges = _edges(*_range(ends), samples)
    assert real.owners is not None
    spans = equal_spans(np.zeros(len(real), np.intp), cells.shape[1])
    bins = np.where(np.isnan(cells), -1, edges[1:-1].searchsorted(cells, "right")).ravel()
    is_shared = Policy(spans._replace(owner=real.owners.numpy())).are_shared(bins, len(edges) - 1)
    ours, theirs = _shares(cells[np.isfinite(cells)], edges), _shares(samples, edges)
    shares = [np.where(is_shared, ours, np.nan), theirs]
    notes = []
    if not is_shared.all():
        notes.append("Hatched bins are withheld: too few real entities, or none, lie there.")
    if plain.notes:
        notes.append("The real figures leave out one or two values far from all others.")
    figures = [figure for figure in plain.figures if figure[0] != "median"]
    return replace(plain, histogram=Histogram(edges, shares), figures=figures, notes=notes)


def _without_strays(values: Array) -> Array:
    """Without the one or two distinct values, if any, that lie several ranges beyond all others."""
    distinct = np.unique(values)
    if len(distinct) < 20:
        return values
    low, high = distinct[[2, -3]]
    usual = values[np.abs(values - values.clip(low, high)) <= _STRAY * (high - low)]
    return usual if len(usual) >= 0.99 * len(values) else values


def _edges(low: float, high: float, values: Array) -> Array:
    """If the values keep to a grid, each bin holds as many of its points."""
    distinct, counts = np.unique(values[(low <= values) & (values <= high)], return_counts=True)
    gaps = np.diff(distinct)
    gaps = gaps[gaps > 1e-6 * (high - low)]
    if not len(gaps) or high - low > _MAX_GRID * np.median(gaps):
        return np.linspace(low, high, BINS + 1)
    step, usual = np.median(gaps), distinct[counts.argmax()]
    width = step * np.ceil((high - low + step) / step / BINS)
    first = usual - step * (np.round((usual - low) / step) + 0.5)
    return first + width * np.arange(np.ceil((high - first) / width + 1e-9) + 1)


def column_picture(
    charts: Sequence[ColumnChart], real: SequenceSet | None, generated: SequenceSet | None
) -> Picture:
    """Histograms, and of the sides that are given some sequences and their autocorrelations.

    The name of each panel begins with its column's position.
    """
    batches = [side.batch() if side else None for side in (real, generated)]
    with drawing("This picture shows real data" if real else "") as panels:
        for each in charts:
            column, position, title = each.column, each.position, printable(each.column.name)
            if each.histogram is not None:
                _add_histogram(panels, each, each.histogram)
            if generated is None or column.static:
                continue
            lines = [lines_of(batch, position, column) for batch in batches]
            whose = "real and generated" if real else "generated"
            add_lines(panels, column, lines, title, f"{position} Some {whose} sequences")
            if real and not column.levels:
                _add_autocorrelations(panels, each, (real, generated))
        return panels.picture()


def _add_histogram(panels: Panels, chart: ColumnChart, histogram: Histogram) -> None:
    labels = "value; an end bin has all beyond", f"share of {chart.counted}"
    edges = histogram.edges
    axes = panels.add(printable(chart.column.name), *labels, f"{chart.position} Distributions")
    for shares, (side, colour) in zip(histogram.shares, COLOURS.items(), strict=True):
        axes.stairs(np.nan_to_num(shares), edges, fill=True, color=colour, alpha=0.45, label=side)
    withheld = np.isnan(histogram.shares[0]) * np.nanmax(histogram.shares)
    axes.stairs(withheld, edges, fill=True, facecolor="none", edgecolor="0.75", hatch="///", lw=0)
    axes.set_xlim(edges[[0, -1]])
    label_values(axes.xaxis, chart.column)
    if histogram.is_logarithmic:
        axes.set_xscale("function", functions=(np.log1p, np.expm1))
        ticks = edges[[3, BINS // 2, -4]]
        axes.set_xticks(ticks, [value_text(chart.column, tick) for tick in ticks])


def _add_autocorrelations(panels: Panels, chart: ColumnChart, sides: Sequence[SequenceSet]) -> None:
    column, labels = chart.column, ("lag, in steps", "autocorrelation")
    axes = panels.add(printable(column.name), *labels, f"{chart.position} Autocorrelations")
    standardise = Standardiser([Column("", mean=column.mean, deviation=column.deviation)])
    for side, (name, colour) in zip(sides, COLOURS.items(), strict=True):
        alone = standardise(SequenceSet(side.x[..., chart.position, None], None, side.lengths))
        found = moments.autocorrelations(alone, min(moments.MAX_LAGS, int(side.lengths.max()) - 1))
        axes.plot(range(1, len(found) + 1), found[:, 0], ".-", color=colour, label=name)
    axes.locator_params(axis="x", integer=True)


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


def _moments(column: Column, values: Array) -> dict[str, str]:
    return {
        "mean": value_text(column, values.mean()),
        "standard deviation": amount_text(column, values.std()),
        "median": value_text(column, float(np.median(values))),
    }


def _kind(column: Column) -> str:
    if column.is_timing:
        return {"gap": "time since the row before", "start": "time of the first row"}[column.kind]
    kind = "integer" if column.kind == "number" and column.decimals == 0 else column.kind
    if column.since:
        kind += f", as the time since the {'first row' if column.since == 'first' else 'row'}"
    return f"static {kind}" if column.static else kind


def _shares(values: Array, edges: Array) -> Array:
    return np.histogram(values.clip(edges[0], edges[-1]), edges)[0] / max(len(values), 1)


def _range(values: Array) -> tuple[float, float]:
    low, high = (float(values.min()), float(values.max())) if values.size else (0, 0)
    margin = 0 if high - low > 1e-12 * abs(high) else max(0.5, 1e-6 * abs(high))
    return low - margin, high + margin
