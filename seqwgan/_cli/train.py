"""`seqwgan train`: hands the command line to Hydra, which calls a job for each run."""

import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hydra.experimental.callback import Callback
from omegaconf import DictConfig

from seqwgan._cli import sweep
from seqwgan._cli.errors import USER_ERRORS
from seqwgan._cli.job import Command, hydra_main
from seqwgan._cli.next_steps import after_sweep
from seqwgan._cli.overrides import check_sweep, fixed_keys, plain_hydra_errors
from seqwgan._errors import UserError, describe
from seqwgan._training.distributed import current_context
from seqwgan._training.launch import identify

log = logging.getLogger(__name__)


def run_hydra(argv: Sequence[str], program: str) -> int:
    """Run the job or the sweep that `argv` asks for. Returns the exit status."""
    distributed = current_context()
    command = Command(program, identify(distributed, argv))
    command.install()
    # Hydra reads sys.argv, and prints errors in its own way unless this variable is set.
    sys.argv, os.environ["HYDRA_FULL_ERROR"] = [sys.argv[0], *argv], "1"
    with plain_hydra_errors():
        hydra_main(command)
    if (folder := command.sweep) is None:
        return 0
    failed = distributed.on_rank_zero(lambda: sweep.failed_jobs(folder))
    for job in failed:
        log.error("The job in %s failed.", job)
    log.info("%s", after_sweep(folder))
    return 1 if failed else 0


class CheckSweep(Callback):
    """Refuses a bad value anywhere in a sweep before its first job starts."""

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        command, overrides = Command.current, config.hydra.overrides.task
        folder = command.sweep = Path(config.hydra.sweep.dir).absolute()
        command.fixed_keys = fixed_keys(overrides)

        def check() -> None:
            if (folder / "multirun.yaml").exists() and not command.launch.is_restart:
                raise UserError(f"{folder} already holds a sweep. Choose another folder.")
            with plain_hydra_errors():
                check_sweep(overrides, config.hydra.job.config_name)
            sweep.forget_failures(folder)

        try:
            current_context().on_rank_zero(check)
        except USER_ERRORS as error:
            sys.exit(f"Error: {describe(error)}")  # Hydra would swallow an exception here
