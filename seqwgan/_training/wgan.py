"""WGAN-GP: algorithm 1 of Gulrajani et al. 2017, "Improved Training of Wasserstein GANs"."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from seqwgan._config.networks import build_critic, fitted_generator
from seqwgan._config.schema import Config
from seqwgan._config.seeding import Purpose, seeded_weights, stream
from seqwgan._training.cuda_graphs import Replayed, Update, supports_graphs
from seqwgan._training.distributed import DistributedContext
from seqwgan.data._batches import BatchStream
from seqwgan.data._sequences import Sequences
from seqwgan.losses._penalty import PENALTIES, gradient_norms
from seqwgan.losses._wasserstein import generator_loss, wasserstein_estimate

Metrics = dict[str, Tensor]  # left on the device: reading one would wait for it
Given = Tensor | None  # labels or lengths, where the data has them


class GAN:
    def __init__(
        self,
        config: Config,
        data: Sequences,
        device: torch.device,
        distributed: DistributedContext | None = None,
    ) -> None:
        self.config, self.data, self.device = config, data.spec, device
        self.step, self.distributed = 0, distributed or DistributedContext()
        with seeded_weights(config.seed):
            self.generator = fitted_generator(config, data).to(device)
            self.critic = build_critic(config, self.data).to(device)
        data = data.to(device)
        self._magnifier = data.magnifier
        self.batches = BatchStream(data, lambda n: stream(config.seed, Purpose.EPOCH, n))
        self.average = copy.deepcopy(self.generator).requires_grad_(False)
        self.generator_optimizer = torch.optim.Adam(self.generator.parameters(), fused=True)
        self.critic_optimizer = torch.optim.Adam(self.critic.parameters(), fused=True)
        self._updates: list[Update] = [self.update_critic, self.update_generator]
        self._graph_rate: Tensor | None = None  # a graph would keep a plain number for ever
        if config.train.cuda_graphs and supports_graphs(device) and self.distributed.size == 1:
            self._updates = [Replayed(update, device) for update in self._updates]
            self._graph_rate = torch.zeros((), device=device)

    def train_step(self) -> Metrics:
        """Several critic updates, then one of the generator.

        All chance is drawn here. Each process draws the whole batch, and works on its own rows.
        """
        update_critic, update_generator = self._updates
        size = self.config.train.batch_size
        rng = stream(self.config.seed, Purpose.STEP, self.step, self.device)
        self._set_optimizers()
        updates = []
        for _ in range(self.config.train.critic_iterations):
            real = self.batches.next(size)
            noise = self.generator.draw_noise(size, real.x.shape[1], rng)
            epsilon = torch.rand(size, 1, 1, generator=rng, device=self.device)
            updates.append(update_critic(*self._own_rows(*real, noise, epsilon)))
        metrics = {name: torch.stack([u[name] for u in updates]).mean() for name in updates[0]}
        labels, lengths = self.data.draw(size, rng)
        noise = self.generator.draw_noise(size, self.data.steps_for(lengths), rng)
        metrics |= update_generator(*self._own_rows(noise, labels, lengths))
        self._update_average()
        self.step += 1
        return metrics

    def update_critic(
        self, real: Tensor, labels: Given, lengths: Given, noise: Tensor, epsilon: Tensor
    ) -> Metrics:
        """Each fake sample has the label and the length of its real one."""
        with torch.no_grad():
            fake = self._fake(noise, labels, lengths)
        twice = (None if given is None else given.repeat(2) for given in (labels, lengths))
        distance = wasserstein_estimate(*self.critic(torch.cat((real, fake)), *twice).chunk(2))
        points = real if self.config.loss.penalty == "r1" else torch.lerp(fake, real, epsilon)
        norms = gradient_norms(lambda x: self.critic(x, labels, lengths), points)
        penalty = PENALTIES[self.config.loss.penalty](norms)
        loss = self.config.loss.lambda_gp * penalty - distance
        return self._descend(
            loss,
            self.critic_optimizer,
            critic_loss=loss,
            wasserstein=distance,
            gradient_penalty=penalty,
            gradient_norm=norms.detach().mean(),
        )

    def update_generator(self, noise: Tensor, labels: Given, lengths: Given) -> Metrics:
        fake = self._fake(noise, labels, lengths)
        loss = generator_loss(self.critic(fake, labels, lengths))
        return self._descend(loss, self.generator_optimizer, generator_loss=loss)

    def _own_rows(self, *batch: Given) -> list[Given]:
        rows = self.distributed.rows_of(self.config.train.batch_size)
        return [None if part is None else part[rows] for part in batch]

    def _fake(self, noise: Tensor, labels: Given, lengths: Given) -> Tensor:
        return self._magnifier.clipped(self.generator(noise, labels, lengths), lengths)

    def learning_rate(self) -> float:
        """Constant, then falling in a line to zero over the last `decay_fraction` of the steps."""
        optim, steps = self.config.optim, self.config.train.steps
        return optim.lr * min(1.0, (steps - self.step) / max(optim.decay_fraction * steps, 1))

    def _set_optimizers(self) -> None:
        """At every step, since loading an optimiser's state overwrites its settings."""
        rate, held = self.learning_rate(), self._graph_rate
        for optimizer in (self.generator_optimizer, self.critic_optimizer):
            optimizer.param_groups[0].update(
                lr=rate if held is None else held.fill_(rate),
                betas=self.config.optim.betas,
                eps=self.config.optim.eps,
                capturable=held is not None,
            )

    def _descend(
        self, loss: Tensor, optimizer: torch.optim.Optimizer, **metrics: Tensor
    ) -> Metrics:
        """One step down the whole batch's gradient. Returns the whole batch's metrics.

        DistributedDataParallel is avoided: under a penalty, it can go wrong without an error.
        """
        parameters = optimizer.param_groups[0]["params"]
        own = (*torch.autograd.grad(loss, parameters), *(m.detach() for m in metrics.values()))
        means = self.distributed.mean(own, self.config.train.batch_size)
        for parameter, grad in zip(parameters, means[: len(parameters)], strict=True):
            parameter.grad = grad.contiguous()
        optimizer.step()
        return dict(zip(metrics, means[len(parameters) :], strict=True))

    @torch.no_grad()
    def _update_average(self) -> None:
        # A short memory at first, or the random start would linger in early samples.
        decay = min(self.config.train.ema_decay, self.step / (self.step + 10))
        for mean, now in zip(self.average.parameters(), self.generator.parameters(), strict=True):
            mean.lerp_(now, 1 - decay)

    def is_finite(self) -> bool:
        """Adam's squares can overflow alone, and then freeze their weights for good."""
        states = (*self.generator_optimizer.state.values(), *self.critic_optimizer.state.values())
        squares = (state["exp_avg_sq"] for state in states)
        tensors = (*self.generator.parameters(), *self.critic.parameters(), *squares)
        return bool(torch.cat([tensor.detach().flatten() for tensor in tensors]).isfinite().all())

    def _parts(self) -> dict[str, nn.Module | torch.optim.Optimizer]:
        return {
            "generator": self.generator,
            "average": self.average,
            "critic": self.critic,
            "generator_optimizer": self.generator_optimizer,
            "critic_optimizer": self.critic_optimizer,
        }

    def state_dict(self) -> dict[str, Any]:
        parts = {name: part.state_dict() for name, part in self._parts().items()}
        return {"step": self.step, "position": self.batches.position, **parts}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.step, self.batches.position = state["step"], state["position"]
        for name, part in self._parts().items():
            part.load_state_dict(state[name])
