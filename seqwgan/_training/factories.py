"""A user's own generator, critic and loss, as training is handed them."""

from collections.abc import Callable
from typing import NamedTuple

from seqwgan._config.schema import Config
from seqwgan._config.targets import TARGET_KEYS, import_target, name_of, targets_of
from seqwgan._errors import UserError
from seqwgan.losses import LOSSES, GradientPenalty, Loss
from seqwgan.models.own_networks import NetworkFactory

LossFactory = Callable[[GradientPenalty], Loss]


class Factories(NamedTuple):
    """None stands for the built-in one."""

    generator: NetworkFactory | None = None
    critic: NetworkFactory | None = None
    loss: LossFactory | None = None


def import_factories(config: Config) -> Factories:
    """Only for a config that the user has just given, never for a stored one."""
    targets = targets_of(config).items()
    return Factories(**{role: import_target(name, TARGET_KEYS[role]) for role, name in targets})


def build_loss(config: Config, factory: LossFactory | None = None) -> Loss:
    kind, weight, form = config.loss.kind, config.loss.lambda_gp, config.loss.penalty
    if kind is None or weight is None or form is None:
        raise ValueError("The config must come from choose_family.")
    penalty = GradientPenalty(weight, kind=form)
    if factory is None:
        return LOSSES[kind](penalty)
    if not (callable(factory) and isinstance(loss := factory(penalty), Loss)):
        raise UserError(f"The loss {name_of(factory)} must be a subclass of seqwgan.Loss.")
    return loss
