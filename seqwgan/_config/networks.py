"""Builds the two networks from the config and the data's description, and finds their device."""

import torch

from seqwgan._config.schema import Config, ModelConfig, NetworkConfig
from seqwgan._errors import UserError
from seqwgan.data._sequences import DatasetSpec, Sequences
from seqwgan.models._blocks import Body, Conditions
from seqwgan.models._critic import Critic
from seqwgan.models._generator import Generator
from seqwgan.models._guides import Anchors, Shaper


def build_generator(config: Config, data: DatasetSpec) -> Generator:
    model, network = config.model, config.model.generator
    anchors = shaper = None
    if network.level_size and network.anchors:
        anchors = Anchors(min(network.anchors, data.sequences), len(data.classes), data.features)
    if network.level_size and network.shaped:
        shaper = Shaper(data.steps, data.features)
    return Generator(
        _body(model, network),
        _conditions(model, data, positions=config.data.window is None),
        features=data.features,
        noise_size=model.noise_size,
        step_noise_size=model.step_noise_size,
        bounded=bool(data.image_shape),
        anchors=anchors,
        shaper=shaper,
    )


def fitted_generator(config: Config, data: Sequences) -> Generator:
    generator = build_generator(config, data.spec)
    if generator.anchors is not None or generator.shaper is not None:
        which = data.spread_out(most=8192)
        x, labels, _ = data.take(which)
        separate = min(len(data), len(data.values) * len(data) // int(data.lengths.sum()))
        generator.fit(x, labels, data.lengths[which], separate)
    return generator


def build_critic(config: Config, data: DatasetSpec) -> Critic:
    model, positions = config.model, config.data.window is None and not data.image_shape
    conditions = _conditions(model, data, positions=positions)
    return Critic(
        _body(model, model.critic), conditions, features=data.features, score=model.critic.score
    )


def _conditions(model: ModelConfig, data: DatasetSpec, *, positions: bool) -> Conditions:
    """A window's steps are all alike. A generator that can tell them apart, where the critic
    cannot, passes off a fixed pattern as noise."""
    longest = data.steps if data.has_lengths else None
    return Conditions(len(data.classes), model.embedding_size, longest, data.steps * positions)


def _body(model: ModelConfig, network: NetworkConfig) -> Body:
    sizes = network.hidden_size, network.num_layers, network.head_size, network.level_size
    return Body(model.cell, model.backend, *sizes)


def choose_device(name: str, backend: str, local_rank: int = 0) -> torch.device:
    if name == "auto":
        name = "cuda" if backend != "cpp" and torch.cuda.is_available() else "cpu"
    device = torch.device(f"cuda:{local_rank}" if name == "cuda" else name)
    found = torch.get_device_module(device).device_count()
    if (device.index or 0) >= found:
        raise UserError(
            f"device={device} is not available: torch sees {found} {device.type} device(s). "
            f"Use {'fewer processes' if local_rank else 'device=auto'} or device=cpu."
        )
    return device
