"""Builds typed, range-checked dataclasses from nested dicts, without Hydra."""

import dataclasses
import math
import types
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Annotated, Any, NamedTuple, TypeVar, Union, get_args, get_origin

from seqwgan._errors import UserError, unknown_key

_T = TypeVar("_T")
_NAMES = {int: "a whole number", float: "a finite number", bool: "true or false", str: "text"}


class Rule(NamedTuple):
    """Goes in `Annotated`. The text completes "the key must be ..."."""

    text: str
    holds: Callable[[Any], bool]


# Goes in `Annotated`. The key may be null until a run's family fills it in, before it is read.
BY_FAMILY = "by family"
BY_COLUMN = ("privacy.public",)  # their values are dicts by column, and no groups of keys


def one_of(choices: Collection[str]) -> Rule:
    return Rule(f"one of {', '.join(choices)}", lambda value: value in choices)


def build(cls: type[_T], values: Any, prefix: str = "") -> _T:
    """A field that has a default in its dataclass may be missing from `values`."""
    fields = {field.name: field for field in dataclasses.fields(cls)}  # type: ignore[arg-type]
    if not isinstance(values, Mapping):
        raise UserError(f"{prefix[:-1]} is a group of keys ({', '.join(fields)}), not a value.")
    for name in values.keys() - fields.keys():
        raise unknown_key(f"{prefix}{name}", (prefix + known for known in fields))
    for name in fields.keys() - values.keys():
        if fields[name].default is fields[name].default_factory is dataclasses.MISSING:
            raise UserError(f"The config has no value for {prefix}{name}.")
    return cls(**{name: _value(fields[name].type, values[name], prefix + name) for name in values})


def keys_of(cls: Any, prefix: str = "") -> Iterator[str]:
    for field in dataclasses.fields(cls):
        if dataclasses.is_dataclass(field.type):
            yield from keys_of(field.type, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """{"a": {"b": 1}} to {"a.b": 1}."""
    flat: dict[str, Any] = {}
    for name, value in values.items():
        is_group = isinstance(value, Mapping) and prefix + name not in BY_COLUMN
        flat |= flatten(value, f"{prefix}{name}.") if is_group else {prefix + name: value}
    return flat


def settings_of(flat: Mapping[str, Any]) -> dict[str, Any]:
    """What tells trials apart, as plain values. Trials that differ only in their seed are one."""
    return {
        key: value if isinstance(value, (bool, int, float, str)) else str(value)
        for key, value in flat.items()
        if key not in ("seed", "resume") and not (key.endswith("._target_") and value is None)
    }


def unflatten(flat: Mapping[str, Any]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value in flat.items():
        *groups, name = key.split(".")
        group = values
        for part in groups:
            group = group.setdefault(part, {})
        group[name] = value
    return values


def _value(kind: Any, value: Any, key: str) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Annotated:
        if value is None and BY_FAMILY in arguments:
            return None
        value = _value(arguments[0], value, key)
        for rule in arguments[1:]:
            if isinstance(rule, Rule) and value is not None and not rule.holds(value):
                raise UserError(f"{key} must be {rule.text}, not {value!r}.")
        return value
    if origin in (types.UnionType, Union):
        own = next((k for k in arguments if type(value) is (get_origin(k) or k)), arguments[0])
        return None if value is None else _value(own, value, key)
    if origin is list:
        if not isinstance(value, list):
            raise UserError(f"{key} must be a list, written [a,b], not {value!r}.")
        return [_value(arguments[0], item, key) for item in value]
    if origin is dict:
        if not isinstance(value, Mapping):
            raise UserError(f"{key} must be written {{name:value,...}}, not {value!r}.")
        return {str(name): _value(arguments[1], item, key) for name, item in value.items()}
    if kind is Any:
        return value
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return build(kind, value, f"{key}.")
    return _scalar(kind, value, key)


def _scalar(kind: type, value: Any, key: str) -> Any:
    if type(value) is int and kind in (float, str):  # as a path: a folder may be called 2026
        value = kind(value)
    if type(value) is float and kind is str:  # data.missing_values=[-99.9]
        value = str(value)
    if type(value) is float and kind is int and value.is_integer():  # train.steps=1e4
        value = int(value)
    if type(value) is not kind or (isinstance(value, float) and not math.isfinite(value)):
        raise UserError(f"{key} must be {_NAMES[kind]}, not {value!r}.")
    return value
