"""One run, from its config to its summary. Nothing here needs Hydra."""

import contextlib
import dataclasses
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import torch

from seqwgan._config.data import load_data
from seqwgan._config.networks import choose_device
from seqwgan._config.schema import Config
from seqwgan._errors import UserError
from seqwgan._runs import checkpoint as _checkpoint
from seqwgan._runs.folder import LOG, check_free, claimed
from seqwgan._runs.resume import check_same_data
from seqwgan._training.distributed import DistributedContext
from seqwgan._training.logs import Summary, log_error, logging_to
from seqwgan._training.recorder import Recorder
from seqwgan._training.signals import deferred_stop
from seqwgan._training.trainer import run_schedule
from seqwgan._training.wgan import GAN
from seqwgan.data._images import BUNDLED
from seqwgan.data._sequences import Sequences
from seqwgan.models.rnn._backends import select

log = logging.getLogger(__name__)


class Plan(NamedTuple):
    config: Config
    folder: Path
    resume_from: Path | None = None  # a checkpoint file
    job: str = ""  # names the job that owns the folder, and may take it up again


class Outcome(NamedTuple):
    folder: Path
    status: str
    step: int
    signal: int | None
    score: float | None


def train(plan: Plan, distributed: DistributedContext) -> Outcome:
    distributed.on_rank_zero(lambda: check_free(plan.folder, plan.resume_from))
    with distributed.sharing_errors():
        gan, data, backend = _build(plan.config, distributed)
    distributed.use(gan.device)
    _check_all_alike(gan)
    summary, recorder = Summary(plan.folder, gan, backend), None

    with deferred_stop() as stop, contextlib.ExitStack() as stack:

        def begin() -> dict[str, Any]:
            nonlocal recorder
            stack.enter_context(claimed(plan.folder, plan.resume_from, plan.job))
            warnings = _restore(gan, plan.resume_from) if plan.resume_from else []
            stack.enter_context(_marking_failure(plan.folder, summary))
            recorder = Recorder(gan, data, plan.folder, summary)
            stack.enter_context(logging_to(plan.folder / LOG))
            _announce(gan, warnings, data.notes, plan.folder, backend)
            return gan.state_dict()

        def end() -> float | None:
            summary.write(status)
            log.info("%s at step %d of %d.", status.capitalize(), gan.step, gan.config.train.steps)
            if summary.score is not None:
                log.info("The best score is %.4f, at step %d.", summary.score, summary.best_step)
            return summary.score

        state = distributed.on_rank_zero(begin)  # so only the leader needs to see the folder
        if not distributed.is_rank_zero:
            gan.load_state_dict(state)
        status = run_schedule(gan, recorder, stop)
        return Outcome(plan.folder, status, gan.step, stop.signal, distributed.on_rank_zero(end))


def _build(config: Config, distributed: DistributedContext) -> tuple[GAN, Sequences, str]:
    model, batch = config.model, config.train.batch_size
    if batch < distributed.size:
        raise UserError(f"train.batch_size is {batch} in all, too few for {distributed.size}.")
    device = choose_device(config.device, model.backend, distributed.local_rank)
    data = load_data(config)
    backend = select(model.backend, model.cell, model.critic.hidden_size, device, torch.float32)
    if data.spec.source == BUNDLED:  # resuming must not switch to all of MNIST
        config = dataclasses.replace(config, data=dataclasses.replace(config.data, bundled=True))
    return GAN(config, data, device, distributed), data, backend.name


def _check_all_alike(gan: GAN) -> None:
    """All have the leader's config, but nodes may see different files and devices."""
    first, *others = gan.distributed.gather(
        (gan.data.fingerprint, gan.data.source, gan.device.type)
    )
    for rank, theirs in enumerate(others, 1):
        if (first[0], first[2]) != (theirs[0], theirs[2]):
            raise UserError(
                f"Processes 0 and {rank} differ in their data or device: {first[1]} on {first[2]}, "
                f"and {theirs[1]} on {theirs[2]}. Give every node the same."
            )


def _restore(gan: GAN, path: Path) -> list[str]:
    checkpoint, warnings = _checkpoint.read_or_previous(path)
    check_same_data(checkpoint.data, gan.data)
    gan.load_state_dict(checkpoint.state)
    return warnings


@contextlib.contextmanager
def _marking_failure(folder: Path, summary: Summary) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        with contextlib.suppress(OSError):  # the first error is the one to show
            summary.write("failed", error=str(error) or repr(error))
            log_error(folder, error)
        raise


def _announce(gan: GAN, warnings: list[str], notes: list[str], folder: Path, backend: str) -> None:
    data, config = gan.data, gan.config
    for warning in warnings:
        log.warning("Warning: %s", warning)
    for note in notes:
        log.info("%s", note)
    steps = f"{data.min_steps} to {data.steps}" if data.has_lengths else data.steps
    log.info(
        f"Data: {data.name} ({data.source}), {data.sequences:,} sequences of "
        f"{steps} steps x {data.features}, {len(data.classes) or 'no'} classes."
    )
    processes = f", in {gan.distributed.size} processes" if gan.distributed.size > 1 else ""
    log.info(
        f"{'Resuming' if gan.step else 'Training'} from step {gan.step} to {config.train.steps} in "
        f"{folder}: {config.model.cell.upper()}, {backend} backend, on {gan.device}{processes}."
    )
