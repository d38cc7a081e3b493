"""Finds the rules that tie other dates to the time: ages, and stays that do not overlap."""

import dataclasses
import math
from collections.abc import Iterator, Sequence

import numpy as np

from seqwgan.data.schema.calendar import SECONDS
from seqwgan.data.schema.column import Column, TimeScale
from seqwgan.data.schema.relations.evidence import arrivals, needed_breaks
from seqwgan.data.schema.relations.formulas import ages_at
from seqwgan.data.schema.rules import YEAR, Rule
from seqwgan.data.schema.timeline import Timeline
from seqwgan.data.spans import Floats, Rows


def age_rules(
    columns: Sequence[Column], numbers: list[int], values: Floats, rows: Rows, timeline: Timeline
) -> Iterator[Rule]:
    """A static age is that at the first row."""
    timing = {c.kind: f for f, c in enumerate(columns) if c.is_timing}
    births = [f for f, c in enumerate(columns) if c.since == "first" and _days_in(c.scale)]
    if not (tick := _days_in(timeline.scale)):
        return
    for age in (f for f in numbers if columns[f].kind == "number" and columns[f].decimals == 0):
        is_static, cells = columns[age].static, values[rows.index, age] if births else None
        for born in births:
            assert cells is not None
            gap = [] if timeline.step or is_static else [timing["gap"]]
            factors = [
                -_days_in(columns[born].scale),
                tick * (timeline.step or 1) * (not is_static),
            ]
            rule = Rule("age", [age, born, *gap], factors=factors)
            is_new = arrivals(cells, rows) & ~np.isnan(cells + values[rows.index, born])
            is_varied = len(np.unique(cells[is_new])) > 2
            is_sure = is_varied and is_new.sum() >= needed_breaks(len(columns) ** 2)
            if is_sure and not rule.broken(columns, values, rows).any():
                yield _with_year(rule, values[rows.index], rows, timeline, timing)
                break


def _with_year(
    rule: Rule, values: Floats, rows: Rows, timeline: Timeline, timing: dict[str, int]
) -> Rule:
    """It counts birthdays, unless only years of 365.25 days give the data's ages."""
    began = values[:, timing["start"]] if "start" in timing else np.full(len(values), 0.0)
    began = began + (timeline.origin or 0.0)
    elapsed = rows.step * timeline.step if timeline.step else rows.elapsed(values[:, timing["gap"]])
    age, born = values[:, rule.columns[:2]].T

    def misses(each: Rule) -> int:
        found = ages_at(each, timeline.scale, born, began + elapsed, began)
        return int((np.abs(found - age) > 0).sum())

    even = dataclasses.replace(rule, value=YEAR)
    return even if timeline.placing is None and misses(even) < misses(rule) else rule


def stay_rules(columns: Sequence[Column], values: Floats, rows: Rows) -> Iterator[Rule]:
    gap = next((f for f, column in enumerate(columns) if column.kind == "gap"), None)
    if gap is None or not (tick := _days_in(columns[gap].scale)):
        return
    for position, column in enumerate(columns):
        if (column.since == "row" or column.kind == "duration") and _days_in(column.scale):
            rule = Rule("before_next", [position, gap], _days_in(column.scale) / tick)
            if column.withheld or rule.broken(columns, values, rows).any():
                continue
            later = rows.index[rows.step > 0]
            stays, gaps = rule.value * values[later - 1, position], np.sort(values[later, gap])
            expected = gaps.searchsorted(stays[~np.isnan(stays)]).sum() / max(len(gaps), 1)
            if not column.static and expected >= math.log(100 * len(columns)):
                yield rule


def _days_in(scale: TimeScale | None) -> float:
    """Of one tick, or 0 if ticks differ in length or are plain numbers."""
    if scale is None or scale.kind == "number":
        return 0.0
    return {"second": 1 / SECONDS["day"], "day": 1.0}.get(scale.unit, 0.0)
