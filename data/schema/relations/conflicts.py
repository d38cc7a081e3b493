"""Decides which rules give way to a formula or a lookup, since no sample could keep both."""

import graphlib
import math
from collections.abc import Sequence

from seqwgan.data.schema.column import Column
from seqwgan.data.schema.rules import CHANGE_RULES, FORMULAS, LEVEL_RULES, PRODUCTS, Rule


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
    ordered = [r.columns for r in rules if r.kind == "order" and not computed & set(r.columns)]
    for rule in formulas:
        column, floor = columns[rule.columns[0]], _floor(rule, floors, columns, ordered)
        floor = round(floor, column.decimals or 300) if floor > -math.inf else floor
        floors[rule.columns[0]] = min(floor, column.lowest)
    held = {r.columns[1] for r in rules if r.kind in ("order", "elapsed")} | computed
    held |= {f for r in rules if r.kind in (*LEVEL_RULES, "counter") for f in r.columns[:1]}
    held |= {f for rule in rules if rule.kind == "either" for f in rule.columns}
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


def _floor(
    rule: Rule, floors: list[float], columns: Sequence[Column], ordered: list[list[int]]
) -> float:
    """The least result that its terms allow. `ordered` are pairs of a lower and an upper."""
    terms = [floors[f] for f in rule.columns[1:]]
    if rule.blank_is_zero:
        terms = [
            min(x, 0) if columns[f].blanks else x
            for x, f in zip(terms, rule.columns[1:], strict=True)
        ]
    if rule.kind == "sum" and rule.factors == [1, -1] and rule.columns[:0:-1] in ordered:
        return 0.0
    if rule.kind not in ("sum", *PRODUCTS) or min(*rule.factors, *terms) < 0:
        return -math.inf
    if rule.kind == "discounted":
        terms[-1] = columns[rule.columns[-1]].highest
        return rule.result(terms) if terms[-1] * rule.factors[0] <= 1 else -math.inf
    return rule.result(terms)


def cost_of(form: Rule, columns: Sequence[Column], rules: Sequence[Rule]) -> float:
    """What samples lose if a relation is solved for this column, given the `rules` found so far.

    Point masses and blanks weigh most, then a natural bound, then orders with other columns.
    """
    lost, target = overruled(columns, [*rules, form]), columns[form.columns[0]]
    ordered = [rule.columns for rule in rules if rule.kind == "order"]
    floor = _floor(form, [column.lowest for column in columns], columns, ordered)
    loses_sign = floor == -math.inf < target.lowest and form.kind != "balance"
    orders = sum(not set(rule.columns) <= set(form.columns) for rule in lost)
    cost = 10 * loses_sign + 12 * (bool(target.masses) + target.blanks) + 2 * orders
    return cost + 1.5 * (form.kind == "change")  # a balance is the usual reading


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
