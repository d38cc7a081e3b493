"""All groups of rules together: finding them, listing them, and turning some off."""

import dataclasses
import functools
import importlib
import pkgutil
from collections.abc import Collection, Sequence

from seqwgan._errors import UserError, listed, quoted
from seqwgan.data.rules import groups
from seqwgan.data.rules.group import RuleGroup
from seqwgan.data.rules.groups.bounds import Bounds
from seqwgan.data.rules.search import Search
from seqwgan.data.schema import Rule, Schema


@functools.cache
def _classes() -> list[type[RuleGroup]]:
    for module in pkgutil.iter_modules(groups.__path__, f"{groups.__name__}."):
        importlib.import_module(module.name)
    return sorted(RuleGroup.__subclasses__(), key=lambda group: group.search_rank)


def groups_of(schema: Schema) -> list[RuleGroup]:
    return [group(schema) for group in _classes()]


def rules_of(schema: Schema) -> list[tuple[RuleGroup, Rule]]:
    return [(group, rule) for group in groups_of(schema) for rule in group.rules]


def with_rules(search: Search, ignored: Sequence[str] = ()) -> Schema:
    """The searched schema with its rules. One that would give way to an `ignored` one is kept."""
    for each in _classes():
        search.schema = search.with_rules(*each.find(search))
    schema = ignoring(search.schema, ignored)
    for each in _classes():
        schema = without(schema, list(each(schema).overruled()))
    return schema


def ignoring(schema: Schema, keys: Sequence[str]) -> Schema:
    """Without the rules that a user names: by their key, by their kind, or by "all"."""
    known = {group.key(rule): rule for group, rule in (rules_of(schema) if keys else ())}
    kinds, unwanted = [kind for each in _classes() for kind in each.texts], []
    for key in keys:
        asked = key.casefold()
        matching = [r for own, r in known.items() if asked in ("all", r.kind, own.casefold())]
        is_moot = any(c.withheld and c.name in key.split(":") for c in schema.columns)
        if not (matching or is_moot) and asked not in ("all", *kinds):
            alike = [name for name in known if set(name.split(":")) & set(key.split(":"))]
            hint = f"Did you mean {listed(alike)}?" if alike else "seqwgan inspect lists them."
            raise UserError(f"data.ignore_rules has {quoted(key)}, but no such rule holds. {hint}")
        unwanted += matching
    return without(schema, unwanted)


def without(schema: Schema, unwanted: Collection[Rule]) -> Schema:
    if not unwanted:
        return schema
    columns, dropped = Bounds(schema).relaxed(unwanted), [(r.kind, r.columns) for r in unwanted]
    rules = [
        rule
        for group, rule in rules_of(schema)
        if not isinstance(group, Bounds) and (rule.kind, rule.columns) not in dropped
        if all(columns[position].level_values for position in group.coded(rule))
    ]
    return dataclasses.replace(schema, columns=columns, rules=rules)
