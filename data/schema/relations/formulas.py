"""Computes the columns that follow from others: by a formula, or as an age."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from seqwgan.data.schema.calendar import SECONDS, wall_clock
from seqwgan.data.schema.column import Column, TimeScale
from seqwgan.data.schema.rules import BALANCES, YEAR, Rule
from seqwgan.data.spans import Floats


def computed(rule: Rule, column: Column, parts: list[Tensor], *, is_anchored: bool) -> Tensor:
    """(B, T) values of the rule's first column. With `is_anchored`, the first row is real."""
    cells, *terms = (parts[position] for position in rule.columns)
    if rule.kind in BALANCES or rule.blank_is_zero:
        terms = [torch.where(term.isnan(), 0.0, term) for term in terms]
    if rule.kind in BALANCES:
        changes = rounded(column, rule.result(terms))
        first = cells if rule.opening is None or is_anchored else changes + rule.opening
        x = first[:, :1] + since_first(changes)
        if rule.table and not is_anchored:  # it opens high enough to stay above its floor
            lowest = torch.where(cells.isnan(), math.inf, x).amin(1, keepdim=True)
            x = x + (rule.table[0][0] - lowest).clamp(min=0)
    elif rule.kind == "change":
        x = torch.cat((cells[:, :1], rule.result([terms[0][:, 1:] - terms[0][:, :-1]])), 1)
    elif rule.kind == "age":
        steps = torch.ones_like(cells) if len(terms) == 1 else terms[1]
        days = rule.result([terms[0], since_first(steps)])
        x = (days / days.new_tensor(rule.value or YEAR)).floor()
    else:
        x = rule.result(terms)
    return torch.where(cells.isnan() | x.isnan(), cells, rounded(column, x) + 0.0)


def rounded(column: Column, x: Tensor) -> Tensor:
    scale = 10.0 ** (column.decimals or 0)
    return x if column.decimals is None else (x * scale).round() / scale


def since_first(changes: Tensor) -> Tensor:
    return changes.cumsum(1) - changes[:, :1]


def with_ages(
    rules: Sequence[Rule], scale: TimeScale, x: Tensor, ticks: Tensor, first: float | None = None
) -> Tensor:
    """Ages to the day, once (B, T, F) have their times. `first` is where their history began."""
    for rule in (rule for rule in rules if rule.kind == "age"):
        (position, born, *_), now = rule.columns, ticks.numpy()
        began = now[:, :1] if first is None else np.full((len(now), 1), first)
        ages = torch.from_numpy(ages_at(rule, scale, x[..., born].numpy(), now, began))
        copies = [r.columns[1] for r in rules if r.kind == "identical" and r.columns[0] == position]
        for each in (position, *copies):
            x[..., each] = torch.where(x[..., each].isnan() | ages.isnan(), x[..., each], ages)
    return x


def ages_at(rule: Rule, scale: TimeScale, born: Floats, ticks: Floats, began: Floats) -> Floats:
    """`born` counts from the time `began`. A rule without days in a year counts birthdays."""
    now, first = (wall_clock(each, scale) / SECONDS["day"] for each in (ticks, began))
    now = np.floor(now if rule.factors[1] else first + 0 * now)
    birth = np.floor(first - rule.factors[0] * np.nan_to_num(born))
    if rule.value:
        years = (now - birth) // rule.value
    else:
        years = (_in_months(now) - _in_months(birth)) // 12
    return np.where(np.isnan(born), np.nan, years)


def _in_months(days: Floats) -> Floats:
    dates = days.astype(np.int64).astype("datetime64[D]")
    months = dates.astype("datetime64[M]")
    return months.astype(np.float64) + (dates - months).astype(np.float64) / 32
