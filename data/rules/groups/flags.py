"""Flags of which exactly one is set in each row."""

import itertools
from collections.abc import Iterator

import numpy as np

from seqwgan.data.rules.group import Draft, RuleGroup
from seqwgan.data.rules.groups.lookups import Lookups
from seqwgan.data.rules.search import Search
from seqwgan.data.schema import Rule
from seqwgan.data.spans import Floats, Mask, Rows


class Flags(RuleGroup):
    texts = {"one_of": "exactly one of {names} is set"}
    search_rank, projection_rank = 60, 10

    @classmethod
    def find(cls, search: Search) -> Iterator[Rule]:
        columns, coded = search.columns, search.coded
        taken = search.moved | Lookups(search.schema).computed
        free = [f for f in coded if columns[f].is_flag and not columns[f].blanks and f not in taken]
        while free:
            group = [free.pop(0)]
            totals = [codes.copy() for codes in coded[group[0]].screens]
            for f in free:
                pairs = list(zip(totals, coded[f].screens, strict=True))
                is_alike = columns[f].static == columns[group[0]].static
                if is_alike and not any((total & codes).any() for total, codes in pairs):
                    group.append(f)
                    totals = [total + codes for total, codes in pairs]
            shares = np.array([coded[f].shares[1] for f in group])
            chance = (1 - shares).prod() * (shares / (1 - shares)).sum()
            trials = sum(coded[f].runs[1] for f in group)
            if totals[-1].all() and trials * (1 - chance) >= search.needed_for_a_pair:
                free = [f for f in free if f not in group]
                search.settled |= set(group)
                yield Rule("one_of", group)

    def coded(self, rule: Rule) -> list[int]:
        return rule.columns

    def broken(self, rule: Rule, cells: list[Floats], rows: Rows) -> Mask:
        return np.sum(np.array(cells) > 0.5, 0) != 1

    def masks(self) -> Iterator[tuple[int, int, Mask]]:
        """No two are set. That the last one is set if no other is, is left to the generator."""
        for rule in self.rules:
            for a, b in itertools.combinations(rule.columns, 2):
                yield a, b, np.array([[True, True], [True, False]])

    def project(self, draft: Draft) -> None:
        """The one that the generator gave the greatest value is set."""
        for flags in (rule.columns for rule in self.rules):
            raw = draft.raw[:, :1] if self.columns[flags[0]].static else draft.raw
            chosen = raw[..., flags].float().nan_to_num(0).argmax(-1)
            for place, position in enumerate(flags):
                draft.parts[position] = (chosen == place).double().expand_as(draft.parts[position])
