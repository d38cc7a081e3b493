"""The adversarial losses, and the gradient penalty that they share."""

from collections.abc import Mapping

from seqwgan.losses._base import Loss
from seqwgan.losses._hinge import HingeLoss
from seqwgan.losses._penalty import GradientPenalty, gradient_penalty
from seqwgan.losses._relativistic import RelativisticLoss
from seqwgan.losses._wasserstein import WassersteinLoss

# The values of `loss.kind`.
LOSSES: Mapping[str, type[Loss]] = {
    "wasserstein": WassersteinLoss,
    "hinge": HingeLoss,
    "relativistic": RelativisticLoss,
}

__all__ = [
    "GradientPenalty",
    "HingeLoss",
    "Loss",
    "RelativisticLoss",
    "WassersteinLoss",
    "gradient_penalty",
]
