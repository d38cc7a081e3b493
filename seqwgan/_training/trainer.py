"""Builds the algorithm from a config, and gives it each step's rates, data and noise."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from seqwgan._config.factories import Factories
from seqwgan._config.networks import (
    build_critic,
    build_generator,
    build_loss,
    build_noise,
    fit_guides,
)
from seqwgan._config.schema import Config
from seqwgan._config.seeding import Purpose, seeded_globally, stream
from seqwgan._runs.checkpoint import restore
from seqwgan._training.checks import check_critic, check_generator, check_loss
from seqwgan._training.cuda_graphs import Replayed, supports_graphs
from seqwgan._training.distributed import DistributedContext
from seqwgan._training.inputs import LIKELIHOOD_BATCHES, StepInputs
from seqwgan._training.likelihood import fit_to_data
from seqwgan._training.one_step import OneStepWGAN
from seqwgan._training.segments import SegmentInputs
from seqwgan._training.variational import VariationalWGAN
from seqwgan._training.warm_start import WarmStartWGAN
from seqwgan._training.wgan import WGAN
from seqwgan.data._batches import BatchStream
from seqwgan.data._sequences import Sequences
from seqwgan.losses._base import Metrics
from seqwgan.models._autoregressive.generator import AutoregressiveGenerator
from seqwgan.models._variational import VariationalGenerator

_LIKELIHOOD_BETAS = [0.9, 0.99]  # a likelihood, unlike a critic, stays put, so momentum helps


class Trainer:
    def __init__(
        self,
        config: Config,
        data: Sequences,
        device: torch.device,
        distributed: DistributedContext | None = None,
        factories: Factories | None = None,
    ) -> None:
        self.config, self.spec, self.device = config, data.spec, device
        self.distributed = distributed or DistributedContext()
        self.noise = build_noise(config, self.spec)
        self._data = on_device = data.to(device)
        self.batches = BatchStream(on_device, lambda n: stream(config.seed, Purpose.EPOCH, n))
        with seeded_globally(config.seed, Purpose.WEIGHTS, device=device):
            self.wgan = wgan = self._build(data, on_device, factories or Factories())
        # On the device, by optimiser: a CUDA graph would keep a plain number for ever.
        self._graph_rates: dict[str, Tensor] = {}
        can_replay = self.distributed.size == 1 and self.spec.fields is None
        if config.train.cuda_graphs and can_replay and supports_graphs(device):
            for update in ("update_likelihood", "update_critic", "update_generator"):
                if hasattr(wgan, update):
                    setattr(wgan, update, Replayed(getattr(wgan, update), device))
            self._graph_rates = {role: torch.zeros((), device=device) for role in self._optimizers}

    def _build(self, data: Sequences, on_device: Sequences, factories: Factories) -> WGAN:
        config, spec = self.config, self.spec
        generator = build_generator(config, spec, factories.generator)
        fit_guides(generator, data)
        algorithm: Callable[..., WGAN] = WGAN
        warm_start: dict[str, Any] = {
            "warm_steps": 10 * int(config.likelihood.warm_start * config.train.steps / 10),
            "critic_weight": config.likelihood.critic_weight,
        }
        if isinstance(generator, AutoregressiveGenerator):
            likelihood = fit_to_data(generator, data, config)
            algorithm = functools.partial(OneStepWGAN, likelihood=likelihood, **warm_start)
        elif isinstance(generator, VariationalGenerator):
            algorithm = functools.partial(VariationalWGAN, data=on_device, **warm_start)
        generator.to(self.device)
        critic = build_critic(config, spec, factories.critic).to(self.device)
        loss = build_loss(config, factories.loss)
        if any(factory is not None for factory in factories):
            # A batch size that is neither other axis, so that a transposed output shows.
            size = min({3, 4, 5, 6} - {spec.steps, spec.transform.features, self.noise.size})
            real = on_device.take(torch.arange(size, device=self.device) % len(data))
            noise = self.noise.draw(size, real.x.shape[1], torch.Generator(self.device))
            check_generator(generator, noise, real)
            check_critic(critic, real, is_penalised=config.loss.lambda_gp > 0)
            check_loss(loss, critic, real)
        return algorithm(
            generator,
            critic,
            loss,
            _adam(generator),
            _adam(critic),
            critic_iterations=config.train.critic_iterations,
            ema_decay=config.train.ema_decay,
            constrain=spec.transform.constrain,
            all_reduce=functools.partial(self.distributed.mean, batch=config.train.batch_size),
        )

    @property
    def step(self) -> int:
        return self.wgan.step

    @property
    def _warm_steps(self) -> int:
        return self.wgan.warm_steps if isinstance(self.wgan, WarmStartWGAN) else 0

    @property
    def sequences_per_step(self) -> int:
        """The real ones that the last step showed to the critic or, with none, to the generator."""
        batches = self.config.train.critic_iterations
        if self.step <= self._warm_steps:
            batches = LIKELIHOOD_BATCHES if self.spec.fields is None else 1
        return batches * self.config.train.batch_size

    def train_step(self) -> Metrics:
        seed, size, distributed = self.config.seed, self.config.train.batch_size, self.distributed
        self._configure_optimizers()
        rng = stream(seed, Purpose.STEP, self.step, self.device)
        rows = distributed.rows_of(size)
        inputs: Any = StepInputs(self.batches, self.spec, self.noise, size, rows, rng)
        if isinstance(self.wgan, OneStepWGAN):
            sizes = size, self.config.model.segment_length, self.config.model.generator.hidden_size
            dropout = self.wgan.likelihood.dropout
            inputs = SegmentInputs(self._data, self.noise, *sizes, dropout, rows, rng)
        counter = self.step * distributed.size + distributed.rank  # each has its own dropout masks
        with seeded_globally(seed, Purpose.DROPOUT, counter, self.device):
            return self.wgan.train_step(inputs)

    def learning_rates(self) -> dict[str, float]:
        """Constant, then falling linearly to zero over the last `decay_fraction` of the steps.

        The critic's steps are those after the warm start.
        """
        optim, steps = self.config.optim, self.config.train.steps

        def rate(own: float | None, own_steps: int) -> float:
            falling = max(optim.decay_fraction * own_steps, 1)
            return (own or optim.lr) * min(1.0, (steps - self.step) / falling)

        return {
            "generator": rate(optim.generator_lr, steps),
            "critic": rate(optim.critic_lr, steps - self._warm_steps),
        }

    def _configure_optimizers(self) -> None:
        """At every step, since loading an optimiser's state overwrites its settings."""
        for role, rate in self.learning_rates().items():
            on_device = self._graph_rates.get(role)
            fits_likelihood = role == "generator" and isinstance(self.wgan, WarmStartWGAN)
            self._optimizers[role].param_groups[0].update(
                lr=rate if on_device is None else on_device.fill_(rate),
                betas=_LIKELIHOOD_BETAS if fits_likelihood else self.config.optim.betas,
                eps=self.config.optim.eps,
                capturable=on_device is not None,
            )

    @property
    def _optimizers(self) -> dict[str, torch.optim.Optimizer]:
        return {"generator": self.wgan.generator_optimizer, "critic": self.wgan.critic_optimizer}

    def is_finite(self) -> bool:
        """Adam's second moments can overflow alone, and then freeze their weights for good."""
        states = (state for each in self._optimizers.values() for state in each.state.values())
        moments = (state["exp_avg_sq"] for state in states)
        tensors = (*self.wgan.generator.parameters(), *self.wgan.critic.parameters(), *moments)
        return bool(torch.cat([tensor.detach().flatten() for tensor in tensors]).isfinite().all())

    def _stateful(self) -> dict[str, nn.Module | torch.optim.Optimizer]:
        """By their names in a checkpoint."""
        wgan = self.wgan
        networks = {"generator": wgan.generator, "average": wgan.generator_ema}
        optimizers = {f"{role}_optimizer": each for role, each in self._optimizers.items()}
        return {**networks, "critic": wgan.critic, **optimizers}

    def state_dict(self) -> dict[str, Any]:
        parts = {name: part.state_dict() for name, part in self._stateful().items()}
        return {"step": self.step, "position": self.batches.position, **parts}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.wgan.step, self.batches.position = state["step"], state["position"]
        for name, part in self._stateful().items():
            restore(part, state[name], name)


def _adam(network: nn.Module) -> torch.optim.Adam:
    return torch.optim.Adam([p for p in network.parameters() if p.requires_grad], fused=True)
