"""The two older ways to bound a critic's slope, to compare the gradient penalty with."""

import torch
from torch import nn
from torch.nn.utils import parametrizations, parametrize

from seqwgan.models.adam import Adam


def normalise_spectrally(critic: nn.Module) -> None:
    """Divides each weight matrix by its largest singular value (Miyato et al. 2018)."""
    for layer in list(critic.modules()):
        for name, weight in list(layer.named_parameters(recurse=False)):
            is_own = not isinstance(layer, parametrize.ParametrizationList)
            if is_own and name.startswith("weight") and weight.dim() > 1:
                parametrizations.spectral_norm(layer, name)


def clip_weights(optimizer: Adam, limit: float) -> None:
    """Keeps its parameters within the limit, now and after each step (Arjovsky et al. 2017)."""

    @torch.no_grad()
    def clip() -> None:
        for weight in optimizer.parameters:
            weight.clamp_(-limit, limit)

    clip()
    optimizer.after_step = clip
