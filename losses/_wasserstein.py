"""The loss of Gulrajani et al. 2017, "Improved Training of Wasserstein GANs"."""

from torch import Tensor

from seqwgan.losses._base import Loss


class WassersteinLoss(Loss):
    """The critic maximises its estimate of the Wasserstein distance."""

    generator_reads_real = False

    def critic_term(self, real_scores: Tensor, fake_scores: Tensor) -> Tensor:
        return fake_scores.mean() - real_scores.mean()
