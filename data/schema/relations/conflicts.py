"""Decides which rules give way to a formula or a lookup, since no sample could keep both."""

import dataclasses
import graphlib
import math
from collections.abc import Sequence

from seqwgan.data.schema.column import Column
from seqwgan.data.schema.rules import CHANGE_RULES, FORMULAS, LEVEL_RULES, Rule


def steps_in_order(rules: Sequence[Rule]) -> list[Rule]:
    """The formulas, and the orders below a computed column, each after all that it reads."""
    formulas = [rule for rule in rules if rule.kind in FORMULAS]
    computed = {rule.columns[0] for rule in formulas} | _looked_up(rules)
    steps = formulas + [r for r in rules if r.kind == "order" and r.columns[1] in computed]
    graph = graphlib.TopologicalSorter[int]()
    for rule in steps:
        graph.add(*rule.columns)
    order = list(graph.static_order())
    return sorted(steps, key=lambda rule: order.index(rule.columns[0]))


def overruled(columns: Sequence[Column], rules: Sequence[Rule]) -> list[Rule]:
    """A computed column keeps a lower bound that its terms imply, and can bound other columns."""
    formulas = steps_in_order([rule for rule in rules if rule.kind in FORMULAS])
    targets = {rule.columns[0] for rule in formulas}
    computed, floors = targets | _looked_up(rules), [column.lowest for column in columns]
    for rule in formulas:
        terms, column = [floors[f] for f in rule.columns[1:]], columns[rule.columns[0]]
        grows = rule.kind not in ("balance", "age") and min(*rule.factors, *terms) >= 0
        floor = round(rule.result(terms), column.decimals or 300) if grows else -math.inf
        floors[rule.columns[0]] = min(floor, column.lowest)
    held = {r.columns[1] for r in rules if r.kind in ("order", "elapsed")} | computed
    held |= {f for r in rules if r.kind in (*LEVEL_RULES, "counter") for f in r.columns[:1]}
    ages = {rule.columns[0] for rule in formulas if rule.kind == "age"}
    lost, steps = [], list(formulas)
    for rule in rules:
        a, b = rule.columns[0], rule.columns[-1]
        if rule.kind in ("order", "elapsed") and computed & {a, b}:
            can_yield = rule.kind == "order" and a not in held and b not in ages
            if can_yield and floors[b] >= floors[a] and _has_no_cycle([*steps, rule]):
                steps.append(rule)
            else:
                lost.append(rule)
        elif rule.kind in ("min", "positive"):
            lost += [rule] * (floors[a] < columns[a].lowest)
        elif rule.kind in ("max", "values"):
            lost += [rule] * (a in targets)
        elif rule.kind in CHANGE_RULES:
            lost += [rule] * (a in computed)
    return lost


def with_floor(rule: Rule, columns: Sequence[Column]) -> Rule:
    """A balance remembers its column's lower bound, which it can keep only by where it opens."""
    lowest = columns[rule.columns[0]].lowest
    if rule.kind != "balance" or lowest == -math.inf:
        return rule
    return dataclasses.replace(rule, table=[[lowest]])


def _looked_up(rules: Sequence[Rule]) -> set[int]:
    return {rule.columns[1] for rule in rules if rule.kind == "determines"}


def _has_no_cycle(steps: list[Rule]) -> bool:
    graph = graphlib.TopologicalSorter[int]()
    for rule in steps:
        graph.add(*rule.columns)
    try:
        graph.prepare()
    except graphlib.CycleError:
        return False
    return True
