"""Screens some rows for formulas that may hold. `groups/formulas.py` checks them in all rows."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from seqwgan.data.rules.group import TOLERANCE
from seqwgan.data.rules.groups.bounds import slacks_of
from seqwgan.data.rules.search import Search
from seqwgan.data.schema import Rule
from seqwgan.data.spans import Floats, Indices

MAX_SEARCHED = 128  # columns
MAX_TERMS = 12
_TELLING_ROWS = 256
_CELLS_AT_ONCE = 1 << 19
_MAX_CHECKED = 256  # candidates of one form, in all rows
_RATE_DIGITS, _MAX_DISCOUNTS = 9, 4


def result_of(rule: Rule, terms: Sequence[Any]) -> Any:
    """For numbers, arrays or tensors. A balance's is its change."""
    if rule.kind == "product":
        return math.prod(terms) / (1 / rule.factors[0])
    if rule.kind == "discounted":
        return math.prod(terms[:-1]) * (1 - terms[-1] / (1 / rule.factors[0]))
    if rule.kind == "signed":  # it has a factor for each level
        return terms[0] * sum(sign * (terms[1] == k) for k, sign in enumerate(rule.factors))
    return sum(factor * term for factor, term in zip(rule.factors, terms, strict=True))


class Candidates:
    def __init__(self, search: Search) -> None:
        width = max(search.usable, default=0) + 1  # a table may have thousands more
        self._search, self._columns = search, search.columns[:width]
        self._numbers = numbers = search.numbers[:MAX_SEARCHED]
        self._x, is_later = search.some[:, :width], search.rows.step[search.screened] > 0
        self._later, self._changes = self._x[is_later], search.some_changes[is_later, :width]
        self._slacks = np.array([max(slacks_of(column)) for column in self._columns])
        t, a, b = np.indices((len(numbers),) * 3, np.int16).reshape(3, -1)
        # (2, N) and (3, N): each column with each other one, and with each pair of others.
        self._pairs = np.array(numbers, np.intp)[np.stack((t, a))[:, (t != a) & (b == 0)]]
        is_triple = (a < b) & (t != a) & (t != b)
        self._triples = np.array(numbers, np.intp)[np.stack((t, a, b))[:, is_triple]]

    def __iter__(self) -> Iterator[list[Rule]]:
        """The ways to write each relation. Exact ones come first, as rounded ones may follow."""
        for factor in (1.0, 0.01):  # the second is for a percentage
            yield from ([rule] for rule in self._sifted("product", [factor], self._triples))
        for rule in self._sifted("sum", [1.0, 1.0], self._triples):
            yield _solved(rule.columns, rule.factors)
        for form in (self._balances, self._long_sums, self._discounts, self._signed, self._rates):
            yield from form()

    def _sifted(
        self, kind: str, factors: list[float], tried: Indices, *sides: Floats
    ) -> list[Rule]:
        """Those of the columns, (columns, N), that keep such a rule in the screened rows.

        `sides` take the place of those rows, for the first column and for the others.
        """
        (targets, terms), form = sides or (self._x, self._x), Rule(kind, [], factors=factors)
        start, is_told = 0, np.zeros(tried.shape[1], np.bool_)
        while start < len(targets) and len(is_told):
            at = slice(start, start + 1 + min(_CELLS_AT_ONCE // len(is_told), 3 * start))
            target = targets[at][:, tried[0]]
            found = result_of(form, [terms[at][:, f] for f in tried[1:]])
            away, slack = np.abs(found - target), 4 * TOLERANCE * np.abs(target) + 1e-9
            is_kept = ~(away > self._slacks[tried[0]] + slack).any(0)
            is_told |= (np.abs(found) > 0).any(0) & (away >= 0).any(0)
            is_kept &= is_told | (at.stop < _TELLING_ROWS)  # blanks and zeros agree with anything
            tried, is_told, start = tried[:, is_kept], is_told[is_kept], at.stop
        kept = tried[:, is_told].T[:_MAX_CHECKED].tolist()
        return [Rule(kind, columns, factors=factors) for columns in kept]

    def _discounts(self) -> Iterator[list[Rule]]:
        """A column, or a product of two, less a share that is often 0 or has only a few values."""
        x, shares = self._x, [f for f in self._numbers if self._columns[f].masses]
        shares = [f for f in shares if not (x[:, f] < 0).any() and not (x[:, f] >= 100).any()]
        for f in shares[:_MAX_DISCOUNTS]:
            factor = 0.01 if (x[:, f] > 1).any() else 1.0
            for others in (self._pairs, self._triples):
                tried = np.insert(others[:, (others != f).all(0)], len(others), f, axis=0)
                yield from ([rule] for rule in self._sifted("discounted", [factor], tried))

    def _rates(self) -> Iterator[list[Rule]]:
        """Of a rate and its inverse, the one with fewer digits comes first."""
        x = self._x[:_TELLING_ROWS]
        for t in self._numbers:
            least, most = _rates_between(x[:, t, None], x[:, self._numbers], self._slacks[t])
            for a in itertools.compress(
                self._numbers, (least <= most) & ((least > 0) | (most < 0))
            ):
                if a != t:
                    rules = [*self._roundest_rates(t, a), *self._roundest_rates(a, t)]
                    yield sorted(rules, key=lambda rule: len(repr(rule.factors[0]).strip("-0.")))

    def _roundest_rates(self, t: int, a: int) -> Iterator[Rule]:
        for slack in slacks_of(self._columns[t]):
            least, most = _rates_between(self._search.cells(t), self._search.cells(a), slack)
            rates = (float(f"{(least + most) / 2:.{digits}e}") for digits in range(_RATE_DIGITS))
            if rate := next((rate for rate in rates if least <= rate <= most), None):
                yield Rule("rate", [t, a], factors=[rate])

    def _balances(self) -> Iterator[list[Rule]]:
        sides = self._changes, np.nan_to_num(self._later)
        for signs in ([1.0], [-1.0]):
            for rule in self._sifted("balance", signs, self._pairs, *sides):
                yield [rule, Rule("change", rule.columns[::-1], factors=signs)]
        for signs in ([1.0, -1.0], [-1.0, 1.0], [1.0, 1.0], [-1.0, -1.0]):
            yield from ([rule] for rule in self._sifted("balance", signs, self._triples, *sides))

    def _signed(self) -> Iterator[list[Rule]]:
        """A balance that an amount is added to, or taken from, as a category says."""
        x, changes = self._later, self._changes
        kinds = [f for f, c in enumerate(self._columns) if c.is_category or c.is_flag]
        for rule in self._sifted("sum", [1.0], self._pairs, np.abs(changes), np.abs(x)):
            agreement = np.nan_to_num(np.sign(changes[:, rule.columns[0]] * x[:, rule.columns[1]]))
            for f in (f for f in kinds if not self._columns[f].blanks):
                codes, count = x[:, f].astype(np.intp), len(self._columns[f].level_values)
                signs = np.sign(np.bincount(codes, agreement, count))
                if (agreement * signs[codes] >= 0).all():
                    yield [Rule("signed", [*rule.columns, f], factors=signs.tolist())]

    def _long_sums(self) -> Iterator[list[Rule]]:
        """Exact sums of three terms or more, by regressions among the columns without blanks."""
        full, basis = [f for f in self._numbers if not self._columns[f].blanks], list[int]()
        x, later, changes = (x[: 4 * MAX_SEARCHED] for x in (self._x, self._later, self._changes))
        for t in full:
            if (weights := _exact_weights(x[:, basis], x[:, t])) is None:
                basis.append(t)
            elif terms := _signed_terms(basis, weights):
                yield _solved([t, *terms], list(terms.values()))
        for t in full:
            others = [f for f in basis if f != t]
            weights = _exact_weights(later[:, others], changes[:, t])
            if weights is not None and (terms := _signed_terms(others, weights)):
                yield [Rule("balance", [t, *terms], factors=list(terms.values()))]


def _solved(columns: list[int], signs: list[float]) -> list[Rule]:
    """A sum, solved for each of its columns: the forms that subtract least come first."""
    weights, forms = np.array([-1, *signs]), []
    for k in reversed(range(len(columns))):
        others = np.delete(-weights * weights[k], k)
        order = np.argsort(-others, kind="stable")
        terms = np.delete(columns, k)[order].tolist()
        forms.append(Rule("sum", [columns[k], *terms], factors=others[order].tolist()))
    return sorted(forms, key=lambda rule: -sum(rule.factors))


def _rates_between(target: Floats, term: Floats, slack: float) -> tuple[Floats, Floats]:
    """Along axis 0, the least and the greatest rate that all rows allow."""
    term = np.where(term == 0, np.nan, term)
    with np.errstate(over="ignore", invalid="ignore"):
        rates, margins = target / term, (slack + TOLERANCE * np.abs(target)) / np.abs(term)
        return np.fmax.reduce(rates - margins), np.fmin.reduce(rates + margins)


def _exact_weights(terms: Floats, target: Floats) -> Floats | None:
    if not 0 < terms.shape[1] < len(terms):
        return None
    sizes = np.abs(terms).max(0) + 1e-100
    scaled = terms / sizes
    gram = scaled.T @ scaled
    weights = np.linalg.solve(gram + 1e-13 * np.eye(len(gram)), scaled.T @ target) / sizes
    is_exact = np.abs(terms @ weights - target).max() <= 1e-6 * np.abs(target).max()
    return weights if is_exact else None


def _signed_terms(columns: list[int], weights: Floats) -> dict[int, float]:
    """The terms and their signs, if the weights are those of a long sum."""
    signs = weights.round()
    is_sum = np.abs(weights - signs).max() < 0.01 and np.abs(signs).max() == 1
    terms = {f: float(sign) for f, sign in zip(columns, signs, strict=True) if sign}
    return terms if is_sum and 3 <= len(terms) <= MAX_TERMS else {}
