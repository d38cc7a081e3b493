"""Changes the cells that were filled in, and no others, until their rows keep the rules."""

import numpy as np

from seqwgan.data.rules.group import RuleGroup
from seqwgan.data.rules.groups.bounds import nearest_valid
from seqwgan.data.rules.registry import groups_of
from seqwgan.data.schema import Rule, Schema
from seqwgan.data.spans import Floats, Mask, Rows

_PASSES, _MAX_TRIED_LEVELS = 12, 64
_NEARLY_ALWAYS, _MIN_RUNS = 0.97, 20


def meant_blanks(schema: Schema, values: Floats, rows: Rows) -> Mask:
    """(R, F): where a blank is no gap. It stands for zero, for the lack of a column's only level,
    or nearly always goes with some level of another column."""
    columns, is_blank, count = schema.columns, np.isnan(values), len(schema.value_columns)
    zeros = {f for group in groups_of(schema) for f in group.blank_means_zero}
    is_mark = np.array([len(c.levels) == 1 for c in columns]) & (is_blank.mean(0) > 0.5)
    is_meant = [f >= count or f in zeros or c.withheld for f, c in enumerate(columns)]
    found = is_blank & (is_mark | is_meant)
    for column, cells in zip(columns, values.T, strict=True):
        for level in range(min(len(column.levels), _MAX_TRIED_LEVELS) * (not column.static)):
            own, others = cells == level, (cells != level) & ~np.isnan(cells)
            if (own & rows.arrivals(cells)).sum() >= _MIN_RUNS and others.any():
                here, elsewhere = is_blank[own].mean(0), is_blank[others].mean(0)
                found[own] |= (here > _NEARLY_ALWAYS) & (elsewhere < 0.5)
    return found & is_blank


def mended(schema: Schema, values: Floats, is_open: Mask, rows: Rows) -> tuple[Floats, int]:
    """`values`, (R, F), are series after series. Also counts the rows whose open cells still break
    a rule, as they must where the known ones leave no way."""
    mender = _Mender(schema, values, is_open, rows)
    for group, rule in mender.rules * 2:
        mender.settle(group, rule)
    for turn in range(_PASSES):
        if not any([mender.mend(group, rule, turn) for group, rule in mender.rules]):  # noqa: C419
            break
    left = (mender.faults(g, rule) & is_open[:, rule.columns].any(1) for g, rule in mender.rules)
    return np.stack(mender.cells, 1), int(np.count_nonzero(sum(left)))


class _Mender:
    def __init__(self, schema: Schema, values: Floats, is_open: Mask, rows: Rows) -> None:
        self._columns, self._rows, self._is_open = schema.columns, rows, is_open.T.copy()
        self.cells = list(values.T.copy())
        for position in np.flatnonzero(is_open.any(0)).tolist():
            self._set(position, self.cells[position], is_open[:, position])
        groups = sorted(groups_of(schema), key=lambda group: group.projection_rank)
        rules = ((group, rule) for group in groups for rule in group.rules_for_gaps)
        self.rules = [(group, rule) for group, rule in rules if is_open[:, rule.columns].any()]

    def faults(self, group: RuleGroup, rule: Rule) -> Mask:
        """A move that breaks a rule is the fault of both its rows."""
        broken = group.broken(rule, [self.cells[f] for f in rule.columns], self._rows)
        return broken | np.roll(broken, -1) if rule.kind in group.of_moves else broken

    def settle(self, group: RuleGroup, rule: Rule) -> None:
        """The only open cell of an equation follows from the known ones, and is then known too."""
        if rule.columns[0] in group.computed and rule.kind not in group.of_moves:
            is_lone = self._is_open[rule.columns].sum(0) == 1
            for place, position in enumerate(rule.columns):
                if self._solve(group, rule, place, is_lone):
                    self._is_open[position] &= ~is_lone | self.faults(group, rule)

    def mend(self, group: RuleGroup, rule: Rule, turn: int) -> bool:
        """Whether anything was wrong. Columns take turns to give way, so that chains resolve."""
        places = list(range(len(rule.columns)))
        is_wrong = self.faults(group, rule) & self._is_open[rule.columns].any(0)
        is_last_first = (turn % 2 == 0) != (rule.columns[0] in group.computed)
        for place in (places[::-1] if is_last_first else places) if is_wrong.any() else ():
            if not self._solve(group, rule, place, is_wrong):
                self._try_levels(rule.columns[place], self.faults(group, rule))
        return bool(is_wrong.any())

    def _solve(self, group: RuleGroup, rule: Rule, place: int, among: Mask) -> bool:
        """Whether the group has a way for that column."""
        position, cells = rule.columns[place], [self.cells[f] for f in rule.columns]
        if not (is_open := self._is_open[position]).any():
            return True
        if (solved := group.solved(rule, place, cells, is_open, self._rows)) is None:
            return False
        is_wrong = is_open if rule.kind in group.of_moves else among & self.faults(group, rule)
        self._set(position, solved, is_open & is_wrong & ~np.isinf(solved))
        return True

    def _try_levels(self, position: int, is_wrong: Mask) -> None:
        """Each cell takes the commonest of the levels that break the fewest rules."""
        own = [(group, rule) for group, rule in self.rules if position in rule.columns]
        cells, levels = self.cells[position], self._columns[position].level_values
        levels = sorted(levels[:_MAX_TRIED_LEVELS], key=lambda level: -(cells == level).sum())
        for parity in (0, 1):  # neighbours are never changed together
            is_tried = is_wrong & self._is_open[position] & (self._rows.step % 2 == parity)
            best, least = cells.copy(), sum(self.faults(*each) for each in own) + 0.5
            for level in levels if is_tried.any() else ():
                cells[is_tried] = level
                is_better = is_tried & ((count := sum(self.faults(*each) for each in own)) < least)
                best[is_better], least = level, np.where(is_better, count, least)
            cells[:] = best

    def _set(self, position: int, cells: Floats, where: Mask) -> None:
        self.cells[position][where] = nearest_valid(self._columns[position], cells[where])
