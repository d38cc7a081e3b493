"""Builds the generator, the critic and the loss from the config and the data's spec."""

import logging

import torch
from torch import nn

from seqwgan._config.factories import LossFactory, NetworkFactory, name_of, targets_of
from seqwgan._config.schema import Config, ModelConfig, NetworkConfig
from seqwgan._errors import UserError
from seqwgan.data._sequences import DatasetSpec, Sequences
from seqwgan.losses import LOSSES, GradientPenalty, Loss
from seqwgan.models._autoregressive.critic import OneStepCritic
from seqwgan.models._autoregressive.generator import NOISE_PER_COLUMN, AutoregressiveGenerator
from seqwgan.models._blocks import Body, Conditions
from seqwgan.models._critic import Critic
from seqwgan.models._generator import Generator
from seqwgan.models._guided_generator import GuidedGenerator
from seqwgan.models._guides import Anchors, Shaper
from seqwgan.models._noise import Noise
from seqwgan.models._spec import NetworkSpec
from seqwgan.models._variational import VariationalGenerator
from seqwgan.models.rnn import convert

log = logging.getLogger(__name__)
_MAX_SEQUENCES_FOR_GUIDES = 8192


def build_noise(config: Config, spec: DatasetSpec) -> Noise:
    if spec.fields is not None:
        return Noise(0, NOISE_PER_COLUMN * spec.features)
    model = config.model
    return Noise(model.noise_size + _is_variational(config, spec), model.step_noise_size)


def _is_variational(config: Config, spec: DatasetSpec) -> bool:
    """A user's own networks and losses, and the guides, work with the plain generator."""
    network = config.model.generator
    is_plain = not (network.level_size or any(targets_of(config).values()))
    return bool(spec.image_shape and network.prior_components and is_plain)


def build_generator(
    config: Config, spec: DatasetSpec, factory: NetworkFactory | None = None
) -> nn.Module:
    model, network, transform = config.model, config.model.generator, spec.transform
    if factory is not None:
        return _from_factory("generator", factory, config, network, spec)
    conditions = _conditions(model, spec, positions=config.data.window is None)
    if spec.fields is not None:
        return AutoregressiveGenerator(_body(model, network), conditions, spec.fields)
    parts = _body(model, network), conditions, build_noise(config, spec)
    features, bounded = transform.features, transform.is_bounded
    if _is_variational(config, spec):
        return VariationalGenerator(*parts, features=features, components=network.prior_components)
    if not network.level_size:
        return Generator(*parts, features=features, bounded=bounded)
    count = min(network.anchors, spec.sequences)
    anchors = Anchors(count, len(spec.classes), features) if count else None
    shaper = Shaper(spec.steps, features) if network.shaped else None
    return GuidedGenerator(
        *parts, features=features, bounded=bounded, anchors=anchors, shaper=shaper
    )


def fit_guides(generator: nn.Module, data: Sequences) -> None:
    """Measures on the data what a generator keeps fixed during training, if it has any."""
    if isinstance(generator, GuidedGenerator):
        which = data.evenly_spaced(_MAX_SEQUENCES_FOR_GUIDES)
        x, labels, _ = data.take(which)
        separate = min(len(data), len(data.values) * len(data) // int(data.lengths.sum()))
        generator.fit(x, labels, data.lengths[which], separate)


def build_critic(
    config: Config, spec: DatasetSpec, factory: NetworkFactory | None = None
) -> nn.Module:
    model, network, transform = config.model, config.model.critic, spec.transform
    if factory is not None:
        return _from_factory("critic", factory, config, network, spec)
    positions = config.data.window is None and transform.critic_reads_position
    if spec.fields is not None:
        positions &= spec.steps <= model.segment_length  # else a segment may begin anywhere
    parts = _body(model, network), _conditions(model, spec, positions=positions)
    if spec.fields is not None:
        return OneStepCritic(*parts, spec.fields)
    return Critic(*parts, features=transform.features, score=network.score)


def build_loss(config: Config, factory: LossFactory | None = None) -> Loss:
    penalty = GradientPenalty(config.loss.lambda_gp, kind=config.loss.penalty)
    if factory is None:
        return LOSSES[config.loss.kind](penalty)
    if not (callable(factory) and isinstance(loss := factory(penalty), Loss)):
        raise UserError(f"The loss {name_of(factory)} must be a subclass of seqwgan.Loss.")
    return loss


def _from_factory(
    role: str, factory: NetworkFactory, config: Config, network: NetworkConfig, spec: DatasetSpec
) -> nn.Module:
    """Its stock recurrent layers become fused ones, which can be differentiated twice."""
    if isinstance(factory, nn.Module) or not callable(factory):
        raise UserError(
            f"The {role} must be a class or a function that makes a module from a spec, not a "
            f"{type(factory).__name__}. For a module that you have, pass `lambda spec: module`."
        )
    module = factory(
        NetworkSpec(
            features=spec.transform.features,
            steps=spec.steps,
            classes=len(spec.classes),
            noise_size=build_noise(config, spec).size,
            hidden_size=network.hidden_size,
            num_layers=network.num_layers,
        )
    )
    if not isinstance(module, nn.Module):
        raise UserError(
            f"The {role} {name_of(factory)} must make a torch.nn.Module, "
            f"but made a {type(module).__name__}."
        )
    if any(isinstance(layer, nn.RNNBase) for layer in module.modules()):
        convert(module, backend=config.model.backend)
    return module


def _conditions(model: ModelConfig, spec: DatasetSpec, *, positions: bool) -> Conditions:
    """Windows get no positions, since their steps are all alike. A generator that could tell them
    apart, where the critic cannot, would pass off a fixed pattern as noise."""
    longest = spec.steps if spec.has_lengths else None
    return Conditions(len(spec.classes), model.embedding_size, longest, spec.steps * positions)


def _body(model: ModelConfig, network: NetworkConfig) -> Body:
    sizes = network.hidden_size, network.num_layers, network.head_size, network.level_size
    return Body(model.cell, model.backend, *sizes)


def choose_device(
    name: str, backend: str, local_rank: int = 0, job_number: int = 0
) -> torch.device:
    """Jobs that run side by side take the GPUs in turn, by `job_number`."""
    wants_gpu = name.startswith("cuda") or (name == "auto" and backend != "cpp")
    if wants_gpu and not torch.cuda.is_available() and torch.cuda.device_count():
        cause = (
            f"There is a GPU, but torch's build for CUDA {torch.version.cuda} cannot use it. "
            "Update the driver, or install a torch that is built for an older CUDA."
        )
        if name != "auto":
            raise UserError(cause)
        log.warning("Warning: Training on the CPU. %s", cause)
    if name == "auto":
        name = "cuda" if wants_gpu and torch.cuda.is_available() else "cpu"
    found = torch.get_device_module(torch.device(name)).device_count()
    index = local_rank + job_number % max(found, 1)
    device = torch.device(f"cuda:{index}" if name == "cuda" else name)
    if (device.index or 0) >= found:
        raise UserError(
            f"device={device} is not available: torch sees {found} {device.type} device(s). "
            f"Use {'fewer processes' if local_rank else 'device=auto'} or device=cpu."
        )
    return device
