"""Each real sequence's gradient in the critic: of its score, its fake's, and their penalty."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from seqwgan.data.batches import BatchSource, GivenOrder
from seqwgan.losses import Loss
from seqwgan.models.objective import Conditioned, Objective
from seqwgan.models.rnn import PerSampleGradients, per_sample_gradients

_AT_ONCE = 128  # more sequences' gradients would not stay in a CPU's cache


def critic_gradients(
    objective: Objective[Any], critic: nn.Module, loss: Loss, which: Tensor, rng: torch.Generator
) -> Iterator[PerSampleGradients]:
    for some in which.split(_AT_ONCE if which.is_cpu else 16 * _AT_ONCE):
        yield _of(
            objective, critic, loss, BatchSource(len(some), slice(None), rng, GivenOrder(some))
        )


def _of(
    objective: Objective[Any], critic: nn.Module, loss: Loss, source: BatchSource
) -> PerSampleGradients:
    """The built-in losses are means over the pairs of a batch."""
    with torch.no_grad():
        real, fake, labels, lengths = objective.pair(objective.batch(source, with_real=True))
    assert real is not None
    parts = Conditioned(critic, labels, lengths), real, fake, source.uniform()
    return per_sample_gradients(
        critic, lambda: source.size * loss.critic_loss(*parts)[0], source.size, check=False
    )
