"""Chooses, from the training rows, the codec of each column."""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from seqwgan.data.schema import Column, Schema, describe
from seqwgan.data.sharing import MIN_ROWS, are_shared
from seqwgan.data.spans import Floats, Rows, Spans
from seqwgan.models.autoregressive.codec import Codec, drawing_order
from seqwgan.models.autoregressive.leads import find_ends, with_leads, with_starts
from seqwgan.models.autoregressive.limits import limits_of, trimmed_range
from seqwgan.models.autoregressive.rare_steps import rare_steps

MAX_LATTICE = 1024  # values
MAX_ORDERS = 4  # earlier columns that bound a column, on each side
MAX_MEASURED_ROWS = 200_000
_MIN_LATTICE_SHARE = 0.9
_MIN_RESTING_SHARE = 1e-3
_COARSE = 0.05  # a precision matters once it is this share of a typical change
_LINEAR_WIDTH = 1e3  # standard deviations, within which asinh is a straight line
_TAIL_WIDTH = 3  # typical deviations, beyond which a heavy tail is pulled in
_MIN_TAIL_GAIN = 0.1  # in nats for each change
_MIN_RAMP_SHARE, _MIN_RAMP_ROWS = 0.25, 20
_SPIKE = 30  # typical deviations


class _Cells(NamedTuple):
    given: Floats  # the values that are not blank
    before: Floats  # the two sides of every change
    after: Floats


def fit_codecs(
    values: Floats, spans: Spans, schema: Schema, window: int | None = None
) -> list[Codec]:
    """From the matrix in the data's units, and its training series, not yet cut into windows."""
    rows, ends = Rows(spans), [] if window else find_ends(values, Rows(spans), schema)
    counters = {r.columns[0]: r.value for r in schema.rules if r.kind == "counter"}
    starts = {f: step for f, step in counters.items() if not (window or schema.columns[f].known)}
    values = with_starts(with_leads(values, rows, schema, ends), rows, starts)
    columns = list(schema.columns)
    for f in (*ends, *starts):
        columns[f] = describe(Column(columns[f].name), values[rows.index, f], rows)
    rules = [rule for rule in schema.rules if not set(rule.columns) & {*ends, *starts}]
    schema = dataclasses.replace(schema, columns=columns, rules=rules)
    cells = [_cells(values[rows.index, f], rows) for f in range(len(columns))]
    if any(column.known and not (column.is_category or column.is_flag) for column in columns):
        # Levels are drawn before numbers, so a count could not follow a known number as levels.
        for f, column in enumerate(columns):
            if column.discrete and not (column.known and column.is_flag):
                columns[f] = dataclasses.replace(column, discrete=False, masses=[])
    codecs = [_warped(column, each) for column, each in zip(columns, cells, strict=True)]
    for end in (end for end in ends if not codecs[end].levels):
        # Other columns relate to the end itself, which is linear in the lead.
        width = _round(4 * _typical(cells[end].given) or 1)
        codecs[end] = _in_units(codecs[end], 0.0, width, cells[end].given)
    for f in (f for f in counters if not codecs[f].levels):  # on any other scale its steps differ
        middle, spread = (_round(float(measure(cells[f].given))) for measure in (np.mean, np.std))
        codecs[f] = _in_units(codecs[f], middle, _LINEAR_WIDTH * (spread or 1), cells[f].given)
    codecs = [
        dataclasses.replace(
            codec, known=columns[f].known, after_end=f in ends, counts_by=starts.get(f, 0.0)
        )
        for f, codec in enumerate(codecs)
    ]
    for f in (rule.columns[0] for rule in rules if rule.kind == "moves"):
        rare = rare_steps(values[rows.index, f], codecs[f].levels, rows, is_whole=not window)
        codecs[f] = dataclasses.replace(codecs[f], rare_steps=rare)
    place = np.argsort(drawing_order(codecs))
    orders = _tight_orders(values, rows, schema, codecs, cells)
    group = list(range(len(columns)))
    for pair in orders:  # columns that bound each other are compared in the same units
        kept, merged = sorted(group[f] for f in pair)
        group = [kept if each == merged else each for each in group]
    directions = {
        rule.columns[0]: 1 if rule.kind == "never_falls" else -1
        for rule in schema.rules
        if rule.kind in ("never_falls", "never_rises")
    }
    growing = {
        *directions,
        *(r.columns[0] for r in rules if r.kind in ("counter", "balance", "signed")),
    }
    for f, column in enumerate(columns):
        if column.period and not codecs[f].levels:
            codecs[f] = _angle(codecs[f], column, cells[f])
        elif not codecs[f].levels:
            units = {
                key: getattr(codecs[group[f]], key) for key in ("center", "width", "mean", "scale")
            }
            codec = dataclasses.replace(
                codecs[f],
                **units,
                direction=directions.get(f, 0),
                at_least=[low for low, high in orders if high == f and place[low] < place[f]][
                    -MAX_ORDERS:
                ],
                at_most=[high for low, high in orders if low == f and place[high] < place[f]][
                    -MAX_ORDERS:
                ],
            )
            codec, own = _described(codec, column, cells[f]), values[rows.index, f]
            codec = _with_lattice(codec, own, rows)
            codecs[f] = dataclasses.replace(
                codec,
                limits=[] if f in growing else limits_of(codec, own, rows),
                has_ramps=_has_ramps(codec.encoded(own), codec.step, rows),
            )
    return codecs


