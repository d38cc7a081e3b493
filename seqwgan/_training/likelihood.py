"""WGAN-GP for the autoregressive generator, after a warm start by maximum likelihood."""

from typing import Any

import torch
from torch import Tensor, nn

from seqwgan._config.schema import Config
from seqwgan._training.segments import SegmentInputs
from seqwgan._training.wgan import WGAN, conditioned
from seqwgan.data._sequences import Sequences
from seqwgan.losses._base import Metrics
from seqwgan.losses._likelihood import Likelihood
from seqwgan.models._autoregressive.generator import AutoregressiveGenerator, Segments

MAX_GRADIENT_NORM = 1.0
_MAX_MEASURED_VALUES = 1 << 20  # for each regression
_CONTEXT = 8  # rows; the last value before a blank is looked for among them


def fit_to_data(generator: AutoregressiveGenerator, data: Sequences, config: Config) -> Likelihood:
    """Fits the generator's regressions, and scales its loss to the size of the data.

    A row counts once, however many windows hold it.
    """
    assert data.encoded is not None
    count, size = len(data.encoded), _MAX_MEASURED_VALUES // data.spec.features
    rng, rows = torch.Generator().manual_seed(0), torch.arange(count)
    which = torch.randperm(len(data), generator=rng)[:size]
    openings = Segments(data.encoded_rows(which, None, 2), data.labels[which], data.lengths[which])

    edges = (data.starts + 1).bincount(minlength=count + 1)
    edges -= (data.starts + data.lengths).bincount(minlength=count + 1)
    follows = edges.cumsum(0)[:count] > 0
    earliest = (rows * ~follows).cummax(0).values  # the first row of each row's series
    later = rows[follows]
    if 2 * (is_past_second := later > earliest[later] + 1).sum() >= len(later):
        later = later[is_past_second]
    later = later[torch.randperm(len(later), generator=rng)[:size]]
    runs = (later[:, None] + torch.arange(1 - _CONTEXT, 1)).maximum(earliest[later, None])
    labels = torch.zeros_like(rows).index_put_((data.starts,), data.labels)[earliest[later]]
    distinct = max(int(follows.sum()), 1)
    generator.fit(openings, Segments(data.encoded[runs], labels, None), len(data), distinct)
    steps = float(data.lengths.clamp(max=config.model.segment_length).float().mean())
    return Likelihood(config.likelihood.prior, len(data), distinct, max(steps - 1, 1))


class LikelihoodWGAN(WGAN):
    """The likelihood stays in the generator's loss once the critic has joined in.

    The critic judges one step ahead: each row is drawn given the real rows before it. So a whole
    batch takes one pass of the fused layers, and the gradient needs no roll-out.
    """

    generator: AutoregressiveGenerator

    def __init__(
        self,
        *parts: Any,
        likelihood: Likelihood,
        warm_steps: int,
        critic_weight: float,
        **rest: Any,
    ) -> None:
        super().__init__(*parts, **rest)
        self.likelihood, self.warm_steps, self.critic_weight = likelihood, warm_steps, critic_weight
        self.generator_optimizer.register_step_pre_hook(self._clip_gradient)

    def train_step(self, inputs: SegmentInputs) -> Metrics:  # type: ignore[override]
        metrics: Metrics = {}
        is_warm = self.step >= self.warm_steps
        if is_warm:
            updates = [self._update_critic(inputs) for _ in range(self.critic_iterations)]
            metrics = {name: torch.stack([u[name] for u in updates]).mean() for name in updates[0]}
        loss, own = self.likelihood(self.generator, *inputs.for_likelihood())
        if is_warm:
            adversarial, more = self._adversarial_loss(inputs)
            loss, own = loss + self.critic_weight * adversarial, more | own
        metrics |= self._optimizer_step(self.generator_optimizer, loss, own)
        self._update_ema()
        self.step += 1
        return metrics

    def _update_critic(self, inputs: SegmentInputs) -> Metrics:
        segments, noise = inputs.for_critic()
        with torch.no_grad():
            real, fake = self.generator.one_step_ahead(segments, noise)
        critic = conditioned(self.critic, segments.labels, segments.live)
        loss, metrics = self.loss.critic_loss(critic, real, fake, inputs.epsilon())
        return self._optimizer_step(self.critic_optimizer, loss, {"critic_loss": loss, **metrics})

    def _adversarial_loss(self, inputs: SegmentInputs) -> tuple[Tensor, Metrics]:
        segments, noise = inputs.for_critic()
        real, fake = self.generator.one_step_ahead(segments, noise)
        critic = conditioned(self.critic, segments.labels, segments.live)
        loss, metrics = self.loss.generator_loss(
            critic, real if self.loss.generator_reads_real else None, fake
        )
        # Under the penalty a score's gradient has norm 1, so the score grows as this root does.
        return loss / segments.x[0].numel() ** 0.5, {"generator_loss": loss, **metrics}

    def _clip_gradient(self, *_: Any) -> None:
        nn.utils.clip_grad_norm_(self.generator.parameters(), MAX_GRADIENT_NORM, foreach=True)
