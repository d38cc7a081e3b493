"""The paired loss of Jolicoeur-Martineau 2018, "The relativistic discriminator"."""

from torch import Tensor
from torch.nn.functional import softplus

from seqwgan.losses._base import Loss


class RelativisticLoss(Loss):
    """Each network wants its own sequence to score above the other in its pair."""

    def critic_term(self, real_scores: Tensor, fake_scores: Tensor) -> Tensor:
        return softplus(fake_scores - real_scores).mean()

    def generator_term(self, real_scores: Tensor | None, fake_scores: Tensor) -> Tensor:
        assert real_scores is not None
        return softplus(real_scores - fake_scores).mean()
