"""The updates of the autoregressive generator and its critic."""

from typing import Any

import torch
from torch import Tensor

from seqwgan._training.likelihood import Likelihood
from seqwgan._training.segments import LikelihoodBatch
from seqwgan._training.warm_start import WarmStartWGAN
from seqwgan._training.wgan import conditioned
from seqwgan.losses._base import Metrics
from seqwgan.models._autoregressive.generator import AutoregressiveGenerator, Segments


class OneStepWGAN(WarmStartWGAN):
    """The critic judges one step ahead: each row is drawn given the real rows before it.

    So a whole batch takes one pass of the fused layers, and the gradient needs no roll-out.
    """

    generator: AutoregressiveGenerator

    def __init__(self, *parts: Any, likelihood: Likelihood, **rest: Any) -> None:
        super().__init__(*parts, **rest)
        self.likelihood = likelihood

    def likelihood_loss(self, *batch: Any) -> tuple[Tensor, Metrics]:
        return self.likelihood(self.generator, *batch)

    def update_critic(  # type: ignore[override]
        self, segments: Segments, noise: Tensor, epsilon: Tensor
    ) -> Metrics:
        with torch.no_grad():
            real, fake = self.generator.one_step_ahead(segments, noise)
        critic = conditioned(self.critic, segments.labels, segments.live)
        return self._critic_step(critic, real, fake, epsilon)

    def update_generator(  # type: ignore[override]
        self, batch: LikelihoodBatch, segments: Segments, noise: Tensor
    ) -> Metrics:
        real, fake = self.generator.one_step_ahead(segments, noise)
        critic = conditioned(self.critic, segments.labels, segments.live)
        adversarial = self._generator_loss(critic, real, fake)
        return self._joint_step(self.likelihood_loss(*batch), adversarial, segments.x[0].numel())
