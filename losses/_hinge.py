"""The hinge loss of Lim and Ye 2017, "Geometric GAN"."""

from torch import Tensor

from seqwgan.losses._base import Loss


class HingeLoss(Loss):
    """The critic gains nothing from a score beyond a margin of 1."""

    generator_reads_real = False

    def critic_term(self, real_scores: Tensor, fake_scores: Tensor) -> Tensor:
        return (1 - real_scores).relu().mean() + (1 + fake_scores).relu().mean()
