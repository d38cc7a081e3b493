"""Rules in plain words."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from seqwgan.data.schema.column import Column

if TYPE_CHECKING:
    from seqwgan.data.schema.rules import Rule

# `a` and `b` are the rule's first two columns, and `value` is its number.
_TEXTS = {
    "static": "{a} never changes within a sequence",
    "whole": "{a} is a whole number",
    "decimals": "{a} has at most {value} decimal(s)",
    "values": "{a} is one of {masses}",
    "positive": "{a} is above 0",
    "min": "{a} is at least {value}",
    "max": "{a} is at most {value}",
    "fixed": "{a} never changes within a sequence, apart from its blanks",
    "counter": "{a} changes by {value} at every step",
    "never_falls": "{a} never falls",
    "never_rises": "{a} never rises",
    "identical": "{b} equals {a}",
    "order": "{a} is at most {b}",
    "elapsed": "the time since the first row is at most {b}",
    "before_next": "{a} is over by the time of the next row",
    "sum": "{a} = {details}",
    "rate": "{a} = {details}",
    "product": "{a} = {details}",
    "balance": "{a} = the {a} before {details}",
    "age": "{a} is the whole years since {b}",
    "determines": "{a} determines {b}",
    "never": "{a} and {b} are never {details}",
    "present": "{b} {details}",
    "one_of": "exactly one of {names} is set",
    "moves": "{a} never goes {details}",
    "ends": "nothing follows a row whose {a} is {details}",
    "never_first": "{a} is never {details} in a first row",
    "never_last": "{a} is never {details} in a last row",
    "once": "in each sequence, {a} is exactly once {details}",
    "at_most_once": "in each sequence, {a} is at most once {details}",
}
_MAX_LISTED = 6


def in_words(rule: "Rule", columns: Sequence[Column]) -> str:
    named = [columns[position] for position in rule.columns]
    return _TEXTS[rule.kind].format(
        a=named[0].name,
        b=named[:2][-1].name,
        names=", ".join(column.name for column in named),
        value=f"{rule.value:.12g}",
        masses=", ".join(f"{mass:.12g}" for mass in named[0].masses),
        details=_formula(rule, named[1:]) if rule.factors else _levels(rule, named[0], named[-1]),
    )


def _formula(rule: "Rule", terms: list[Column]) -> str:
    names = [term.name for term in terms]
    if rule.kind in ("rate", "product"):
        return " x ".join([f"{rule.factors[0]:.9g}"] * (rule.factors[0] != 1) + names)
    signed = (f"{'+' if k > 0 else '-'} {n}" for k, n in zip(rule.factors, names, strict=False))
    return " ".join(signed).removeprefix("+ " if rule.kind == "sum" else "")


def _levels(rule: "Rule", a: Column, b: Column) -> str:
    if rule.kind == "determines":
        return ""
    if rule.kind == "present":
        cases = {
            text: [_level(a, code) for code, is_given in rule.table if is_given == wanted]
            for wanted, text in ((1, "has a value"), (0, "is blank"))
        }
        said = (f"{text} if {a.name} is {_some(of, 'or')}" for text, of in cases.items() if of)
        return ", and ".join(said)
    form = {"never": "({}, {})", "moves": "from {} to {}"}.get(rule.kind, "{}")
    texts = [form.format(*map(_level, (a, b), codes)) for codes in rule.table]
    return _some(texts, "and" if rule.kind.endswith("once") else "or")


def _level(column: Column, code: float) -> str:
    return [*(column.levels or (f"{mass:.12g}" for mass in column.masses)), "blank"][int(code)]


def _some(texts: list[str], word: str) -> str:
    if len(texts) > _MAX_LISTED:
        texts = [*texts[: _MAX_LISTED - 1], f"{len(texts) - _MAX_LISTED + 1:,} more"]
    return f" {word} ".join(filter(None, (", ".join(texts[:-1]), *texts[-1:])))
