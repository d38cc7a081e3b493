"""Builds a run's generator and critic: the built-in ones, or the user's own."""

from torch import nn

from seqwgan._config.schema import NetworkConfig
from seqwgan.models.blocks import Body
from seqwgan.models.critic import Critic
from seqwgan.models.family import Family
from seqwgan.models.own_networks import NetworkFactory, NetworkSpec, from_factory


def build_generator(family: Family, factory: NetworkFactory | None = None) -> nn.Module:
    if factory is None:
        return family.build_generator()
    spec, model = family.spec, family.config.model
    sizes = _network_spec(family, model.generator, family.generated_features, spec.steps)
    return from_factory("generator", factory, sizes, model.backend)


def build_critic(family: Family, factory: NetworkFactory | None = None) -> nn.Module:
    (features, steps, conditions), model = family.critic_input, family.config.model
    if factory is None:
        body = Body.of(model, model.critic, model.critic.level_size)
        shape = family.spec.image_shape
        return Critic(body, conditions, model.critic, features=features, image_shape=shape)
    sizes = _network_spec(family, model.critic, features, steps)
    return from_factory("critic", factory, sizes, model.backend)


def _network_spec(family: Family, network: NetworkConfig, features: int, steps: int) -> NetworkSpec:
    classes, noise = len(family.spec.classes), family.noise.size
    return NetworkSpec(features, steps, classes, noise, network.hidden_size, network.num_layers)
