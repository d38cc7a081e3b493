"""What the training algorithm asks of a loss."""

import torch
from torch import Tensor

from seqwgan.losses._penalty import GradientPenalty, ScoreFunction

Metrics = dict[str, Tensor]  # scalars, left on their device: reading one would wait for it


class Loss:
    """An adversarial loss with a gradient penalty.

    A subclass defines `critic_term` and `generator_term` on the critic's scores. To use the
    sequences themselves, or to log metrics of its own, it overrides `critic_loss` or
    `generator_loss`.

    In those, `real` and `fake` are (B, T, F), and each fake sequence has the label and the length
    of the real one in its row. `critic` takes one such batch, or several concatenated, and already
    knows their labels and lengths.
    """

    generator_reads_real = True  # if False, the generator's methods get None for what is real

    def __init__(self, penalty: GradientPenalty | None = None) -> None:
        self.penalty = GradientPenalty() if penalty is None else penalty

    def critic_term(self, real_scores: Tensor, fake_scores: Tensor) -> Tensor:
        """What the critic minimises, apart from the penalty."""
        raise NotImplementedError(f"{type(self).__name__} must define critic_term.")

    def generator_term(self, real_scores: Tensor | None, fake_scores: Tensor) -> Tensor:
        """What the generator minimises."""
        return -fake_scores.mean()

    def adversarial_loss(
        self, critic: ScoreFunction, real: Tensor, fake: Tensor
    ) -> tuple[Tensor, Metrics]:
        """`critic_term` of one pass over both batches, and the Wasserstein estimate.

        A critic that scores each step has the term taken of all those scores, (B, T).
        """
        real_scores, fake_scores = getattr(critic, "by_step", critic)(
            torch.cat((real, fake))
        ).chunk(2)
        metrics = {"wasserstein": real_scores.detach().mean() - fake_scores.detach().mean()}
        return self.critic_term(real_scores, fake_scores), metrics

    def critic_loss(
        self, critic: ScoreFunction, real: Tensor, fake: Tensor, epsilon: Tensor
    ) -> tuple[Tensor, Metrics]:
        """All that the critic minimises, so an override takes the penalty or leaves it out.

        `epsilon`, (B,), is uniform: where between fake and real the penalty is taken.
        """
        loss, metrics = self.adversarial_loss(critic, real, fake)
        with torch.set_grad_enabled(self.penalty.weight > 0):
            penalty = self.penalty(critic, real, fake, epsilon=epsilon, metrics=metrics)
        return loss + penalty, metrics

    def generator_loss(
        self, critic: ScoreFunction, real: Tensor | None, fake: Tensor
    ) -> tuple[Tensor, Metrics]:
        with torch.no_grad():
            real_scores = None if real is None else critic(real)
        return self.generator_term(real_scores, critic(fake)), {}
