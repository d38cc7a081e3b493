"""The adversarial losses, and the gradient penalty that they share."""

from collections.abc import Mapping

from seqwgan.losses._base import Loss, Metrics
from seqwgan.losses._hinge import HingeLoss
from seqwgan.losses._penalty import (
    PENALTIES,
    GradientPenalty,
    ScoreFunction,
    gradient_norms,
    gradient_penalty,
)
from seqwgan.losses._relativistic import RelativisticLoss
from seqwgan.losses._wasserstein import WassersteinLoss

# The values of `loss.kind`.
LOSSES: Mapping[str, type[Loss]] = {
    "wasserstein": WassersteinLoss,
    "hinge": HingeLoss,
    "relativistic": RelativisticLoss,
}

__all__ = [
    "LOSSES",
    "PENALTIES",
    "GradientPenalty",
    "HingeLoss",
    "Loss",
    "Metrics",
    "RelativisticLoss",
    "ScoreFunction",
    "WassersteinLoss",
    "gradient_norms",
    "gradient_penalty",
]
