"""Columns that a formula gives, to their own rounding: sums, products, rates and balances."""

import dataclasses
import graphlib
import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from seqwgan.data.rules.formula_search import Candidates, result_of
from seqwgan.data.rules.group import TOLERANCE, Draft, RuleGroup, held, joined, root
from seqwgan.data.rules.groups.alternatives import Alternatives
from seqwgan.data.rules.groups.bounds import Bounds, rounded, slacks_of
from seqwgan.data.rules.groups.changes import Changes
from seqwgan.data.rules.groups.flags import Flags
from seqwgan.data.rules.groups.lookups import Lookups
from seqwgan.data.rules.groups.orders import Orders, since_first
from seqwgan.data.rules.groups.pairs import Pairs
from seqwgan.data.rules.search import MIN_EVIDENCE, Search
from seqwgan.data.schema import Rule
from seqwgan.data.spans import Floats, Mask, Rows

_BALANCES, _PRODUCTS = ("balance", "signed"), ("product", "rate", "discounted")


class Formulas(RuleGroup):
    """They form no cycle. A rule gives its first column, and may be off by its value.

    A balance's table holds its floor, if it has one.
    """

    texts = dict.fromkeys(("sum", "change", *_PRODUCTS), "{a} = {details}")
    texts |= dict.fromkeys(_BALANCES, "{a} = the {a} before {details}")
    search_rank, projection_rank = 100, 90
    of_moves = (*_BALANCES, "change")

    @classmethod
    def find(cls, search: Search) -> list[Rule]:
        found: dict[int, Rule] = {}
        sources: dict[int, set[int]] = {}  # all that a column is computed from
        settled = search.settled | search.pinned
        settled |= {f for f, column in enumerate(search.columns) if column.known}

        def sources_of(rule: Rule) -> set[int]:
            return set(rule.columns[1:]).union(*(sources.get(f, ()) for f in rule.columns[1:]))

        for choices in Candidates(search):
            rules = [r for r in choices if r.columns[0] not in {*found, *settled, *sources_of(r)}]
            if len(rules) > 1:
                rules.sort(key=lambda r: cls(search.with_rules(*found.values(), r))._cost(r))
            checked = (cls(search.schema)._checked(r, search) for r in rules)
            if rule := next(filter(None, checked), None):
                target, used = rule.columns[0], sources_of(rule)
                found[target], sources[target] = _with_opening(rule, search), used
                for each in (each for each in sources.values() if target in each):
                    each.update(used)
        return list(found.values())

    def _checked(self, rule: Rule, search: Search) -> Rule | None:
        """With its rounding, if it holds in all rows, and would not with any column shuffled."""
        (column, *others), rows = (search.columns[f] for f in rule.columns), search.rows
        moves = rule.kind in (*_BALANCES, "change") or not all(c.static for c in others)
        if (column.static and moves) or (rule.kind in _BALANCES and column.blanks):
            return None
        cells = [search.cells(f) for f in rule.columns]
        lacks_terms = rule.kind == "sum" and (np.isnan(sum(cells[1:])) & ~np.isnan(cells[0])).any()
        tried = (
            dataclasses.replace(rule, value=slack, blank_is_zero=is_zero)
            for is_zero in ((True, False) if lacks_terms else (False,))
            for slack in slacks_of(column)
        )
        found = next((r for r in tried if not self.broken(r, cells, rows).any()), None)
        return found if found and self.is_sure(found, search) else None

    def _cost(self, rule: Rule) -> float:
        """What samples lose if a relation is solved for this rule's column.

        Point masses and blanks weigh most, then a natural bound, then orders with other columns.
        """
        target, floors = self.columns[rule.columns[0]], [column.lowest for column in self.columns]
        floor = self._floor(rule, floors, Orders(self.schema).pairs)
        loses_sign = floor == -math.inf < target.lowest and rule.kind != "balance"
        orders = sum(not set(lost.columns) <= set(rule.columns) for lost in self.overruled())
        cost = 10 * loses_sign + 12 * (bool(target.masses) + target.blanks) + 2 * orders
        return cost + 1.5 * (rule.kind == "change")  # a balance is the usual reading

    @property
    def computed(self) -> set[int]:
        return {rule.columns[0] for rule in self.rules}

    @property
    def balances(self) -> set[int]:
        return {rule.columns[0] for rule in self.rules if rule.kind in _BALANCES}

    def coded(self, rule: Rule) -> list[int]:
        return rule.columns[2:] if rule.kind == "signed" else []

    def overruled(self) -> Iterator[Rule]:
        """A computed column keeps a lower bound that its terms imply, and can bound others."""
        orders, changes = Orders(self.schema), Changes(self.schema)
        computed, floors = self._all_computed, [column.lowest for column in self.columns]
        ordered = [pair for pair in orders.pairs if not computed & set(pair)]
        for rule in _sorted(self.rules):
            column, floor = self.columns[f := rule.columns[0]], self._floor(rule, floors, ordered)
            floor = round(floor, column.decimals or 300) if floor > -math.inf else floor
            floors[f] = min(floor, column.lowest)
            yield from Bounds(self.schema).passed(f, down=floor < column.lowest, up=True)
        yield from (rule for rule in changes.rules if rule.columns[0] in computed)
        # Only a column that is free otherwise can give way to the computed one above it.
        held = computed | set(changes.counters) | {rule.columns[1] for rule in orders.comparisons}
        for group in (Lookups(self.schema), Flags(self.schema), Pairs(self.schema)):
            held |= {position for rule in group.rules for position in group.coded(rule)}
        held |= {position for rule in Alternatives(self.schema).rules for position in rule.columns}
        steps = list(self.rules)
        for rule in (rule for rule in orders.comparisons if computed & set(rule.columns)):
            a, b = rule.columns
            can_yield = a not in {*held, self.schema.gap} and floors[b] >= floors[a]
            if can_yield and _sorted([*steps, rule]):
                steps.append(rule)
            else:
                yield rule

    @property
    def _all_computed(self) -> set[int]:
        return self.computed | Lookups(self.schema).computed

    def _floor(self, rule: Rule, floors: list[float], ordered: list[list[int]]) -> float:
        """The least result that its terms allow. `ordered` are pairs of a lower and an upper."""
        terms = [
            min(floors[f], 0) if rule.blank_is_zero and self.columns[f].blanks else floors[f]
            for f in rule.columns[1:]
        ]
        if rule.kind == "sum" and rule.factors == [1, -1] and rule.columns[:0:-1] in ordered:
            return 0.0
        if rule.kind not in ("sum", *_PRODUCTS) or min(*rule.factors, *terms) < 0:
            return -math.inf
        if rule.kind == "discounted":
            terms[-1] = self.columns[rule.columns[-1]].highest
            return result_of(rule, terms) if terms[-1] * rule.factors[0] <= 1 else -math.inf
        return result_of(rule, terms)

    def broken(self, rule: Rule, cells: list[Floats], rows: Rows) -> Mask:
        target, *terms = cells
        size = np.abs(target)
        if rule.kind in _BALANCES or rule.blank_is_zero:
            terms = [np.nan_to_num(term) for term in terms]
        size = size + (size if rule.kind in _PRODUCTS else sum(map(np.abs, terms)))
        if rule.kind in _BALANCES:
            opening = np.nan if rule.opening is None else rule.opening
            target = target - np.where(rows.step > 0, np.roll(target, 1), opening)
        elif rule.kind == "change":
            terms = [np.where(rows.step > 0, terms[0] - np.roll(terms[0], 1), np.nan)]
        # A column with a fixed precision is not forgiven a whole last digit more for being large.
        slack = np.minimum(TOLERANCE * size, rule.value / 2 or np.inf)
        return np.abs(result_of(rule, terms) - target) > rule.value + slack

    def solved(
        self, rule: Rule, place: int, cells: list[Floats], is_open: Mask, rows: Rows
    ) -> Floats | None:
        if rule.kind in _BALANCES or rule.blank_is_zero:
            cells = [cells[0], *map(np.nan_to_num, cells[1:])]
        if rule.kind in _BALANCES and not place:
            total = result_of(rule, cells[1:]).cumsum()
            return held(cells[0] - total, is_open, rows) + total
        if rule.kind in self.of_moves:  # the balance, or what changes, is taken as it is
            k = int(rule.kind == "change")
            moves = np.where(rows.step > 0, np.diff(cells[k], prepend=0), np.nan)
            if place == k or rule.columns[place] in self.coded(rule):
                return None
            cells = [*cells[:k], moves, *cells[k + 1 :]]
        return root(lambda x: result_of(rule, x[1:]) - x[0], cells, place)

    @property
    def blank_means_zero(self) -> set[int]:
        rules = [rule for rule in self.rules if rule.blank_is_zero or rule.kind in _BALANCES]
        return {f for rule in rules for f in rule.columns[1:] if self.columns[f].blanks}

    def project(self, draft: Draft) -> None:
        """The formulas, and the orders below a computed column, each after all that it reads."""
        parts, orders = draft.parts, Orders(self.schema)
        below = [rule for rule in orders.comparisons if rule.columns[1] in self._all_computed]
        for rule in _sorted([*self.rules, *below]):
            position, *others = rule.columns
            if rule.kind in _BALANCES and rule.table and draft.history is not None:
                self._cut_to_the_floor(rule, draft)
            cells, terms = parts[position], [parts[f] for f in others]
            if rule.kind in self.texts:
                x = self._computed(rule, cells, terms, is_anchored=draft.history is not None)
                x = rounded(self.columns[position], x) + 0.0
                parts[position] = torch.where(cells.isnan() | x.isnan(), cells, x)
            else:
                parts[position] = orders.within(position, cells, terms, -1)

    def _cut_to_the_floor(self, rule: Rule, draft: Draft) -> None:
        """A balance cannot open higher after a history, so what would overdraw it is made less."""
        parts, (position, *others) = draft.parts, rule.columns
        x = self._computed(rule, parts[position], [parts[f] for f in others], is_anchored=True)
        lack = (x[:, :1].clamp(max=rule.table[0][0]) - x).clamp(min=0).cummax(1).values
        lack = lack.diff(dim=1, prepend=lack[:, :1])
        amounts = set(others) - set(self.coded(rule))
        for f in sorted(f for f in amounts - draft.computed if not self.columns[f].known):
            alone = [parts[g].nan_to_num(0) * (g == f or g not in amounts) for g in others]
            cut = lack.minimum((-result_of(rule, alone)).clamp(min=0))
            less = rounded(self.columns[f], parts[f] - parts[f].sign() * cut) + 0.0
            parts[f], lack = torch.where(cut > 0, less, parts[f]), lack - cut

    def _computed(
        self, rule: Rule, cells: Tensor, terms: list[Tensor], *, is_anchored: bool
    ) -> Tensor:
        """With `is_anchored`, the first row is real."""
        if rule.kind == "change":
            later = result_of(rule, [terms[0][:, 1:] - terms[0][:, :-1]])
            return torch.cat((cells[:, :1], later), 1)
        if rule.kind in _BALANCES or rule.blank_is_zero:
            terms = [torch.where(term.isnan(), 0.0, term) for term in terms]
        if rule.kind not in _BALANCES:
            return result_of(rule, terms)
        changes = rounded(self.columns[rule.columns[0]], result_of(rule, terms))
        first = cells if rule.opening is None or is_anchored else changes + rule.opening
        x = first[:, :1] + since_first(changes)
        if rule.table and not is_anchored:  # it opens high enough to stay above its floor
            lowest = torch.where(cells.isnan(), math.inf, x).amin(1, keepdim=True)
            x = x + (rule.table[0][0] - lowest).clamp(min=0)
        return x

    def details(self, rule: Rule) -> str:
        names, factor = [self.columns[f].name for f in rule.columns[1:]], rule.factors[0]
        if rule.kind in ("rate", "product"):
            return " x ".join([f"{factor:.9g}"] * (factor != 1) + names)
        if rule.kind == "discounted":
            return " x ".join([*names[:-1], f"(1 - {names[-1]}{' / 100' * (factor != 1)})"])
        if rule.kind == "change":
            return " - ".join([names[0], f"the {names[0]} before"][:: int(factor)])
        if rule.kind == "signed":
            down = [self.level(rule.columns[2], k) for k, x in enumerate(rule.factors) if x < 0]
            return f"- {names[0]} if {names[1]} is {joined(down, 'or')}, and else + {names[0]}"
        signed = (f"{'+' if k > 0 else '-'} {n}" for k, n in zip(rule.factors, names, strict=True))
        return " ".join(signed).removeprefix("+ " if rule.kind == "sum" else "")


def _with_opening(rule: Rule, search: Search) -> Rule:
    """A balance opens where all real ones do, or else high enough to stay above its floor."""
    if rule.kind not in _BALANCES:
        return rule
    column = search.columns[rule.columns[0]]
    cells, *terms = (np.nan_to_num(search.cells(f)) for f in rule.columns)
    changes = result_of(rule, terms)
    openings = (cells - changes)[search.rows.starts].round(column.decimals or 9)
    can_fall_through = column.lowest > -np.inf and changes.min() < 0
    is_common = search.is_whole and len(openings) >= MIN_EVIDENCE and not np.ptp(openings)
    if is_common and not can_fall_through:
        return dataclasses.replace(rule, opening=float(openings[0]) + 0.0)
    return dataclasses.replace(rule, table=[[column.lowest]] * (column.lowest > -np.inf))


def _sorted(steps: Sequence[Rule]) -> list[Rule]:
    """Each after those that give its other columns. Empty if they form a cycle."""
    graph = graphlib.TopologicalSorter[int]()
    for rule in steps:
        graph.add(*rule.columns)
    try:
        order = list(graph.static_order())
    except graphlib.CycleError:
        return []
    return sorted(steps, key=lambda rule: order.index(rule.columns[0]))
