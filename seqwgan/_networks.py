"""Builds the two networks from the config and the data's description, and finds their device."""

import torch

from seqwgan._config import ModelConfig, NetworkConfig
from seqwgan._errors import UserError
from seqwgan.data._sequences import Description
from seqwgan.models._blocks import Body
from seqwgan.models._critic import Critic
from seqwgan.models._generator import Generator


def build_generator(model: ModelConfig, data: Description) -> Generator:
    return Generator(
        _body(model, model.generator),
        steps=data.steps,
        features=data.features,
        classes=len(data.classes),
        noise_size=model.noise_size,
        embedding_size=model.embedding_size,
    )


def build_critic(model: ModelConfig, data: Description) -> Critic:
    return Critic(
        _body(model, model.critic),
        features=data.features,
        classes=len(data.classes),
        embedding_size=model.embedding_size,
        score=model.critic.score,
    )


def _body(model: ModelConfig, network: NetworkConfig) -> Body:
    return Body(
        model.cell, model.backend, network.hidden_size, network.num_layers, network.head_size
    )


def choose_device(name: str, backend: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if backend != "cpp" and torch.cuda.is_available() else "cpu")
    device = torch.device(name)
    found = torch.get_device_module(device).device_count()
    if (device.index or 0) >= found:
        raise UserError(
            f"device={name} is not available: torch sees {found} {device.type} device(s). "
            "Use device=auto or device=cpu."
        )
    return device
