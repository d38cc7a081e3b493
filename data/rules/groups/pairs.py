"""Pairs of levels that never occur, and blanks that follow a level."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from seqwgan.data.rules.codes import (
    Coded,
    are_listed,
    codes_of,
    generated_codes,
    lookup_table,
    nearest_best,
)
from seqwgan.data.rules.group import Draft, RuleGroup, joined
from seqwgan.data.rules.groups.bounds import usual_value
from seqwgan.data.rules.groups.flags import Flags
from seqwgan.data.rules.groups.lookups import Lookups
from seqwgan.data.rules.search import Search, needed_breaks
from seqwgan.data.schema import Rule
from seqwgan.data.spans import Floats, Mask, Rows

MAX_PAIRED_LEVELS = 64  # of a column that is searched for pairs that never occur
_MAX_COMBINATIONS = 4096  # of the sets of levels that a column's rules leave it


class Pairs(RuleGroup):
    """They form no cycle, and always leave the second column some level.

    A row of the table is a code of the first column, and then the second's code (never), or whether
    it has a value (present).
    """

    texts = {"never": "{a} and {b} are never {details}", "present": "{b} {details}"}
    search_rank, projection_rank = 80, 30
    of_blanks = ("present",)

    @classmethod
    def find(cls, search: Search) -> Iterator[Rule]:
        columns, coded, decided = search.columns, search.coded, Lookups(search.schema).computed
        flags = {f for rule in Flags(search.schema).rules for f in rule.columns}
        final = flags | search.processes
        named = [f for f in coded if columns[f].is_category or columns[f].is_flag]
        named = [f for f in named if f not in search.moved and f not in decided]
        named.sort(key=lambda f: (not columns[f].static, f not in final, columns[f].blanks))
        needed = needed_breaks(sum(coded[f].count for f in named) ** 2)
        others = [f for f in search.unpinned if f not in named and f not in decided]
        for b in (b for b in (*named, *others) if b not in flags):
            parents = named[: named.index(b)] if b in named else named
            is_free = not columns[b].static and b not in final  # a process can only follow statics
            parents = [a for a in parents if columns[a].static or is_free]
            found = _presence(search, parents, b)
            if b in named and coded[b].count <= MAX_PAIRED_LEVELS + 1:
                found += _exclusions(search, parents, b, needed)
            search.settled |= {f for rule in found for f in cls(search.schema).coded(rule)}
            yield from found

    def coded(self, rule: Rule) -> list[int]:
        return rule.columns if rule.kind == "never" else rule.columns[:1]

    @property
    def decided_blanks(self) -> set[int]:
        """The columns whose blanks another column decides in every row."""
        rules = [rule for rule in self.rules if rule.kind == "present"]
        levels = [len(column.level_values) for column in self.columns]
        return {rule.columns[1] for rule in rules if len(rule.table) >= levels[rule.columns[0]]}

    def broken(self, rule: Rule, cells: list[Floats], rows: Rows) -> Mask:
        first, second = (self.columns[position] for position in rule.columns)
        if rule.kind == "never":
            return are_listed(rule, codes_of(first, cells[0]), codes_of(second, cells[1]))
        return lookup_table(rule, first)[codes_of(first, cells[0])] == np.isnan(cells[1])

    def masks(self) -> Iterator[tuple[int, int, Mask]]:
        return ((rule.columns[0], rule.columns[1], self.allowed(rule)) for rule in self.rules)

    def allowed(self, rule: Rule) -> Mask:
        """(first column's codes, second's). Any other number has two: a value, and a blank."""
        first, second = (len(self.columns[position].level_values) for position in rule.columns)
        allowed = np.ones((first + 1, max(second, 1) + 1), np.bool_)
        for code, entry in np.array(rule.table, np.intp).reshape(-1, 2):
            if rule.kind == "never":
                allowed[code, entry] = False
            else:
                allowed[code, :-1], allowed[code, -1] = entry, not entry
        return allowed

    def allowed_levels(self, position: int, parts: list[Tensor]) -> list[Tensor]:
        """For each `never` rule of that column, (..., levels): 1 where it allows a level."""
        rules = self._of("never", position)
        tables = [torch.from_numpy(self.allowed(r)[:, :-1].astype(np.float32)) for r in rules]
        return [table[self._codes(rule, parts)] for rule, table in zip(rules, tables, strict=True)]

    def _of(self, kind: str, second: int) -> list[Rule]:
        return [rule for rule in self.rules if (rule.kind, rule.columns[1]) == (kind, second)]

    def solved(
        self, rule: Rule, place: int, cells: list[Floats], is_open: Mask, rows: Rows
    ) -> Floats | None:
        return np.full(len(is_open), np.nan) if place and rule.kind == "present" else None

    def project(self, draft: Draft) -> None:
        for position in dict.fromkeys(rule.columns[1] for rule in self.rules):
            column, cells = self.columns[position], draft.parts[position]
            for rule in self._of("present", position):
                table = torch.from_numpy(lookup_table(rule, self.columns[rule.columns[0]]))
                is_given, usual = table[self._codes(rule, draft.parts)], usual_value(column)
                cells = torch.where((is_given == 1) & cells.isnan(), cells.new_tensor(usual), cells)
                cells = torch.where(is_given == 0, np.nan, cells)
            allowed = [] if position in draft.final else self.allowed_levels(position, draft.parts)
            if allowed:
                codes = nearest_best(sum(allowed[1:], allowed[0]), generated_codes(column, cells))
                levels = cells.new_tensor(column.level_values)[codes]
                cells = torch.where(cells.isnan(), cells, levels)
            draft.parts[position] = cells

    def _codes(self, rule: Rule, parts: list[Tensor]) -> Tensor:
        return generated_codes(self.columns[rule.columns[0]], parts[rule.columns[0]])

    def details(self, rule: Rule) -> str:
        a, b = rule.columns
        if rule.kind == "never":
            pairs = [f"({self.level(a, x)}, {self.level(b, y)})" for x, y in rule.table]
            return joined(pairs, "or")
        cases = []
        for wanted, text in ((1, "has a value"), (0, "is blank")):
            if levels := [self.level(a, code) for code, given in rule.table if given == wanted]:
                cases.append(f"{text} if {self.columns[a].name} is {joined(levels, 'or')}")
        return ", and ".join(cases)


def _presence(search: Search, parents: list[int], b: int) -> list[Rule]:
    """At most one: that of the parent which decides the most rows."""
    if not search.columns[b].blanks or search.columns[b].markers:
        return []
    child, found = Coded(np.isnan(search.cells(b)).astype(np.intp), 2, search.rows), []
    for a in parents:
        parent, needed = search.coded[a], search.needed_for_a_pair
        expected = _expected(parent, child)
        is_empty = _never_together(parent, child, expected > 0)
        is_empty[-1] = False  # a blank is no level
        is_sure = is_empty & (expected >= needed + np.log(parent.count))
        # If every level decides it, the rare ones share the evidence of the rest.
        if is_empty[:-1].any(1).all() and expected[is_empty].sum() >= 2 * needed:
            is_sure = is_empty
        if is_sure.any():
            is_sure &= search.are_shared(parent.codes.astype(np.intp), parent.count)[:, None]
            rule = Rule("present", [a, b], table=np.argwhere(is_sure).astype(float).tolist())
            found.append((parent.shares[is_sure.any(1)].sum(), rule))
    return [max(found, key=lambda each: each[0])[1]] if any(s for s, _ in found) else []


def _exclusions(search: Search, parents: list[int], b: int, needed: float) -> Iterator[Rule]:
    child, rows = search.coded[b], search.rows
    left = np.ones((1, child.count - 1), np.bool_)  # each set of levels that it may be left with
    for a in parents:
        expected = _expected(parent := search.coded[a], child)
        if search.columns[a].static:  # each sequence that has a level is one piece of evidence
            has = np.zeros((len(rows.starts), child.count), np.bool_)
            has[rows.span, child.codes] = True
            expected = np.outer(parent.runs / len(rows.starts), has.sum(0))
        is_sure = expected >= needed
        is_sure[-1] = is_sure[:, -1] = False  # the blanks
        if not (is_empty := _never_together(parent, child, is_sure)).any():
            continue
        given = parent.codes[child.codes < child.count - 1]
        is_empty[np.bincount(given, minlength=parent.count) == 0] = False
        own = np.unique(~is_empty[:, :-1], axis=0)
        both = np.unique((left[:, None] & own).reshape(-1, left.shape[1]), axis=0)
        if is_empty.any() and both.any(1).all() and len(both) <= _MAX_COMBINATIONS:
            left = both
            yield Rule("never", [a, b], table=np.argwhere(is_empty).astype(float).tolist())


def _expected(a: Coded, b: Coded) -> Floats:
    """How often each pair of codes would come about if the two columns were unrelated."""
    return np.minimum(np.outer(a.runs, b.shares), np.outer(a.shares, b.runs))


def _never_together(a: Coded, b: Coded, candidates: Mask) -> Mask:
    is_empty = candidates.copy()
    for ours, theirs in zip(a.screens, b.screens, strict=True):
        if is_empty.any():
            is_empty[ours, theirs] = False
    return is_empty
