"""The WGAN-GP objective (Gulrajani et al. 2017)."""

from seqwgan.losses._penalty import GradientPenalty, gradient_penalty

__all__ = ["GradientPenalty", "gradient_penalty"]
