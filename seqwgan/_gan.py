"""WGAN-GP: algorithm 1 of Gulrajani et al. 2017, "Improved Training of Wasserstein GANs"."""

import copy
import functools
from typing import Any

import torch
from torch import Tensor, nn

from seqwgan._config import Config
from seqwgan._networks import build_critic, build_generator
from seqwgan._randomness import Purpose, seeded_weights, stream
from seqwgan.data._batches import BatchStream
from seqwgan.data._sequences import Sequences
from seqwgan.losses._penalty import PENALTIES, gradient_norms
from seqwgan.losses._wasserstein import generator_loss, wasserstein_estimate

Metrics = dict[str, Tensor]  # left on the device: reading one would wait for it


class GAN:
    def __init__(self, config: Config, data: Sequences, device: torch.device) -> None:
        self.config, self.data, self.device = config, data.description, device
        self.step = 0
        self.batches = BatchStream(data.to(device), lambda n: stream(config.seed, Purpose.EPOCH, n))
        with seeded_weights(config.seed):
            self.generator = build_generator(config.model, self.data).to(device)
            self.critic = build_critic(config.model, self.data).to(device)
        self.average = copy.deepcopy(self.generator).requires_grad_(False)
        self.generator_optimizer = torch.optim.Adam(self.generator.parameters(), fused=True)
        self.critic_optimizer = torch.optim.Adam(self.critic.parameters(), fused=True)

    def train_step(self) -> Metrics:
        """Several critic updates, then one of the generator."""
        train = self.config.train
        rng = stream(self.config.seed, Purpose.STEP, self.step, self.device)
        updates = [
            self.update_critic(*self.batches.next(train.batch_size), rng)
            for _ in range(train.critic_iterations)
        ]
        metrics = {name: torch.stack([u[name] for u in updates]).mean() for name in updates[0]}
        metrics |= self.update_generator(rng)
        self._update_average()
        self.step += 1
        return metrics

    def update_critic(self, real: Tensor, labels: Tensor | None, rng: torch.Generator) -> Metrics:
        critic = functools.partial(self.critic, labels=labels)
        with torch.no_grad():
            fake = self.generator(self.generator.draw_noise(len(real), rng), labels)
        both = self.critic(torch.cat((real, fake)), None if labels is None else labels.repeat(2))
        distance = wasserstein_estimate(*both.chunk(2))
        norms = gradient_norms(critic, real, fake, self.config.loss.penalty, None, rng)
        penalty = PENALTIES[self.config.loss.penalty](norms)
        loss = self.config.loss.lambda_gp * penalty - distance
        self._descend(loss, self.critic, self.critic_optimizer)
        return {
            "critic_loss": loss.detach(),
            "wasserstein": distance.detach(),
            "gradient_penalty": penalty.detach(),
            "gradient_norm": norms.detach().mean(),
        }

    def update_generator(self, rng: torch.Generator) -> Metrics:
        count = self.config.train.batch_size
        labels = self.data.draw_labels(count, rng)
        fake = self.generator(self.generator.draw_noise(count, rng), labels)
        loss = generator_loss(self.critic(fake, labels))
        self._descend(loss, self.generator, self.generator_optimizer)
        return {"generator_loss": loss.detach()}

    def learning_rate(self) -> float:
        """Constant, then falling in a line to zero over the last `decay_fraction` of the steps."""
        optim, steps = self.config.optim, self.config.train.steps
        return optim.lr * min(1.0, (steps - self.step) / max(optim.decay_fraction * steps, 1))

    def _descend(self, loss: Tensor, network: nn.Module, optimizer: torch.optim.Optimizer) -> None:
        optimizer.zero_grad()
        torch.autograd.backward(loss, inputs=list(network.parameters()))
        # Set each time, since loading an optimiser's state overwrites them.
        optimizer.param_groups[0].update(lr=self.learning_rate(), betas=self.config.optim.betas)
        optimizer.step()

    @torch.no_grad()
    def _update_average(self) -> None:
        # A short memory at first, or the random start would linger in early samples.
        decay = min(self.config.train.ema_decay, self.step / (self.step + 10))
        for mean, now in zip(self.average.parameters(), self.generator.parameters(), strict=True):
            mean.lerp_(now, 1 - decay)

    def is_finite(self) -> bool:
        parameters = (*self.generator.parameters(), *self.critic.parameters())
        return all(bool(parameter.isfinite().all()) for parameter in parameters)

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
