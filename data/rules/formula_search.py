"""Screens some rows for formulas that may hold. `groups/formulas.py` checks them in all rows."""

from collections.abc import Callable, Iterator, Sequence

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


class Candidates:
    def __init__(self, search: Search) -> None:
        self._columns, self._values = search.columns, search.values
        self._numbers = numbers = search.numbers[:MAX_SEARCHED]
        self._x, self._later = search.some[:, numbers], search.some_later[:, numbers]
        self._changes, self._later_rows = search.some_changes[:, numbers], search.some_later
        self._slacks = np.array([max(slacks_of(self._columns[f])) for f in numbers])

    def __iter__(self) -> Iterator[list[Rule]]:
        """The ways to write each relation. Exact ones come first, as rounded ones may follow."""
        exact = self._products, self._sums, self._balances, self._long_sums
        for form in (*exact, self._discounts, self._signed, self._rates):
            yield from form()

    def _rule(self, kind: str, places: Sequence[int], factors: Sequence[float]) -> Rule:
        columns = [self._numbers[place] for place in places]
        return Rule(kind, columns, factors=[float(factor) for factor in factors])

    def _pairs(self) -> Indices:
        return np.argwhere(~np.eye(len(self._numbers), dtype=np.bool_)).T

    def _triples(self) -> Indices:
        """(3, N): each column, with each pair of others."""
        t, a, b = np.indices((len(self._numbers),) * 3, np.int16).reshape(3, -1)
        return np.stack((t, a, b))[:, (a < b) & (t != a) & (t != b)].astype(np.intp)

    def _products(self) -> Iterator[list[Rule]]:
        x = self._x
        for factor in (1.0, 0.01):  # the second is for a percentage

            def sides(at: slice, t: Indices, a: Indices, b: Indices, k: float = factor) -> Floats:
                return k * x[at][:, a] * x[at][:, b]

            for places in _sifted(self._triples(), x, sides, self._slacks):
                yield [self._rule("product", places, [factor])]

    def _discounts(self) -> Iterator[list[Rule]]:
        """A column, or a product of two, less a share that is often 0 or has only a few values."""
        x, shares = self._x, [k for k, f in enumerate(self._numbers) if self._columns[f].masses]
        shares = [k for k in shares if not (x[:, k] < 0).any() and not (x[:, k] >= 100).any()]
        for k in shares[:_MAX_DISCOUNTS]:
            factor = 0.01 if (x[:, k] > 1).any() else 1.0

            def sides(
                at: slice, _: Indices, *terms: Indices, left: Floats = 1 - factor * x[:, k, None]
            ) -> Floats:
                return np.prod([x[at][:, term] for term in terms], 0) * left[at]

            for candidates in (self._pairs(), self._triples()):
                for places in _sifted(
                    candidates[:, (candidates != k).all(0)], x, sides, self._slacks
                ):
                    yield [self._rule("discounted", [*places, k], [factor])]

    def _rates(self) -> Iterator[list[Rule]]:
        """Of a rate and its inverse, the one with fewer digits comes first."""
        x = self._x[:_TELLING_ROWS]
        for t, slack in enumerate(self._slacks):
            least, most = _rates_between(x[:, t, None], x, slack)
            for a in np.flatnonzero((least <= most) & ((least > 0) | (most < 0))).tolist():
                if a != t:
                    rules = [*self._roundest_rates(t, a), *self._roundest_rates(a, t)]
                    yield sorted(rules, key=lambda rule: len(repr(rule.factors[0]).strip("-0.")))

    def _roundest_rates(self, t: int, a: int) -> Iterator[Rule]:
        target, term = (self._values[:, self._numbers[k]] for k in (t, a))
        for slack in slacks_of(self._columns[self._numbers[t]]):
            least, most = _rates_between(target, term, slack)
            rates = (float(f"{(least + most) / 2:.{digits}e}") for digits in range(_RATE_DIGITS))
            if rate := next((rate for rate in rates if least <= rate <= most), None):
                yield self._rule("rate", [t, a], [rate])

    def _balances(self) -> Iterator[list[Rule]]:
        x = np.nan_to_num(self._later)
        for signs in ((1,), (-1,), (1, -1), (-1, 1), (1, 1), (-1, -1)):

            def sides(at: slice, _: Indices, *terms: Indices, k: Sequence[int] = signs) -> Floats:
                return np.sum([s * x[at][:, term] for s, term in zip(k, terms, strict=True)], 0)

            candidates = self._pairs() if len(signs) == 1 else self._triples()
            for places in _sifted(candidates, self._changes, sides, self._slacks):
                change = [self._rule("change", places[::-1], signs)] * (len(signs) == 1)
                yield [self._rule("balance", places, signs), *change]

    def _signed(self) -> Iterator[list[Rule]]:
        """A balance that an amount is added to, or taken from, as a category says."""
        x = self._later
        kinds = [f for f, c in enumerate(self._columns) if c.is_category or c.is_flag]

        def sides(at: slice, _: Indices, a: Indices) -> Floats:
            return np.abs(x[at][:, a])

        for t, a in _sifted(self._pairs(), np.abs(self._changes), sides, self._slacks):
            agreement = np.nan_to_num(np.sign(self._changes[:, t] * x[:, a]))
            for f in (f for f in kinds if not self._columns[f].blanks):
                codes, count = self._later_rows[:, f], len(self._columns[f].level_values)
                signs = np.sign(np.bincount(codes.astype(np.intp), agreement, count))
                if (agreement * signs[codes.astype(np.intp)] >= 0).all():
                    columns = [self._numbers[t], self._numbers[a], f]
                    yield [Rule("signed", columns, factors=signs.tolist())]

    def _sums(self) -> Iterator[list[Rule]]:
        def sides(at: slice, _: Indices, a: Indices, b: Indices) -> Floats:
            return self._x[at][:, a] + self._x[at][:, b]

        for places in _sifted(self._triples(), self._x, sides, self._slacks):
            yield self._solved(places, [1, 1])

    def _solved(self, places: Sequence[int], signs: Sequence[float]) -> list[Rule]:
        """A sum, solved for each of its columns: the forms that subtract least come first."""
        weights, forms = np.array([-1, *signs]), []
        for k in reversed(range(len(places))):
            others = np.delete(-weights * weights[k], k)
            order = np.argsort(-others, kind="stable")
            terms = np.delete(places, k)[order]
            forms.append(self._rule("sum", [places[k], *terms], others[order].tolist()))
        return sorted(forms, key=lambda rule: -sum(rule.factors))

    def _long_sums(self) -> Iterator[list[Rule]]:
        """Exact sums of three terms or more, by regressions among the columns without blanks."""
        full = [k for k, f in enumerate(self._numbers) if not self._columns[f].blanks]
        x, basis = self._x[: 4 * MAX_SEARCHED], list[int]()
        for t in full:
            if (weights := _exact_weights(x[:, basis], x[:, t])) is None:
                basis.append(t)
            elif terms := _signed_terms(basis, weights):
                yield self._solved([t, *terms], list(terms.values()))
        for t in full:
            others, some = [k for k in basis if k != t], slice(4 * MAX_SEARCHED)
            weights = _exact_weights(self._later[some, others], self._changes[some, t])
            if weights is not None and (terms := _signed_terms(others, weights)):
                yield [self._rule("balance", [t, *terms], list(terms.values()))]


