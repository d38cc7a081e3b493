"""From the training part of a table to its schema: columns, rules and times."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from seqwgan._config.schema import DataConfig
from seqwgan._errors import UserError, listed, quoted
from seqwgan.data.profile.asked_kinds import as_asked, in_any_case
from seqwgan.data.profile.columns import describe, thinned, typical, with_moments
from seqwgan.data.profile.policy import Policy
from seqwgan.data.profile.protection import Protection, find_exposed
from seqwgan.data.profile.start_times import measure_start_times
from seqwgan.data.rules import Search, with_rules
from seqwgan.data.schema import Schema
from seqwgan.data.spans import Floats, Mask

_SPIKE, _MAX_SPIKE_SHARE = 30, 0.02  # in typical deviations


def described(
    schema: Schema, values: Floats, policy: Policy, how: DataConfig, asked: Mapping[str, str] = {}
) -> Schema:
    """With what the matrix shows of each column, and its rules. `asked` is from data.kinds."""
    known, columns = _known(schema, how.known_columns or ()), []
    for column, cells in zip(schema.columns, values.T, strict=True):
        column = as_asked(describe(column, cells, policy), asked.get(column.name), cells, policy)
        columns.append(dataclasses.replace(column, known=column.name in known))
    schema = dataclasses.replace(schema, columns=columns)
    search = Search(schema, values, policy.rows, policy.are_shared, is_whole=how.window is None)
    return with_rules(search, how.ignore_rules or ())


def protected(
    schema: Schema, values: Floats, policy: Policy, protection: Protection
) -> tuple[Schema, Mask]:
    """Without the columns that few entities vary in. Also returns the rows to leave out."""
    columns, is_out = find_exposed(schema.columns, values, policy, protection)
    rules = [rule for rule in schema.rules if not any(columns[f].withheld for f in rule.columns)]
    return dataclasses.replace(schema, columns=columns, rules=rules), is_out


def with_statistics(
    schema: Schema, values: Floats, ticks: Floats | None, policy: Policy, window: int | None
) -> Schema:
    """Of the values that a generator may see."""
    columns = [with_moments(c, x, policy) for c, x in zip(schema.columns, values.T, strict=True)]
    timeline, rows = schema.timeline, policy.rows
    if timeline and ticks is not None and timeline.origin is None and schema.start is None:
        left = np.bincount(rows.span)[rows.span] - rows.step
        firsts = np.flatnonzero((rows.step == 0) | (left >= (window or np.inf)))
        starts = measure_start_times(schema, values, ticks, policy, firsts)
        timeline = dataclasses.replace(timeline, starts=starts)
    return dataclasses.replace(schema, columns=columns, timeline=timeline)


def spike_notes(schema: Schema, values: Floats) -> list[str]:
    notes = []
    for column, cells in zip(schema.value_columns, values.T, strict=False):
        given = cells[~np.isnan(cells)]
        if column.is_category or column.masses or not len(given):
            continue
        middle = np.median(some := thinned(given))
        reach = _SPIKE * typical(np.abs(some - middle)[some != middle])
        count = np.count_nonzero((given < middle - reach) | (given > middle + reach))
        if 0 < count <= _MAX_SPIKE_SHARE * len(given):
            notes.append(
                f"{column.name} has {count:,} extreme value(s), far from all the rest. They are "
                "learned as rare spikes. If they are codes or faults, list them in "
                "data.missing_values."
            )
    return notes


def _known(schema: Schema, names: Sequence[str]) -> set[str | None]:
    """`names` are those of data.known_columns, in any letter case."""
    learned = [column.name for column in schema.value_columns]
    for name in (name for name in names if in_any_case(name, learned) is None):
        raise UserError(
            f"data.known_columns names {quoted(name)}, which is not a learned number or category. "
            f"Those are {listed(learned)}."
        )
    return {in_any_case(name, learned) for name in names}
