"""The schedule: when to update, log, draw samples, save and stop."""

import functools

import torch
from tqdm import tqdm

from seqwgan._console import hides_progress
from seqwgan._runs.pictures import default_steps
from seqwgan._training.recorder import Due, Recorder
from seqwgan._training.signals import StopRequest
from seqwgan._training.trainer import Trainer
from seqwgan.losses import Metrics

_LOSSES = ("critic_loss", "generator_loss", "nll", "first_row_nll")


def run_schedule(trainer: Trainer, recorder: Recorder | None, stop: StopRequest) -> str:
    """Trains until the last step, a request to stop, or divergence. Returns the status.

    Only rank 0 has a recorder.
    """
    distributed, steps = trainer.distributed, trainer.config.train.steps
    all_finite = torch.ones((), dtype=torch.bool, device=trainer.device)

    def record(due: Due, metrics: Metrics, rates: dict[str, float]) -> bool:
        assert recorder is not None
        if not (all_finite and trainer.is_finite()):
            return False
        recorder.record(due, metrics, rates)
        shown = "wasserstein" if "wasserstein" in metrics else next(iter(metrics))
        bar.set_postfix_str(f"{shown}={metrics[shown]:.3f}", refresh=False)
        return True

    hidden = hides_progress() if distributed.is_rank_zero else True
    bar = tqdm(total=steps, initial=trainer.step, unit="step", disable=hidden, smoothing=0.05)
    with bar:
        while trainer.step < steps:
            rates = trainer.learning_rates()
            with distributed.communicating():
                metrics = trainer.train_step()
            # A metric of the user's may be NaN without harm.
            if losses := [metrics[name] for name in _LOSSES if name in metrics]:
                all_finite &= torch.stack(losses).isfinite().all()
            bar.update()

            signal = distributed.max(stop.signal or 0)
            due = _due(trainer, stopping=bool(signal))
            recording = functools.partial(record, due, metrics, rates)
            if any(due) and not distributed.on_rank_zero(recording):
                return "diverged"
            if signal:
                stop.signal = stop.signal or signal
                break
    return "finished" if trainer.step == steps else "interrupted"


def _due(trainer: Trainer, *, stopping: bool) -> Due:
    config, step, steps = trainer.config, trainer.step, trainer.config.train.steps

    def is_due(every: int) -> bool:
        return step == steps or (every > 0 and step % every == 0)

    score = config.eval.every > 0 and is_due(config.eval.every)
    draw = step in default_steps(config)
    return Due(
        score=score,
        log=is_due(config.log.every) or score,
        draw=draw if config.log.samples_every is None else is_due(config.log.samples_every),
        save=is_due(config.checkpoint.every) or stopping,
    )
