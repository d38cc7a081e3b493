"""One run, from its plan to its summary. Nothing here needs Hydra."""

import contextlib
import dataclasses
import io
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import torch

from seqwgan._config.schema import PrivacyConfig
from seqwgan._config.targets import targets_of
from seqwgan._errors import UserError
from seqwgan._runs.checkpoint import OLD_CRITIC, read_or_previous, run_of
from seqwgan._runs.files import replacing
from seqwgan._runs.folder import LOG, check_free, claimed
from seqwgan._runs.labels import write_labels
from seqwgan._runs.not_private import NOT_PRIVATE, write_fingerprint
from seqwgan._runs.resume import Plan, check_same_data
from seqwgan._seeding import Purpose, seeded_globally
from seqwgan._training.devices import choose_device
from seqwgan._training.distributed import DistributedContext
from seqwgan._training.factories import Factories
from seqwgan._training.inheriting import load_like
from seqwgan._training.logs import Summary, log_error, logging_to
from seqwgan._training.private_run import begin_privately
from seqwgan._training.private_steps import PrivateWGAN
from seqwgan._training.recorder import Recorder
from seqwgan._training.schedule import run_schedule
from seqwgan._training.signals import deferred_stop
from seqwgan._training.trainer import Trainer
from seqwgan.data.images import BUNDLED
from seqwgan.data.inputs import InMemory
from seqwgan.data.loading import open_data
from seqwgan.data.sequences import Sequences
from seqwgan.models.registry import choose_family
from seqwgan.models.rnn import select_backend

log = logging.getLogger(__name__)


class Outcome(NamedTuple):
    folder: Path
    status: str
    step: int
    signal: int | None
    score: float | None
    targets: dict[str, str]  # the names of the user's own code, by role
    use: str  # the line that says how, with {seqwgan} and {run} to fill in


def train(
    plan: Plan,
    distributed: DistributedContext,
    factories: Factories | None = None,
    memory: InMemory | None = None,
    job_number: int = 0,
) -> Outcome:
    """`memory` is the data, if it is not where the config says. `job_number` is this run's place
    among those that share the machine."""
    distributed.on_rank_zero(lambda: check_free(plan.folder, plan.resume_from))
    with distributed.sharing_errors():
        trainer, data, backend = _build(plan, distributed, factories, memory, job_number)
    distributed.use(trainer.device)
    _check_ranks_agree(trainer)
    summary, recorder = Summary(plan.folder, trainer, backend), None

    with deferred_stop() as stop, contextlib.ExitStack() as stack:
        # A user's generator may draw from torch's global state for pictures and scores too.
        stack.enter_context(seeded_globally(plan.config.seed, Purpose.GRID, 1, trainer.device))

        def begin() -> bytes:
            nonlocal recorder
            stack.enter_context(claimed(plan.folder, plan.resume_from, plan.job))
            warnings = _restore(trainer, plan.resume_from, plan.folder) if plan.resume_from else []
            if private := trainer.private:
                assert isinstance(trainer.wgan, PrivateWGAN)
                trainer.wgan.plan()
                earlier = [run_of(plan.resume_from)] if plan.resume_from else []
                private.budget.keep_in([plan.folder, *earlier])
                write_fingerprint(plan.folder, private.fingerprint)
            if memory is not None:
                write_labels(
                    plan.folder / (NOT_PRIVATE if private else ""), memory.labels, memory.lengths
                )
            stack.enter_context(_marking_failure(plan.folder, summary))
            recorder = Recorder(trainer, data, plan, summary)
            stack.enter_context(logging_to(plan.folder / LOG))
            _announce(trainer, warnings, data.notes, plan.folder, backend)
            if distributed.size == 1:
                return b""
            # Pickled as they are, CUDA tensors would land on rank 0's GPU in every process.
            torch.save(trainer.state_dict(), buffer := io.BytesIO())
            return buffer.getvalue()

        def end() -> float | None:
            assert recorder is not None
            recorder.end(status)
            steps = trainer.config.train.steps
            log.info("%s at step %d of %d.", status.capitalize(), trainer.step, steps)
            if summary.score is not None:
                log.info("The best score is %.4f, at step %d.", summary.score, summary.best_step)
            if trainer.private:
                log.info("The model is %s.", trainer.private.budget.guarantee())
            return summary.score

        state = distributed.on_rank_zero(begin)  # so only rank 0 needs to see the folder
        if not distributed.is_rank_zero:
            trainer.load_state_dict(torch.load(io.BytesIO(state), "cpu", weights_only=True))
        status = run_schedule(trainer, recorder, stop)
        score = distributed.on_rank_zero(end)
        targets = {role: name for role, name in targets_of(plan.config).items() if name}
        file = "samples.txt" if trainer.spec.schema.tokens else "samples.png"
        file = "samples.wav" if trainer.spec.schema.sample_rate else file
        use = f"Sample:    {{seqwgan}} sample {{run}} -n 100 -o {file}"
        use = "Fill:      {seqwgan} fill {run} FILE -o OUT" if plan.config.fills else use
        return Outcome(plan.folder, status, trainer.step, stop.signal, score, targets, use)


