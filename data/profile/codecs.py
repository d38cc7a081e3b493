"""Chooses, from the training rows, the codec of each column."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from seqwgan.data.profile.columns import describe, thinned, typical
from seqwgan.data.profile.limits import limits_of
from seqwgan.data.profile.policy import MIN_ROWS, Policy
from seqwgan.data.rules import Changes, Copies, Events, Formulas, Orders
from seqwgan.data.schema import Codec, Column, Schema
from seqwgan.data.schema.codec import as_learned, drawing_order
from seqwgan.data.spans import Floats, Indices, Rows

MAX_LATTICE = 1024  # values
MAX_ORDERS = 4  # earlier columns that bound a column, on each side
MAX_PAIRED_LEVELS = 256
_MIN_LATTICE_SHARE = 0.9
_MIN_RESTING_SHARE = 1e-3
_COARSE = 0.05  # a precision matters once it is this share of a typical change
_LINEAR_WIDTH = 1e3  # standard deviations, within which asinh is a straight line
_TAIL_WIDTH = 3  # typical deviations, beyond which a heavy tail is pulled in
_MIN_TAIL_GAIN = 0.1  # in nats for each change
_TAIL_ROWS = 1024  # on each side
_MIN_RAMP_SHARE, _MIN_RAMP_ROWS = 0.25, 20
_MAX_RARE_SHARE = 0.03  # of the steps of a process. If more are rare, they are a part of it.


class _Cells(NamedTuple):
    """A column in brief. Its arrays are thinned, but its ranges are those of all rows."""

    given: Floats  # the values that are not blank, sorted
    ends: Floats  # their range, without the two most extreme ones on each side
    changes: Floats
    before: Floats  # the two sides of the changes that are not 0
    after: Floats
    points: Floats  # `given` with its whole tails, since one spike may hold most of the variance
    weights: Indices  # the rows that each of those stands for

    @property
    def step(self) -> float:
        return typical(np.abs(self.after - self.before))


def fit_codecs(values: Floats, policy: Policy, schema: Schema, *, is_whole: bool) -> list[Codec]:
    """From the training rows. Samples are whole series, or else windows."""
    rows, counters = policy.rows, Changes(schema).counters
    ends = _ends(values, rows, schema) if is_whole else []
    starts = [f for f in counters if not schema.columns[f].known]
    values = as_learned(values, rows, schema, ends, starts * is_whole)
    columns = list(schema.columns)
    for f in (*ends, *starts):
        columns[f] = replace(describe(Column(columns[f].name), values[:, f], policy), static=True)
    if any(column.known and not (column.is_category or column.is_flag) for column in columns):
        # Levels are drawn before numbers, so a count could not follow a known number as levels.
        for f, column in enumerate(columns):
            if column.discrete and not (column.known and column.is_flag):
                columns[f] = replace(column, discrete=False, masses=[])
    rules = [rule for rule in schema.rules if not set(rule.columns) & {*ends, *starts}]
    schema = replace(schema, columns=columns, rules=rules)
    cells = [_cells(x, rows) for x in values.T]

    codecs = [_warped(column, each) for column, each in zip(columns, cells, strict=True)]
    for f in ends:  # other columns relate to the end itself, which is linear in what remains
        codecs[f] = _in_units(codecs[f], 0.0, _round(4 * typical(cells[f].given) or 1), cells[f])
        codecs[f] = replace(codecs[f], after_end=True)
    for f, step in counters.items():  # on any but a linear scale its steps differ
        middle, spread = (_round(float(measure(cells[f].given))) for measure in (np.mean, np.std))
        codecs[f] = _in_units(codecs[f], middle, _LINEAR_WIDTH * (spread or 1), cells[f])
        codecs[f] = replace(codecs[f], counts_by=step * (f in starts), is_windowed=not is_whole)
    for f in Events(schema).with_moves:
        rare = _rare_steps(values[:, f], codecs[f].levels, policy, is_whole=is_whole)
        codecs[f] = replace(codecs[f], rare_steps=rare)
        for other, codec in enumerate(codecs):
            if other != f and (pairs := _rare_pairs(columns, values, f, other, policy)):
                codecs[other] = replace(codec, rare_pairs=codec.rare_pairs | {str(f): pairs})
                codecs[f] = replace(codecs[f], leads=True)
    codecs, changes = _ordered(codecs, values, schema, cells), Changes(schema)
    growing = {*changes.directions, *changes.counters, *Formulas(schema).balances}
    for f, own in ((f, own) for f, own in enumerate(values.T) if not codecs[f].levels):
        if columns[f].period:
            codecs[f] = _angle(codecs[f], cells[f])
            continue
        codec = _with_lattice(_described(codecs[f], cells[f]), own, cells[f].given, policy)
        x, is_limited = codec.encoded(own), len(cells[f].after) and f not in growing
        codecs[f] = replace(
            codec,
            direction=changes.directions.get(f, 0),
            limits=limits_of(codec, own, x, cells[f].ends, policy) if is_limited else [],
            repeats=_repeats(cells[f].changes, columns[f].step) or bool(codec.column.step),
            has_ramps=_has_ramps(x, codec.step, rows),
        )
    return codecs


def _ends(values: Floats, rows: Rows, schema: Schema) -> list[int]:
    """The static columns that are above the elapsed time, and vary less once that is taken off."""
    ends = [f for f in Orders(schema).ends if schema.columns[f].static]
    left, first = as_learned(values, rows, schema, ends, ())[rows.starts], values[rows.starts]
    varies_less = [f for f in ends if np.nanstd(left[:, f]) < np.nanstd(first[:, f])]
    return [f for f in varies_less if not schema.columns[f].known]


def _rare_steps(
    cells: Floats, count: int, policy: Policy, *, is_whole: bool
) -> dict[str, list[list[float]]]:
    """The moves, starts and ends that too few entities take. They are no rule, but are never drawn.

    There is too little to learn them from, so a network would spread their share over all the moves
    that never happen. And a step that one entity took is that entity's.
    """
    codes, is_first, found = cells.astype(np.intp), policy.rows.step == 0, {}
    steps = [("moves", np.where(is_first, -1, np.roll(codes, 1) * count + codes), [count, count])]
    if is_whole:
        steps.append(("never_first", np.where(is_first, codes, -1), [count]))
        steps.append(("never_last", np.where(np.roll(is_first, -1), codes, -1), [count]))
    for kind, taken, shape in steps:
        is_rare = ~policy.may_draw(taken, math.prod(shape))
        if is_rare.any() and is_rare[taken[taken >= 0]].mean() <= _MAX_RARE_SHARE:
            found[kind] = np.argwhere(is_rare.reshape(shape)).astype(float).tolist()
    return found


def _rare_pairs(
    columns: list[Column], values: Floats, process: int, other: int, policy: Policy
) -> list[list[float]]:
    """Likewise, the pairs of a step and a level, such as a unit, where most pairs never occur."""
    sizes = [len(columns[f].levels) for f in (process, other)]
    is_given = ~np.isnan(values[:, other])
    if not 1 < sizes[1] <= MAX_PAIRED_LEVELS or columns[other].static:
        return []
    taken = np.where(is_given, values[:, process] * sizes[1] + values[:, other], -1).astype(np.intp)
    is_rare = ~policy.may_draw(taken, math.prod(sizes)).reshape(sizes)
    is_rare &= ~is_rare.all(1, keepdims=True)
    is_sparse = is_rare.mean() > 0.5 and is_rare.ravel()[taken[is_given]].mean() <= _MAX_RARE_SHARE
    return np.argwhere(is_rare).astype(float).tolist() if is_sparse else []


def _repeats(changes: Floats, step: float | None) -> bool:
    """Whether no change is clearly commoner than the few smallest ones."""
    sizes = np.abs(changes) / (step or 1)
    zeros, by_chance = (sizes == 0).sum(), ((sizes > 0) & (sizes < 5.5)).sum() / 10
    return step is None or bool(zeros > by_chance + 4 * by_chance**0.5)


def _cells(cells: Floats, rows: Rows) -> _Cells:
    later, changes = rows.changes(cells)
    given, moves = cells[~np.isnan(cells)], thinned(np.flatnonzero(changes != 0))
    after = cells[later[moves]]
    before = after - changes[moves]
    if not len(moves):  # a static column changes from one entity to the next
        moves = thinned(np.flatnonzero(given[1:] != given[:-1]))
        before, after = given[moves], given[moves + 1]
    given.sort()
    skipped = min(2, (len(given) - 1) // 2)
    ends = given[[skipped, -1 - skipped]] if len(given) else given
    is_kept = np.zeros(len(given), np.bool_)
    is_kept[thinned(np.arange(len(given)))] = is_kept[:_TAIL_ROWS] = is_kept[-_TAIL_ROWS:] = True
    weights = np.diff(np.flatnonzero(is_kept), append=len(given))
    return _Cells(thinned(given), ends, thinned(changes), before, after, given[is_kept], weights)


def _round(value: float) -> float:
    return float(f"{value:.2g}")


def _warped(column: Column, cells: _Cells) -> Codec:
    """Takes the linear, logarithmic or tail-taming scale under which changes are most alike."""
    codec, given, before, after = Codec(column), cells.given, cells.before, cells.after
    if codec.levels:
        return codec
    if not len(after):
        return replace(codec, center=float(given[0]) if len(given) else 0.0)
    middle = float(given.clip(*np.quantile(given, [0.25, 0.75])).mean())
    distance = np.abs(given - middle)
    deviation = typical(distance[distance > 0])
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
    return _in_units(codec, center, width, cells)


def _in_units(codec: Codec, center: float, width: float, cells: _Cells) -> Codec:
    warped, total = np.arcsinh((cells.points - center) / width), cells.weights.sum()
    mean = float((cells.weights * warped).sum() / total)
    scale = math.sqrt((cells.weights * (warped - mean) ** 2).sum() / total) or 1.0
    return replace(codec, center=center, width=width, mean=mean, scale=scale)


def _angle(codec: Codec, cells: _Cells) -> Codec:
    """A whole turn goes from -2 to 2."""
    period = codec.column.period or 0.0
    turns = np.abs((cells.after - cells.before + period / 2) % period - period / 2)
    column, width = replace(codec.column, low=None, high=None, offset=0.0), _LINEAR_WIDTH * period
    codec = replace(codec, center=period / 2, width=width, mean=0.0, scale=period / (4 * width))
    return replace(codec, column=column, step=4 * typical(turns) / period, usual_range=[-3.0, 3.0])


def _ordered(
    codecs: list[Codec], values: Floats, schema: Schema, cells: list[_Cells]
) -> list[Codec]:
    """Columns that come close to one above them bound each other, in the same units.

    Looser orders are rarely crossed, and are left to the projection.
    """
    copies = [[original, copy] for copy, original in Copies(schema).originals.items()]
    orders = []
    some, group = thinned(np.arange(len(values))), list(range(len(codecs)))
    for low, high in (*copies, *Orders(schema).pairs):
        if any(codecs[f].levels or codecs[f].column.period for f in (low, high)):
            continue
        gaps = values[some, high] - values[some, low]
        gaps = gaps[~np.isnan(gaps)]
        sides = cells[low].given, cells[high].given
        narrow, wide = sorted(typical(np.abs(x - x.mean())) for x in sides)
        step = min(cells[low].step, cells[high].step)
        if len(gaps) and np.quantile(gaps, 0.01) < 0.3 * step and wide <= 3 * narrow:
            orders += [(low, high), (high, low)] if [low, high] in copies else [(low, high)]
            kept, merged = sorted((group[low], group[high]))
            group = [kept if each == merged else each for each in group]
    place, units = np.argsort(drawing_order(codecs)), ("center", "width", "mean", "scale")
    return [
        replace(
            codec,
            **{key: getattr(codecs[group[f]], key) for key in units},
            at_least=[a for a, b in orders if b == f and place[a] < place[f]][-MAX_ORDERS:],
            at_most=[b for a, b in orders if a == f and place[b] < place[f]][-MAX_ORDERS:],
        )
        for f, codec in enumerate(codecs)
    ]


def _described(codec: Codec, cells: _Cells) -> Codec:
    """Adds the column's steps and range, and keeps the precision and the bounds that matter."""
    if not len(cells.given):
        return codec
    column = codec.column
    low = (column.offset or column.step) if column.positive else column.low
    # A roll-out that is stopped at a bound gets a kink, which then spoils the rows after it. So
    # where real values rarely rest on the bound, it is left to the last projection.
    low, high = (
        x if x is not None and (cells.given == x).mean() >= _MIN_RESTING_SHARE else None
        for x in (low, column.high)
    )
    is_coarse = (column.step or 0) >= _COARSE * cells.step
    least, greatest = codec.encoded(cells.ends)
    return replace(
        codec,
        column=replace(column, low=low, high=high, step=column.step if is_coarse else None),
        step=max(typical(np.abs(codec.encoded(cells.after) - codec.encoded(cells.before))), 1e-6),
        usual_range=[math.floor(2 * least) / 2, math.ceil(2 * greatest) / 2],
    )


