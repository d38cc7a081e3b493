"""Hydra's side of `seqwgan train`: overrides in, one run for each job."""

import contextlib
import logging
import math
import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, cast

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from seqwgan._cli.console import log_to_console
from seqwgan._cli.next_steps import how_to_rank, what_next
from seqwgan._cli.overrides import asked, check_sweep, plain_hydra_errors, typed
from seqwgan._config.schema import Config
from seqwgan._errors import USER_ERRORS, UserError, describe, plain_memory_errors
from seqwgan._runs import checkpoint as _checkpoint
from seqwgan._runs.folder import foreign_files, is_begun_by
from seqwgan._runs.resume import resumed_config
from seqwgan._training.distributed import current_context
from seqwgan._training.launch import Launch, identify
from seqwgan._training.logs import record_failure
from seqwgan._training.run import Outcome, Plan, train
from seqwgan._training.signals import stop_with_parent

log = logging.getLogger(__name__)


@dataclass
class _Command:
    """What its jobs share. A launcher sends a copy to each process that runs some."""

    current: ClassVar["_Command"]
    program: str
    launch: Launch
    sweep: Path | None = None
    failed: set[Path] = field(default_factory=set)
    process: int = field(default_factory=os.getpid)

    def install(self) -> None:
        _Command.current = self
        OmegaConf.register_new_resolver("seqwgan_run_name", lambda: self.launch.name, replace=True)
        log_to_console(is_quiet=not current_context().is_rank_zero)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Hydra resolves a job's folder before it calls the job, so this is the only chance."""
        vars(self).update(state)
        self.install()
        stop_with_parent(self.process)


class _Failure(float):
    """A failed job's infinite score. Hydra hands the command no results, so this reports itself,
    and again when it is unpickled on its way back from another process."""

    folder: Path

    def __new__(cls, folder: Path) -> "_Failure":
        self = super().__new__(cls, math.inf)
        self.folder = folder
        _Command.current.failed.add(folder)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _Failure, (self.folder,)


def run_hydra(argv: Sequence[str], program: str) -> int:
    """Run the job or the sweep that `argv` asks for. Returns the exit status."""
    command = _Command(program, identify(current_context(), argv))
    command.install()

    @hydra.main(config_path="pkg://seqwgan.configs", config_name="config", version_base="1.3")
    def job(composed: DictConfig) -> float:
        return _job(composed, command)

    with plain_hydra_errors(), _command_line(argv):
        job()
    if command.sweep is not None:
        for folder in sorted(command.failed):
            log.error("The job in %s failed.", folder)
        log.info("%s", how_to_rank(command.sweep))
    return 1 if command.failed else 0


class CheckSweep(Callback):
    """Refuses a bad value anywhere in a sweep before its first job starts."""

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        command = _Command.current
        folder = command.sweep = Path(config.hydra.sweep.dir).absolute()

        def check() -> None:
            if (folder / "multirun.yaml").exists() and not command.launch.is_restart:
                raise UserError(f"{folder} already holds a sweep. Choose another folder.")
            with plain_hydra_errors():
                check_sweep(config.hydra.overrides.task, config.hydra.job.config_name)

        try:
            current_context().on_rank_zero(check)
        except USER_ERRORS as error:
            sys.exit(f"Error: {describe(error)}")  # Hydra would swallow an exception here


def _job(composed: DictConfig, command: _Command) -> float:
    """Returns the score, for a sweeper to minimise. A NaN would end an Optuna sweep."""
    in_sweep, distributed = HydraConfig.get().mode == RunMode.MULTIRUN, current_context()
    try:
        with plain_memory_errors():
            outcome = _train(composed, command.launch)
    except Exception as error:
        if not in_sweep and not isinstance(error, USER_ERRORS):
            raise
        log.error("Error: %s", describe(error), exc_info=not isinstance(error, USER_ERRORS))
        if not in_sweep:
            sys.exit(1)  # Hydra would add a line of its own to an exception
        folder = Path(HydraConfig.get().runtime.output_dir)
        with contextlib.suppress(OSError):
            if distributed.is_rank_zero and not foreign_files(folder):
                config = cast("dict[str, Any]", OmegaConf.to_container(composed))
                record_failure(folder, config, error)
        if distributed.is_broken:
            sys.exit(1)
        return _Failure(folder)
    log.info("%s", what_next(outcome, command.program))
    if outcome.signal is not None and (in_sweep or outcome.status == "interrupted"):
        sys.exit(128 + outcome.signal)  # ends a sweep too
    if outcome.status == "diverged" and not in_sweep:
        sys.exit(1)
    return math.inf if outcome.score is None or outcome.status != "finished" else outcome.score


def _train(composed: DictConfig, launch: Launch) -> Outcome:
    new_folder, distributed = Path(HydraConfig.get().runtime.output_dir), current_context()
    try:
        with distributed.sharing_errors():
            config = typed(composed)
        return train(
            distributed.on_rank_zero(lambda: _plan(config, new_folder, launch)), distributed
        )
    finally:
        with contextlib.suppress(OSError):
            if not new_folder.samefile("."):  # as it is under hydra.job.chdir
                new_folder.rmdir()  # Hydra made it; this removes it only if it is still empty


def _plan(config: Config, new_folder: Path, launch: Launch) -> Plan:
    settings = HydraConfig.get()
    in_sweep = settings.mode == RunMode.MULTIRUN
    job = f"{launch.name} {settings.job.id}" if in_sweep else launch.name
    if is_begun_by(new_folder, job):  # it was restarted or requeued
        folder, path = new_folder, new_folder / _checkpoint.LAST
    elif config.resume is None:
        return Plan(config, new_folder, None, job)
    else:
        path = _checkpoint.find_last(Path(config.resume))
        moved = any("hydra.run.dir=" in override for override in settings.overrides.hydra)
        in_place = path.match(str(_checkpoint.LAST)) and not moved and not in_sweep
        folder = path.parents[1] if in_place and not foreign_files(path.parents[1]) else new_folder
    checkpoint, _ = _checkpoint.read_or_previous(path)
    typed_in = settings.overrides.task
    changes = {} if config.resume is None else asked(config, typed_in, checkpoint.config)
    return Plan(resumed_config(checkpoint, changes), folder, path, job)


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
