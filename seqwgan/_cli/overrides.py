"""From Hydra's overrides to a typed config."""

import contextlib
from collections.abc import Iterator, Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any, cast

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from seqwgan._config.presets import load_config
from seqwgan._config.schema import Config
from seqwgan._config.validation import build, flatten, keys_of
from seqwgan._errors import UserError, unknown_key
from seqwgan._runs.migrations import upgraded_config
from seqwgan.data.loading import check_data_keys

_GROUPS = ("data", "experiment", "search", "launcher")
_PATHS = ("data.root", "data.path", "resume", "init")
_EXTRAS = {"sweeper/optuna": "optuna", "launcher/joblib": "joblib", "launcher/submitit": "submitit"}


def compose(overrides: Sequence[str], name: str = "config") -> Config:
    """The config that `seqwgan train` would make of these overrides."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(plain_hydra_errors())
        if not GlobalHydra.instance().is_initialized():
            stack.enter_context(
                hydra.initialize_config_module("seqwgan.configs", version_base="1.3")
            )
        return typed(hydra.compose(name, list(overrides)), Path.cwd())


def typed(composed: DictConfig, folder: Path) -> Config:
    """Relative paths start from `folder`, where the command was typed."""
    values = cast("dict[str, Any]", OmegaConf.to_container(composed, resolve=True))
    config = build(Config, upgraded_config(values))
    if (kind := config.model.generator.kind) != "auto":
        from seqwgan.models.registry import family_class  # noqa: PLC0415 (inspect needs no model)

        family_class(kind)  # refuses an unknown one before any work
    paths = {key: path for key in _PATHS if (path := attrgetter(key)(config)) is not None}
    return config.with_values({key: str(folder / Path(paths[key]).expanduser()) for key in paths})


def asked(config: Config, overrides: Sequence[str], stored: Config) -> dict[str, Any]:
    """The values that the user typed, or that a preset moved from their defaults.

    A preset never shortens the stored run, which may have begun when the preset was longer.
    """
    named = {
        "data.name" if key == "data" else key
        for item in _parsed(overrides)
        for key in flatten({item.key_or_group: item.value()})  # train={steps:9} is train.steps
    }
    values, defaults = config.by_key(), load_config(config.data.name, {}).by_key()
    defaults["data.name"] = "mnist"  # a preset may have chosen it
    if config.train.steps < stored.train.steps:
        defaults["train.steps"] = config.train.steps
    return {key: value for key, value in values.items() if key in named or value != defaults[key]}


def settings_in(overrides: Sequence[str]) -> tuple[dict[str, Any], str | None]:
    """As `fit` takes them, and the run's folder if they name one."""
    own = [text for text in overrides if text.startswith("hydra.run.dir=")]
    rest = [text for text in overrides if text not in own]
    config = compose(["data=file", *rest])
    settings = asked(config, rest, config)
    settings.pop("data.name", None)
    return settings, str(_parsed(own)[-1].value()) if own else None


def fixed_keys(overrides: Sequence[str]) -> set[str]:
    return {item.key_or_group for item in _parsed(overrides) if not item.is_sweep_override()}


def varying_settings(overrides: Sequence[str], fixed: set[str]) -> dict[str, str]:
    """Of one job's overrides, those that the sweep or its sweeper chose."""
    items = (item for item in _parsed(overrides) if item.key_or_group not in fixed)
    return {item.key_or_group: _short(item.value()) for item in items}


def _short(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(getattr(value, "text", value))


def _parsed(overrides: Sequence[str]) -> list[Override]:
    return OverridesParser.create().parse_overrides(list(overrides))


def check_sweep(overrides: Sequence[str], name: str) -> None:
    """Tries each swept value once."""
    choices = [
        [f"{item.get_key_element()}={value}" for value in item.sweep_string_iterator()]
        if item.is_sweep_override()
        else [str(item.input_line)]
        for item in _parsed(overrides)
        if not item.is_interval_sweep()
    ]
    first = [values[0] for values in choices]
    others = [
        [*first[:i], value, *first[i + 1 :]]
        for i, values in enumerate(choices)
        for value in values[1:]
    ]
    for job in (first, *others):
        if (config := compose(job, name)).resume is None:
            check_data_keys(config.data)


@contextlib.contextmanager
def plain_hydra_errors() -> Iterator[None]:
    """Hydra's message, cut down to the cause. Its advice to add a misspelt key with + misleads."""
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        text = str(error)
        if text.startswith("Could not override '") and "To append" in text:
            raise unknown_key(text.split("'")[1], [*keys_of(Config), *_GROUPS]) from None
        if type(error).__name__ == "OverrideParseException":
            text = (
                f"Cannot read the override {getattr(error, 'override', '')}. Write KEY=VALUE, and "
                "quote a value with unusual characters twice: \"KEY='VALUE'\"."
            )
        for plugin, extra in _EXTRAS.items():
            if f"Could not find 'hydra/{plugin}" in text:
                text = f"Hydra lacks a plugin for this. Install seqwgan with its [{extra}] extra."
        text = text.split("Config search path:")[0].strip()
        raise UserError(text.replace("\n\t", " ")) from None  # it lists a preset on each line
