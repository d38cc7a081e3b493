"""One column stays below another, the time below an end, or a stay below the gap that follows."""

import dataclasses
import functools
import graphlib
import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from seqwgan.data.rules.group import TOLERANCE, Draft, RuleGroup
from seqwgan.data.rules.groups.bounds import rounded_up
from seqwgan.data.rules.groups.changes import Changes
from seqwgan.data.rules.groups.copies import Copies
from seqwgan.data.rules.search import MAX_COMPARED, MIN_EVIDENCE, Search
from seqwgan.data.schema import Rule
from seqwgan.data.spans import Floats, Indices, Mask, Rows

MAX_ORDERS = 500  # the loosest beyond these are not kept
_SCREENED_ROWS = 256


class Orders(RuleGroup):
    """They form no cycle. Each rule names its lower column first."""

    texts = {
        "order": "{a} is at most {b}",
        "elapsed": "the time since the first row is at most {b}",
        "before_next": "{a} is no later than the time of the next row",  # its value is the units'
    }
    search_rank, projection_rank = 30, 70

    @classmethod
    def find(cls, search: Search) -> Iterator[Rule]:
        originals = Copies(search.schema).originals
        for rule in _orders(search):
            search.moved |= set(rule.columns)
            yield rule
        for rule in _stays(search):
            search.pinned.add(originals.get(rule.columns[0], rule.columns[0]))
            yield rule

    @functools.cached_property
    def pairs(self) -> list[list[int]]:
        return [rule.columns for rule in self.rules if rule.kind == "order"]

    @functools.cached_property
    def ends(self) -> list[int]:
        """The columns that the time since the first row never passes."""
        return [rule.columns[1] for rule in self.rules if rule.kind == "elapsed"]

    @functools.cached_property
    def comparisons(self) -> list[Rule]:
        """The rules of both `pairs` and `ends`."""
        return [rule for rule in self.rules if rule.kind != "before_next"]

    def broken(self, rule: Rule, cells: list[Floats], rows: Rows) -> Mask:
        a, b = cells
        if rule.kind == "before_next":
            return (rows.step > 0) & (np.roll(a, 1) * rule.value * (1 - TOLERANCE) > b)
        return (rows.elapsed(a) * (1 - TOLERANCE) if rule.kind == "elapsed" else a) > b

    def solved(
        self, rule: Rule, place: int, cells: list[Floats], is_open: Mask, rows: Rows
    ) -> Floats | None:
        if rule.kind != "order":
            return None
        sign, other = 1 if place else -1, torch.from_numpy(cells[1 - place])
        return sign * rounded_up(self.columns[rule.columns[place]], sign * other, sign).numpy()

    def project(self, draft: Draft) -> None:
        parts = draft.parts
        self._put_in_order(draft)
        if (least := self.least_gaps(parts)) is not None and (gap := self.schema.gap) is not None:
            later = torch.where(parts[gap][:, 1:] < least[:, :-1], least[:, :-1], parts[gap][:, 1:])
            parts[gap] = torch.cat((parts[gap][:, :1], later), 1)
            self._put_in_order(draft)  # for what must lie beyond the last row

    def least_gaps(self, parts: Sequence[Tensor]) -> Tensor | None:
        """(B, T): the time that must pass after each row, if stays do not overlap."""
        least, originals = None, Copies(self.schema).originals
        for rule in (rule for rule in self.rules if rule.kind == "before_next"):
            position, gap = rule.columns
            stay = parts[originals.get(position, position)]
            stay = torch.where(stay.isnan(), 0.0, stay) * stay.new_tensor(rule.value)
            stay = rounded_up(dataclasses.replace(self.columns[gap], discrete=False), stay, 1)
            least = stay if least is None else torch.maximum(least, stay)
        return least

    def _put_in_order(self, draft: Draft) -> None:
        """Lowers what is too high for the columns above it, then raises those columns.

        What lies below a computed column is left to the formulas.
        """
        pairs = [r.columns for r in self.comparisons if r.columns[1] not in draft.computed]
        graph, parts = graphlib.TopologicalSorter[int](), draft.parts
        for low, high in pairs:
            graph.add(high, low)
        ascending = [f for f in graph.static_order() if f != self.schema.gap]
        held = {high for _, high in pairs} | self._changes.fixed
        held |= {*self._changes.counters, *self._changes.directions}
        ceilings: dict[int, Tensor] = {}  # the greatest values that a column could be raised to
        for position in reversed(ascending):
            cells, column = parts[position], self.columns[position]
            above = [high for low, high in pairs if low == position]
            limits = [ceilings[other] for other in above if other in ceilings]
            if column.high is not None:
                limits.append(torch.full_like(cells, column.high))
            if limits:
                highest = torch.where(cells.isnan(), cells, math.inf)
                ceilings[position] = self.within(position, highest, limits, -1)
                limits = [ceilings[position]]
            if position not in held:  # a day's low gives way, rather than its open and close
                limits += [parts[other] for other in above]
            if limits:
                parts[position] = self.within(position, cells, limits, -1)
        for position in ascending:
            below = [low for low, high in pairs if high == position]
            limits = [since_first(parts[f]) if f == self.schema.gap else parts[f] for f in below]
            if (column := self.columns[position]).low is not None:
                limits.append(torch.full_like(parts[position], column.lowest))
            if limits:
                parts[position] = self.within(position, parts[position], limits, 1)

    def within(self, position: int, cells: Tensor, limits: list[Tensor], sign: int) -> Tensor:
        """The nearest valid (B, T) values at or above all `limits`; with a `sign` of -1, below.

        The work is done on values times the sign, so that it only ever has to raise them.
        """
        column, is_blank, x = self.columns[position], cells.isnan(), sign * cells
        for limit in limits:
            x = torch.where(sign * limit > x, rounded_up(column, sign * limit, sign), x)
        x = self._changes.raised(position, torch.where(is_blank, -math.inf, x), sign)
        return torch.where(is_blank, cells, sign * x + 0.0)

    @functools.cached_property
    def _changes(self) -> Changes:
        return Changes(self.schema)


