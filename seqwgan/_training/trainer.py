"""Builds the algorithm from a config, and gives it each step's rates, data and noise."""

import functools
from typing import Any

import torch
from torch import Tensor, nn

from seqwgan._config.schema import Config
from seqwgan._runs.checkpoint import Checkpoint, restore
from seqwgan._seeding import Purpose, seeded_globally, stream
from seqwgan._training.checks import check_own_code
from seqwgan._training.cuda_graphs import Replayed, supports_graphs
from seqwgan._training.distributed import DistributedContext
from seqwgan._training.factories import Factories, build_loss
from seqwgan._training.inheriting import inherit
from seqwgan._training.private_steps import Private, PrivateWGAN
from seqwgan._training.wgan import WGAN
from seqwgan.data.batches import BatchSource, EpochOrder
from seqwgan.data.profile import Profile
from seqwgan.data.sequences import Sequences
from seqwgan.losses import Metrics
from seqwgan.models.adam import Adam
from seqwgan.models.constraints import clip_weights, normalise_spectrally
from seqwgan.models.muon import Muon
from seqwgan.models.networks import build_critic, build_generator
from seqwgan.models.objective import Measured
from seqwgan.models.products import faster_products
from seqwgan.models.registry import choose_family, family_of
from seqwgan.models.replay import Recorded


