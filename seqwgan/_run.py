"""One run, from its config to its summary. Nothing here needs Hydra."""

import contextlib
import dataclasses
import json
import logging
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import torch
from filelock import FileLock, Timeout

from seqwgan import _checkpoint
from seqwgan._config import Config
from seqwgan._errors import UserError
from seqwgan._files import write_text
from seqwgan._gan import GAN
from seqwgan._networks import choose_device
from seqwgan._reporting import Reporter, logging_to
from seqwgan._resume import check_same_data
from seqwgan._stopping import deferred_stop
from seqwgan._trainer import Trainer
from seqwgan.data._images import BUNDLED, load_images, locate
from seqwgan.data._sequences import Sequences
from seqwgan.models.rnn._backends import select

log = logging.getLogger(__name__)


class Outcome(NamedTuple):
    folder: Path
    status: str
    step: int
    signal: int | None


def train(config: Config, folder: Path, resume_from: Path | None = None) -> Outcome:
    """Train in `folder`, from the start or from a checkpoint file."""
    _check_free(folder, resume_from)
    device = choose_device(config.device, config.model.backend)
    data = _load_data(config)
    backend = select(config.model.backend, config.model.cell, device, torch.float32).name
    if data.description.source == BUNDLED:  # resuming must not switch to all of MNIST
        config = dataclasses.replace(config, data=dataclasses.replace(config.data, bundled=True))
    gan = GAN(config, data, device)

    with _locked(folder):
        _check_free(folder, resume_from)  # again: another run may have come and gone meanwhile
        if resume_from is not None:
            checkpoint = _checkpoint.read(resume_from)
            check_same_data(checkpoint.data, gan.data)
            gan.load_state_dict(checkpoint.state)
        with logging_to(folder / "train.log"):
            _announce(gan, folder, backend)
            return _train(gan, folder)


def _train(gan: GAN, folder: Path) -> Outcome:
    start = time.perf_counter()
    with deferred_stop() as stop:
        try:
            with contextlib.closing(Reporter(folder, gan.config, gan.step)) as reporter:
                status = Trainer(gan, folder, reporter).run(stop)
        except Exception as error:
            with contextlib.suppress(OSError):  # the first error is the one to show
                _write_summary(gan, folder, "failed", start, error=str(error) or repr(error))
            raise
        _write_summary(gan, folder, status, start)
    log.info("%s at step %d of %d.", status.capitalize(), gan.step, gan.config.train.steps)
    return Outcome(folder, status, gan.step, stop.signal)


def _load_data(config: Config) -> Sequences:
    data = config.data
    folder = locate(
        data.name, data.root, bundled=data.bundled, mirror=data.mirror, timeout=data.timeout
    )
    return load_images(
        data.name, folder, pixels_per_step=data.pixels_per_step, labelled=config.model.conditional
    )


def _check_free(folder: Path, resume_from: Path | None) -> None:
    last = folder / _checkpoint.LAST
    if last.exists() and not (resume_from is not None and last.samefile(resume_from)):
        raise UserError(
            f"{folder} already holds a run. Continue it with resume=, or choose another folder."
        )


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise UserError(f"Another process is training in {folder}. Stop it first.") from None
    with held:
        yield


def _announce(gan: GAN, folder: Path, backend: str) -> None:
    data, config = gan.data, gan.config
    log.info(
        f"Data: {data.name} ({data.source}), {data.sequences:,} sequences of "
        f"{data.steps} steps x {data.features}, {len(data.classes) or 'no'} classes."
    )
    log.info(
        f"{'Resuming' if gan.step else 'Training'} from step {gan.step} to {config.train.steps} in "
        f"{folder}: {config.model.cell.upper()}, {backend} backend, on {gan.device}."
    )


def _write_summary(gan: GAN, folder: Path, status: str, start: float, **more: Any) -> None:
    data = gan.data
    summary = {
        "status": status,
        "step": gan.step,
        "backend": gan.critic.rnn.last_backend or gan.average.rnn.last_backend,
        "device": str(gan.device),
        "seconds": round(time.perf_counter() - start, 1),
        "data": {
            "name": data.name,
            "source": data.source,
            "sequences": data.sequences,
            "steps": data.steps,
            "features": data.features,
            "classes": data.classes,
        },
        **more,
    }
    write_text(folder / "summary.json", json.dumps(summary, indent=2) + "\n")
