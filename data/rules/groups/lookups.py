"""One column's level decides another's value, as a town does its country."""

import itertools
from collections.abc import Iterator

import numpy as np
import torch

from seqwgan.data.rules.codes import codes_of, generated_codes, lookup_table
from seqwgan.data.rules.group import TOLERANCE, Draft, RuleGroup
from seqwgan.data.rules.search import Search
from seqwgan.data.schema import Rule
from seqwgan.data.spans import Floats, Mask, Rows

_MIN_LEVELS_BESIDE_POOL = 4  # that must determine a value, if the pooled level does not
_MAX_MASK = 1 << 20  # pairs of levels; with more, it is left to the projection


class Lookups(RuleGroup):
    """A row of the table is a code of the first column, and the second's value unless blank."""

    texts = {"determines": "{a} determines {b}"}
    search_rank, projection_rank = 50, 40

    @classmethod
    def find(cls, search: Search) -> list[Rule]:
        found: dict[int, Rule] = {}
        parents, usable = set[int](), search.unpinned
        cells = np.nan_to_num(search.some[:, usable], nan=np.inf)
        for a in sorted(search.coded, key=lambda f: -search.coded[f].count):
            if a in search.moved or a in found:
                continue
            codes = search.coded[a].codes[search.screened]
            order = np.argsort(codes, kind="stable")
            order = order[~np.isin(codes[order], _exempt(search, a))]
            is_same = np.diff(codes[order]) == 0
            differs = (cells[order[1:][is_same]] != cells[order[:-1][is_same]]).any(0)
            for b in itertools.compress(usable, ~differs):
                is_open = b not in {a, *found, *parents} and not search.columns[b].known
                if is_open and (rule := _lookup(search, a, b)):
                    found[b] = rule
                    parents.add(a)
        search.settled |= {*found, *parents}
        return list(found.values())

    @property
    def computed(self) -> set[int]:
        return {rule.columns[1] for rule in self.rules}

    def coded(self, rule: Rule) -> list[int]:
        return rule.columns[:1]

    def broken(self, rule: Rule, cells: list[Floats], rows: Rows) -> Mask:
        first = self.columns[rule.columns[0]]
        wanted = lookup_table(rule, first)[codes_of(first, cells[0])]
        return (wanted != np.inf) & ~np.isclose(cells[1], wanted, TOLERANCE, 0, equal_nan=True)

    def masks(self) -> Iterator[tuple[int, int, Mask]]:
        for rule in self.rules:
            first, second = (self.columns[position] for position in rule.columns)
            if 0 < len(first.level_values) * len(second.level_values) <= _MAX_MASK:
                wanted = lookup_table(rule, first)[:, None]
                is_wanted = codes_of(second, wanted) == np.arange(len(second.level_values) + 1)
                yield rule.columns[0], rule.columns[1], is_wanted | (wanted == np.inf)

    def solved(
        self, rule: Rule, place: int, cells: list[Floats], is_open: Mask, rows: Rows
    ) -> Floats | None:
        first = self.columns[rule.columns[0]]
        return lookup_table(rule, first)[codes_of(first, cells[0])] if place else None

    def project(self, draft: Draft) -> None:
        for rule in self.rules:
            a, b = rule.columns
            table = torch.from_numpy(lookup_table(rule, self.columns[a]))
            found = table[generated_codes(self.columns[a], draft.parts[a])]
            draft.parts[b] = torch.where(found == np.inf, draft.parts[b], found)


def _exempt(search: Search, position: int) -> list[int]:
    """The codes that may stand for several things: a blank, and the pool of rare levels."""
    column, count = search.columns[position], search.coded[position].count
    has_pool = column.is_category and count - 2 >= _MIN_LEVELS_BESIDE_POOL
    return [count - 1, *[column.pooled] * has_pool]


def _lookup(search: Search, a: int, b: int) -> Rule | None:
    parent, cells = search.coded[a], np.nan_to_num(search.cells(b), nan=np.inf)
    if search.columns[b].static and not search.columns[a].static:
        return None
    table, codes = np.zeros(parent.count), parent.codes.astype(np.intp)
    table[codes] = cells
    is_mixed = np.bincount(codes, table[codes] != cells, parent.count) > 0
    if np.delete(is_mixed, _exempt(search, a)).any():
        return None
    kept = np.flatnonzero(~is_mixed & search.are_shared(codes, parent.count))
    shares = np.bincount(np.unique(table[kept], return_inverse=True)[1], parent.shares[kept])
    if shares.sum() < 0.5:
        return None
    trials = min(parent.runs[kept].sum(), search.rows.arrivals(cells).sum()) - len(kept)
    if trials * (1 - ((shares / shares.sum()) ** 2).sum()) < search.needed_for_a_pair:
        return None
    entries = [[float(k), *[float(table[k])] * bool(table[k] < np.inf)] for k in kept]
    return Rule("determines", [a, b], table=entries)