class Trainer:
    def __init__(
        self,
        config: Config,
        data: Sequences,
        device: torch.device,
        distributed: DistributedContext | None = None,
        factories: Factories | None = None,
        measured: Measured | None = None,
        source: Checkpoint | None = None,
        private: Private | None = None,
    ) -> None:
        """`measured` is the family's from a run that is resumed, whose weights depend on it.
        A new run may start from the networks of a `source`. In a `private` one, `data` is the
        stand-in."""
        config, self.notes = choose_family(config, data.spec)
        self.config, self.spec, self.device, self.private = config, data.spec, device, private
        self.distributed = distributed or DistributedContext()
        family = family_of(config, self.spec, source.measured if source else measured)
        if source:
            measured = family.inherited(config, Profile(data), source.measured)
        self.family = family(config, self.spec, measured or family.measure(config, Profile(data)))
        self.order = EpochOrder(len(data), config.seed, device)
        with seeded_globally(config.seed, Purpose.WEIGHTS, device=device):
            self.wgan = wgan = self._build(data, factories or Factories(), source)
        # On the device, by optimiser: a CUDA graph would keep a plain number for ever.
        self._graph_rates: dict[str, Tensor] = {}
        can_replay = self.distributed.size == 1 and wgan.objective.can_replay
        if config.train.cuda_graphs and can_replay and supports_graphs(device):
            for update in ("update_likelihood", "update_critic", "update_generator"):
                setattr(wgan, update, Replayed(getattr(wgan, update), device))
            self._graph_rates = {role: torch.zeros((), device=device) for role in self._optimizers}
        # A user's code may depend on more than tensors, and each new shape costs a recording.
        is_wanted = not any(factories or ()) if config.train.replay is None else config.train.replay
        if is_wanted and self.spec.has_even_batches:
            for name in (f"{update}_gradients" for update in wgan.objective.recordable):
                setattr(wgan, name, Recorded(getattr(wgan, name)))
            for name in wgan.objective.recordable_own:
                setattr(wgan.objective, name, Recorded(getattr(wgan.objective, name)))
        if config.train.replay is not False and isinstance(muon := wgan.generator_optimizer, Muon):
            muon.directions = Recorded(muon.directions)

    def _build(self, data: Sequences, factories: Factories, source: Checkpoint | None) -> WGAN:
        config, family = self.config, self.family
        generator = build_generator(family, factories.generator)
        family.fit_generator(generator, data)
        if source:
            inherit(
                generator,
                source.state["average"],
                source,
                self.spec,
                family.label_place,
                must_fit=True,
            )
        objective = family.objective(generator.to(self.device), data, self.device)
        critic = build_critic(family, factories.critic).to(self.device)
        loss = build_loss(config, factories.loss)
        if any(factory is not None for factory in factories):
            check_own_code(family, objective, generator, critic, loss, self.device)
        if config.model.critic.constraint == "spectral":
            normalise_spectrally(critic)
        if source and source.state.get("critic"):  # an export has none
            inherit(critic, source.state["critic"], source, self.spec)
        wgan = (PrivateWGAN if self.private else WGAN)(
            generator,
            critic,
            objective,
            loss,
            critic_iterations=config.train.critic_iterations,
            ema_decay=config.train.ema_decay,
            all_reduce=functools.partial(self.distributed.mean, batch=config.train.batch_size),
        )
        if self.private and isinstance(wgan, PrivateWGAN):
            wgan.protect(family, data, self.private, self.device)
        if config.model.critic.constraint == "clip":
            clip_weights(wgan.critic_optimizer, config.model.critic.clip_at)
        return wgan

    @property
    def step(self) -> int:
        return self.wgan.step

    @property
    def sequences_per_step(self) -> int:
        return self.wgan.sequences_per_step(self.config.train.batch_size)

    def train_step(self) -> Metrics:
        seed, size, distributed = self.config.seed, self.config.train.batch_size, self.distributed
        self._configure_optimizers()
        rng = stream(seed, Purpose.STEP, self.step, self.device)
        counter = self.step * distributed.size + distributed.rank  # each has its own dropout masks
        with (
            seeded_globally(seed, Purpose.DROPOUT, counter, self.device),
            faster_products(self.device, self.config.model.backend),
        ):
            source = BatchSource(size, distributed.rows_of(size), rng, self.order)
            return self.wgan.train_step(source)

    def learning_rates(self) -> dict[str, float]:
        """Constant, then falling linearly to zero over the last `decay_fraction` of the steps.

        The critic's steps are those after the warm start. A private run's two stages each have
        such a course.
        """
        optim, wgan = self.config.optim, self.wgan
        steps, shares = wgan.stage(self.config.train.steps)

        def rate(own: float | None, own_steps: int) -> float:
            falling = max(optim.decay_fraction * own_steps, 1)
            return (own or optim.lr) * min(1.0, (steps.stop - self.step) / falling)

        return {
            "generator": shares[0] * rate(optim.generator_lr, len(steps)),
            "critic": shares[1] * rate(optim.critic_lr, len(steps) - wgan.objective.warm_steps),
        }

    def _configure_optimizers(self) -> None:
        for role, rate in self.learning_rates().items():
            optimizer, on_device = self._optimizers[role], self._graph_rates.get(role)
            own_betas = self.wgan.objective.betas if role == "generator" else None
            optimizer.lr = rate if on_device is None else on_device.fill_(rate)
            optimizer.betas, optimizer.eps = (
                own_betas or self.config.optim.betas,
                self.config.optim.eps,
            )

    @property
    def _optimizers(self) -> dict[str, Adam]:
        return {"generator": self.wgan.generator_optimizer, "critic": self.wgan.critic_optimizer}

    def is_finite(self) -> bool:
        """Adam's second moments can overflow alone, and then freeze their weights for good."""
        states = (state for each in self._optimizers.values() for state in each.state.values())
        moments = (state["exp_avg_sq"] for state in states)
        tensors = (*self.wgan.generator.parameters(), *self.wgan.critic.parameters(), *moments)
        return bool(torch.cat([tensor.detach().flatten() for tensor in tensors]).isfinite().all())

    def _stateful(self) -> dict[str, nn.Module | Adam]:
        """By their names in a checkpoint."""
        wgan = self.wgan
        networks = {"generator": wgan.generator, "average": wgan.generator_ema}
        optimizers = {f"{role}_optimizer": each for role, each in self._optimizers.items()}
        return {**networks, "critic": wgan.critic, "objective": wgan.objective.state, **optimizers}

    def state_dict(self) -> dict[str, Any]:
        parts = {name: part.state_dict() for name, part in self._stateful().items()}
        return {"step": self.step, "position": self.order.position, **parts}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.wgan.step, self.order.position = state["step"], state["position"]
        for name, part in self._stateful().items():
            if state[name] is not None:  # a part that a migration has dropped starts anew
                restore(part, state[name], name)
