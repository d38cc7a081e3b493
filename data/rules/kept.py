"""A rule of the training data that later data breaks does not bind what is made from that."""

import dataclasses

import numpy as np
import torch

from seqwgan.data.rules.group import TOLERANCE
from seqwgan.data.rules.groups.bounds import Bounds
from seqwgan.data.rules.groups.events import Events
from seqwgan.data.rules.registry import rules_of, without
from seqwgan.data.schema import Rule, Schema
from seqwgan.data.spans import Floats, Mask, Rows, equal_spans


def kept_by(schema: Schema, values: Floats, is_filled: Mask, rows: Rows | None = None) -> Schema:
    """The same object, unless these rows break a rule. Cells that were filled in break none.

    A rule that lists levels loses only the entries that are broken. By default, the rows are
    those of one series.
    """
    rows, groups = rows or Rows(equal_spans(np.zeros(1, np.intp), len(values))), rules_of(schema)
    unsure = is_filled | np.roll(is_filled, 1, 0) & (rows.step > 0)[:, None]
    broken, shortened = list[Rule](), list[Rule]()
    for group, rule in groups:

        def is_broken(own: Rule) -> bool:
            own = dataclasses.replace(own, opening=None)  # a history may begin anywhere
            found = group.broken(own, list(values.T[own.columns]), rows)  # noqa: B023
            doubts = unsure if own.kind in group.of_moves else is_filled  # noqa: B023
            return bool((found & ~doubts[:, own.columns].any(1)).any())

        if rule.kind in Events.ABOUT_ENDS or not is_broken(rule):
            continue
        broken.append(rule)
        entries = [] if rule.factors else rule.table
        if table := [e for e in entries if not is_broken(dataclasses.replace(rule, table=[e]))]:
            shortened.append(dataclasses.replace(rule, table=table))
    kept = without(schema, broken)
    if shortened:  # each in its old place, which is its turn in the projection
        by_name = {(rule.kind, *rule.columns): rule for rule in (*kept.rules, *shortened)}
        rules = (by_name.get((rule.kind, *rule.columns)) for rule in schema.rules)
        kept = dataclasses.replace(kept, rules=list(filter(None, rules)))
    return _with_finer_grids(kept, np.where(is_filled, np.nan, values))


def _with_finer_grids(schema: Schema, values: Floats) -> Schema:
    """Where the values keep a column's decimals, but not its step."""
    nearest = Bounds(schema).nearest(torch.from_numpy(values)[:, None])[:, 0].numpy()
    is_off = (np.abs(nearest - values) > TOLERANCE * np.abs(values)).any(0)
    columns = [
        dataclasses.replace(column, step=10.0**-column.decimals, offset=0.0)
        if is_own and column.decimals is not None and not column.is_timing
        else column
        for column, is_own in zip(schema.columns, is_off, strict=True)
    ]
    return schema if columns == schema.columns else dataclasses.replace(schema, columns=columns)
