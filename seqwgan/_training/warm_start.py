"""WGAN-GP after a warm start by maximum likelihood."""

import abc
from typing import Any

from torch import Tensor, nn

from seqwgan._training.wgan import WGAN
from seqwgan.losses._base import Metrics

MAX_GRADIENT_NORM = 1.0


class WarmStartWGAN(WGAN, abc.ABC):
    """The first `warm_steps` have no critic. The likelihood then stays in the generator's loss.

    Its inputs also have `for_likelihood`, which gives the arguments of `likelihood_loss`.
    """

    def __init__(self, *parts: Any, warm_steps: int, critic_weight: float, **rest: Any) -> None:
        super().__init__(*parts, **rest)
        self.warm_steps, self.critic_weight = warm_steps, critic_weight
        self.generator_optimizer.register_step_pre_hook(self._clip_gradient)

    @abc.abstractmethod
    def likelihood_loss(self, *batch: Any) -> tuple[Tensor, Metrics]:
        """In nats for each value."""

    def update_networks(self, inputs: Any) -> Metrics:
        if self.step >= self.warm_steps:
            return super().update_networks(inputs)
        return self.update_likelihood(*inputs.for_likelihood())

    def update_likelihood(self, *batch: Any) -> Metrics:
        return self._optimizer_step(self.generator_optimizer, *self.likelihood_loss(*batch))

    def _joint_step(
        self, likelihood: tuple[Tensor, Metrics], adversarial: tuple[Tensor, Metrics], values: int
    ) -> Metrics:
        """One step of the generator on both losses, for sequences of so many `values`."""
        # Under the penalty a score's gradient has norm 1, so the score grows as this root does.
        loss = likelihood[0] + self.critic_weight * adversarial[0] / values**0.5
        return self._optimizer_step(self.generator_optimizer, loss, adversarial[1] | likelihood[1])

    def _clip_gradient(self, *_: Any) -> None:
        nn.utils.clip_grad_norm_(self.generator.parameters(), MAX_GRADIENT_NORM, foreach=True)