def spike_notes(values: Floats, names: Sequence[str], codecs: Sequence[Codec]) -> list[str]:
    notes = []
    for name, codec, cells in zip(names, codecs, values.T, strict=False):
        given = cells[~np.isnan(cells)]
        if codec.levels or codec.masses or not len(given):
            continue
        distance = np.abs(given - np.median(given))
        count = int((distance > _SPIKE * _typical(distance[distance > 0])).sum())
        if 0 < count <= 0.02 * len(given):
            notes.append(
                f"{name} has {count:,} extreme value(s), far from all the rest. They are learned "
                "as rare spikes. If they are codes or faults, list them in data.missing_values."
            )
    return notes


def _cells(cells: Floats, rows: Rows) -> _Cells:
    later, changes = rows.changes(cells)
    given, after = cells[~np.isnan(cells)], cells[later[changes != 0]]
    before = after - changes[changes != 0]
    if not len(after):  # a static column changes from one entity to the next
        is_new = given[1:] != given[:-1]
        before, after = given[:-1][is_new], given[1:][is_new]
    stride = 1 + len(after) // MAX_MEASURED_ROWS
    return _Cells(given, before[::stride], after[::stride])


def _typical(sizes: Floats) -> float:
    """A mean in which the largest twentieth has no more say than the rest."""
    if not len(sizes):
        return 1.0
    return float(np.minimum(sizes, np.quantile(sizes, 0.95, method="lower")).mean())


def _round(value: float) -> float:
    return float(f"{value:.2g}")


def _warped(column: Column, cells: _Cells) -> Codec:
    """Takes the linear, logarithmic or tail-taming scale under which changes are most alike."""
    if column.is_category or column.discrete:
        values = [] if column.is_category else column.masses
        levels = len(column.levels or values)
        return Codec(levels, values, static=column.static, has_blanks=column.blanks)
    codec = Codec(static=column.static, has_blanks=column.blanks)
    given, before, after = cells
    if not len(after):
        return dataclasses.replace(codec, center=float(given[0]) if len(given) else 0.0)
    middle = float(given.clip(*np.quantile(given, [0.25, 0.75])).mean())
    distance = np.abs(given - middle)
    deviation = _typical(distance[distance > 0])
    spread = deviation * float((distance / deviation).std() + 1)
    # Each is a centre, a width, and the gain in likelihood that it has to bring.
    choices = [
        (middle, _LINEAR_WIDTH * spread, 0.0),
        (middle, _TAIL_WIDTH * deviation, _MIN_TAIL_GAIN),
    ]
    if given.min() >= 0 and spread > middle / 100:  # else float32 could not resolve the logarithm
        size = _round(math.exp(np.log(given[given > 0]).mean()))
        choices.append((0.0, size * (1e-4 if given.min() > 0 else 0.25), 0.0))

    def likelihood(center: float, width: float, cost: float) -> float:
        changes = np.arcsinh((after - center) / width) - np.arcsinh((before - center) / width)
        slopes = -np.log(np.hypot(after - center, width))
        return float(slopes.mean() - np.log(np.abs(changes).mean() + 1e-300)) - cost

    center, width, _ = max(choices, key=lambda choice: likelihood(*choice))
    return _in_units(codec, center, width, given)


def _in_units(codec: Codec, center: float, width: float, given: Floats) -> Codec:
    warped = np.arcsinh((given - center) / width)
    mean, scale = float(warped.mean()), float(warped.std()) or 1.0
    return dataclasses.replace(codec, center=center, width=width, mean=mean, scale=scale)


def _angle(codec: Codec, column: Column, cells: _Cells) -> Codec:
    """A whole turn goes from -2 to 2."""
    period = column.period or 0.0
    turns = np.abs((cells.after - cells.before + period / 2) % period - period / 2)
    return dataclasses.replace(
        codec,
        center=period / 2,
        width=_LINEAR_WIDTH * period,
        mean=0.0,
        scale=1 / (4 * _LINEAR_WIDTH),
        precision=column.step or 0.0,
        step=4 * _typical(turns) / period,
        usual_range=[-3.0, 3.0],
        period=period,
    )


