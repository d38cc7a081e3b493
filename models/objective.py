"""What a family hands to the WGAN: its batches, what the critic compares, and any further loss."""

import abc
from typing import Generic, NamedTuple, TypeVar

from torch import Tensor, nn
from torch.optim import Optimizer

from seqwgan._config.schema import Config
from seqwgan.data.batches import BatchSource
from seqwgan.losses import Metrics

_Batch = TypeVar("_Batch")
WARM_START_KEYS = ("likelihood.warm_start", "likelihood.critic_weight")
_MAX_GRADIENT_NORM = 1.0


class Pair(NamedTuple):
    """Sequences (B, T, F) for the critic. Those in one row have the same label and length."""

    real: Tensor | None  # None only if the batch was drawn without
    fake: Tensor
    labels: Tensor | None
    lengths: Tensor | None


class Objective(abc.ABC, Generic[_Batch]):
    """By itself, it trains by the adversarial loss alone. A batch is any tuple of tensors."""

    warm_steps = 0  # the first steps, which have no critic, and minimise `likelihood`
    warm_batches = 1  # that each of those steps reads
    betas: list[float] | None = None  # for the generator's Adam, in place of optim.betas
    can_replay = True  # as a CUDA graph: no update waits for the device

    @abc.abstractmethod
    def batch(self, source: BatchSource, *, with_real: bool) -> _Batch:
        """Fresh data and noise for one update. Real sequences may be left out unless asked for."""

    @abc.abstractmethod
    def pair(self, batch: _Batch) -> Pair:
        """Runs the generator."""

    def warm_batch(self, source: BatchSource) -> _Batch:
        return self.batch(source, with_real=True)

    def likelihood(self, batch: _Batch) -> tuple[Tensor, Metrics]:
        """In nats for each value."""
        raise NotImplementedError("An objective with warm steps must define likelihood.")

    def generator_loss(self, batch: _Batch, adversarial: Tensor) -> tuple[Tensor, Metrics]:
        """All that the generator minimises, once there is a critic."""
        return adversarial, {}

    def step_generator(self, optimizer: Optimizer) -> None:
        """The generator's gradients are in place."""
        optimizer.step()

    def end_step(self, step: int) -> None:
        """Comes after all updates of that step, which counts from 1."""


class WarmStartObjective(Objective[_Batch]):
    """A warm start by maximum likelihood, which then stays in the generator's loss."""

    def __init__(self, generator: nn.Module, config: Config, judged_values: int) -> None:
        """`judged_values` is how many values of a sequence differ between real and fake."""
        self._parameters = list(generator.parameters())
        self.warm_steps = 10 * int(config.likelihood.warm_start * config.train.steps / 10)
        self.betas = [0.9, 0.99]  # a likelihood, unlike a critic, stays put, so momentum helps
        self._critic_weight, self._judged_values = config.likelihood.critic_weight, judged_values

    def generator_loss(self, batch: _Batch, adversarial: Tensor) -> tuple[Tensor, Metrics]:
        loss, metrics = self.likelihood(batch)
        # Under the penalty a score's gradient has norm 1, so the score grows as this root does.
        return loss + self._critic_weight * adversarial / self._judged_values**0.5, metrics

    def step_generator(self, optimizer: Optimizer) -> None:
        nn.utils.clip_grad_norm_(self._parameters, _MAX_GRADIENT_NORM)
        optimizer.step()
