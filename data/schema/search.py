"""Finds the rules that hold in all of a matrix, and are unlikely to hold by chance."""

import hashlib
import math
from collections.abc import Iterator, Sequence

import numpy as np

from seqwgan.data.schema.column import Column
from seqwgan.data.schema.describing import MIN_EVIDENCE
from seqwgan.data.schema.relations.date_search import age_rules, stay_rules
from seqwgan.data.schema.relations.event_search import MAX_STEPS, event_rules
from seqwgan.data.schema.relations.formula_search import FormulaSearch
from seqwgan.data.schema.relations.level_search import LevelSearch
from seqwgan.data.schema.rules import CHANGE_RULES, Rule
from seqwgan.data.schema.timeline import Timeline
from seqwgan.data.spans import Floats, Indices, Rows

MAX_COMPARED = 256  # columns that are searched for an order, or for rules between levels
MAX_ORDERS = 500  # order rules; the loosest beyond these are not kept
_SCREENED_ROWS = 256


def find_rules(columns: Sequence[Column], values: Floats, rows: Rows) -> list[Rule]:
    """A copy of an earlier column gets the rule that says so, and none about order or change."""
    copies = list(_copies(columns, values, rows))
    copied = {rule.columns[1] for rule in copies}
    rules: list[Rule] = []
    for position, column in enumerate(columns):
        rules += _cell_rules(position, column)
        if position not in copied and not column.is_timing and not column.static:
            rules += _change_rules(position, columns, values[rows.index, position], rows)
    numbers = [f for f, column in enumerate(columns) if not column.is_category and f not in copied]
    counters = {rule.columns[0] for rule in rules if rule.kind == "counter"}
    return rules + copies + _orders(columns, numbers[:MAX_COMPARED], counters, values, rows)


def find_relations(
    columns: Sequence[Column],
    simple: list[Rule],
    values: Floats,
    rows: Rows,
    timeline: Timeline | None,
    *,
    is_whole: bool,
) -> list[Rule]:
    """Those that decide a column, given `find_rules`' own. `is_whole` is false for windows."""
    originals = {rule.columns[1]: rule.columns[0] for rule in simple if rule.kind == "identical"}
    usable = [
        f
        for f, c in enumerate(columns)
        if not (c.is_timing or c.withheld or c.kind == "marker" or f in originals)
    ][:MAX_COMPARED]
    stays = list(stay_rules(columns, values, rows))
    ages = list(age_rules(columns, usable, values, rows, timeline)) if timeline else []
    usable = [f for f in usable if all(f != rule.columns[0] for rule in ages)]
    settled = {originals.get(rule.columns[0], rule.columns[0]) for rule in stays}
    settled |= {rule.columns[1] for rule in ages}
    moved = {f for r in simple if r.kind in (*CHANGE_RULES, "order", "elapsed") for f in r.columns}

    levels = LevelSearch(columns, [f for f in usable if f not in settled], values, rows)
    lookups = levels.lookups(moved)
    decided = {rule.columns[1] for rule in lookups}
    roots = list(levels.flags(moved | decided))
    changing = [f for f in usable if not (columns[f].static or columns[f].blanks)]
    steps = [f for f in changing if 1 < len(columns[f].levels) <= MAX_STEPS and f not in decided]
    for f in steps:
        codes, count = values[rows.index, f].astype(np.intp), len(columns[f].levels)
        roots += event_rules(f, codes, count, rows, len(steps), is_whole=is_whole)
    between = roots + levels.pairs(moved, decided, roots) + lookups
    between += levels.alternatives(moved, {f for rule in between for f in rule.columns})

    settled |= {f for r in between for f in r.columns[: 1 if r.kind == "present" else None]}
    settled |= {rule.columns[0] for rule in simple if rule.kind == "counter"}
    settled |= {f for f, column in enumerate(columns) if column.known}
    numbers = [f for f in usable if not (columns[f].is_category or columns[f].is_flag)]
    formulas = FormulaSearch(columns, numbers, values, rows).find(
        settled, simple + between, is_whole=is_whole
    )
    return between + formulas + ages + stays


def _cell_rules(position: int, column: Column) -> Iterator[Rule]:
    if column.is_timing:
        return
    if column.static:
        yield Rule("static", [position])
    if column.decimals is not None:
        yield Rule("decimals" if column.decimals else "whole", [position], float(column.decimals))
    if column.discrete:
        yield Rule("values", [position])
    if column.low is not None:
        yield Rule("positive" if column.positive else "min", [position], column.low)
    if column.high is not None:
        yield Rule("max", [position], column.high)


