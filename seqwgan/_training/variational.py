"""The updates of the variational generator."""

from typing import Any

import torch
from torch import Tensor

from seqwgan._training.warm_start import WarmStartWGAN
from seqwgan._training.wgan import conditioned
from seqwgan.data._sequences import Sequences
from seqwgan.losses._base import Metrics
from seqwgan.models._variational import VariationalGenerator

_DIVERGENCE_WEIGHT = 0.3  # below 1, so that a code keeps the detail of its image
_CONFUSION_WEIGHT = 3.0
_ENCODED_AT_ONCE = 1 << 15  # steps


class VariationalWGAN(WarmStartWGAN):
    """The warm start trains an autoencoder, and ends by fitting the prior to the data's codes."""

    generator: VariationalGenerator

    def __init__(self, *parts: Any, data: Sequences, **rest: Any) -> None:
        super().__init__(*parts, **rest)
        self._data, self._has_stepped = data, False

    def likelihood_loss(self, *batch: Any) -> tuple[Tensor, Metrics]:
        pixels = batch[0][0].numel()
        terms = (term.mean() / pixels for term in self.generator.evidence(*batch))
        reconstruction, divergence, confusion = terms
        loss = reconstruction + _DIVERGENCE_WEIGHT * divergence + _CONFUSION_WEIGHT * confusion
        return loss, {"nll": reconstruction + divergence}

    def update_networks(self, inputs: Any) -> Metrics:
        # A run that is resumed with fewer steps can find the warm start's end behind it.
        resumed_past_it = not self._has_stepped and 0 < self.warm_steps <= self.step
        if resumed_past_it and not self.generator.prior.centers.any():
            self._fit_prior()
        self._has_stepped = True
        metrics = super().update_networks(inputs)
        if self.step + 1 == self.warm_steps:
            self._fit_prior()
        return metrics

    def update_generator(
        self, real: Tensor | None, labels: Tensor | None, lengths: Tensor | None, noise: Tensor
    ) -> Metrics:
        fake = self.generator(noise, labels, lengths)
        adversarial = self._generator_loss(conditioned(self.critic, labels, lengths), real, fake)
        likelihood = self.likelihood_loss(real, labels, noise)
        return self._joint_step(likelihood, adversarial, fake[0].numel())

    @property
    def _generator_reads_real(self) -> bool:
        return True

    @torch.no_grad()
    def _fit_prior(self) -> None:
        data, encoder = self._data, self.generator.encoder
        everything = torch.arange(len(data), device=data.labels.device)
        parts = everything.split(max(_ENCODED_AT_ONCE // data.spec.steps, 1))
        encoded = (encoder(data.take(which).x.transpose(0, 1)) for which in parts)
        means, log_deviations = (torch.cat(each) for each in zip(*encoded, strict=True))
        if (means + log_deviations).isfinite().all():  # else the run is about to end as diverged
            labels = data.labels if data.spec.classes else None
            self.generator.prior.fit(means, log_deviations, labels)
