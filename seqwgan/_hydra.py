"""Hydra's side of `seqwgan train`: overrides in, one run for each job."""

import contextlib
import dataclasses
import logging
import math
import os
import secrets
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, cast

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from hydra.utils import to_absolute_path
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from seqwgan import _checkpoint
from seqwgan._advice import how_to_rank, what_next
from seqwgan._config import Config
from seqwgan._errors import USER_ERRORS, UserError, describe, plain_memory_errors, unknown_key
from seqwgan._folder import foreign_files
from seqwgan._loading import check_data_keys
from seqwgan._reporting import record_failure
from seqwgan._resume import resumed_config
from seqwgan._run import Outcome, train
from seqwgan._schema import build, flatten, keys_of

log = logging.getLogger(__name__)


def run_hydra(argv: Sequence[str], program: str) -> int:
    """Run the job or the sweep that `argv` asks for. Returns the exit status."""
    name = f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{secrets.token_hex(2)}"
    OmegaConf.register_new_resolver("seqwgan_run_name", lambda: name, replace=True)
    failures: list[Exception] = []
    sweeps: set[Path] = set()

    @hydra.main(config_path="pkg://seqwgan.configs", config_name="config", version_base="1.3")
    def job(composed: DictConfig) -> float:
        """Returns the score, for a sweeper to minimise. A NaN would end an Optuna sweep."""
        in_sweep = HydraConfig.get().mode == RunMode.MULTIRUN
        if in_sweep:
            sweeps.add(Path(to_absolute_path(HydraConfig.get().sweep.dir)))
        try:
            with plain_memory_errors():
                outcome = _train(composed, in_sweep)
        except Exception as error:
            if not in_sweep:
                raise
            failures.append(error)
            log.error("Error: %s", describe(error), exc_info=not isinstance(error, USER_ERRORS))
            _mark_failed(composed, error)
            return math.inf
        log.info("%s", what_next(outcome, program))
        if outcome.signal is not None and (in_sweep or outcome.status == "interrupted"):
            sys.exit(128 + outcome.signal)  # ends a sweep too
        if outcome.status == "diverged" and not in_sweep:
            sys.exit(1)
        return math.inf if outcome.score is None or outcome.status != "finished" else outcome.score

    try:
        with _command_line(argv):
            job()
    except (HydraException, OmegaConfBaseException) as error:
        raise _explained(error) from None
    for folder in sweeps:
        log.info("%s", how_to_rank(folder))
    return 1 if failures else 0


def compose(overrides: Sequence[str]) -> Config:
    """The config that `seqwgan train` would make of these overrides."""
    try:
        with hydra.initialize_config_module("seqwgan.configs", version_base="1.3"):
            return _typed(hydra.compose("config", list(overrides)))
    except (HydraException, OmegaConfBaseException) as error:
        raise _explained(error) from None


class CheckSweep(Callback):
    """Refuses a bad value anywhere in a sweep before its first job starts."""

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        choices = [
            [f"{item.get_key_element()}={value}" for value in item.sweep_string_iterator()]
            if item.is_sweep_override()
            else [str(item.input_line)]
            for item in OverridesParser.create().parse_overrides(list(config.hydra.overrides.task))
            if not item.is_interval_sweep()
        ]
        first = [values[0] for values in choices]
        jobs = [first] + [
            [*first[:i], value, *first[i + 1 :]]
            for i, values in enumerate(choices)
            for value in values[1:]
        ]
        try:
            if Path(config.hydra.sweep.dir, "multirun.yaml").exists():
                raise UserError(
                    f"{config.hydra.sweep.dir} already holds a sweep. Choose another folder."
                )
            for overrides in jobs:
                job = _typed(hydra.compose(config.hydra.job.config_name, overrides))
                if job.resume is None:
                    check_data_keys(job.data)
        except (UserError, HydraException, OmegaConfBaseException) as error:
            sys.exit(f"Error: {_explained(error)}")  # Hydra would swallow an exception here


def _train(composed: DictConfig, in_sweep: bool) -> Outcome:
    hydra_config = HydraConfig.get()
    new_folder = Path(hydra_config.runtime.output_dir)
    try:
        config = _typed(composed)
        if config.resume is None:
            return train(config, new_folder)
        path = _checkpoint.find(Path(config.resume), _checkpoint.LAST)
        config = resumed_config(_checkpoint.read(path), _asked(config))
        moved = any("hydra.run.dir=" in override for override in hydra_config.overrides.hydra)
        in_place = path.match(str(_checkpoint.LAST)) and not moved and not in_sweep
        in_place = in_place and not foreign_files(path.parents[1])
        return train(config, path.parents[1] if in_place else new_folder, path)
    finally:
        with contextlib.suppress(OSError):
            if not new_folder.samefile("."):  # as it is under hydra.job.chdir
                new_folder.rmdir()  # Hydra made it; this removes it only if it is still empty


def _mark_failed(composed: DictConfig, error: Exception) -> None:
    folder = Path(HydraConfig.get().runtime.output_dir)
    with contextlib.suppress(OSError):
        if not foreign_files(folder):
            record_failure(folder, cast("dict[str, Any]", OmegaConf.to_container(composed)), error)


def _typed(composed: DictConfig) -> Config:
    values = cast("dict[str, Any]", OmegaConf.to_container(composed, resolve=True))
    config = build(Config, values)
    data = dataclasses.replace(
        config.data, root=_absolute(config.data.root), path=_absolute(config.data.path)
    )
    return dataclasses.replace(config, data=data, resume=_absolute(config.resume))


def _absolute(path: str | None) -> str | None:
    return None if path is None else to_absolute_path(str(Path(path).expanduser()))


def _asked(config: Config) -> dict[str, Any]:
    """The values that the user typed, or that a preset moved from their defaults."""
    overrides = OverridesParser.create().parse_overrides(list(HydraConfig.get().overrides.task))
    typed = {
        "data.name" if key == "data" else key
        for item in overrides
        for key in flatten({item.key_or_group: item.value()})  # train={steps:9} is train.steps
    }
    plain = hydra.compose("config", [f"data={config.data.name}"])
    defaults = flatten(dataclasses.asdict(_typed(plain)))
    defaults["data.name"] = _typed(hydra.compose("config")).data.name  # a preset may have chosen it
    values = flatten(dataclasses.asdict(config))
    return {key: value for key, value in values.items() if key in typed or value != defaults[key]}


def _explained(error: Exception) -> UserError:
    """Hydra's message, cut down to the cause. Its advice to add a misspelt key with + misleads."""
    text = str(error)
    if text.startswith("Could not override '") and "To append" in text:
        return unknown_key(text.split("'")[1], [*keys_of(Config), "data", "experiment", "search"])
    if type(error).__name__ == "OverrideParseException":
        text = (
            f"Cannot read the override {getattr(error, 'override', '')}. Write KEY=VALUE, and "
            "quote a value with unusual characters twice: \"KEY='VALUE'\"."
        )
    return UserError(text.split("Config search path:")[0].strip())


@contextlib.contextmanager
def _command_line(argv: Sequence[str]) -> Iterator[None]:
    """Hydra reads sys.argv, and prints errors in its own way unless this variable is set."""
    argv_before, setting_before = sys.argv, os.environ.get("HYDRA_FULL_ERROR")
    sys.argv, os.environ["HYDRA_FULL_ERROR"] = [sys.argv[0], *argv], "1"
    try:
        yield
    finally:
        sys.argv = argv_before
        if setting_before is None:
            del os.environ["HYDRA_FULL_ERROR"]
        else:
            os.environ["HYDRA_FULL_ERROR"] = setting_before
