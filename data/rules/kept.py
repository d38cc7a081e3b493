"""A rule of the training data that later data breaks does not bind what is made from that."""

from dataclasses import replace

import numpy as np

from seqwgan.data.rules.group import TOLERANCE, RuleGroup
from seqwgan.data.rules.groups.bounds import nearest_valid
from seqwgan.data.rules.groups.events import Events
from seqwgan.data.rules.registry import rules_of, without
from seqwgan.data.schema import Column, Rule, Schema
from seqwgan.data.spans import Floats, Mask, Rows, equal_spans


def kept_by(schema: Schema, values: Floats, is_filled: Mask, rows: Rows | None = None) -> Schema:
    """The same object, unless these rows break a rule. Cells that were filled in break none.

    A rule that lists levels loses only the entries that are broken. By default, the rows are
    those of one series.
    """
    rows = rows or Rows(equal_spans(np.zeros(1, np.intp), len(values)))
    unsure = is_filled | np.roll(is_filled, 1, 0) & (rows.step > 0)[:, None]

    def is_broken(group: RuleGroup, rule: Rule) -> bool:
        rule = replace(rule, opening=None)  # a history may begin anywhere
        found = group.broken(rule, list(values.T[rule.columns]), rows)
        doubts = unsure if rule.kind in group.of_moves else is_filled
        return bool((found & ~doubts[:, rule.columns].any(1)).any())

    rules, broken = list(schema.rules), []
    for group, rule in rules_of(schema):
        if rule.kind not in Events.ABOUT_ENDS and is_broken(group, rule):
            entries = [] if rule.factors else rule.table
            if table := [e for e in entries if not is_broken(group, replace(rule, table=[e]))]:
                rules[rules.index(rule)] = replace(rule, table=table)
            else:
                broken.append(rule)
    kept = without(replace(schema, rules=rules), broken)
    columns = list(map(_on_finer_grid, kept.columns, np.where(is_filled, np.nan, values).T))
    return schema if (kept := replace(kept, columns=columns)) == schema else kept


def _on_finer_grid(column: Column, cells: Floats) -> Column:
    """If the cells keep its decimals, but not its step."""
    is_off = (np.abs(nearest_valid(column, cells) - cells) > TOLERANCE * np.abs(cells)).any()
    if is_off and column.decimals is not None and not column.is_timing:
        return replace(column, step=10.0**-column.decimals, offset=0.0)
    return column
