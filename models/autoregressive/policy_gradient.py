"""How a critic sees whole roll-outs, and how its scores reach the generator.

Draws have no gradient. So each drawn row's log-probability is weighted by its advantage: what the
critic's score gained at that row and soon after. This is the score-function gradient (Williams
1992), which serves categories and blanks as well as numbers.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from seqwgan._padding import zero_padded
from seqwgan.data.schema import Codec
from seqwgan.losses import ScoreFunction
from seqwgan.models.autoregressive.generator import AutoregressiveGenerator, Segments
from seqwgan.models.autoregressive.numbers import squashed
from seqwgan.models.blocks import mean_over_steps
from seqwgan.models.critic import Critic
from seqwgan.models.objective import Conditioned, Pair

_DISCOUNT = 0.8  # for each row between a draw and a gain that it is credited with
_MAX_ADVANTAGE = 3.0  # standard deviations
_MEMORY = 0.8  # of the critic's lead, from one review to the next
_HARMLESS_CHANCE = 0.03  # a lead. Only little held-out data can give more by chance.
_WEIGHT_FACTOR = 7.0
_MAX_HARM = 0.04  # nats a value
_BASELINES = 64  # rows that have a baseline of their own; later ones share the last


def seen_width(codecs: Sequence[Codec]) -> int:
    return sum((codec.levels or 3) + codec.column.blanks for codec in codecs)


def seen(generator: AutoregressiveGenerator, segments: Segments) -> Tensor:
    """(B, T, width): the numbers, their changes, their ways from the first row, blanks and levels.

    The networks' own features show fine artefacts, such as an uneven grid. A critic would go by
    those, which the generator cannot mend, and lead it astray.
    """
    row, numbers = generator.split(segments), generator.next.numbers
    grid, change = numbers.grid, row.change[:, 0] / numbers.grid.step
    parts = [row.values[:, 0].clamp(grid.least, grid.greatest)]
    parts += [squashed(change), squashed(change.cumsum(1) / 2)]
    parts += [2 * row.blank[k] for k, codec in enumerate(numbers.codecs) if codec.column.blanks]
    for codes, size in zip(row.codes, generator.next.sizes, strict=True):
        parts.append(codes == generator.next.levels[:size, None])
    x = torch.cat([part.to(segments.x.dtype) for part in parts]).permute(2, 1, 0)
    return zero_padded(x, segments.live)


class CriticFeedback(nn.Module):
    """How much the critic is worth listening to, which `review` brings up to date."""

    def __init__(self, *, is_reviewed: bool) -> None:
        super().__init__()
        self._is_reviewed = is_reviewed
        self.mean_lead = nn.Buffer(torch.tensor(_HARMLESS_CHANCE))
        self.spread = nn.Buffer(torch.ones(()))  # of the advantages
        self.least_loss, self.harm = nn.Buffer(torch.zeros(())), nn.Buffer(torch.zeros(()))
        self.baselines = nn.Buffer(torch.zeros(_BASELINES))  # the mean credit of each row

    @property
    def lead(self) -> Tensor:
        """The critic's AUC on held-out data, less a half, and less a margin on small data."""
        return self.mean_lead.relu() * self._is_reviewed

    @property
    def weight(self) -> Tensor:
        """It rises with the lead, and fades as the likelihood falls below its best.

        A small lead already counts for much: over many updates the critic's errors cancel, and
        what it has right adds up. A generator that is led astray gives the critic a wider lead, so
        that alone would run away.
        """
        trust = (1 - self.harm / _MAX_HARM).clamp(0, 1)
        return _WEIGHT_FACTOR * self.lead ** (1 / 3) * trust

    @torch.no_grad()
    def review(self, critic: nn.Module, held_out: Pair, independent: float, loss: Tensor) -> None:
        """The real sequences are drawn from so many `independent` ones.

        `loss` is the generator's negative log-likelihood, of the same held-out rows every time.
        """
        if not 0 < self.least_loss < loss:
            self.least_loss.copy_(loss)
        self.harm.copy_(loss - self.least_loss)
        real, fake, labels, lengths = held_out
        assert real is not None
        was_training = critic.training
        steps = [_step_scores(critic.eval(), x, labels, lengths) for x in (real, fake)]
        critic.train(was_training)
        real_scores, fake_scores = (_mean(each, lengths) for each in steps)
        margin = max((12 * independent) ** -0.5 - _HARMLESS_CHANCE, 0)
        lead = (real_scores[:, None] - fake_scores).sign().mean() / 2 - margin
        self.mean_lead.lerp_(lead.nan_to_num(0), 1 - _MEMORY)
        credit, live = (
            _unpadded(x, lengths) for x in (_credit(critic, steps[1]), torch.ones_like(steps[1]))
        )
        means = (credit.sum(0) / live.sum(0).clamp(min=1))[:_BASELINES]
        self.baselines[: len(means)] = means
        squares = self._advantages(critic, steps[1], lengths).square()
        self.spread.copy_(_mean(squares, lengths).mean().sqrt().clamp(min=1e-6))

    def linked(
        self, critic: nn.Module, pair: Pair, log_prob: Tensor, weight: Tensor
    ) -> tuple[ScoreFunction, Tensor]:
        """The critic and the fakes, with their usual values, and gradients to `log_prob`, (B, T).

        So any loss can be taken of them. `weight` multiplies the gradient of the critic's scores.
        """
        real, fake, labels, lengths = pair
        link = log_prob - log_prob.detach()

        def score(x: Tensor) -> Tensor:
            with torch.no_grad():
                steps = _step_scores(critic, x, labels, lengths)
                scores = _mean(steps, lengths)
            is_fake = real is None or (x != real).any()
            advantages = self._advantages(critic, steps, lengths) / self.spread
            advantages = advantages.clamp(-_MAX_ADVANTAGE, _MAX_ADVANTAGE)
            return scores + is_fake * weight * (advantages * link).sum(1)

        moved = fake * (1 + link.cumsum(1)[..., None])
        return lambda x: torch.cat([score(each) for each in x.split(len(fake))]), moved

    def _advantages(self, critic: nn.Module, steps: Tensor, lengths: Tensor | None) -> Tensor:
        at = torch.arange(steps.shape[1], device=steps.device).clamp(max=_BASELINES - 1)
        return _unpadded(_credit(critic, steps) - self.baselines[at], lengths)


def _credit(critic: nn.Module, steps: Tensor) -> Tensor:
    """A critic that gives only one score credits all rows with it."""
    if not (isinstance(critic, Critic) and critic.is_causal):
        return steps
    at = torch.arange(steps.shape[1], device=steps.device)
    discounts = (_DISCOUNT ** (at[:, None] - at).abs()).tril().to(steps.dtype)
    return steps.diff(dim=1, prepend=torch.zeros_like(steps[:, :1])) @ discounts


def _step_scores(
    critic: nn.Module, x: Tensor, labels: Tensor | None, lengths: Tensor | None
) -> Tensor:
    """(B, T): of each sequence up to each row or, if the critic cannot tell, of all of it."""
    scores = Conditioned(critic, labels, lengths).by_step(x)
    return scores.view(len(x), -1).expand(-1, x.shape[1])


def _unpadded(steps: Tensor, lengths: Tensor | None) -> Tensor:
    return zero_padded(steps[..., None], lengths)[..., 0]


def _mean(steps: Tensor, lengths: Tensor | None) -> Tensor:
    return mean_over_steps(steps.T[..., None], lengths)[:, 0]
