"""Validity: the data's rules that the samples break, and the patterns that they miss."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import stats

from seqwgan._evaluation.scores.features import MAX_LEVELS, Array, commonest
from seqwgan._evaluation.sets import SequenceSet
from seqwgan.data.rules import Bounds, rules_of
from seqwgan.data.schema import Column, Schema
from seqwgan.data.spans import Rows, Spans

SIGNIFICANCE = 0.002  # for all rules together, and for all patterns together
MIN_BLOCKS = 8
LARGE_MOVE, EXTREME_MOVE, EXTREME_VALUE = 0.9, 0.99, 0.01  # quantiles
# A difference matters if it exceeds both this amount and this factor.
TOLERANCES = {
    "zeros": (0.05, 1.15),
    "blanks": (0.05, 1.15),
    "level": (0.1, 1.2),
    "extreme_values": (0.005, 3.0),
    "extreme_moves": (0.005, 3.0),
    "clustering": (0.08, 1.4),
    "step": (0.0, 1.3),
    "roughness": (0.0, 1.15),
}
_MOVES_PER_TRIAL = 3


@dataclass(frozen=True)
class BrokenRule:
    rule: str  # in plain words
    kind: str
    columns: list[str]
    rows: int
    share: float  # of the generated rows
    significant: bool  # too many for the data to have had none by chance

    @property
    def is_fault(self) -> bool:
        return self.significant and self.kind != Bounds.HARMLESS


@dataclass(frozen=True)
class Pattern:
    column: str
    statistic: str  # a key of TOLERANCES
    level: str | None  # whose share it is, for a category
    real: float
    generated: float
    significant: bool


def broken_rules(schema: Schema, real: SequenceSet, generated: SequenceSet) -> list[BrokenRule]:
    """The rules that any sample breaks, the most often broken first."""
    (count, steps, width), lengths = generated.x.shape, generated.lengths.numpy()
    values, owners = generated.x.numpy().reshape(-1, width), np.arange(count)
    rows, found = Rows(Spans(owners * steps, lengths, np.zeros_like(owners), owners)), []
    separate, real_separate = generated.separate(), real.separate()
    for group, rule in (rules := rules_of(schema)):
        cells = [values[rows.index, position] for position in rule.columns]
        is_broken = group.broken(rule, cells, rows)
        if not is_broken.any():
            continue
        events = _events(rule.kind, is_broken, np.stack(cells, 1), rows)
        # If real and generated rows were alike, each event could have been in either.
        log_p = events * separate / count * math.log(separate / (separate + real_separate))
        text, names = group.text(rule), [schema.columns[f].name for f in rule.columns]
        broken, share = int(is_broken.sum()), float(is_broken.mean())
        is_significant = bool(log_p < math.log(SIGNIFICANCE / len(rules)))
        found.append(BrokenRule(text, rule.kind, names, broken, share, is_significant))
    return sorted(found, key=lambda each: -each.rows)


def _events(kind: str, is_broken: Array, cells: Array, rows: Rows) -> int:
    """How many separate breaks there are. A row that repeats a broken one is no new break."""
    if kind in Bounds.ENDS:  # a series may stay beyond a bound for many rows
        return len(np.unique(rows.span[is_broken]))
    repeats = np.isclose(cells, np.roll(cells, 1, 0), 0, 0, equal_nan=True).all(1)
    return int((is_broken & ~(repeats & np.roll(is_broken, 1) & (rows.step > 0))).sum())


def compare_patterns(
    columns: list[Column], real: SequenceSet, generated: SequenceSet
) -> list[Pattern]:
    """Each statistic is a ratio of two sums over sequences, with an error from their blocks."""
    sides = (real, generated)
    blocks, lives = [side.blocks() for side in sides], [side.live().numpy() for side in sides]
    freedom = min(len(np.unique(each[each >= 0])) for each in blocks) - 1
    shares = [side.separate() / len(side) for side in sides]
    tests = len(columns) * len(TOLERANCES)
    limit = stats.t.isf(SIGNIFICANCE / 2 / tests, freedom) if freedom + 1 >= MIN_BLOCKS else np.inf
    found = []
    for position, column in enumerate(columns):
        cells = [column_cells(side, position, column) for side in sides]
        sums = [
            _sums(column, each, live[:, : each.shape[1]], cells[0])
            for each, live in zip(cells, lives, strict=True)
        ]
        for (statistic, level, *ours), (_, _, *theirs) in zip(*sums, strict=True):
            (a, a_error), (b, b_error) = _ratio(ours, blocks[0]), _ratio(theirs, blocks[1])
            if not math.isfinite(a + b) or a == b == 0:
                continue
            error = max(math.hypot(a_error, b_error), 1e-12)
            amount, factor = TOLERANCES[statistic]
            if ours[0].dtype == np.bool_:
                # A side that happens to have few events shows too small an error of its own.
                trials = min(map(_trials, (statistic,) * 2, (ours[1], theirs[1]), shares))
                error = max(error, math.sqrt(max(a * (1 - a), b * (1 - b)) / trials))
            threshold = max(amount, limit * error)
            is_significant = abs(a - b) > threshold and max(a, b) > factor * min(a, b)
            found.append(Pattern(column.name, statistic, level, a, b, bool(is_significant)))
    return found


def column_cells(sequences: SequenceSet, position: int, column: Column) -> Array:
    """(N, T), with NaN for the padding and for the gap before a first row.

    A static column has one step, so that each sequence counts once.
    """
    cells = np.where(sequences.live(), sequences.x[..., position], np.nan)
    if column.kind == "gap":
        cells[:, 0] = np.nan
    return cells[:, :1] if column.static else cells


def _sums(
    column: Column, x: Array, live: Array, real: Array
) -> Iterator[tuple[str, str | None, Array, Array]]:
    """For each statistic, the terms (N, T) of its numerator and of its denominator."""
    present = ~np.isnan(x)
    if not column.is_timing:
        yield "blanks", None, live & ~present, live
    if column.is_category:
        for code in commonest(real, MAX_LEVELS):
            yield "level", column.levels[int(code)], x == code, present
        return
    yield "zeros", None, x == 0, present
    low, high = (_quantile(real, level) for level in (EXTREME_VALUE, 1 - EXTREME_VALUE))
    yield "extreme_values", None, (x < low) | (x > high), present
    if column.static:
        return
    moves, bends = np.abs(np.diff(x)), np.abs(np.diff(x, 2))
    is_move, is_bend = ~np.isnan(moves), ~np.isnan(bends)
    yield "step", None, np.nan_to_num(moves), is_move
    both_moves = np.where(is_bend, moves[:, 1:] + moves[:, :-1], 0)
    yield "roughness", None, np.nan_to_num(bends), both_moves
    margin = (column.step or 0) / 2  # on a grid, equal moves may differ by a float's rounding
    extreme = _quantile(np.abs(np.diff(real)), EXTREME_MOVE)
    yield "extreme_moves", None, moves > extreme + margin, is_move
    is_large = moves > _quantile(moves, LARGE_MOVE) + margin  # by this side's own scale
    follows = is_large[:, :-1] & is_move[:, 1:]
    yield "clustering", None, follows & is_large[:, 1:], follows


def _trials(statistic: str, counted: Array, separate_share: float) -> float:
    """A cautious number of independent trials. Values persist within a sequence more than moves."""
    trials = np.count_nonzero(counted.any(1))
    if statistic in ("extreme_moves", "clustering"):
        trials = max(trials, np.count_nonzero(counted) // _MOVES_PER_TRIAL)
    return trials * separate_share


def _quantile(x: Array, level: float) -> float:
    present = x[~np.isnan(x)]
    return float(np.quantile(present, level)) if present.size else math.nan


def _ratio(terms: list[Array], blocks: Array) -> tuple[float, float]:
    """The ratio of two sums, and its standard error when the blocks are independent."""
    top, bottom = (each.sum(1, dtype=np.float64) for each in terms)
    if not bottom.sum():
        return math.nan, math.nan
    ratio, inside = top.sum() / bottom.sum(), blocks >= 0
    residuals = np.bincount(blocks[inside], ((top - ratio * bottom) / bottom.sum())[inside])
    error = math.sqrt((residuals**2).sum() / max(inside.mean(), 1e-9) ** 2)
    return float(ratio), error
