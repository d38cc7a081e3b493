"""A user's own generator, critic and loss.

A run stores only their names. Nothing is imported because a checkpoint names it: the user gives
the code again.
"""

import pkgutil
from collections.abc import Callable
from typing import Any, NamedTuple

from torch import nn

from seqwgan._config.schema import Config
from seqwgan._errors import UserError
from seqwgan.losses import GradientPenalty, Loss
from seqwgan.models._spec import NetworkSpec

NetworkFactory = Callable[[NetworkSpec], nn.Module]
LossFactory = Callable[[GradientPenalty], Loss]
TARGET_KEYS = {
    "generator": "model.generator._target_",
    "critic": "model.critic._target_",
    "loss": "loss._target_",
}


class Factories(NamedTuple):
    """None stands for the built-in one."""

    generator: NetworkFactory | None = None
    critic: NetworkFactory | None = None
    loss: LossFactory | None = None


def targets_of(config: Config) -> dict[str, str | None]:
    """The names of the user's code, by role."""
    return {
        "generator": config.model.generator._target_,
        "critic": config.model.critic._target_,
        "loss": config.loss._target_,
    }


def import_factories(config: Config) -> Factories:
    """Only for a config that the user has just given, never for a stored one."""
    targets = targets_of(config).items()
    return Factories(**{role: import_target(name, TARGET_KEYS[role]) for role, name in targets})


def import_target(name: str | None, setting: str) -> Any:
    if name is None:
        return None
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise UserError(
            f"Cannot import {name}, which {setting} names: {error}. Write it as module.Name, for "
            "a module in the current folder or on PYTHONPATH."
        ) from None


def name_of(factory: object) -> str:
    named: Any = factory if hasattr(factory, "__qualname__") else type(factory)
    return f"{named.__module__}.{named.__qualname__}"