def _build(
    plan: Plan,
    distributed: DistributedContext,
    factories: Factories | None,
    memory: InMemory | None,
    job_number: int,
) -> tuple[Trainer, Sequences, str | None]:
    """Also returns the backend of the built-in critic."""
    config, stored = plan.config, plan.stored
    device = choose_device(config.device, config.model.backend, distributed.local_rank, job_number)
    source, backend, private = plan.source, None, None
    if config.privacy.epsilon:
        config, data, private = begin_privately(plan, memory, distributed.size)
    else:
        data = _load(plan, memory)
    chosen_config, _ = choose_family(config, data.spec)
    model, batch = chosen_config.model, chosen_config.train.batch_size
    if batch < distributed.size:
        raise UserError(f"train.batch_size is {batch} in all, too few for {distributed.size}.")
    if model.critic._target_ is None:
        hidden, rows = model.critic.hidden_size, batch // distributed.size
        chosen = select_backend(model.backend, model.cell, hidden, device, torch.float32, rows)
        backend = chosen.name
    if data.spec.source == BUNDLED:  # resuming must not switch to all of MNIST
        config = dataclasses.replace(config, data=dataclasses.replace(config.data, bundled=True))
    measured = stored.measured if stored else None
    trainer = Trainer(config, data, device, distributed, factories, measured, source, private)
    return trainer, data, backend


def _load(plan: Plan, memory: InMemory | None) -> Sequences:
    if plan.config.privacy != PrivacyConfig():
        raise UserError("The privacy keys give no guarantee without privacy.epsilon. Set it too.")
    load, stored = open_data(plan.config, memory), plan.stored
    data = load_like(load, plan.source.spec) if plan.source else load(stored and stored.spec)
    data = data.learnable()
    if stored is None:
        return data
    check_same_data(stored.spec, data.spec)
    schema = stored.spec.schema if stored.keeps_rules else data.spec.schema
    groups, weight = stored.spec.groups, stored.spec.weight
    spec = dataclasses.replace(data.spec, groups=groups, weight=weight, schema=schema)
    return dataclasses.replace(data, spec=spec)


def _check_ranks_agree(trainer: Trainer) -> None:
    """All have rank 0's config, but nodes may see different files and devices."""
    own = trainer.spec.fingerprint, trainer.spec.source, trainer.device.type
    first, *others = trainer.distributed.gather(own)
    for rank, theirs in enumerate(others, 1):
        if (first[0], first[2]) != (theirs[0], theirs[2]):
            raise UserError(
                f"Processes 0 and {rank} differ in their data or device: {first[1]} on {first[2]}, "
                f"and {theirs[1]} on {theirs[2]}. Give every node the same."
            )


def _restore(trainer: Trainer, path: Path, folder: Path) -> list[str]:
    """Returns warnings."""
    path, checkpoint, warnings = read_or_previous(path)
    trainer.load_state_dict(checkpoint.state)
    if checkpoint.state["critic"] is None:
        with replacing(folder / OLD_CRITIC) as file:
            file.write(path.read_bytes())
        warnings.append(
            "This run's critic no longer exists, so it goes on with a new one. The old checkpoint "
            f"is kept as {folder / OLD_CRITIC}."
        )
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


def _announce(
    trainer: Trainer, warnings: list[str], notes: list[str], folder: Path, backend: str | None
) -> None:
    spec, config, step = trainer.spec, trainer.config, trainer.step
    for warning in warnings:
        log.warning("Warning: %s", warning)
    for note in (*notes, *trainer.notes):
        log.info("%s", note)
    if config.init:
        log.info(
            "This run starts from %s, and holds what that learned of its own data.", config.init
        )
    steps = f"{spec.min_steps} to {spec.steps}" if spec.has_lengths else spec.steps
    log.info(
        f"Data: {spec.name} ({spec.source}), {spec.sequences:,} sequences of "
        f"{steps} steps x {spec.features}, {len(spec.classes) or 'no'} classes."
    )
    parts = [f"{config.model.generator.kind} generator"]
    parts += [f"{config.model.cell.upper()}, {backend} backend"] if backend else []
    parts += [f"{role} {name}" for role, name in targets_of(config).items() if name]
    parts.append(f"on {trainer.device}")
    if trainer.distributed.size > 1:
        parts.append(f"in {trainer.distributed.size} processes")
    log.info(
        f"{'Resuming' if step else 'Training'} from step {step} to {config.train.steps} in "
        f"{folder}: {', '.join(parts)}."
    )
