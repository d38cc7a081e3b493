"""Two amounts, such as a credit and a debit, of which each row has exactly one."""

import math
from collections.abc import Iterator

import numpy as np
import torch

from seqwgan.data.rules.group import Draft, RuleGroup
from seqwgan.data.rules.groups.bounds import usual_value
from seqwgan.data.rules.groups.lookups import Lookups
from seqwgan.data.rules.groups.pairs import Pairs
from seqwgan.data.rules.search import Search
from seqwgan.data.schema import Rule
from seqwgan.data.spans import Floats, Mask, Rows


class Alternatives(RuleGroup):
    """The other amount is blank or, with `blank_is_zero`, 0."""

    texts = {"either": "each row has a value in exactly one of {names}"}
    search_rank, projection_rank = 90, 50
    of_blanks = ("either",)

    @classmethod
    def find(cls, search: Search) -> Iterator[Rule]:
        rules = *Lookups(search.schema).rules, *Pairs(search.schema).rules
        taken = {*search.coded, *(f for rule in rules for f in rule.columns)}
        seen: dict[tuple[bool, bytes], int] = {}
        for f in (f for f in search.unpinned if f not in taken):
            column = search.columns[f]
            if not column.blanks and (0 not in column.masses or f in search.moved):
                continue
            is_empty = np.isnan(search.cells(f)) if column.blanks else search.cells(f) == 0
            trials, share = search.rows.arrivals(is_empty).sum(), is_empty.mean()
            other = seen.pop((column.blanks, np.packbits(~is_empty).tobytes()), None)
            if other is None:
                seen[column.blanks, np.packbits(is_empty).tobytes()] = f
            elif trials * 2 * share * (1 - share) >= search.needed_for_a_pair:
                search.settled |= {other, f}
                yield Rule("either", [other, f], blank_is_zero=not column.blanks)

    def broken(self, rule: Rule, cells: list[Floats], rows: Rows) -> Mask:
        a, b = ((each == 0) if rule.blank_is_zero else np.isnan(each) for each in cells)
        return a == b

    def solved(
        self, rule: Rule, place: int, cells: list[Floats], is_open: Mask, rows: Rows
    ) -> Floats | None:
        other, empty = cells[1 - place], 0.0 if rule.blank_is_zero else math.nan
        usual = usual_value(self.columns[rule.columns[place]])
        return np.where((other == empty) | np.isnan(other), usual, empty)

    def project(self, draft: Draft) -> None:
        """If both have a value, the greater stays. If neither has, the first gets a usual one."""
        for rule in self.rules:
            empty, column = 0.0 if rule.blank_is_zero else math.nan, self.columns[rule.columns[0]]
            a, b = (draft.parts[position] for position in rule.columns)
            has_a, has_b = ((x != empty) & ~x.isnan() for x in (a, b))
            is_b = has_b & ~(has_a & (a.abs() >= b.abs()))
            usual = a.new_tensor(usual_value(column) or column.step or column.mean)
            draft.parts[rule.columns[0]] = torch.where(is_b, empty, torch.where(has_a, a, usual))
            draft.parts[rule.columns[1]] = torch.where(is_b, b, empty)