def _has_ramps(x: Floats, step: float, rows: Rows) -> bool:
    """Whether a change repeats the last one far more often than by chance, as if interpolated."""
    changes = rows.changes(x)[1]
    changes = changes[changes != 0]
    at = thinned(np.arange(len(changes)))
    earlier = changes[at - np.array([[1], [len(changes) // 3]])]
    repeats, by_chance = (np.abs(changes[at] - earlier) < 1e-3 * step).sum(1)
    return bool(repeats - by_chance >= max(_MIN_RAMP_SHARE * len(at), _MIN_RAMP_ROWS))


def _with_lattice(codec: Codec, cells: Floats, some: Floats, policy: Policy) -> Codec:
    """Finds readings that keep to some set of values, such as whole knots written in km/h.

    Each value gets a cell as wide as it is common, so a smooth density can stand for all of them.
    Only values that many rows and entities share take part. `some` are thinned cells.
    """
    import pandas as pd  # noqa: PLC0415 (slow to import)

    commonest = np.sort(np.unique(some, return_counts=True)[1])[-MAX_LATTICE:]
    if commonest.sum() < len(some) / 2 and not codec.column.static:
        return codec
    given = ~np.isnan(cells) & ((policy.rows.step == 0) | (not codec.column.static))
    codes, values = pd.factorize(np.where(given, cells, np.nan), sort=True)
    counts = np.bincount(which := codes[given])
    arrivals = np.bincount(which, np.diff(which, prepend=-1) != 0, len(values))
    is_common = (arrivals >= MIN_ROWS) & policy.are_shared(codes, len(values))
    is_lattice = counts[is_common].sum() >= _MIN_LATTICE_SHARE * counts.sum()
    if not (is_lattice and 3 <= is_common.sum() <= MAX_LATTICE):
        return codec
    points = codec.encoded(values)
    weights = np.where(np.isin(values, codec.column.masses), np.median(counts[is_common]), counts)
    lattice = points[is_common]
    # A rare value counts for the next common one above it, as it does in the likelihood.
    below = np.append(weights[points < lattice[0]].sum(), weights.cumsum()[is_common])
    width = max(codec.step / 2, float(np.median(np.diff(lattice))))
    line = np.linspace(lattice[0] - 6 * width, lattice[-1] + 6 * width, 2048)
    nearest = np.interp(points, line, np.arange(len(line))).round().astype(np.intp)
    sigmoid = (1 + np.tanh(np.linspace(-1, 1, 2 * len(line) - 1) * np.ptp(line) / width * 0.85)) / 2
    smooth = np.convolve(np.bincount(nearest, weights, len(line)), sigmoid, "valid")
    borders = np.interp(below, smooth, line)
    return replace(codec, lattice=lattice.tolist(), borders=borders.tolist())
