"""Exact linear relations that no formula covers, such as shares that add up to 100."""

import itertools
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from seqwgan.data.rules.group import TOLERANCE, Draft, RuleGroup, root
from seqwgan.data.rules.groups.bounds import Bounds, rounded, rounded_up, slacks_of
from seqwgan.data.rules.groups.changes import Changes
from seqwgan.data.rules.groups.copies import Copies
from seqwgan.data.rules.groups.formulas import Formulas
from seqwgan.data.rules.groups.orders import Orders
from seqwgan.data.rules.search import MIN_EVIDENCE, Search
from seqwgan.data.schema import Column, Rule, Schema
from seqwgan.data.spans import Floats, Mask, Rows

MAX_SEARCHED = 128  # columns
_SCREENED_ROWS, _MAX_DIGITS = 1024, 10
_MAX_SLACK = 0.1  # of a column's standard deviation; with coarser rounding, much would seem exact


class Linear(RuleGroup):
    """A rule gives its first column, and may be off by its value. Its last factor is a constant."""

    texts = {"linear": "{a} = {details}"}
    search_rank, projection_rank = 110, 100

    @classmethod
    def find(cls, search: Search) -> Iterator[Rule]:
        """Regresses each column on the independent ones before it. Held ones go first."""
        columns, computed = search.columns, Formulas(search.schema).computed
        group, held = cls(search.schema), _held(search.schema)
        positions = search.numbers[:MAX_SEARCHED]
        positions.sort(key=lambda f: (f not in held, f in computed, not columns[f].static))
        some = search.some[:_SCREENED_ROWS]
        if (~np.isnan(some[:, positions]).any(1)).sum() < 2 * len(positions) + MIN_EVIDENCE:
            positions = [f for f in positions if not columns[f].blanks]
        x = np.unique(some[:, positions], axis=0)
        cells, basis = dict(zip(positions, x[~np.isnan(x).any(1)].T, strict=True)), list[int]()
        for position, own in cells.items():
            if not np.ptp(own) or len(own) < 2 * len(basis) + MIN_EVIDENCE:
                continue
            if (related := _fitted(search, cells, position, basis)) is None:
                basis.append(position)
                continue
            free = [f for f in related.columns if f not in held]
            tried = [_fitted(search, cells, f, sorted({*related.columns} - {f})) for f in free]
            found = [group._simplest(rule, search) for rule in tried if rule]
            best = min(filter(None, found), key=lambda each: each[0], default=None)
            if best and group.is_sure(rule := best[1], search):
                basis = [f for f in (*basis, position) if f != rule.columns[0]]
                held |= set(rule.columns)
                yield rule

    def _simplest(self, rule: Rule, search: Search) -> tuple[tuple[int, int], Rule] | None:
        """With the least slack, and then the fewest digits, that hold in all rows.

        Also returns the ranks of those two, which choose the column that a relation computes.
        """
        cells = [search.cells(f) for f in rule.columns]
        column, *others = (self.columns[f] for f in rule.columns)
        target, *terms = (x[~np.isnan(sum(cells))] for x in cells)
        weights, slacks = _slopes(np.stack(terms, 1), target), (0, slacks_of(column)[0], rule.value)
        for level, digits in itertools.product(range(len(slacks)), range(1, _MAX_DIGITS)):
            factors = [float(f"{weight:.{digits}g}") for weight in weights]
            if not (slacks[level] or _needs_no_rounding(column, others, factors)):
                continue
            rest = target - factors @ np.array(terms)
            middle = (rest.min() + rest.max()) / 2
            ends = [x[[rest.argmin(), rest.argmax()]] for x in (target, *terms)]  # which fail first
            for constant in (0.0, *(float(f"{middle:.{n}g}") for n in range(1, _MAX_DIGITS))):
                found = Rule(rule.kind, rule.columns, float(slacks[level]), [*factors, constant])
                if not any(self.broken(found, x, search.rows).any() for x in (ends, cells)):
                    return (level, digits), found
        return None

    @property
    def computed(self) -> set[int]:
        return {rule.columns[0] for rule in self.rules}

    def _helpers(self, rule: Rule) -> list[int]:
        """The terms that give way where the first column would pass its bounds."""
        target, earlier = self.columns[rule.columns[0]], self.rules[: self.rules.index(rule)]
        if target.low is None and target.high is None:
            return []
        held = {*_held(self.schema), *Changes(self.schema).directions}
        held |= {f for other in earlier for f in other.columns}
        free = (f for f in rule.columns[1:] if f not in held)
        return [f for f in free if self.columns[f].static == target.static]

    def overruled(self) -> Iterator[Rule]:
        others = *Changes(self.schema).rules, *Orders(self.schema).comparisons
        for rule in self.rules:
            moved = {rule.columns[0], *self._helpers(rule)}
            yield from Bounds(self.schema).passed(rule.columns[0])
            yield from (other for other in others if moved & set(other.columns))

    def broken(self, rule: Rule, cells: list[Floats], rows: Rows) -> Mask:
        terms = [k * x for k, x in zip([-1, *rule.factors], [*cells, np.ones(1)], strict=True)]
        return np.abs(sum(terms)) > rule.value + TOLERANCE * sum(map(np.abs, terms))

    def solved(
        self, rule: Rule, place: int, cells: list[Floats], is_open: Mask, rows: Rows
    ) -> Floats | None:
        factors = np.array([-1, *rule.factors[:-1]])
        return root(lambda x: factors @ np.array(x) + rule.factors[-1], cells, place)

    def project(self, draft: Draft) -> None:
        """The bounds win where no term can give way."""
        parts = draft.parts
        for rule in self.rules:
            target = rule.columns[0]
            factors = dict(zip(rule.columns[1:], rule.factors, strict=False))
            column, drawn = self.columns[target], parts[target]
            is_kept = (_value(rule, parts) - drawn).abs() <= rule.value
            for position in reversed(self._helpers(rule)):
                own, cells, value = self.columns[position], parts[position], _value(rule, parts)
                value = rounded(column, value)
                move = (_within(column, value) - value) / factors[position]
                wanted = cells + move * (1 - TOLERANCE)
                up, down = rounded_up(own, wanted, 1), -rounded_up(own, -wanted, -1)
                moved = _within(own, torch.where(move > 0, up, down))
                parts[position] = torch.where(~is_kept & (move.abs() > 0), moved, cells) + 0.0
            value = _within(column, rounded(column, _value(rule, parts))) + 0.0
            parts[target] = torch.where(is_kept | value.isnan() | drawn.isnan(), drawn, value)

    def details(self, rule: Rule) -> str:
        *factors, constant = rule.factors
        text = f"{constant:.10g}" if constant else ""
        for factor, position in zip(factors, rule.columns[1:], strict=True):
            size = "" if abs(factor) == 1 else f"{abs(factor):.10g} x "
            text += f" {'+' if factor > 0 else '-'} {size}{self.columns[position].name}"
        return text.removeprefix(" + ").strip()


