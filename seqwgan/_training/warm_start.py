"""WGAN-GP for the autoregressive generator, after a warm start by maximum likelihood."""

from typing import Any

import torch
from torch import Tensor, nn

from seqwgan._training.likelihood import Likelihood
from seqwgan._training.segments import SegmentInputs
from seqwgan._training.wgan import WGAN, conditioned
from seqwgan.losses._base import Metrics
from seqwgan.models._autoregressive.generator import AutoregressiveGenerator

MAX_GRADIENT_NORM = 1.0


class LikelihoodWGAN(WGAN):
    """The likelihood stays in the generator's loss once the critic has joined in.

    The critic judges one step ahead: each row is drawn given the real rows before it. So a whole
    batch takes one pass of the fused layers, and the gradient needs no roll-out.
    """

    generator: AutoregressiveGenerator

    def __init__(
        self,
        *parts: Any,
        likelihood: Likelihood,
        warm_steps: int,
        critic_weight: float,
        **rest: Any,
    ) -> None:
        super().__init__(*parts, **rest)
        self.likelihood, self.warm_steps, self.critic_weight = likelihood, warm_steps, critic_weight
        self.generator_optimizer.register_step_pre_hook(self._clip_gradient)

    def train_step(self, inputs: SegmentInputs) -> Metrics:  # type: ignore[override]
        metrics: Metrics = {}
        is_warm = self.step >= self.warm_steps
        if is_warm:
            updates = [self._update_critic(inputs) for _ in range(self.critic_iterations)]
            metrics = {name: torch.stack([u[name] for u in updates]).mean() for name in updates[0]}
        loss, own = self.likelihood(self.generator, *inputs.for_likelihood())
        if is_warm:
            adversarial, more = self._adversarial_loss(inputs)
            loss, own = loss + self.critic_weight * adversarial, more | own
        metrics |= self._optimizer_step(self.generator_optimizer, loss, own)
        self._update_ema()
        self.step += 1
        return metrics

    def _update_critic(self, inputs: SegmentInputs) -> Metrics:
        segments, noise = inputs.for_critic()
        with torch.no_grad():
            real, fake = self.generator.one_step_ahead(segments, noise)
        critic = conditioned(self.critic, segments.labels, segments.live)
        loss, metrics = self.loss.critic_loss(critic, real, fake, inputs.epsilon())
        return self._optimizer_step(self.critic_optimizer, loss, {"critic_loss": loss, **metrics})

    def _adversarial_loss(self, inputs: SegmentInputs) -> tuple[Tensor, Metrics]:
        segments, noise = inputs.for_critic()
        real, fake = self.generator.one_step_ahead(segments, noise)
        critic = conditioned(self.critic, segments.labels, segments.live)
        loss, metrics = self.loss.generator_loss(
            critic, real if self.loss.generator_reads_real else None, fake
        )
        # Under the penalty a score's gradient has norm 1, so the score grows as this root does.
        return loss / segments.x[0].numel() ** 0.5, {"generator_loss": loss, **metrics}

    def _clip_gradient(self, *_: Any) -> None:
        nn.utils.clip_grad_norm_(self.generator.parameters(), MAX_GRADIENT_NORM, foreach=True)
