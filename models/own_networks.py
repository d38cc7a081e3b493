"""A user's own generator or critic, from the factory that makes it."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import nn

from seqwgan._config.targets import name_of
from seqwgan._errors import UserError
from seqwgan.models.rnn import convert


@dataclass(frozen=True)
class NetworkSpec:
    """The sizes that a generator or a critic must fit, and the config's settings for it.

    A generator is called as `generator(noise, labels, lengths)`, from (B, T, noise_size) to
    (B, T, features). A critic is called as `critic(x, labels, lengths)`, from (B, T, features) to
    (B,). `labels` and `lengths` are (B,) integers, or None where the data has no classes or all its
    sequences are equally long.
    """

    features: int  # the width that this network reads or writes
    steps: int  # the most that it reads or writes in training
    classes: int  # 0 without labels
    noise_size: int
    hidden_size: int
    num_layers: int


NetworkFactory = Callable[[NetworkSpec], nn.Module]


def from_factory(role: str, factory: NetworkFactory, spec: NetworkSpec, backend: str) -> nn.Module:
    """Its stock recurrent layers become fused ones, which can be differentiated twice."""
    if isinstance(factory, nn.Module) or not callable(factory):
        raise UserError(
            f"The {role} must be a class or a function that makes a module from a spec, not a "
            f"{type(factory).__name__}. For a module that you have, pass `lambda spec: module`."
        )
    module = factory(spec)
    if not isinstance(module, nn.Module):
        raise UserError(
            f"The {role} {name_of(factory)} must make a torch.nn.Module, "
            f"but made a {type(module).__name__}."
        )
    if any(isinstance(layer, nn.RNNBase) for layer in module.modules()):
        convert(module, backend=backend)
    return module