def _tight_orders(
    values: Floats, rows: Rows, schema: Schema, codecs: list[Codec], cells: list[_Cells]
) -> list[tuple[int, int]]:
    """Pairs of a lower and an upper column that come close. Looser ones are rarely crossed."""
    orders, some = [], rows.index[:: 1 + len(rows.index) // 10_000]
    steps = [_typical(np.abs(each.after - each.before)) for each in cells]
    for rule in schema.rules:
        if rule.kind not in ("order", "identical") or any(
            codecs[f].levels or schema.columns[f].period for f in rule.columns
        ):
            continue
        low, high = rule.columns
        gaps = values[some, high] - values[some, low]
        gaps = gaps[~np.isnan(gaps)]
        spreads = sorted(
            _typical(np.abs(cells[f].given - cells[f].given.mean())) for f in (low, high)
        )
        is_near = len(gaps) and np.quantile(gaps, 0.01) < 0.3 * min(steps[low], steps[high])
        if is_near and spreads[1] <= 3 * spreads[0]:
            orders += [(low, high), (high, low)] if rule.kind == "identical" else [(low, high)]
    return orders


def _described(codec: Codec, column: Column, cells: _Cells) -> Codec:
    """Adds the column's precision, bounds and point masses, in the codec's units."""
    if not len(cells.given):
        return codec
    low = None if column.positive and codec.center == 0 else column.low
    if column.positive and column.step:
        low = column.offset or column.step
    # A roll-out that is stopped at a bound gets a kink, which then spoils the rows after it. So
    # where real values rarely rest on the bound, it is left to the last projection.
    lower, upper = (
        float(codec.encoded([bound])[0])
        if bound is not None and (cells.given == bound).mean() >= _MIN_RESTING_SHARE
        else None
        for bound in (low, column.high)
    )
    exact = [value for value in (*column.masses, low, column.high) if value is not None]
    is_coarse = (column.step or 0) >= _COARSE * _typical(np.abs(cells.after - cells.before))
    least, greatest = codec.encoded(trimmed_range(cells.given))
    return dataclasses.replace(
        codec,
        precision=(column.step or 0.0) if is_coarse else 0.0,
        offset=column.offset,
        step=max(_typical(np.abs(codec.encoded(cells.after) - codec.encoded(cells.before))), 1e-6),
        lower=lower,
        upper=upper,
        usual_range=[math.floor(2 * least) / 2, math.ceil(2 * greatest) / 2],
        masses=codec.encoded(column.masses).tolist(),
        exact=[list(pair) for pair in zip(codec.encoded(exact).tolist(), exact, strict=True)],
    )


def _has_ramps(x: Floats, step: float, rows: Rows) -> bool:
    """Whether a change repeats the last one far more often than by chance, as if interpolated."""
    changes = rows.changes(x)[1]
    changes = changes[changes != 0]
    repeats, by_chance = (
        (np.abs(changes - np.roll(changes, lag)) < 1e-3 * step).sum()
        for lag in (1, len(changes) // 3)
    )
    return bool(repeats - by_chance >= max(_MIN_RAMP_SHARE * len(changes), _MIN_RAMP_ROWS))


def _with_lattice(codec: Codec, cells: Floats, rows: Rows) -> Codec:
    """Finds readings that keep to some set of values, such as whole knots written in km/h.

    Each value gets a cell as wide as it is common, so a smooth density can stand for all of them.
    Only values that many rows and entities share take part.
    """
    given = ~np.isnan(cells) & ((rows.step == 0) | (not codec.static))
    values, which, counts = np.unique(cells[given], return_inverse=True, return_counts=True)
    codes = np.full(len(cells), -1)
    codes[given] = which
    is_new = np.append(True, np.diff(which) != 0) if len(which) else which
    arrivals = np.bincount(which, is_new, len(values))
    is_common = (arrivals >= MIN_ROWS) & are_shared(codes, len(values), rows)
    is_lattice = counts[is_common].sum() >= _MIN_LATTICE_SHARE * counts.sum()
    if not (is_lattice and 3 <= is_common.sum() <= MAX_LATTICE):
        return codec
    points = codec.encoded(values)
    weights = np.where(np.isin(points, codec.masses), np.median(counts[is_common]), counts)
    lattice = points[is_common]
    # A rare value counts for the next common one above it, as it does in the likelihood.
    below = np.append(weights[points < lattice[0]].sum(), weights.cumsum()[is_common])
    width = max(codec.step / 2, float(np.median(np.diff(lattice))))
    line = np.linspace(lattice[0] - 6 * width, lattice[-1] + 6 * width, 2048)
    nearest = np.interp(points, line, np.arange(len(line))).round().astype(np.intp)
    kernel = torch.from_numpy((line[:, None] - line) / width * 1.7).sigmoid().numpy()
    smooth = kernel @ np.bincount(nearest, weights, len(line))
    borders = np.interp(below, smooth, line)
    return dataclasses.replace(codec, lattice=lattice.tolist(), borders=borders.tolist())