def since_first(changes: Tensor) -> Tensor:
    return changes.cumsum(1) - changes[:, :1]


def _stays(search: Search) -> Iterator[Rule]:
    gap, columns, rows = search.schema.gap, search.columns, search.rows
    if gap is None or not (tick := columns[gap].tick_in_days):
        return
    gaps = np.sort(search.cells(gap)[rows.step > 0])
    for position, column in enumerate(columns):
        is_stay = (column.since == "row" or column.kind == "duration") and column.tick_in_days
        if not is_stay or column.withheld or column.static:
            continue
        rule = Rule("before_next", [position, gap], column.tick_in_days / tick)
        cells = [search.cells(f) for f in rule.columns]
        stays = rule.value * np.roll(cells[0], 1)[rows.step > 0]
        expected = gaps.searchsorted(stays[~np.isnan(stays)]).sum() / max(len(gaps), 1)
        is_sure = expected >= math.log(100 * len(columns))
        if is_sure and not Orders(search.schema).broken(rule, cells, rows).any():
            yield rule


def _orders(search: Search) -> list[Rule]:
    """Only those that the projection can keep together with every other rule."""
    columns, rows, gap = search.columns, search.rows, search.schema.gap
    copies, counters = Copies(search.schema).originals, Changes(search.schema).counters
    numbers = [f for f, column in enumerate(columns) if not column.is_category and f not in copies]
    cells = {f: search.cells(f) for f in numbers[:MAX_COMPARED]}
    if gap in cells:
        cells[gap] = rows.elapsed(cells[gap])
    pairs: list[list[int]] = []
    reaches = np.eye(max(cells, default=0) + 1, dtype=np.bool_)
    threshold = math.log(100 * max(len(cells), 1) ** 2)
    for a, b in _candidates(cells, search.screened[:_SCREENED_ROWS]):
        if len(pairs) == MAX_ORDERS:
            break
        if b == gap or reaches[b, a]:
            continue
        lower, upper = cells[a], cells[b]
        if columns[a].static or columns[b].static:  # then only a sequence's extreme can break it
            lower = np.fmax.reduceat(lower, rows.starts)[rows.span]
            upper = np.fmin.reduceat(upper, rows.starts)[rows.span]
        if _expected_breaks(lower, upper, rows) > threshold:
            reaches[reaches[:, a]] |= reaches[b]
            pairs.append([a, b])

    def can_be_kept(a: int, b: int) -> bool:
        """A clock or a counter runs on without limit, so nothing above it may have one."""
        above = np.flatnonzero(reaches[b]).tolist()
        return not (a in counters or a == gap) or all(columns[c].high is None for c in above)

    kept = sorted(pair for pair in pairs if can_be_kept(*pair))
    return [Rule("elapsed" if pair[0] == gap else "order", pair) for pair in kept]


def _candidates(cells: dict[int, Floats], chosen: Indices) -> list[tuple[int, int]]:
    """The pairs whose ranges overlap and that are in order on some rows, the closest first."""
    some, positions = np.array([x[chosen] for x in cells.values()]), list(cells)
    least, found = np.array([np.fmin.reduce(x) for x in cells.values()]), []
    for row, a in enumerate(positions):
        fits = ~(some[row] > some).any(1) & (np.fmax.reduce(cells[a]) > least)
        for other in np.flatnonzero(fits & (np.array(positions) != a)):
            found.append((float(np.nansum(some[other] - some[row])), a, positions[other]))
    return [(a, b) for _, a, b in sorted(found)]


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
