"""All that is known of a table: its columns, its rules and its times.

The networks learn a matrix, which is (R, F) in float64 and in the data's units, with NaN for a
blank and a level's position for a category.
"""

import dataclasses
import functools
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from seqwgan._errors import UserError, listed, quoted
from seqwgan.data.schema.column import Column
from seqwgan.data.schema.describing import describe
from seqwgan.data.schema.relations.conflicts import overruled
from seqwgan.data.schema.rules import Rule
from seqwgan.data.schema.search import find_relations, find_rules
from seqwgan.data.schema.timeline import Timeline
from seqwgan.data.schema.wording import KINDS_OF_RULES
from seqwgan.data.spans import Floats, Rows, Spans
from seqwgan.data.spreadsheet_text import own_header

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
class Schema:
    columns: list[Column]  # of the matrix: those of `Samples.x`, then dates, then the timing
    rules: list[Rule] = field(default_factory=list)
    unlearned: list[Column] = field(default_factory=list)  # such as the id, label and time
    header: list[str] = field(default_factory=list)  # the table's columns, in its own order
    timeline: Timeline | None = None
    first_id: int = 0  # above every real id, if those are numbers

    @classmethod
    def plain(cls, columns: Sequence[Column], classes: Sequence[int | str] = ()) -> "Schema":
        """For data that is no table: id, step, perhaps label, and then the columns."""
        names = own_header([column.name for column in columns], labelled=True)
        ours = [Column(names[0], "id", "int64"), Column(names[1], "step", "int64")]
        if classes:
            dtype = "int64" if isinstance(classes[0], int) else "str"
            ours.append(Column(names[2], "label", dtype, literals=list(map(repr, classes))))
        return cls(list(columns), [], ours, [column.name for column in (*ours, *columns)])

    @functools.cached_property
    def value_columns(self) -> list[Column]:
        """Those of `Samples.x`, which holds no dates or times."""
        return [c for c in self.columns if c.kind not in ("date", "marker") and not c.is_timing]

    @property
    def gap(self) -> int | None:
        """The position of the time since the row before, if the steps are uneven."""
        return next((f for f, column in enumerate(self.columns) if column.kind == "gap"), None)

    @property
    def has_dates(self) -> bool:
        return any(column.kind == "date" for column in self.columns)

    def of_kind(self, kind: str) -> list[Column]:
        return [column for column in self.unlearned if column.kind == kind]

    def table_columns(self, *, labelled: bool) -> list[Column]:
        """In the table's order. A run with model.conditional=false generates no labels."""
        by_name = {c.name: c for c in (*self.columns, *self.unlearned) if not c.is_timing}
        return [by_name[name] for name in self.header if labelled or by_name[name].kind != "label"]

    def described(
        self, values: Floats, spans: Spans, ignored: Sequence[str] = (), *, is_whole: bool = True
    ) -> "Schema":
        """With what the matrix shows of each column, and its rules. No windows are cut yet.

        Args:
            ignored: As for `ignoring`. A rule that gives way to one of them is then kept.
            is_whole: Whether samples will be whole series, and not windows.
        """
        rows = Rows(spans)
        columns = [describe(c, values[rows.index, f], rows) for f, c in enumerate(self.columns)]
        rules = find_rules(columns, values, rows)
        rules += find_relations(columns, rules, values, rows, self.timeline, is_whole=is_whole)
        schema = dataclasses.replace(self, columns=columns, rules=rules).ignoring(ignored)
        # A counter goes on to new values in a longer sequence.
        counters = [rule for rule in schema.rules if rule.kind == "counter"]
        passed = [Rule("values", rule.columns) for rule in counters]
        schema = schema.without(passed + [Rule("max", r.columns) for r in counters if r.value > 0])
        return schema.without(overruled(schema.columns, schema.rules))

    def with_classes(self, kept: Sequence[int], count: int) -> "Schema":
        """Without the names of the classes at any other position among `count`."""
        unlearned = list(self.unlearned)
        for place, column in enumerate(unlearned):
            if (
                column.kind == "label" and len(column.literals) == count
            ):  # a stored one has lost them
                literals = [column.literals[position] for position in kept]
                categories = column.categories and [c for c in column.categories if c in literals]
                unlearned[place] = dataclasses.replace(
                    column, literals=literals, categories=categories
                )
        return dataclasses.replace(self, unlearned=unlearned)

    def with_known(self, names: Sequence[str]) -> "Schema":
        """`names` are those of data.known_columns, in any letter case."""
        learned, wanted = [column.name for column in self.value_columns], set()
        for name in names:
            if not (
                found := [n for n in learned if n == name]
                or [n for n in learned if n.casefold() == name.casefold()]
            ):
                raise UserError(
                    f"data.known_columns names {quoted(name)}, which is not a learned number or "
                    f"category. Those are {listed(learned)}."
                )
            wanted.add(found[0])
        columns = [dataclasses.replace(c, known=c.name in wanted) for c in self.columns]
        return dataclasses.replace(self, columns=columns)

    @property
    def cycles(self) -> list[str]:
        return self.timeline.cycles if self.timeline else []

    def ignoring(self, keys: Sequence[str]) -> "Schema":
        """Without the rules that a user names: by their key, by their kind, or by "all"."""
        known, unwanted = [rule.key(self.columns) for rule in self.rules] if keys else [], []
        for key in keys:
            pairs = zip(self.rules, known, strict=True)
            matching = [r for r, own in pairs if key.casefold() in ("all", r.kind, own.casefold())]
            is_moot = any(c.withheld and c.name in key.split(":") for c in self.columns)
            if not (matching or is_moot) and key.casefold() not in ("all", *KINDS_OF_RULES):
                alike = [name for name in known if set(name.split(":")) & set(key.split(":"))]
                hint = f"Did you mean {listed(alike)}?" if alike else "seqwgan inspect lists them."
                raise UserError(
                    f"data.ignore_rules has {quoted(key)}, but no such rule holds. {hint}"
                )
            unwanted += matching
        return self.without(unwanted)

    def without(self, unwanted: Collection[Rule]) -> "Schema":
        columns, dropped = list(self.columns), {(r.kind, *r.columns) for r in unwanted}
        for rule in unwanted:
            position = rule.columns[0]
            claims = _WITHOUT.get(rule.kind, {})
            columns[position] = dataclasses.replace(columns[position], **claims)
        dropped |= {("values", f) for f, column in enumerate(columns) if not column.discrete}
        rules = [rule for rule in self.rules if (rule.kind, *rule.columns) not in dropped]
        rules = [rule for rule in rules if rule.fits(columns)]
        return dataclasses.replace(self, columns=columns, rules=rules)
