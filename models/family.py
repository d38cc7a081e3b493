"""What training, sampling and export ask of a family of generators.

A family has a folder beside this file, and a line in `registry.py`. Nothing outside its folder asks
which family it is. A family asks the profile about the data. Only its objective, which draws the
batches, is handed real rows.
"""

import abc
import dataclasses
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from seqwgan._config.schema import Config
from seqwgan.data.profile import Profile
from seqwgan.data.schema import Schema
from seqwgan.data.sequences import Sequences
from seqwgan.data.spec import DatasetSpec
from seqwgan.losses import Loss
from seqwgan.models.blocks import Conditions
from seqwgan.models.noise import Noise
from seqwgan.models.objective import Measured, Objective, Setup
from seqwgan.models.rnn import PerSampleGradients
from seqwgan.models.synthesizer import Synthesizer

# From some sequences and a source of randomness to the gradient of all that each of them adds to
# the loss, a few at a time. No sequence has any effect on another's gradient.
EntityGradients = Callable[[Tensor, torch.Generator], Iterator[PerSampleGradients]]


class CriticInput(NamedTuple):
    """The sequences that a family's `Objective.pair` shows to a critic."""

    features: int
    steps: int  # at most
    conditions: Conditions


# What a run takes for the keys that are null, unless its family knows better.
PENALTY: dict[str, Any] = {"loss.penalty": "two_sided", "loss.lambda_gp": 10.0}
DEFAULTS = PENALTY | {
    "loss.kind": "wasserstein",
    "model.segment_length": 64,
    "model.generator.hidden_size": 96,
    "model.generator.head_size": 128,
    "model.critic.hidden_size": 64,
    "model.critic.head_size": 64,
    "model.critic.level_size": 256,
    "model.critic.score": "mean",
    "model.critic.bidirectional": False,
    "train.batch_size": 32,
    "train.critic_iterations": 4,
    "likelihood.warm_start": 0.8,
}


class Family(abc.ABC):
    objective_class: type[Objective[Any]]
    own_keys: tuple[str, ...] = ()  # the config keys that it reads, and some other family does not
    private_network: str | None = (
        None  # "critic" or "generator": it reads the data in a private run
    )

    def __init__(self, config: Config, spec: DatasetSpec, measured: Measured) -> None:
        self.config, self.spec, self.measured = config, spec, measured

    @classmethod
    def refusal(cls, config: Config, spec: DatasetSpec) -> str | None:
        """Why it cannot serve this run. The text completes "model.generator.kind=NAME ..."."""
        if config.model.generator._target_:
            return "has networks of its own, so it takes no generator of yours"
        return None

    @classmethod
    def variant(
        cls, config: Config, spec: DatasetSpec, measured: Measured | None
    ) -> "type[Family]":
        """The subclass for this kind of data. `measured` is a stored run's."""
        return cls

    @classmethod
    def defaults(cls, config: Config, spec: DatasetSpec) -> dict[str, Any]:
        """In place of some `DEFAULTS`."""
        return {}

    @classmethod
    def measure(cls, config: Config, profile: Profile) -> Measured:
        """What it must know of the data before it can build its networks."""
        return {}

    @classmethod
    def inherited(cls, config: Config, profile: Profile, source: Measured) -> Measured:
        """`measure`, for a run that starts from the weights of one that measured `source`."""
        return source | cls.measure(config, profile)

    @property
    def label_place(self) -> int | None:
        """Where the label's embedding begins among the generator's inputs, if not at their end."""
        return None

    @property
    @abc.abstractmethod
    def noise(self) -> Noise: ...

    @property
    @abc.abstractmethod
    def critic_input(self) -> CriticInput: ...

    @property
    def generated_features(self) -> int:
        return self.spec.features

    @abc.abstractmethod
    def build_generator(self) -> nn.Module:
        """It is called as `generator(noise, labels, lengths)`, and returns (B, T, F)."""

    def fit_generator(self, generator: Any, data: Sequences) -> None:  # noqa: B027 (optional)
        """Sets the weights of a new generator that are fitted at once, and not trained."""

    def objective(
        self, generator: nn.Module, data: Sequences, device: torch.device
    ) -> Objective[Any]:
        return self.objective_class(
            generator, Setup(self.config, self.measured, self.noise, device), data
        )

    def entity_gradients(
        self, generator: Any, critic: nn.Module, loss: Loss, data: Sequences, device: torch.device
    ) -> EntityGradients:
        """Of the `private_network`."""
        raise NotImplementedError("A family with a private network must define entity_gradients.")

    @abc.abstractmethod
    def synthesizer(self, generator: Any) -> Synthesizer: ...

    def with_schema(self, schema: Schema) -> "Family":
        """The same networks, under fewer rules."""
        return type(self)(self.config, dataclasses.replace(self.spec, schema=schema), self.measured)

    def redact(self, weights: dict[str, Tensor]) -> Measured:
        """Takes single records' values out of `weights`, in place, and out of what it measured."""
        return self.measured
