"""What a group of rules does: it finds, checks, masks, projects and words them."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
from torch import Tensor

from seqwgan.data.rules.search import Search, needed_breaks
from seqwgan.data.schema import Rule, Schema
from seqwgan.data.spans import Floats, Mask, Rows

TOLERANCE = 2.0**-22  # relative; it forgives values that were stored in float32
_ORIGINS = {"row": "each row", "first": "the first row", None: "1970"}
_MAX_LISTED = 6


@dataclass
class Draft:
    """Generated sequences on their way through the projection."""

    parts: list[Tensor]  # (B, T) for each column, with NaN for a blank and for the padding
    raw: Tensor  # (B, T, F), as the generator gave them
    lengths: Tensor | None
    history: Tensor | None  # (B, T, F). If there is one, its last row is the first of the parts.
    computed: set[int]  # the columns that some group computes
    final: set[int] = field(default_factory=set)  # columns that a pair of levels must not change


class RuleGroup:
    """A schema's rules of a few related kinds."""

    # By kind. `a` and `b` are a rule's first and last column, and `value` is its number.
    texts: ClassVar[Mapping[str, str]]
    # For dates and durations, which are numbers of a `unit`. A date's `amount` counts from a time.
    time_texts: ClassVar[Mapping[str, str]] = {}
    # Groups are searched, and projected, from the lowest rank to the highest.
    search_rank: ClassVar[int]
    projection_rank: ClassVar[int]
    of_blanks: ClassVar[tuple[str, ...]] = ()  # the kinds that say where blanks are
    of_moves: ClassVar[tuple[str, ...]] = ()  # the kinds that tie a row to the one before

    def __init__(self, schema: Schema) -> None:
        self.schema, self.columns = schema, schema.columns

    @functools.cached_property
    def rules(self) -> list[Rule]:
        return [rule for rule in self.schema.rules if rule.kind in self.texts]

    @classmethod
    def find(cls, search: Search) -> Iterable[Rule]:
        """Those that hold in all rows, and are unlikely to hold by chance."""
        return ()

    def broken(self, rule: Rule, cells: list[Floats], rows: Rows) -> Mask:
        """For each of the rows, whether it breaks the rule. `cells` are of the rule's columns."""
        raise NotImplementedError

    def is_sure(self, rule: Rule, search: Search) -> bool:
        """Whether a rule that holds would be broken often with any one of its columns shuffled."""
        cells, rows = [search.cells(position) for position in rule.columns], search.rows
        order, is_given = np.random.RandomState(0).permutation(len(cells[0])), ~np.isnan(cells[0])
        for k, own in enumerate(cells):
            missed = self.broken(rule, [*cells[:k], own[order], *cells[k + 1 :]], rows)
            needed = needed_breaks(len(search.numbers) ** len(cells[:3]))
            if (missed & is_given & rows.arrivals(own)).sum() < needed:
                return False
        return True

    def project(self, draft: Draft) -> None:
        """Moves the draft to nearby values that keep these rules, and those projected before.

        It uses only elementwise operations, sums, maxima, slices and lookups, which ONNX has.
        """
        raise NotImplementedError

    @property
    def rules_for_gaps(self) -> list[Rule]:
        """Those that filled cells are made to keep."""
        return self.rules

    def solved(
        self, rule: Rule, place: int, cells: list[Floats], is_open: Mask, rows: Rows
    ) -> Floats | None:
        """Values for the open cells of `cells[place]` that keep the rule; infinite where there are
        none. With None, the column's levels are tried in turn."""
        return None

    @property
    def blank_means_zero(self) -> set[int]:
        """The columns whose blanks are no gaps."""
        return set()

    def masks(self) -> Iterable[tuple[int, int, Mask]]:
        """Two columns, and which of their codes a generator may draw together."""
        return ()

    @property
    def computed(self) -> set[int]:
        """The columns that follow from others."""
        return set()

    def overruled(self) -> Iterable[Rule]:
        """The rules of other groups that no sample could keep together with these."""
        return ()

    def coded(self, rule: Rule) -> Sequence[int]:
        """The columns whose levels the rule names. It goes if one of them loses its levels."""
        return ()

    def key(self, rule: Rule) -> str:
        """What a user types to turn it off, such as order:Low:High."""
        named = (self.columns[position] for position in rule.columns)
        return ":".join([rule.kind, *(column.name for column in named if not column.is_timing)])

    def text(self, rule: Rule) -> str:
        """In plain words, such as "Low is at most High"."""
        named = [self.columns[position] for position in rule.columns]
        a, texts = named[0], self.texts
        if a.kind in ("date", "duration"):
            texts = {**texts, **self.time_texts}
        return texts[rule.kind].format(
            a=a.name,
            b=named[:2][-1].name,
            names=", ".join(column.name for column in named),
            amount=f"the time from {_ORIGINS[a.since]} to {a.name}" if a.kind == "date" else a.name,
            unit=a.scale and a.scale.unit.replace("_", " ") + "s",
            value=f"{rule.value:.12g}",
            details=self.details(rule),
        )

    def details(self, rule: Rule) -> str:
        """What its text has in place of {details}."""
        return ""

    def level(self, position: int, code: float) -> str:
        column = self.columns[position]
        names = [f"'{level}'" for level in column.levels] or [f"{m:.12g}" for m in column.masses]
        return [*names, "blank"][int(code)]


def root(excess: Callable[[list[Floats]], Floats], cells: list[Floats], place: int) -> Floats:
    """Of a function that is linear in `cells[place]`."""
    before, zeros, after = cells[:place], np.zeros(len(cells[0])), cells[place + 1 :]
    at_0, at_1 = excess([*before, zeros, *after]), excess([*before, zeros + 1, *after])
    with np.errstate(all="ignore"):
        return np.nan_to_num(at_0 / (at_0 - at_1), nan=np.inf, posinf=np.inf, neginf=np.inf)


def nearest_known(cells: Floats, is_open: Mask, rows: Rows) -> Floats:
    """(2, R): the last value of each row's span that is not open, and the next; or else NaN."""
    at, is_known = np.arange(len(cells)), ~is_open & ~np.isnan(cells)
    before = np.maximum.accumulate(np.where(is_known, at, 0))
    after = np.minimum.accumulate(np.where(is_known, at, at[-1])[::-1])[::-1]
    at = np.stack((before, after))
    return np.where(is_known[at] & (rows.span[at] == rows.span), cells[at], np.nan)


def held(cells: Floats, is_open: Mask, rows: Rows) -> Floats:
    """The last known value, or else the next, or else that of the span's first row."""
    last, following = nearest_known(cells, is_open, rows)
    following = np.where(np.isnan(following), cells[rows.starts][rows.span], following)
    return np.where(np.isnan(last), following, last)


def shortened(texts: list[str], rest: str) -> list[str]:
    if len(texts) <= _MAX_LISTED:
        return texts
    return [*texts[: _MAX_LISTED - 1], rest.format(len(texts) - _MAX_LISTED + 1)]


def joined(texts: list[str], word: str) -> str:
    texts = shortened(texts, "{:,} more")
    return f" {word} ".join(filter(None, (", ".join(texts[:-1]), *texts[-1:])))
