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
    "before_next": "{a} is no later than the time of the next row",
    "sum": "{a} = {details}",
    "rate": "{a} = {details}",
    "product": "{a} = {details}",
    "balance": "{a} = the {a} before {details}",
    "discounted": "{a} = {details}",
    "signed": "{a} = the {a} before {details}",
    "change": "{a} = {details}",
    "either": "each row has a value in exactly one of {names}",
    "age": "{a} is the whole years since {b}",
    "determines": "{a} determines {b}",
    "never": "{a} and {b} are never {details}",
    "present": "{b} {details}",
    "one_of": "exactly one of {names} is set",
    "moves": "{a} never goes {details}",
    "ends": "nothing follows a row whose {a} is {details}",
    "never_first": "{a} is never {details} in a first row",
    "never_last": "{a} is never {details} in a last row",
    "once": "each sequence has exactly one row whose {a} is {details}",
    "at_most_once": "each sequence has at most one row whose {a} is {details}",
}
KINDS_OF_RULES = tuple(_TEXTS)
# Dates and durations are numbers of a unit, and a date may count from another time.
_TIME_TEXTS = {
    "whole": "{a} is given in whole {unit}",
    "decimals": "{a} is given to the nearest {resolution} {unit}",
    "values": "{amount} is one of {masses} {unit}",
    "positive": "{amount} is above 0",
    "min": "{amount} is at least {value} {unit}",
    "max": "{amount} is at most {value} {unit}",
    "counter": "{amount} changes by {value} {unit} at every step",
    "fixed": "{amount} never changes within a sequence, apart from its blanks",
    "never_falls": "{amount} never falls",
    "never_rises": "{amount} never rises",
}
_ORIGINS = {"row": "each row", "first": "the first row", None: "1970"}
_MAX_LISTED = 6


def in_words(rule: "Rule", columns: Sequence[Column]) -> str:
    named = [columns[position] for position in rule.columns]
    a, scale = named[0], named[0].scale
    texts = _TEXTS | _TIME_TEXTS if a.kind in ("date", "duration") else _TEXTS
    return texts[rule.kind].format(
        a=a.name,
        amount=f"the time from {_ORIGINS[a.since]} to {a.name}" if a.kind == "date" else a.name,
        unit=scale and scale.unit.replace("_", " ") + "s",
        resolution=f"0.{'1'.zfill(int(rule.value))}" if rule.kind == "decimals" else "",
        b=named[:2][-1].name,
        names=", ".join(column.name for column in named),
        value=f"{rule.value:.12g}",
        masses=", ".join(f"{mass:.12g}" for mass in a.masses),
        details=_formula(rule, named[1:]) if rule.factors else _levels(rule, a, named[-1]),
    )


def _formula(rule: "Rule", terms: list[Column]) -> str:
    names = [term.name for term in terms]
    if rule.kind in ("rate", "product"):
        return " x ".join([f"{rule.factors[0]:.9g}"] * (rule.factors[0] != 1) + names)
    if rule.kind == "discounted":
        return " x ".join([*names[:-1], f"(1 - {names[-1]}{' / 100' * (rule.factors[0] != 1)})"])
    if rule.kind == "change":
        return " - ".join([names[0], f"the {names[0]} before"][:: int(rule.factors[0])])
    if rule.kind == "signed":
        falling = [_level(terms[1], code) for code, sign in enumerate(rule.factors) if sign < 0]
        return f"- {names[0]} if {names[1]} is {_some(falling, 'or')}, and else + {names[0]}"
    signed = (f"{'+' if k > 0 else '-'} {n}" for k, n in zip(rule.factors, names, strict=False))
    return " ".join(signed).removeprefix("+ " if rule.kind == "sum" else "")


def _levels(rule: "Rule", a: Column, b: Column) -> str:
    if rule.kind in ("determines", "either"):
        return ""
    if rule.kind == "present":
        cases = {
            text: [_level(a, code) for code, is_given in rule.table if is_given == wanted]
            for wanted, text in ((1, "has a value"), (0, "is blank"))
        }
        said = (f"{text} if {a.name} is {_some(of, 'or')}" for text, of in cases.items() if of)
        return ", and ".join(said)
    if rule.kind == "moves":
        targets: dict[float, list[str]] = {}
        for before, after in rule.table:
            targets.setdefault(before, []).append(_level(a, after))
        moves = [f"from {_level(a, code)} to {_some(to, 'or')}" for code, to in targets.items()]
        return "; nor ".join(_shortened(moves, "from {:,} more levels to some others"))
    form = "({}, {})" if rule.kind == "never" else "{}"
    texts = [form.format(*map(_level, (a, b), codes)) for codes in rule.table]
    if rule.kind.endswith("once") and len(texts) > 1:
        return f"{texts[0]}, and likewise for {_some(texts[1:], 'and')}"
    return _some(texts, "or")


def _level(column: Column, code: float) -> str:
    names = [f"'{level}'" for level in column.levels] or [f"{m:.12g}" for m in column.masses]
    return [*names, "blank"][int(code)]


def _shortened(texts: list[str], rest: str) -> list[str]:
    if len(texts) <= _MAX_LISTED:
        return texts
    return [*texts[: _MAX_LISTED - 1], rest.format(len(texts) - _MAX_LISTED + 1)]


def _some(texts: list[str], word: str) -> str:
    texts = _shortened(texts, "{:,} more")
    return f" {word} ".join(filter(None, (", ".join(texts[:-1]), *texts[-1:])))
