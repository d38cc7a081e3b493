"""The columns and rules of a matrix, together."""

import dataclasses
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from seqwgan.data._series import Spans
from seqwgan.data._tables.columns import Column, Floats, Rows, describe
from seqwgan.data._tables.rules import Rule
from seqwgan.data._tables.search import find_rules

# What a column no longer claims once a rule of this kind is turned off.
_WITHOUT: dict[str, dict[str, Any]] = {
    "static": {"static": False},
    "whole": {"decimals": None, "step": None, "offset": 0.0, "discrete": False},
    "decimals": {"decimals": None, "step": None, "offset": 0.0, "discrete": False},
    "values": {"discrete": False},
    "positive": {"low": None, "positive": False, "discrete": False},
    "min": {"low": None, "discrete": False},
    "max": {"high": None, "discrete": False},
}


@dataclass(frozen=True)
class Structure:
    columns: list[Column]
    rules: list[Rule]

    @classmethod
    def find(cls, values: Floats, spans: Spans, columns: Sequence[Column | str]) -> "Structure":
        """From whole series, before any windows are cut.

        Args:
            values: The matrix, (R, F).
            spans: Its series. Those with one `owner` are one entity's.
            columns: A name for each number, and a `Column` with its levels or role for the others.
        """
        rows = Rows(spans)
        named = [Column(column) if isinstance(column, str) else column for column in columns]
        found = [describe(column, values[rows.index, f], rows) for f, column in enumerate(named)]
        rules = find_rules(found, values, rows)
        # A counter goes on to new values in a longer sequence.
        counters = [Rule("values", rule.columns) for rule in rules if rule.kind == "counter"]
        return cls(found, rules).without(counters)

    def breaks(self, values: Floats, spans: Spans) -> list[tuple[Rule, int]]:
        """Each rule, and how many of the rows in `spans` break it."""
        rows = Rows(spans)
        return [(rule, int(rule.broken(self.columns, values, rows).sum())) for rule in self.rules]

    def matching(self, key: str) -> list[Rule]:
        """The rules that a user means by a rule's key, by a kind of rule, or by "all"."""
        return [
            rule
            for rule in self.rules
            if key.casefold() in ("all", rule.kind, rule.key(self.columns).casefold())
        ]

    def without(self, unwanted: Collection[Rule]) -> "Structure":
        columns, dropped = list(self.columns), {(r.kind, *r.columns) for r in unwanted}
        for rule in unwanted:
            position = rule.columns[0]
            columns[position] = dataclasses.replace(
                columns[position], **_WITHOUT.get(rule.kind, {})
            )
        rules = [
            rule
            for rule in self.rules
            if (rule.kind, *rule.columns) not in dropped
            and (rule.kind != "values" or columns[rule.columns[0]].discrete)
        ]
        return Structure(columns, rules)
