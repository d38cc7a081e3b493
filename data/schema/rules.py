"""Rules that hold in all of the data: their names, and which rows break them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from seqwgan.data.schema.column import Column
from seqwgan.data.schema.wording import in_words
from seqwgan.data.spans import Floats, Indices, Mask, Rows

CHANGE_RULES = ("fixed", "counter", "never_falls", "never_rises")
BALANCES, PRODUCTS = ("balance", "signed"), ("product", "rate", "discounted")
FORMULAS = ("sum", "change", "age", *PRODUCTS, *BALANCES)  # they give their first column
LEVEL_RULES = ("determines", "never", "present", "one_of", "either")
EVENT_RULES = ("moves", "ends", "never_first", "never_last", "once", "at_most_once")
TOLERANCE = 2.0**-22  # relative; it forgives values that were stored in float32
YEAR = 365.25
_LEAP_DAYS = 2.5  # by which a birthday may be off a whole number of years


def codes_of(column: Column, cells: Floats) -> Indices:
    """The position of each cell's nearest level or discrete value. A blank's is after the last."""
    values = np.array(column.level_values)
    codes = np.searchsorted((values[1:] + values[:-1]) / 2, cells)
    return np.where(np.isnan(cells), len(values), codes)


@dataclass(frozen=True)
class Rule:
    """Each row of `table` begins with a code of the first column.

    What follows is the second column's value, or nothing for a blank (determines); its code
    (never); whether it has a value (present); or the next code (moves). A balance's is its floor.
    """

    kind: str  # wording.py has the meaning of each
    columns: list[int]  # positions in the matrix
    value: float = 0.0  # a bound or a step; how far a formula may be off; the days in an age's year
    factors: list[float] = field(default_factory=list)  # of a formula's terms, or of its product
    table: list[list[float]] = field(default_factory=list)
    blank_is_zero: bool = False  # in a sum's terms. For `either`: it is 0 that says "not this one".
    opening: float | None = None  # a balance before its first row, if all have the same

    def key(self, columns: Sequence[Column]) -> str:
        """What a user types to turn it off, such as order:Low:High."""
        named = [columns[position] for position in self.columns]
        return ":".join([self.kind, *(column.name for column in named if not column.is_timing)])

    def text(self, columns: Sequence[Column]) -> str:
        """In plain words, such as "Low is at most High"."""
        return in_words(self, columns)

    def fits(self, columns: Sequence[Column]) -> bool:
        """A rule between levels goes when a number is no longer held to its few values."""
        coded = {"determines": 1, "present": 1, "never": 2, "one_of": len(self.columns)}
        named = (
            self.columns[2:] if self.kind == "signed" else self.columns[: coded.get(self.kind, 0)]
        )
        return all(columns[f].level_values for f in named)

    def result(self, terms: Sequence[Any]) -> Any:
        """Of a formula, for numbers, arrays or tensors: a balance's change, and an age's days."""
        if self.kind == "product":
            return math.prod(terms) / (1 / self.factors[0])
        if self.kind == "discounted":
            return math.prod(terms[:-1]) * (1 - terms[-1] / (1 / self.factors[0]))
        if self.kind == "signed":  # it has a factor for each level
            return terms[0] * sum(sign * (terms[1] == k) for k, sign in enumerate(self.factors))
        return sum(factor * term for factor, term in zip(self.factors, terms, strict=True))

    def lookup(self, columns: Sequence[Column]) -> Floats:
        """The table's second entry for each code: NaN for a blank, and infinite if it has none."""
        found = np.full(len(columns[self.columns[0]].level_values) + 1, np.inf)
        for code, *rest in self.table:
            found[int(code)] = rest[0] if rest else np.nan
        return found

    def broken(self, columns: Sequence[Column], values: Floats, rows: Rows) -> Mask:
        """For each of `rows`, whether it breaks the rule. A blank breaks no bound or order."""
        cells = [values[rows.index, position] for position in self.columns]
        a, b = cells[0], cells[-1]
        if self.kind in FORMULAS:
            return self.misses(cells, rows)
        if self.kind in LEVEL_RULES:
            return self._broken_by_levels(columns, cells)
        if self.kind in EVENT_RULES:
            return self._broken_by_steps(codes_of(columns[self.columns[0]], a), rows)
        slack = TOLERANCE * np.abs(a)
        match self.kind:
            case "static":
                return rows.differs_from_first(a)
            case "whole":
                return np.abs(a - a.round()) > 1e-9
            case "decimals":
                return np.abs(a - a.round(int(self.value))) > slack
            case "values":
                masses = columns[self.columns[0]].masses
                return np.min([np.abs(a - mass) for mass in masses], axis=0) > slack
            case "positive":
                return a <= 0
            case "min":
                return a < self.value - slack
            case "max":
                return a > self.value + slack
            case "identical":
                return (a != b) & ~(np.isnan(a) & np.isnan(b))
            case "order":
                return a > b
            case "elapsed":
                return rows.elapsed(a) * (1 - TOLERANCE) > b
            case "before_next":
                return (rows.step > 0) & (np.roll(a, 1) * self.value * (1 - TOLERANCE) > b)
        return self._broken_by_change(a, rows)

    def misses(self, cells: Sequence[Floats], rows: Rows) -> Mask:
        """The rows that break a formula, from the cells of each of its columns."""
        target, *terms = cells
        if self.kind == "age":
            days = self.result([terms[0], rows.elapsed(terms[1]) if terms[1:] else rows.step])
            return np.abs(days - (target + 0.5) * YEAR) > YEAR / 2 + _LEAP_DAYS
        size = np.abs(target)
        if self.kind in BALANCES or self.blank_is_zero:
            terms = [np.nan_to_num(term) for term in terms]
        size = size + (size if self.kind in PRODUCTS else sum(map(np.abs, terms)))
        if self.kind in BALANCES:
            opening = np.nan if self.opening is None else self.opening
            target = target - np.where(rows.step > 0, np.roll(target, 1), opening)
        elif self.kind == "change":
            terms = [np.where(rows.step > 0, terms[0] - np.roll(terms[0], 1), np.nan)]
        # A column with a fixed precision is not forgiven a whole last digit more for being large.
        slack = np.minimum(TOLERANCE * size, self.value / 2 or np.inf)
        return np.abs(self.result(terms) - target) > self.value + slack

    def _broken_by_levels(self, columns: Sequence[Column], cells: list[Floats]) -> Mask:
        if self.kind == "one_of":
            return np.sum(np.array(cells) > 0.5, 0) != 1
        if self.kind == "either":
            a, b = ((each == 0) if self.blank_is_zero else np.isnan(each) for each in cells)
            return a == b
        codes, b = codes_of(columns[self.columns[0]], cells[0]), cells[1]
        if self.kind == "never":
            return self._has_pair(codes, codes_of(columns[self.columns[1]], b))
        wanted = self.lookup(columns)[codes]
        if self.kind == "present":
            return wanted == np.isnan(b)
        return (wanted != np.inf) & ~np.isclose(b, wanted, TOLERANCE, 0, equal_nan=True)

    def _has_pair(self, a: Indices, b: Indices) -> Mask:
        return np.isin((a << 16) + b, np.array(self.table, np.intp) @ [1 << 16, 1])

    def _broken_by_steps(self, codes: Indices, rows: Rows) -> Mask:
        is_first, named = rows.step == 0, [row[0] for row in self.table]
        is_last = np.roll(is_first, -1)
        if self.kind == "moves":
            return ~is_first & self._has_pair(np.roll(codes, 1), codes)
        if self.kind.endswith("once"):  # the last row stands for its sequence
            counts = np.array([np.bincount(rows.span, codes == code) for code in named])
            is_wrong = (counts > 1) | ((counts == 0) & (self.kind == "once"))
            return is_last & is_wrong.any(0)[rows.span]
        places = {"ends": ~is_last, "never_first": is_first, "never_last": is_last}
        return places[self.kind] & np.isin(codes, named)

    def _broken_by_change(self, cells: Floats, rows: Rows) -> Mask:
        later, changes = rows.changes(cells)
        broken = np.zeros(len(cells), np.bool_)
        if self.kind == "counter":
            slack = np.minimum(TOLERANCE * np.abs(cells[later]), abs(self.value) / 1000)
            broken[later] = np.abs(changes - self.value) > slack + 1e-9 * abs(self.value)
        else:
            signs = {"fixed": (-1, 1), "never_falls": (-1,), "never_rises": (1,)}[self.kind]
            broken[later] = np.isin(np.sign(changes), signs)
        return broken
