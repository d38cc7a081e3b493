"""Finds the rules between levels. They form no cycle, and always leave a column some level."""

import itertools
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from seqwgan.data.schema.column import Column
from seqwgan.data.schema.relations.evidence import arrivals, needed_breaks, spread_over
from seqwgan.data.schema.relations.levels import allowed_pairs
from seqwgan.data.schema.rules import Rule, codes_of
from seqwgan.data.sharing import are_shared
from seqwgan.data.spans import Floats, Mask, Rows

MAX_PAIRED_LEVELS = 64  # of a column that is searched for pairs that never occur
_SCREENS = (4096, 65_536)  # rows
_MIN_LEVELS_BESIDE_POOL = 4  # that must determine a value, if the pooled level does not
_MAX_COMBINATIONS = 4096  # of the sets of levels that a column's rules leave it


class _Coded:
    """A column's codes, with the share of the rows and the number of runs that each one has."""

    def __init__(self, codes: np.ndarray, count: int, rows: Rows) -> None:
        self.codes, self.count = codes.astype(np.int16), count
        self.shares = np.bincount(codes, minlength=count) / len(codes)
        self.runs = np.bincount(codes[arrivals(codes, rows)], minlength=count)
        self.screens = [self.codes[:: 1 + len(codes) // most] for most in _SCREENS] + [self.codes]


class LevelSearch:
    def __init__(
        self, columns: Sequence[Column], usable: list[int], values: Floats, rows: Rows
    ) -> None:
        self._columns, self._usable, self._values, self._rows = columns, usable, values, rows
        self._coded = {
            f: _Coded(codes_of(columns[f], self._cells(f)), len(levels) + 1, rows)
            for f in usable
            if len(levels := columns[f].level_values) > 1
        }
        self._needed = needed_breaks(len(usable) ** 2)

    def _cells(self, position: int) -> Floats:
        return self._values[self._rows.index, position]

    def lookups(self, moved: Collection[int]) -> list[Rule]:
        """`moved` are the columns that other rules change, so that they can decide no other."""
        found: dict[int, Rule] = {}
        some, parents = spread_over(len(self._rows.index), _SCREENS[0]), set[int]()
        cells = np.nan_to_num(self._values[self._rows.index[some]][:, self._usable], nan=np.inf)
        for a in sorted(self._coded, key=lambda f: -self._coded[f].count):
            if a in moved or a in found:
                continue
            codes, exempt = self._coded[a].codes[some], self._exempt(a)
            order = np.argsort(codes, kind="stable")
            order = order[~np.isin(codes[order], exempt)]
            is_same = np.diff(codes[order]) == 0
            differs = (cells[order[1:][is_same]] != cells[order[:-1][is_same]]).any(0)
            for b in itertools.compress(self._usable, ~differs):
                is_open = (
                    b != a and not self._columns[b].known and b not in found and b not in parents
                )
                if is_open and (rule := self._lookup(a, b)):
                    found[b] = rule
                    parents.add(a)
        return list(found.values())

    def _exempt(self, position: int) -> list[int]:
        """The codes that may stand for several things: a blank, and the pool of rare levels."""
        column, count = self._columns[position], self._coded[position].count
        has_pool = column.is_category and count - 2 >= _MIN_LEVELS_BESIDE_POOL
        return [count - 1, *[column.pooled] * has_pool]

    def _lookup(self, a: int, b: int) -> Rule | None:
        parent, cells, rows = self._coded[a], np.nan_to_num(self._cells(b), nan=np.inf), self._rows
        if self._columns[b].static and not self._columns[a].static:
            return None
        table, codes = np.zeros(parent.count), parent.codes.astype(np.intp)
        table[codes] = cells
        is_mixed = np.bincount(codes, table[codes] != cells, parent.count) > 0
        if np.delete(is_mixed, self._exempt(a)).any():
            return None
        kept = np.flatnonzero(~is_mixed & are_shared(codes, parent.count, rows))
        shares = np.bincount(np.unique(table[kept], return_inverse=True)[1], parent.shares[kept])
        trials = min(parent.runs[kept].sum(), arrivals(cells, rows).sum()) - len(kept)
        if shares.sum() < 0.5 or trials * (1 - ((shares / shares.sum()) ** 2).sum()) < self._needed:
            return None
        entries = [[float(k), *[float(table[k])] * bool(table[k] < np.inf)] for k in kept]
        return Rule("determines", [a, b], table=entries)

    def flags(self, taken: Collection[int]) -> Iterator[Rule]:
        free = [f for f in self._coded if self._columns[f].is_flag and f not in taken]
        free = [f for f in free if not self._columns[f].blanks]
        while free:
            group = [free.pop(0)]
            totals = [codes.copy() for codes in self._coded[group[0]].screens]
            for f in free:
                pairs = list(zip(totals, self._coded[f].screens, strict=True))
                is_alike = self._columns[f].static == self._columns[group[0]].static
                if is_alike and not any((total & codes).any() for total, codes in pairs):
                    group.append(f)
                    totals = [total + codes for total, codes in pairs]
            shares = np.array([self._coded[f].shares[1] for f in group])
            chance = (1 - shares).prod() * (shares / (1 - shares)).sum()
            trials = sum(self._coded[f].runs[1] for f in group)
            if totals[-1].all() and trials * (1 - chance) >= self._needed:
                free = [f for f in free if f not in group]
                yield Rule("one_of", group)

    def pairs(
        self, taken: Collection[int], decided: Collection[int], roots: list[Rule]
    ) -> list[Rule]:
        """Pairs that never occur, and blanks that follow a level.

        Args:
            taken: Columns whose levels other rules change later.
            decided: Columns that a lookup decides.
            roots: Rules whose columns are final before these are applied.
        """
        columns, final = self._columns, {f: rule.columns for rule in roots for f in rule.columns}
        named = [f for f in self._coded if columns[f].is_category or columns[f].is_flag]
        named = [f for f in named if f not in taken and f not in decided]
        named.sort(key=lambda f: (not columns[f].static, f not in final, columns[f].blanks))
        needed = needed_breaks(sum(self._coded[f].count for f in named) ** 2)
        found: list[Rule] = []
        for b in (*named, *(f for f in self._usable if f not in named and f not in decided)):
            if len(final.get(b, ())) > 1:  # one flag of several
                continue
            parents = named[: named.index(b)] if b in named else named
            is_free = not columns[b].static and b not in final  # a process can only follow statics
            parents = [a for a in parents if columns[a].static or is_free]
            if columns[b].blanks and not columns[b].markers:
                found += self._presence(parents, b)
            if b in named and self._coded[b].count <= MAX_PAIRED_LEVELS + 1:
                found += self._exclusions(parents, b, needed)
        return found

    def alternatives(self, moved: Collection[int], taken: Collection[int]) -> Iterator[Rule]:
        """Two amounts, such as a credit and a debit, of which each row has exactly one."""
        seen: dict[tuple[bool, bytes], int] = {}
        for f in (f for f in self._usable if f not in self._coded and f not in taken):
            column = self._columns[f]
            if not column.blanks and (0 not in column.masses or f in moved):
                continue
            is_empty = np.isnan(self._cells(f)) if column.blanks else self._cells(f) == 0
            trials, share = arrivals(is_empty, self._rows).sum(), is_empty.mean()
            other = seen.pop((column.blanks, np.packbits(~is_empty).tobytes()), None)
            if other is None:
                seen[column.blanks, np.packbits(is_empty).tobytes()] = f
            elif trials * 2 * share * (1 - share) >= self._needed:
                yield Rule("either", [other, f], blank_is_zero=not column.blanks)

    def _presence(self, parents: list[int], b: int) -> list[Rule]:
        child, found = _Coded(np.isnan(self._cells(b)).astype(np.intp), 2, self._rows), []
        for a in parents:
            parent = self._coded[a]
            expected = _expected(parent, child)
            is_empty = _never_together(parent, child, expected > 0)
            # If every level decides it, the rare ones share the evidence of the rest.
            is_empty[-1] = False  # a blank is no level
            is_whole = is_empty[:-1].any(1).all()
            is_sure = is_empty & (expected >= self._needed + np.log(parent.count))
            if is_whole and expected[is_empty].sum() >= 2 * self._needed:
                is_sure = is_empty
            if is_sure.any():
                is_shared = are_shared(parent.codes.astype(np.intp), parent.count, self._rows)
                is_sure &= is_shared[:, None]
                rule = Rule("present", [a, b], table=np.argwhere(is_sure).astype(float).tolist())
                found.append((parent.shares[is_sure.any(1)].sum(), rule))
        return [max(found, key=lambda each: each[0])[1]] if any(s for s, _ in found) else []

    def _expected_with(self, a: int, b: int) -> Floats:
        """Beside a static column, each sequence that has a level is one piece of evidence."""
        parent, child, rows = self._coded[a], self._coded[b], self._rows
        if not self._columns[a].static:
            return _expected(parent, child)
        holders = np.unique(rows.span * child.count + child.codes) % child.count
        return np.outer(parent.runs / len(rows.starts), np.bincount(holders, minlength=child.count))

    def _exclusions(self, parents: list[int], b: int, needed: float) -> Iterator[Rule]:
        child = self._coded[b]
        # Each set of levels that it may be left with.
        left = np.ones((1, child.count - 1), np.bool_)
        for a in parents:
            parent = self._coded[a]
            is_sure = self._expected_with(a, b) >= needed
            is_sure[-1] = is_sure[:, -1] = False  # the blanks
            if not (is_empty := _never_together(parent, child, is_sure)).any():
                continue
            given = parent.codes[child.codes < child.count - 1]
            is_empty[np.bincount(given, minlength=parent.count) == 0] = False
            rule = Rule("never", [a, b], table=np.argwhere(is_empty).astype(float).tolist())
            own = np.unique(allowed_pairs(rule, self._columns)[:, :-1], axis=0)
            both = np.unique((left[:, None] & own).reshape(-1, left.shape[1]), axis=0)
            if rule.table and both.any(1).all() and len(both) <= _MAX_COMBINATIONS:
                left = both
                yield rule


def _expected(a: _Coded, b: _Coded) -> Floats:
    """How often each pair of codes would come about if the two columns were unrelated."""
    return np.minimum(np.outer(a.runs, b.shares), np.outer(a.shares, b.runs))


def _never_together(a: _Coded, b: _Coded, candidates: Mask) -> Mask:
    is_empty = candidates.copy()
    for ours, theirs in zip(a.screens, b.screens, strict=True):
        if is_empty.any():
            is_empty[ours, theirs] = False
    return is_empty
