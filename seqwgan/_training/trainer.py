"""The schedule: when to update, report, draw samples, save and stop."""

import functools

import torch
from tqdm import tqdm

from seqwgan._training.recorder import Due, Recorder
from seqwgan._training.signals import StopRequest
from seqwgan._training.wgan import GAN, Metrics


def run_schedule(gan: GAN, recorder: Recorder | None, stop: StopRequest) -> str:
    """Train until the last step, a request to stop, or divergence. Returns the status.

    Only the team's leader has a recorder.
    """
    distributed, steps = gan.distributed, gan.config.train.steps
    all_finite = torch.ones((), dtype=torch.bool, device=gan.device)

    def record(due: Due, metrics: Metrics, learning_rate: float) -> bool:
        assert recorder is not None
        if not (all_finite and gan.is_finite()):
            return False
        recorder.record(due, metrics, learning_rate)
        bar.set_postfix_str(f"wasserstein={metrics['wasserstein']:.3f}", refresh=False)
        return True

    hidden = None if distributed.is_rank_zero else True  # None hides it off a terminal
    with tqdm(total=steps, initial=gan.step, unit="step", disable=hidden, smoothing=0.05) as bar:
        while gan.step < steps:
            learning_rate = gan.learning_rate()
            with distributed.communicating():
                metrics = gan.train_step()
            all_finite &= torch.stack(list(metrics.values())).isfinite().all()
            bar.update()

            signal = distributed.max(stop.signal or 0)
            due = _due(gan, stopping=bool(signal))
            if any(due) and not distributed.on_rank_zero(
                functools.partial(record, due, metrics, learning_rate)
            ):
                return "diverged"
            if signal:
                stop.signal = stop.signal or signal
                break
    return "finished" if gan.step == steps else "interrupted"


def _due(gan: GAN, *, stopping: bool) -> Due:
    config = gan.config

    def is_due(every: int) -> bool:
        return gan.step == config.train.steps or (every > 0 and gan.step % every == 0)

    score = config.eval.every > 0 and is_due(config.eval.every)
    return Due(
        score=score,
        report=is_due(config.log.every) or score,
        draw=is_due(config.log.samples_every),
        save=is_due(config.checkpoint.every) or stopping,
    )
