"""Measures a critic in ways that training does not: on held-out data, and gradient by gradient."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from seqwgan._seeding import Purpose, seeded_globally, stream
from seqwgan._training.trainer import Trainer
from seqwgan.data.batches import BatchSource, EpochOrder
from seqwgan.data.sequences import Sequences
from seqwgan.losses import Metrics, ScoreFunction, gradient_norms
from seqwgan.models.objective import Conditioned, Objective


class CriticHealth:
    """It changes nothing that training reads, and its results depend only on the step."""

    def __init__(self, trainer: Trainer, data: Sequences) -> None:
        self._trainer, self._held_out = trainer, data.held_out

    @functools.cached_property
    def _held_out_objective(self) -> Objective[Any]:
        """It may encode all rows again, so the first step does not wait for it."""
        trainer = self._trainer
        assert self._held_out is not None
        return trainer.family.objective(trainer.wgan.generator, self._held_out, trainer.device)

    def __call__(self) -> Metrics:
        trainer = self._trainer
        with self._undisturbed():
            critic, real, fake, epsilon = self._pair(trainer.wgan.objective, trainer.spec.sequences)
            norms = gradient_norms(critic, torch.lerp(fake, real, epsilon[:, None, None]))
            metrics = {"gradient_norm_spread": norms.std(correction=0)}
            if self._held_out is not None:
                size = trainer.config.train.critic_iterations  # as many as `wasserstein` is from
                critic, real, fake, _ = self._pair(
                    self._held_out_objective, len(self._held_out), size
                )
                metrics["wasserstein_held_out"] = critic(real).mean() - critic(fake).mean()
        return metrics

    def _pair(
        self, objective: Objective[Any], count: int, batches: int = 1
    ) -> tuple[ScoreFunction, Tensor, Tensor, Tensor]:
        trainer = self._trainer
        rng = stream(trainer.config.seed, Purpose.HEALTH, trainer.step, trainer.device)
        order = EpochOrder(count, trainer.step, trainer.device)
        source = BatchSource(batches * trainer.config.train.batch_size, slice(None), rng, order)
        real, fake, labels, lengths = objective.pair(objective.batch(source, with_real=True))
        assert real is not None
        return Conditioned(trainer.wgan.critic, labels, lengths), real, fake, source.uniform()

    @contextlib.contextmanager
    def _undisturbed(self) -> Iterator[None]:
        """In train mode a call may change buffers, as batch norm and spectral norm do."""
        trainer = self._trainer
        networks = trainer.wgan.generator, trainer.wgan.critic
        kept = [(buffer, buffer.clone()) for each in networks for buffer in each.buffers()]
        seed = trainer.config.seed
        with torch.no_grad(), seeded_globally(seed, Purpose.HEALTH, trainer.step, trainer.device):
            yield
            for buffer, before in kept:
                buffer.copy_(before)
