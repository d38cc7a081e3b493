"""The warm start trains an autoencoder, and ends by fitting the prior to the data's codes."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from seqwgan.data.batches import BatchSource
from seqwgan.data.sequences import Sequences
from seqwgan.losses import Metrics
from seqwgan.models.objective import Pair, Setup, WarmStartObjective
from seqwgan.models.variational.networks import VariationalGenerator

_DIVERGENCE_WEIGHT = 0.3  # below 1, so that a code keeps the detail of its image
_CONFUSION_WEIGHT = 3.0
_ENCODED_AT_ONCE = 1 << 15  # steps


class ImageBatch(NamedTuple):
    real: Tensor  # from -1 to 1
    labels: Tensor | None
    noise: Tensor


class VariationalObjective(WarmStartObjective[ImageBatch]):
    warm_batches = 3

    _generator: VariationalGenerator

    def __init__(self, generator: VariationalGenerator, setup: Setup, data: Sequences) -> None:
        super().__init__(generator, setup, data)
        self._pixels = data.spec.steps * data.spec.features
        self._data, self._has_stepped = data.standardised().to(setup.device), False

    def batch(self, source: BatchSource, *, with_real: bool) -> ImageBatch:
        return self._draw(source, source.size)

    def warm_batch(self, source: BatchSource) -> ImageBatch:
        return self._draw(source, self.warm_batches * source.size)

    def pair(self, batch: ImageBatch) -> Pair:
        real, labels, noise = batch
        return Pair(real, self._generator(noise, labels, None), labels, None)

    def likelihood(self, batch: ImageBatch) -> tuple[Tensor, Metrics]:
        terms = (term.mean() / self._pixels for term in self._generator.evidence(*batch))
        reconstruction, divergence, confusion = terms
        loss = reconstruction + _DIVERGENCE_WEIGHT * divergence + _CONFUSION_WEIGHT * confusion
        return loss, {"nll": reconstruction + divergence}

    def generator_loss(self, batch: ImageBatch, adversarial: Tensor) -> tuple[Tensor, Metrics]:
        loss, metrics = self.likelihood(batch)
        # Under the penalty a score's gradient has norm 1, so the score grows as this root does.
        return loss + self.critic_weight * adversarial / self._pixels**0.5, metrics

    def end_step(self, step: int, critic: nn.Module) -> None:
        # A run that is resumed with fewer steps can find the warm start's end behind it.
        is_past = not self._has_stepped and 0 < self.warm_steps < step
        if step == self.warm_steps or (is_past and not self._generator.prior.centers.any()):
            self._fit_prior()
        self._has_stepped = True

    def _draw(self, source: BatchSource, count: int) -> ImageBatch:
        x, labels, *_ = self._data.take(source.order.next(count))
        noise = self._noise.draw(count, x.shape[1], source.rng)
        return source.own(ImageBatch(x, labels, noise))

    @torch.no_grad()
    def _fit_prior(self) -> None:
        data, encoder = self._data, self._generator.encoder
        everything = torch.arange(len(data), device=data.labels.device)
        parts = everything.split(max(_ENCODED_AT_ONCE // data.spec.steps, 1))
        encoded = (encoder(data.take(which).x.transpose(0, 1)) for which in parts)
        means, log_deviations = (torch.cat(each) for each in zip(*encoded, strict=True))
        if (means + log_deviations).isfinite().all():  # else the run is about to end as diverged
            labels = data.labels if data.spec.classes else None
            self._generator.prior.fit(means, log_deviations, labels)
