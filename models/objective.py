"""What a family hands to the WGAN: its batches, what the critic compares, and any further loss."""

import abc
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import torch
from torch import Tensor, nn

from seqwgan._config.schema import Config
from seqwgan._padding import zero_padded
from seqwgan.data.batches import BatchSource, GivenOrder
from seqwgan.data.sequences import Sequences
from seqwgan.losses import Metrics, ScoreFunction
from seqwgan.models.adam import Adam
from seqwgan.models.critic import Critic
from seqwgan.models.noise import Noise

_Batch = TypeVar("_Batch")
Measured = dict[str, Any]  # the profile's answers to a family, which checkpoints keep
WARM_START_KEYS = ("likelihood.warm_start", "likelihood.critic_weight")
_MAX_GRADIENT_NORM = 1.0


class Pair(NamedTuple):
    """Sequences (B, T, F) for the critic. Those in one row have the same label and length."""

    real: Tensor | None  # None only if the batch was drawn without
    fake: Tensor
    labels: Tensor | None
    lengths: Tensor | None


class Setup(NamedTuple):
    config: Config
    measured: Measured
    noise: Noise
    device: torch.device  # the generator's


class Objective(abc.ABC, Generic[_Batch]):
    """By itself, it trains by the adversarial loss alone. A batch is any tuple of tensors."""

    warm_steps = 0  # the first steps, which have no critic, and minimise `likelihood`
    warm_batches = 1  # that each of those steps reads
    betas: list[float] | None = None  # for the generator's Adam, in place of optim.betas
    can_replay = True  # as a CUDA graph: no update waits for the device
    # The updates whose gradients depend on tensors alone, and change nothing.
    recordable: tuple[str, ...] = ()
    recordable_own: tuple[str, ...] = ()  # its own functions of which the same holds

    def __init__(self, generator: Any, setup: Setup, data: Sequences) -> None:
        self._generator, self._noise = generator, setup.noise
        self.state = nn.ModuleDict()  # what it keeps from step to step

    @abc.abstractmethod
    def batch(self, source: BatchSource, *, with_real: bool) -> _Batch:
        """Fresh data and noise for one update. Real sequences may be left out unless asked for."""

    @abc.abstractmethod
    def pair(self, batch: _Batch) -> Pair:
        """Runs the generator."""

    def batches(self, source: BatchSource, count: int, *, with_real: bool) -> Iterator[_Batch]:
        """One step's: so many for the critic, and last the generator's, which is `with_real`."""
        for _ in range(count):
            yield self.batch(source, with_real=True)
        yield self.batch(source, with_real=with_real)

    def shown(self, which: Tensor) -> Pair:
        """With these real sequences, as the critic reads them."""
        source = BatchSource(len(which), slice(None), torch.Generator(), GivenOrder(which))
        return self.pair(self.batch(source, with_real=True))

    def linked(self, batch: _Batch, pair: Pair, critic: nn.Module) -> tuple[ScoreFunction, Tensor]:
        """The critic and the fakes for the generator's loss, with gradients to the generator."""
        return Conditioned(critic, pair.labels, pair.lengths), pair.fake

    def warm_batch(self, source: BatchSource) -> Any:
        raise NotImplementedError("An objective with warm steps must define warm_batch.")

    def likelihood(self, batch: Any) -> tuple[Tensor, Metrics]:
        """Of a warm batch, in nats for each value."""
        raise NotImplementedError("An objective with warm steps must define likelihood.")

    def generator_loss(self, batch: _Batch, adversarial: Tensor) -> tuple[Tensor, Metrics]:
        """All that the generator minimises, once there is a critic."""
        return adversarial, {}

    def optimizer(self, parameters: list[nn.Parameter]) -> Adam:
        """Of the generator. The trainer sets its rate, betas and eps at every step."""
        return Adam(parameters)

    def step_generator(self, optimizer: Adam) -> None:
        """The generator's gradients are in place."""
        optimizer.step()

    def end_step(self, step: int, critic: nn.Module) -> None:
        """Comes after all updates of that step, which counts from 1."""


class WarmStartObjective(Objective[_Batch]):
    """A warm start by maximum likelihood, which then stays in the generator's loss."""

    def __init__(self, generator: Any, setup: Setup, data: Sequences) -> None:
        super().__init__(generator, setup, data)
        self._parameters, config = list(generator.parameters()), setup.config
        self.warm_steps = config.warm_steps
        self.betas = [0.9, 0.99]  # a likelihood, unlike a critic, stays put, so momentum helps
        self.critic_weight = config.likelihood.critic_weight

    def step_generator(self, optimizer: Adam) -> None:
        nn.utils.clip_grad_norm_(self._parameters, _MAX_GRADIENT_NORM)
        optimizer.step()


@dataclass(frozen=True)
class Conditioned:
    """The critic as a function of one batch, or of several concatenated. It reads no padding."""

    critic: nn.Module
    labels: Tensor | None
    lengths: Tensor | None

    def __call__(self, x: Tensor) -> Tensor:
        return self.critic(*self._arguments(x))

    def by_step(self, x: Tensor) -> Tensor:
        """A causal critic's running scores, (B, T), or any other's scores, (B,)."""
        if isinstance(self.critic, Critic) and self.critic.is_causal:
            return self.critic.running_scores(*self._arguments(x))
        return self(x)

    def _arguments(self, x: Tensor) -> tuple[Tensor, Tensor | None, Tensor | None]:
        labels, lengths = (
            None if part is None else part.repeat(len(x) // len(part))
            for part in (self.labels, self.lengths)
        )
        return zero_padded(x, lengths), labels, lengths
