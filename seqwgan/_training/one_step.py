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

_NEGLIGIBLE_WEIGHT = 1e-12


class OneStepWGAN(WarmStartWGAN):
    """The critic judges one step ahead: each row is drawn given the real rows before it.

    So a whole batch takes one pass of the fused layers, and the gradient needs no roll-out.
    """

    generator: AutoregressiveGenerator

    def __init__(self, *parts: Any, likelihood: Likelihood, **rest: Any) -> None:
        super().__init__(*parts, **rest)
        self.likelihood = likelihood
        self.generator_optimizer.register_step_post_hook(self._zero_negligible_weights)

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

    @torch.no_grad()
    def _zero_negligible_weights(self, *_: Any) -> None:
        """The prior would shrink unused weights to denormal numbers, which slow many CPUs."""
        for weight in self.generator.parameters():
            torch.hardshrink(weight, _NEGLIGIBLE_WEIGHT, out=weight)