def _change_rules(
    position: int, columns: Sequence[Column], cells: Floats, rows: Rows
) -> Iterator[Rule]:
    column, (_, changes) = columns[position], rows.changes(cells)
    if len(changes) < MIN_EVIDENCE:
        return
    rises, falls = int((changes > 0).sum()), int((changes < 0).sum())
    if not rises and not falls:
        yield Rule("fixed", [position])
    elif not column.is_category and not (rises and falls):
        step = float(changes[0] if column.decimals is None else changes[0].round(column.decimals))
        if not column.blanks and (np.abs(changes - step) <= 1e-9 * abs(step)).all():
            yield Rule("counter", [position], step)
        elif rises + falls >= math.log2(1000 * len(columns)):  # as many heads in a row
            yield Rule("never_falls" if rises else "never_rises", [position])


def _copies(columns: Sequence[Column], values: Floats, rows: Rows) -> Iterator[Rule]:
    seen: dict[tuple[bytes, tuple[str, ...]], int] = {}
    for position, column in enumerate(columns):
        cells = values[rows.index, position] + 0.0
        given = cells[~np.isnan(cells) & ((rows.step == 0) | (not column.static))]
        if column.is_timing or len(given) < MIN_EVIDENCE or given.min() == given.max():
            continue
        digest = hashlib.sha256(np.where(np.isnan(cells), np.inf, cells).data).digest()
        first = seen.setdefault((digest, tuple(column.levels)), position)
        if first != position:
            yield Rule("identical", [first, position])


def _orders(
    columns: Sequence[Column], numbers: list[int], counters: set[int], values: Floats, rows: Rows
) -> list[Rule]:
    """They form no cycle, and the projection can keep them together with every other rule."""

    def cells_of(position: int) -> Floats:
        cells = values[rows.index, position]
        return rows.elapsed(cells) if columns[position].kind == "gap" else cells

    rules: list[Rule] = []
    reaches = np.eye(max(numbers, default=0) + 1, dtype=np.bool_)
    threshold = math.log(100 * max(len(numbers), 1) ** 2)
    for a, b in _candidates(columns, numbers, values, rows):
        if len(rules) == MAX_ORDERS:
            break
        if reaches[b, a]:
            continue
        lower, upper = cells_of(a), cells_of(b)
        if columns[a].static or columns[b].static:  # then only a sequence's extreme can break it
            lower = np.fmax.reduceat(lower, rows.starts)[rows.span]
            upper = np.fmin.reduceat(upper, rows.starts)[rows.span]
        if _expected_breaks(lower, upper, rows) > threshold:
            reaches[reaches[:, a]] |= reaches[b]
            rules.append(Rule("elapsed" if columns[a].kind == "gap" else "order", [a, b]))

    def can_be_kept(a: int, b: int) -> bool:
        """A clock or a counter runs on without limit, so nothing above it may have one."""
        runs_on = a in counters or columns[a].kind == "gap"
        above = np.flatnonzero(reaches[b]).tolist()
        return not runs_on or all(columns[c].high is None for c in above)

    return sorted((rule for rule in rules if can_be_kept(*rule.columns)), key=lambda r: r.columns)


def _candidates(
    columns: Sequence[Column], numbers: list[int], values: Floats, rows: Rows
) -> list[list[int]]:
    """The pairs whose ranges overlap and that are in order on some rows, the closest first."""
    chosen: Indices = np.unique(np.linspace(0, len(rows.index) - 1, _SCREENED_ROWS).astype(np.intp))
    some, least, most = np.empty((len(numbers), len(chosen))), [], []
    for row, position in enumerate(numbers):
        cells = values[rows.index, position]
        cells = rows.elapsed(cells) if columns[position].kind == "gap" else cells
        some[row] = cells[chosen]
        least.append(np.fmin.reduce(cells))
        most.append(np.fmax.reduce(cells))
    found = []
    for row, a in enumerate(numbers):
        fits = ~(some[row] > some).any(1) & (most[row] > np.array(least))
        for other in np.flatnonzero(fits):
            if other != row and columns[numbers[other]].kind != "gap":
                found.append((float(np.nansum(some[other] - some[row])), a, numbers[other]))
    return [[a, b] for _, a, b in sorted(found)]


def _expected_breaks(a: Floats, b: Floats, rows: Rows) -> float:
    """How many independent rows would have a > b if the two were unrelated; 0 if any row has.

    Rows of one sequence are not independent: two slow series may stay apart for long by chance.
    The autocorrelation of their distance says how many rows count as one.
    """
    both = ~np.isnan(a) & ~np.isnan(b)
    if (a > b).any() or both.sum() < MIN_EVIDENCE:
        return 0.0
    chance = np.searchsorted(np.sort(b[both]), np.sort(a[both])).mean() / both.sum()
    distance = (b - a) / (float(np.nanmax(b - a)) or 1.0)
    _, changes = rows.changes(distance)
    count, variance = float(both.sum()), float(np.nanvar(distance))
    if len(changes) and variance > 1e-12:
        correlation = max(1 - float(np.mean(changes**2)) / (2 * variance), 0.0)
        count *= (1 - correlation) / (1 + correlation)
    return float(chance * max(count, np.count_nonzero(np.bincount(rows.span[both]))))
