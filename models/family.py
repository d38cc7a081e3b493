"""What training, sampling and export ask of a family of generators.

A family has a folder beside this file, and a line in `registry.py`. Nothing outside its folder asks
which family it is. A family asks the profile about the data. Only its objective, which draws the
batches, is handed real rows.
"""

import abc
import dataclasses
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from seqwgan._config.schema import Config
from seqwgan.data.profile import Profile
from seqwgan.data.schema import Schema
from seqwgan.data.sequences import Sequences
from seqwgan.data.spec import DatasetSpec
from seqwgan.models.blocks import Conditions
from seqwgan.models.noise import Noise
from seqwgan.models.objective import Measured, Objective, Setup
from seqwgan.models.synthesizer import Synthesizer


class CriticInput(NamedTuple):
    """The sequences that a family's `Objective.pair` shows to a critic."""

    features: int
    steps: int  # at most
    conditions: Conditions


class AdversarialDefaults(NamedTuple):
    """For loss.kind, loss.penalty, loss.lambda_gp and model.critic.score, if they are null."""

    loss: str = "wasserstein"
    penalty: str = "two_sided"
    lambda_gp: float = 10.0
    score: str = "mean"


class Family(abc.ABC):
    objective_class: type[Objective[Any]]
    defaults = AdversarialDefaults()
    own_keys: tuple[str, ...] = ()  # the config keys that it reads, and some other family does not

    def __init__(self, config: Config, spec: DatasetSpec, measured: Measured) -> None:
        self.config, self.spec, self.measured = config, spec, measured

    @classmethod
    def refusal(cls, config: Config, spec: DatasetSpec) -> str | None:
        """Why it cannot serve this run. The text completes "model.generator.kind=NAME ..."."""
        if config.model.generator._target_:
            return "has networks of its own, so it takes no generator of yours"
        return None

    @classmethod
    def measure(cls, config: Config, profile: Profile) -> Measured:
        """What it must know of the data before it can build its networks."""
        return {}

    @property
    @abc.abstractmethod
    def noise(self) -> Noise: ...

    @property
    @abc.abstractmethod
    def critic_input(self) -> CriticInput: ...

    @abc.abstractmethod
    def build_generator(self) -> nn.Module:
        """It is called as `generator(noise, labels, lengths)`, and returns (B, T, F)."""

    def fit_generator(self, generator: nn.Module, data: Sequences) -> None:
        self.objective_class.fit(generator, self.measured, data)

    def objective(
        self, generator: nn.Module, data: Sequences, device: torch.device
    ) -> Objective[Any]:
        return self.objective_class(
            generator, Setup(self.config, self.measured, self.noise, device), data
        )

    @abc.abstractmethod
    def synthesizer(self, generator: Any) -> Synthesizer: ...

    def with_schema(self, schema: Schema) -> "Family":
        """The same networks, under fewer rules."""
        return type(self)(self.config, dataclasses.replace(self.spec, schema=schema), self.measured)

    def redact(self, weights: dict[str, Tensor]) -> Measured:
        """Takes single records' values out of `weights`, in place, and out of what it measured."""
        return self.measured
