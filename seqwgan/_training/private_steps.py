"""The private step: DP-SGD (Abadi et al. 2016), for whichever network reads the real data.

Here, and nowhere else, do real sequences reach a weight.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from seqwgan._privacy import entropy
from seqwgan._privacy.budget import Budget
from seqwgan._training.wgan import WGAN
from seqwgan.data.batches import BatchSource
from seqwgan.data.sequences import Sequences
from seqwgan.losses import Metrics
from seqwgan.models.family import EntityGradients, Family

_CLIP_EVERY, _CLIP_BATCH = 50, 256  # steps; sequences of the stand-in
# Shares of the generator's and the critic's rates, by the network that gets the noise. A noisy
# critic needs many updates to average the noise out, and a generator that outruns it collapses.
_RATES = {"critic": (0.015, 0.1), "generator": (4.0, 4.0)}
_CLEAR = 300  # entities in a batch, over the noise multiplier. With fewer, the rates fall in step.


class Private(NamedTuple):
    budget: Budget
    real: Sequences
    fingerprint: str


class NoisyGradients:
    def __init__(
        self, gradients: EntityGradients, owners: Tensor, batch_size: int, count: int
    ) -> None:
        """`count` is the noisy number of entities. The true one sets no rate or size."""
        self._gradients, self.rate = gradients, min(batch_size / count, 1.0)
        self.expected = self.rate * count
        self._order, self._sizes = owners.argsort(stable=True), owners.unique(return_counts=True)[1]
        self._firsts = self._sizes.cumsum(0) - self._sizes

    def drawn(self) -> Tensor:
        """One sequence each, of a Poisson sample of the entities."""
        chosen = entropy.poisson_sample(len(self._sizes), self.rate)
        nth = (entropy.uniform(len(chosen)) * self._sizes[chosen]).ceil().long() - 1
        return self._order[self._firsts[chosen] + nth]

    def __call__(self, parameters: list[nn.Parameter], clip: float, noise: float) -> list[Tensor]:
        """Of a mean over the expected batch. An empty batch gives noise alone."""
        sizes, device = [each.numel() for each in parameters], parameters[0].device
        total = torch.zeros(sum(sizes), device=device)
        if len(which := self.drawn().to(device)):
            for some in self._gradients(which, entropy.generator(device)):
                total += torch.cat([each.flatten() for each in some.clipped_sum(clip)])
        noisy = (total.cpu() + noise * clip * entropy.normal(len(total))) / self.expected
        return [x.view_as(p) for x, p in zip(noisy.to(total).split(sizes), parameters, strict=True)]


class PrivateWGAN(WGAN):
    """Its objective holds only the stand-in. That serves for the first steps, for the generator's
    labels and lengths, and for choosing the clip."""

    def protect(
        self, family: Family, stand_in: Sequences, private: Private, device: torch.device
    ) -> None:
        self._budget, self._config, self._stand_ins = private.budget, family.config, len(stand_in)
        self._trains_critic = family.private_network == "critic"
        self._of_stand_in, of_real = (
            family.entity_gradients(self.generator, self.critic, self.loss, data, device)
            for data in (stand_in, private.real)
        )
        self.public_steps, size = (
            self._config.privacy.warm_steps or 0,
            self._config.privacy.batch_size,
        )
        assert size is not None
        self._noisy = NoisyGradients(of_real, private.real.owners, size, stand_in.spec.entities)
        self._updates, self._clip = self.critic_iterations if self._trains_critic else 1, 0.0

    def stage(self, steps: int) -> tuple[range, tuple[float, float]]:
        if self.step < self.public_steps:
            return super().stage(self.public_steps)
        clearness = min(self._noisy.expected / self.noise / _CLEAR, 1)
        generator, critic = _RATES["critic" if self._trains_critic else "generator"]
        return range(self.public_steps, steps), (clearness * generator, clearness * critic)

    def sequences_per_step(self, batch_size: int) -> int:
        if self.step <= self.public_steps:
            return super().sequences_per_step(batch_size)
        return round(self._noisy.expected * self._updates)

    def plan(self) -> None:
        """Spreads what is left of the budget over the steps that are left."""
        steps = max(self._config.train.steps - max(self.step, self.public_steps), 0)
        self.noise = self._budget.plan(self._noisy.rate, steps * self._updates)

    def train_step(self, source: BatchSource) -> Metrics:
        if self.step < self.public_steps:
            return super().train_step(source)
        if self.step % _CLIP_EVERY == 0 or not self._clip:
            self._clip = self._usual_norm(source.rng)
        self._budget.spend(self._updates)
        metrics = {"clip": torch.tensor(self._clip), "noise_multiplier": torch.tensor(self.noise)}
        if self._trains_critic:
            for _ in range(self._updates):
                self._set_noisy_gradients(self.critic)
                self.critic_optimizer.step()
            batch = self.objective.batch(source, with_real=self.loss.generator_reads_real)
            metrics |= self.update_generator(batch)
        else:
            self._set_noisy_gradients(self.generator)
            self.objective.step_generator(self.generator_optimizer)
        self._end_step()
        return metrics

    def _set_noisy_gradients(self, network: nn.Module) -> None:
        parameters = [each for each in network.parameters() if each.requires_grad]
        for parameter, grad in zip(
            parameters, self._noisy(parameters, self._clip, self.noise), strict=True
        ):
            parameter.grad = grad

    def _usual_norm(self, rng: torch.Generator) -> float:
        which = torch.randint(self._stand_ins, (_CLIP_BATCH,), generator=rng, device=rng.device)
        norms = torch.cat([some.norms for some in self._of_stand_in(which, rng)])
        return max(float(norms.nan_to_num(0, 0).median()), 1e-6)
