"""One run, from its config to its summary. Nothing here needs Hydra."""

import contextlib
import dataclasses
import logging
from pathlib import Path
from typing import NamedTuple

import torch

from seqwgan import _checkpoint
from seqwgan._config import Config
from seqwgan._errors import UserError
from seqwgan._folder import LOG, check_free, locked
from seqwgan._gan import GAN
from seqwgan._loading import load_data
from seqwgan._networks import choose_device
from seqwgan._reporting import Reporter, Summary, log_error, logging_to
from seqwgan._resume import check_same_data
from seqwgan._stopping import deferred_stop
from seqwgan._trainer import Trainer
from seqwgan.data._images import BUNDLED
from seqwgan.data._sequences import Sequences
from seqwgan.models.rnn._backends import select

log = logging.getLogger(__name__)


class Outcome(NamedTuple):
    folder: Path
    status: str
    step: int
    signal: int | None
    score: float | None


def train(config: Config, folder: Path, resume_from: Path | None = None) -> Outcome:
    """Train in `folder`, from the start or from a checkpoint file."""
    check_free(folder, resume_from)
    device = choose_device(config.device, config.model.backend)
    data = load_data(config)
    model = config.model
    backend = select(
        model.backend, model.cell, model.critic.hidden_size, device, torch.float32
    ).name
    if data.description.source == BUNDLED:  # resuming must not switch to all of MNIST
        config = dataclasses.replace(config, data=dataclasses.replace(config.data, bundled=True))
    gan = GAN(config, data, device)

    with locked(folder):
        check_free(folder, resume_from)  # again: another run may have come and gone meanwhile
        if resume_from is not None:
            checkpoint = _checkpoint.read(resume_from)
            check_same_data(checkpoint.data, gan.data)
            gan.load_state_dict(checkpoint.state)
        summary = Summary(folder, gan, backend)
        if resume_from is not None and (folder / _checkpoint.BEST).exists():
            with contextlib.suppress(UserError):  # a damaged one is replaced by the next score
                best = _checkpoint.read(folder / _checkpoint.BEST)
                summary.score, summary.best_step = best.score, best.step
        summary.write("interrupted")  # which stays true if the process is killed
        with logging_to(folder / LOG):
            _announce(gan, data.notes, folder, backend)
            return _train(gan, data, folder, summary)


def _train(gan: GAN, data: Sequences, folder: Path, summary: Summary) -> Outcome:
    with deferred_stop() as stop:
        try:
            with contextlib.closing(Reporter(folder, gan.config, gan.step)) as reporter:
                status = Trainer(gan, data, folder, reporter, summary).run(stop)
        except Exception as error:
            with contextlib.suppress(OSError):  # the first error is the one to show
                summary.write("failed", error=str(error) or repr(error))
                log_error(folder, error)
            raise
        summary.write(status)
    log.info("%s at step %d of %d.", status.capitalize(), gan.step, gan.config.train.steps)
    if summary.score is not None:
        log.info("The best score is %.4f, at step %d.", summary.score, summary.best_step)
    return Outcome(folder, status, gan.step, stop.signal, summary.score)


def _announce(gan: GAN, notes: list[str], folder: Path, backend: str) -> None:
    data, config = gan.data, gan.config
    for note in notes:
        log.info("%s", note)
    steps = f"{data.min_steps} to {data.steps}" if data.has_lengths else data.steps
    log.info(
        f"Data: {data.name} ({data.source}), {data.sequences:,} sequences of "
        f"{steps} steps x {data.features}, {len(data.classes) or 'no'} classes."
    )
    log.info(
        f"{'Resuming' if gan.step else 'Training'} from step {gan.step} to {config.train.steps} in "
        f"{folder}: {config.model.cell.upper()}, {backend} backend, on {gan.device}."
    )