def _value(rule: Rule, parts: list[Tensor]) -> Tensor:
    terms = [k * parts[f] for f, k in zip(rule.columns[1:], rule.factors, strict=False)]
    return torch.stack(terms).sum(0) + rule.factors[-1]


def _within(column: Column, x: Tensor) -> Tensor:
    x = torch.where(x < column.lowest, x.new_tensor(column.lowest), x)
    return torch.where(x > column.highest, x.new_tensor(column.highest), x)


def _needs_no_rounding(target: Column, terms: list[Column], factors: list[float]) -> bool:
    """Whether a step of each term moves the target by whole units of its last digit."""
    if target.decimals is None:
        return True
    moves = np.multiply(factors, [term.step or np.nan for term in terms]) * 10**target.decimals
    return np.allclose(moves, moves.round(), 0, 1e-6)


def _held(schema: Schema) -> set[int]:
    """The columns that users supply, or that a rule sets or reads which does not give way."""
    changes = Changes(schema)
    others = [*Orders(schema).comparisons, *changes.rules]
    others += [*Copies(schema).rules, *Linear(schema).rules]
    held = {f for rule in schema.rules if rule not in others for f in rule.columns}
    held |= set(changes.counters)
    return held | {f for f, c in enumerate(schema.columns) if c.known or c.period or c.scale}


def _slopes(terms: Floats, target: Floats) -> Floats:
    """Of a regression with an intercept."""
    terms = terms - terms.mean(0)
    sizes = np.abs(terms).max(0)
    return np.linalg.lstsq(terms / sizes, target - target.mean(), rcond=None)[0] / sizes


def _fitted(search: Search, cells: dict[int, Floats], target: int, terms: list[int]) -> Rule | None:
    """The rule on as few of the terms as give the target to its rounding, without its factors."""
    y = cells[target]
    while terms:
        x = np.stack([cells[f] for f in terms], 1)
        weights, halves = _slopes(x, y), [slacks_of(search.columns[f])[0] for f in (target, *terms)]
        slack = float(np.abs([1, *weights]) @ halves)
        error = np.ptp(y - x @ weights)
        noise = TOLERANCE * (np.abs(y) + np.abs(x) @ np.abs(weights)).max()
        limit = noise if error <= 3 * noise else noise + slack
        if error > 3 * limit or limit > _MAX_SLACK * y.std():
            return None
        matters = np.abs(weights) * x.std(0) > limit
        if matters.all():
            if search.columns[target].static and not all(search.columns[f].static for f in terms):
                return None
            return Rule("linear", [target, *sorted(terms)], slack)
        terms = [f for f, is_kept in zip(terms, matters, strict=True) if is_kept]
    return None
