"""One of Hydra's jobs: a composed config in, a run and its score out."""

import contextlib
import functools
import logging
import math
import os
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, cast

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from seqwgan._cli import sweep
from seqwgan._cli.errors import USER_ERRORS
from seqwgan._cli.next_steps import what_next
from seqwgan._cli.overrides import asked, typed, varying_settings
from seqwgan._console import log_to_console
from seqwgan._errors import describe, plain_memory_errors
from seqwgan._runs.folder import foreign_files
from seqwgan._runs.resume import plan_run
from seqwgan._training.distributed import current_context
from seqwgan._training.factories import import_factories
from seqwgan._training.launch import Launch
from seqwgan._training.logs import record_failure
from seqwgan._training.run import Outcome, train
from seqwgan._training.signals import stop_with_parent

log = logging.getLogger(__name__)


@dataclass
class Command:
    """What a command's jobs share. A launcher sends a copy to each process that runs some."""

    current: ClassVar["Command"]
    program: str
    launch: Launch
    sweep: Path | None = None
    fixed_keys: set[str] = field(default_factory=set)  # overrides that no job of the sweep varies
    process: int = field(default_factory=os.getpid)

    def install(self) -> None:
        Command.current = self
        OmegaConf.register_new_resolver("seqwgan_run_name", lambda: self.launch.name, replace=True)
        log_to_console(is_quiet=not current_context().is_rank_zero)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Hydra resolves a job's folder before it calls the job, so this is the only chance."""
        vars(self).update(state)
        self.install()
        stop_with_parent(self.process)


def hydra_main(command: Command) -> None:
    @hydra.main(config_path="pkg://seqwgan.configs", config_name="config", version_base="1.3")
    def job(composed: DictConfig) -> float:
        return run_job(composed, command)

    job()


def run_job(composed: DictConfig, command: Command) -> float:
    """Returns the score, for a sweeper to minimise. A NaN would end an Optuna sweep."""
    in_sweep = HydraConfig.get().mode == RunMode.MULTIRUN
    try:
        with plain_memory_errors():
            outcome = _train(composed, command)
    except Exception as error:
        if not in_sweep and not isinstance(error, USER_ERRORS):
            raise
        log.error("Error: %s", describe(error), exc_info=not isinstance(error, USER_ERRORS))
        if in_sweep and current_context().is_rank_zero:
            _record_failure(composed, command, error)
        if not in_sweep or current_context().is_broken:
            sys.exit(1)  # Hydra would add a line of its own to an exception
        return math.inf
    log.info("%s", what_next(outcome, command.program))
    if outcome.signal is not None and (in_sweep or outcome.status == "interrupted"):
        sys.exit(128 + outcome.signal)  # ends a sweep too
    if outcome.status == "diverged" and not in_sweep:
        sys.exit(1)
    return math.inf if outcome.score is None or outcome.status != "finished" else outcome.score


def _train(composed: DictConfig, command: Command) -> Outcome:
    job, distributed, name = HydraConfig.get(), current_context(), command.launch.name
    folder, in_sweep = Path(job.runtime.output_dir), job.mode == RunMode.MULTIRUN
    is_moved = any("hydra.run.dir=" in override for override in job.overrides.hydra)
    try:
        with distributed.sharing_errors():
            config = typed(composed, Path(job.runtime.cwd))
            factories = import_factories(config)
        changes = functools.partial(asked, config, job.overrides.task)
        name += f" {job.job.id}" if in_sweep else ""
        plan = distributed.on_rank_zero(
            lambda: plan_run(config, folder, name, changes, in_place=not (is_moved or in_sweep))
        )
        if command.sweep and distributed.is_rank_zero:
            settings = varying_settings(job.overrides.task, command.fixed_keys)
            sweep.link_for_tensorboard(command.sweep, plan.folder, job.job.num, settings)
            plan = plan._replace(swept=settings)
        return train(plan, distributed, factories, job_number=_job_number(command))
    finally:
        with contextlib.suppress(OSError):
            # In a sweep, rank 0 may be about to record a failure there.
            if command.sweep is None and not folder.samefile("."):  # as under hydra.job.chdir
                folder.rmdir()  # Hydra made it; this removes it only if it is still empty


def _job_number(command: Command) -> int:
    """Only joblib's jobs share a machine's GPUs. Slurm gives each job its own."""
    is_joblib = HydraConfig.get().runtime.choices.get("hydra/launcher") == "joblib"
    return sweep.worker_number(command.sweep) if is_joblib and command.sweep else 0


def _record_failure(composed: DictConfig, command: Command, error: Exception) -> None:
    folder = Path(HydraConfig.get().runtime.output_dir)
    with contextlib.suppress(OSError):
        if not foreign_files(folder):
            record_failure(folder, cast("dict[str, Any]", OmegaConf.to_container(composed)), error)
    if command.sweep is not None:
        sweep.note_failure(command.sweep, folder)
