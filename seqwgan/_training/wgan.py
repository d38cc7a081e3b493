"""WGAN-GP: algorithm 1 of Gulrajani et al. 2017, "Improved Training of Wasserstein GANs"."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from seqwgan.data.batches import BatchSource
from seqwgan.losses import Loss, Metrics
from seqwgan.models.adam import Adam
from seqwgan.models.objective import Conditioned, Objective

Gradients = tuple[list[Tensor], Metrics]  # of this process's part of a batch


class WGAN:
    """Trains the networks that it is handed, and keeps a moving average of the generator.

    Args:
        objective: Draws the batches, runs the generator, and may add a loss of its own.
        all_reduce: Turns this process's gradients and metrics into those of the whole batch.
    """

    def __init__(
        self,
        generator: nn.Module,
        critic: nn.Module,
        objective: Objective[Any],
        loss: Loss,
        *,
        critic_iterations: int,
        ema_decay: float,
        all_reduce: Callable[[Sequence[Tensor]], Sequence[Tensor]] = list,
    ) -> None:
        self.generator, self.critic = generator.train(), critic.train()
        self.generator_optimizer = objective.optimizer(_trained(generator))
        self.critic_optimizer = Adam(_trained(critic))
        self.generator_ema = copy.deepcopy(generator).requires_grad_(False).eval()
        pairs = zip(self.generator_ema.parameters(), generator.parameters(), strict=True)
        self._averaged, self.objective, self.loss = list(pairs), objective, loss
        self.critic_iterations, self.ema_decay = critic_iterations, ema_decay
        self._all_reduce, self.step = all_reduce, 0

    def train_step(self, source: BatchSource) -> Metrics:
        """Several updates of the critic, then one of the generator; or one of its warm start."""
        objective = self.objective
        if self.step < objective.warm_steps:
            metrics = self.update_likelihood(objective.warm_batch(source))
        else:
            count = self.critic_iterations
            batches = objective.batches(source, count, with_real=self.loss.generator_reads_real)
            updates = [
                self.update_critic(next(batches), source.own(source.uniform()))
                for _ in range(count)
            ]
            metrics = {name: torch.stack([u[name] for u in updates]).mean() for name in updates[0]}
            metrics |= self.update_generator(next(batches))
        objective.end_step(self.step + 1, self.critic)
        self._end_step()
        return metrics

    def stage(self, steps: int) -> tuple[range, tuple[float, float]]:
        """The steps that share a course of the learning rates with the next, and their shares of
        the generator's rate and the critic's."""
        return range(steps), (1.0, 1.0)

    def sequences_per_step(self, batch_size: int) -> int:
        """The real ones that the last step showed to the critic or, with none, to the generator."""
        is_warm = self.step <= self.objective.warm_steps
        return batch_size * (self.objective.warm_batches if is_warm else self.critic_iterations)

    def update_critic(self, batch: Any, epsilon: Tensor) -> Metrics:
        metrics = self._set_gradients(self.critic_optimizer, self.critic_gradients(batch, epsilon))
        self.critic_optimizer.step()
        return metrics

    def update_generator(self, batch: Any) -> Metrics:
        return self._step_generator(self.generator_gradients(batch))

    def update_likelihood(self, batch: Any) -> Metrics:
        return self._step_generator(self.likelihood_gradients(batch))

    def critic_gradients(self, batch: Any, epsilon: Tensor) -> Gradients:
        with torch.no_grad():
            real, fake, labels, lengths = self.objective.pair(batch)
        assert real is not None
        critic = Conditioned(self.critic, labels, lengths)
        loss, metrics = self.loss.critic_loss(critic, real, fake, epsilon)
        return _gradients(self.critic_optimizer, loss, {"critic_loss": loss, **metrics})

    def generator_gradients(self, batch: Any) -> Gradients:
        pair = self.objective.pair(batch)
        real = pair.real if self.loss.generator_reads_real else None
        critic, fake = self.objective.linked(batch, pair, self.critic)
        adversarial, metrics = self.loss.generator_loss(critic, real, fake)
        loss, more = self.objective.generator_loss(batch, adversarial)
        return _gradients(
            self.generator_optimizer, loss, {"generator_loss": adversarial, **metrics, **more}
        )

    def likelihood_gradients(self, batch: Any) -> Gradients:
        return _gradients(self.generator_optimizer, *self.objective.likelihood(batch))

    def _step_generator(self, found: Gradients) -> Metrics:
        metrics = self._set_gradients(self.generator_optimizer, found)
        self.objective.step_generator(self.generator_optimizer)
        return metrics

    def _set_gradients(self, optimizer: Adam, found: Gradients) -> Metrics:
        """To those of the whole batch. Returns the whole batch's metrics.

        DistributedDataParallel is avoided: under a penalty, it can go wrong without an error.
        """
        grads, metrics = found
        means = self._all_reduce((*grads, *(value.clone() for value in metrics.values())))
        for parameter, grad in zip(optimizer.parameters, means, strict=False):
            parameter.grad = grad
        return dict(zip(metrics, means[len(grads) :], strict=True))

    @torch.no_grad()
    def _end_step(self) -> None:
        # The decay starts low, or the random initial weights would linger in early samples.
        decay = min(self.ema_decay, self.step / (self.step + 10))
        ema, generator = self.generator_ema, self.generator
        for average, current in self._averaged:
            if current.requires_grad:
                average.lerp_(current, 1 - decay)
            else:
                average.copy_(current)
        for average_buffer, buffer in zip(ema.buffers(), generator.buffers(), strict=True):
            average_buffer.copy_(buffer)
        self.step += 1


def _gradients(optimizer: Adam, loss: Tensor, metrics: Metrics) -> Gradients:
    grads = torch.autograd.grad(loss, optimizer.parameters, materialize_grads=True)
    return [grad.contiguous() for grad in grads], {
        name: value.detach().to(loss).reshape(())
        if torch.is_tensor(value)
        else loss.new_full((), value)
        for name, value in metrics.items()
    }


def _trained(network: nn.Module) -> list[nn.Parameter]:
    return [parameter for parameter in network.parameters() if parameter.requires_grad]
