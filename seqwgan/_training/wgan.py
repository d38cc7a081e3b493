"""WGAN-GP: algorithm 1 of Gulrajani et al. 2017, "Improved Training of Wasserstein GANs"."""

import copy
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from seqwgan._padding import zero_padded
from seqwgan.losses._base import Loss, Metrics
from seqwgan.losses._penalty import Critic


class Inputs(Protocol):
    """Each call gives the arguments of one update: fresh data and fresh noise."""

    def for_critic(self) -> Sequence[Any]: ...

    def for_generator(self, *, with_real: bool) -> Sequence[Any]: ...


class WGAN:
    """Trains the networks that it is handed, and keeps a moving average of the generator.

    Args:
        constrain: Turns the generator's output and the lengths into what the critic is shown.
        all_reduce: Turns this process's gradients and metrics into those of the whole batch.
    """

    def __init__(
        self,
        generator: nn.Module,
        critic: nn.Module,
        loss: Loss,
        generator_optimizer: Optimizer,
        critic_optimizer: Optimizer,
        *,
        critic_iterations: int,
        ema_decay: float,
        constrain: Callable[[Tensor, Tensor | None], Tensor] = zero_padded,
        all_reduce: Callable[[Sequence[Tensor]], Sequence[Tensor]] = list,
    ) -> None:
        self.generator, self.critic, self.loss = generator.train(), critic.train(), loss
        self.generator_optimizer, self.critic_optimizer = generator_optimizer, critic_optimizer
        self.generator_ema = copy.deepcopy(generator).requires_grad_(False).eval()
        self.critic_iterations, self.ema_decay = critic_iterations, ema_decay
        self._constrain, self._all_reduce = constrain, all_reduce
        self.step = 0

    def train_step(self, inputs: Inputs) -> Metrics:
        metrics = self.update_networks(inputs)
        self._update_ema()
        self.step += 1
        return metrics

    def update_networks(self, inputs: Inputs) -> Metrics:
        """Several updates of the critic, then one of the generator."""
        updates = []
        for _ in range(self.critic_iterations):
            updates.append(self.update_critic(*inputs.for_critic()))
        metrics = {name: torch.stack([u[name] for u in updates]).mean() for name in updates[0]}
        with_real = self._generator_reads_real
        return metrics | self.update_generator(*inputs.for_generator(with_real=with_real))

    def update_critic(
        self,
        real: Tensor,
        labels: Tensor | None,
        lengths: Tensor | None,
        noise: Tensor,
        epsilon: Tensor,
    ) -> Metrics:
        with torch.no_grad():
            fake = self._constrain(self.generator(noise, labels, lengths), lengths)
        return self._critic_step(conditioned(self.critic, labels, lengths), real, fake, epsilon)

    def update_generator(
        self, real: Tensor | None, labels: Tensor | None, lengths: Tensor | None, noise: Tensor
    ) -> Metrics:
        fake = self._constrain(self.generator(noise, labels, lengths), lengths)
        loss, metrics = self._generator_loss(conditioned(self.critic, labels, lengths), real, fake)
        return self._optimizer_step(self.generator_optimizer, loss, metrics)

    @property
    def _generator_reads_real(self) -> bool:
        return self.loss.generator_reads_real

    def _critic_step(self, critic: Critic, real: Tensor, fake: Tensor, epsilon: Tensor) -> Metrics:
        loss, metrics = self.loss.critic_loss(critic, real, fake, epsilon)
        return self._optimizer_step(self.critic_optimizer, loss, {"critic_loss": loss, **metrics})

    def _generator_loss(
        self, critic: Critic, real: Tensor | None, fake: Tensor
    ) -> tuple[Tensor, Metrics]:
        real = real if self.loss.generator_reads_real else None
        loss, metrics = self.loss.generator_loss(critic, real, fake)
        return loss, {"generator_loss": loss, **metrics}

    def _optimizer_step(self, optimizer: Optimizer, loss: Tensor, metrics: Metrics) -> Metrics:
        """One step down the whole batch's gradient. Returns the whole batch's metrics.

        DistributedDataParallel is avoided: under a penalty, it can go wrong without an error.
        """
        parameters = [p for group in optimizer.param_groups for p in group["params"]]
        grads = torch.autograd.grad(loss, parameters, materialize_grads=True)
        values = (
            torch.as_tensor(value).detach().to(loss).reshape(()) for value in metrics.values()
        )
        means = self._all_reduce((*grads, *values))
        for parameter, grad in zip(parameters, means[: len(parameters)], strict=True):
            parameter.grad = grad.contiguous()
        optimizer.step()
        return dict(zip(metrics, means[len(parameters) :], strict=True))

    @torch.no_grad()
    def _update_ema(self) -> None:
        # The decay starts low, or the random initial weights would linger in early samples.
        decay = min(self.ema_decay, self.step / (self.step + 10))
        ema, generator = self.generator_ema, self.generator
        for average, current in zip(ema.parameters(), generator.parameters(), strict=True):
            if current.requires_grad:
                average.lerp_(current, 1 - decay)
            else:
                average.copy_(current)
        for average_buffer, buffer in zip(ema.buffers(), generator.buffers(), strict=True):
            average_buffer.copy_(buffer)


def conditioned(critic: nn.Module, labels: Tensor | None, lengths: Tensor | None) -> Critic:
    """The critic as a function of one batch, or of several concatenated. It reads no padding."""

    def score(x: Tensor) -> Tensor:
        all_labels, all_lengths = (
            None if part is None else part.repeat(len(x) // len(part)) for part in (labels, lengths)
        )
        return critic(zero_padded(x, all_lengths), all_labels, all_lengths)

    return score
