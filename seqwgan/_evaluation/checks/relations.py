"""Whether the samples keep the relations between columns, as rank correlations."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import stats

from seqwgan._evaluation.checks.validity import SIGNIFICANCE
from seqwgan._evaluation.checks.views import Table, View
from seqwgan._evaluation.scores.features import Array, mean

MIN_CHANGE, MIN_SHARE = 0.1, 1 / 3  # a change matters beyond this, and this share of the relation
FALSE_NAMES = 0.05  # once a change is certain: the share of those named with it that may be chance
STRONGEST = 10  # pairs of columns that are listed even if they are kept
_MAX_TESTED, _MIN_ROWS = 400, 20


@dataclass(frozen=True)
class Relation:
    columns: list[str]
    levels: list[str | None]  # of each column: whose flag is correlated, or None for its rank
    rows: str  # "first rows" or "all rows"
    real: float
    generated: float
    error: float  # of their difference
    significant: bool = False

    @property
    def fault(self) -> str:
        """A lost one is weaker or reversed. A false one is exaggerated or made up."""
        kept = max(self.generated * np.sign(self.real), abs(self.generated) / 2)
        return "Lost relations" if abs(self.real) > kept else "False relations"

    @property
    def terms(self) -> list[str]:
        pairs = zip(self.columns, self.levels, strict=True)
        return [name if level is None else f"{name} = {level}" for name, level in pairs]


def compare_relations(views: Sequence[View]) -> list[Relation] | None:
    """One for each pair of columns that has changed, and for the strongest others.

    None if no pair can be compared.
    """
    tested, tests = list[tuple[Relation, float]](), 0
    for view in views:
        sides = [_Correlations(view.tables[name]) for name in ("real", "generated")]
        a, b = np.nonzero(np.triu(sides[0].is_known & sides[1].is_known, 1))
        first, second = view.columns[a], view.columns[b]
        is_tested = (first != second) & (view.is_own[first] | view.is_own[second])
        tests += int(is_tested.sum())
        tested += _tested(view, sides, a[is_tested], b[is_tested])
    if not tests:
        return None
    # Bonferroni's bound says whether any has changed, and Benjamini and Hochberg's says which.
    ordered, limit = np.sort([p_value for _, p_value in tested]) * tests, -1.0
    if ordered[0] < SIGNIFICANCE:
        limit = ordered[ordered <= FALSE_NAMES * np.arange(1, len(ordered) + 1)][-1]
    found = [replace(each, significant=bool(p * tests <= limit)) for each, p in tested]
    pairs: dict[tuple[str, ...], Relation] = {}
    for each in sorted(found, key=lambda each: (not each.significant, -abs(each.real))):
        pairs.setdefault(tuple(each.columns), each)
    return list(pairs.values())[: sum(each.significant for each in pairs.values()) + STRONGEST]


def _tested(
    view: View, sides: list["_Correlations"], a: Array, b: Array
) -> Iterator[tuple[Relation, float]]:
    """Of the pairs of terms, the most changed and the strongest, each with its p-value."""
    real, generated = (side.values[a, b] for side in sides)
    change = np.abs(real - generated)
    matters = change > np.maximum(MIN_CHANGE, MIN_SHARE * np.abs([real, generated]).max(0))
    changed = np.flatnonzero(matters)[np.argsort(-change[matters])][:_MAX_TESTED]
    chosen = np.union1d(changed, np.argsort(-np.abs(real))[: 5 * STRONGEST])
    errors = []
    for i, j, value in zip(a[chosen], b[chosen], real[chosen], strict=True):
        # A small side may show too little noise of its own, so the noisier side speaks for both.
        counts = np.array([side.counts[i, j] for side in sides])
        noise = counts * [side.variance(i, j) for side in sides]
        errors.append(np.sqrt(max(*noise, (1 - value**2) ** 2, 1e-12) * (1 / counts).sum()))
    freedom = min(side.table.size for side in sides) - 1
    p_values = np.where(matters[chosen], 2 * stats.t.sf(change[chosen] / errors, freedom), 1)
    for k, error, p_value in zip(chosen, errors, p_values, strict=True):
        terms = view.terms[a[k]], view.terms[b[k]]
        names, levels = [view.names[t.column] for t in terms], [t.level for t in terms]
        figures = float(real[k]), float(generated[k]), float(error)
        yield Relation(names, levels, view.rows, *figures), float(p_value)


class _Correlations:
    """Of each two terms, over the rows that have both."""

    def __init__(self, table: Table) -> None:
        self.table, self._given = table, (~np.isnan(table.x)).astype(np.float32)
        self._z = z = np.nan_to_num(table.x - mean(table.x[None]).astype(np.float32))
        self.counts, self._squares = self._given.T @ self._given, (z * z).T @ self._given
        scales, varying = np.sqrt(self._squares * self._squares.T), table.varying()
        self.is_known = np.outer(varying, varying) & (self.counts >= _MIN_ROWS) & (scales > 0)
        self.values = (z.T @ z / np.where(self.is_known, scales, 1)).clip(-1, 1)

    def variance(self, i: int, j: int) -> float:
        """Of one correlation, from each group's influence on it."""
        a = self._z[:, i] * self._given[:, j] / np.sqrt(self._squares[i, j])
        b = self._z[:, j] * self._given[:, i] / np.sqrt(self._squares[j, i])
        influences = a * b - self.values[i, j] / 2 * (a * a + b * b)
        return float((np.bincount(self.table.groups, influences) ** 2).sum())
