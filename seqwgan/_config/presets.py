"""Builds a config from the files in configs/, without Hydra."""

import functools
import os
from collections.abc import Mapping
from importlib import resources
from typing import Any

import yaml

from seqwgan._config.schema import Config
from seqwgan._config.validation import build, flatten, keys_of, unflatten
from seqwgan._errors import UserError, unknown_key

_FOLDER = resources.files("seqwgan.configs")


def load_config(data: str, settings: Mapping[str, Any]) -> Config:
    """What Hydra makes of `data=DATA` and these dotted keys, one of which may be `experiment`."""
    settings, known = plain_settings(settings), list(keys_of(Config))
    values = _read("config") | _read(f"data/{data}")
    if (experiment := settings.pop("experiment", None)) is not None:
        names = sorted(file.name[:-5] for file in (_FOLDER / "experiment").iterdir())
        if experiment not in names:
            raise UserError(f"experiment must be one of {', '.join(names)}, not {experiment!r}.")
        values |= _read(f"experiment/{experiment}")
    for key in settings.keys() - set(known):
        raise unknown_key(key, known)
    return build(Config, unflatten(values | settings))


def plain_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """By dotted key, with numpy's values, tuples and paths as YAML would give them."""
    plain = {key: _plain(value) for key, value in flatten(settings).items()}
    for key in [key for key in plain if key.startswith("data.kinds.")]:  # it was given as a dict
        entry = f"{key.removeprefix('data.kinds.')}:{plain.pop(key)}"
        plain["data.kinds"] = [*(plain.get("data.kinds") or ()), entry]
    for key in [key for key in plain if key.startswith("privacy.public.")]:
        column = {key.removeprefix("privacy.public."): plain.pop(key)}
        plain["privacy.public"] = (plain.get("privacy.public") or {}) | column
    return plain


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _plain(item) for name, item in value.items()}
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, (list, tuple, range)):
        return [_plain(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


@functools.cache
def _read(name: str) -> dict[str, Any]:
    text = (_FOLDER / f"{name}.yaml").read_text(encoding="utf-8")
    values = yaml.load(text, yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader)
    values.pop("hydra", None)
    is_like_file = "file" in values.pop("defaults", ())  # as Sines is
    return (_read("data/file") if is_like_file else {}) | flatten(values)