def _sifted(
    candidates: Indices, targets: Floats, sides: Callable[..., Floats], slacks: Floats
) -> list[list[int]]:
    """The candidates, (columns, N), whose `sides` give their first column in the screened rows."""
    start, is_told = 0, np.zeros(candidates.shape[1], np.bool_)
    while start < len(targets) and len(is_told):
        at = slice(start, start + min(max(_CELLS_AT_ONCE // len(is_told), 1), 1 + 3 * start))
        target, found = targets[at][:, candidates[0]], sides(at, *candidates)
        away = np.abs(found - target)
        is_kept = ~(away > slacks[candidates[0]] + 4 * TOLERANCE * np.abs(target) + 1e-9).any(0)
        is_told |= (np.abs(found) > 0).any(0) & (away >= 0).any(0)
        is_kept &= is_told | (at.stop < _TELLING_ROWS)  # blanks and zeros agree with anything
        candidates, is_told, start = candidates[:, is_kept], is_told[is_kept], at.stop
    return candidates[:, is_told].T[:_MAX_CHECKED].tolist()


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


def _signed_terms(places: list[int], weights: Floats) -> dict[int, float]:
    """The terms and their signs, if the weights are those of a long sum."""
    signs = weights.round()
    is_sum = np.abs(weights - signs).max() < 0.01 and np.abs(signs).max() == 1
    terms = {place: float(sign) for place, sign in zip(places, signs, strict=True) if sign}
    return terms if is_sum and 3 <= len(terms) <= MAX_TERMS else {}
