"""The likelihood of each real row given those before it, and roll-outs for the critic."""

import contextlib
import math
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.utils import _pytree as pytree

from seqwgan._padding import live_rows
from seqwgan.data.batches import BatchSource
from seqwgan.data.sequences import Sequences
from seqwgan.losses import Metrics, ScoreFunction
from seqwgan.models.adam import Adam
from seqwgan.models.autoregressive.batches import (
    draw_first_rows,
    draw_runs,
    draw_segments,
    encoded,
    long_windows,
    split_for_critic,
    take,
)
from seqwgan.models.autoregressive.generator import (
    NOISE_PER_COLUMN,
    AutoregressiveGenerator,
    Segments,
)
from seqwgan.models.autoregressive.native.binding import fastest_roll_out
from seqwgan.models.autoregressive.policy_gradient import CriticFeedback, seen
from seqwgan.models.autoregressive.prior import Prior, smallness
from seqwgan.models.autoregressive.regression_batches import later_rows
from seqwgan.models.autoregressive.roll_out import RollOut
from seqwgan.models.autoregressive.seasons import Seasons, has_seasons
from seqwgan.models.autoregressive.shares import ROLL_OUTS, Shares
from seqwgan.models.muon import Muon
from seqwgan.models.objective import Pair, Setup, WarmStartObjective

# A sequence has one first row and many later ones, so a step takes several batches of first rows:
# the more, the more of them there are to learn.
_STARTS_PER_BATCH, _MIN_FIRST_BATCHES, _MAX_FIRST_BATCHES = 1500, 2, 16
_ADAPT_EVERY, _ADAPT_BATCH = 20, 64  # steps; sequences
_REVIEW_EVERY, _REVIEW_BATCH = 5, 128
_MAX_ROLL_OUT_BATCHES = 4  # in a generator update
_NEGLIGIBLE_WEIGHT = 1e-12


class SegmentBatch(NamedTuple):
    """For the likelihood."""

    first_rows: Segments
    segments: Segments


class RollOutBatch(NamedTuple):
    real: Segments
    fake: Segments  # each has the label, the length and the calendar of the real one
    likely: SegmentBatch | None = None  # in a generator update


class AutoregressiveObjective(WarmStartObjective[RollOutBatch]):
    can_replay, recordable = False, ("likelihood", "critic", "generator")
    recordable_own = ("start",)

    _generator: AutoregressiveGenerator

    def __init__(self, generator: AutoregressiveGenerator, setup: Setup, data: Sequences) -> None:
        super().__init__(generator, setup, data)
        config, device, context = setup.config, setup.device, setup.measured["context"]
        data = encoded(data, generator.codecs)
        self._data = data.to(device)
        self._model, self._prior_weight = config.model, config.likelihood.prior / data.spec.features
        rows = max(int(later_rows(data).sum()), 1)  # distinct ones, after a first row
        held_out = None if data.is_split_by_time else data.held_out
        entities = 0 if held_out is None else len(held_out.owners.unique())
        self._prior = Prior(
            generator, (data.spec.independent, rows), entities, is_inherited=bool(config.init)
        )
        self._held_out = held_out.to(device) if held_out and self._prior.can_adapt else None
        self._seasons = Seasons(generator, data, device) if has_seasons(data) else None
        is_cut = config.data.window is not None and data.whole is not None
        self._shares = Shares(generator, data) if is_cut else None
        self._context, self._steps = context, config.train.steps
        self._runs = long_windows(data, context).to(device) if context and data.whole else None
        steps = float(data.lengths.clamp(max=config.model.segment_length).float().mean())
        self._rows_per_segment = max(steps - 1, 1)
        self.start = generator.start
        self._packed: tuple[list[int], RollOut] | None = None
        shown, unseen, self._unseen_count = split_for_critic(data, config.data)
        self._shown, self._unseen = shown.to(device), unseen and unseen.to(device)
        self._feedback = CriticFeedback(is_reviewed=unseen is not None)
        self.state.update({"prior": self._prior.to(device), "feedback": self._feedback.to(device)})

    def warm_batch(self, source: BatchSource) -> SegmentBatch:
        """Half of the time, as many rows come as a few long runs. Every process takes all those."""
        batch = self._for_likelihood(source)
        if self._runs is None or source.uniform()[0] < 0.5:
            return source.own(batch)
        count = max(source.size * batch.segments.x.shape[1] // self._context, 1)
        runs = draw_runs(self._runs, count, self._context, source.rng)
        return SegmentBatch(source.own(batch.first_rows), runs)

    def batch(self, source: BatchSource, *, with_real: bool) -> RollOutBatch:
        return self._for_critic(*source.own(self._inputs(self._shown, source.size, source.rng)))

    def batches(
        self, source: BatchSource, count: int, *, with_real: bool
    ) -> Iterator[RollOutBatch]:
        """One roll-out serves them all, so the generator may get sequences that the critic had.

        The more the critic weighs, the more of them it gets, since its gradient is noisy.
        """
        taken = min(max(math.ceil(self._feedback.weight), 1), _MAX_ROLL_OUT_BATCHES)
        drawn = max(count, taken)
        inputs = self._inputs(self._shown, drawn * source.size, source.rng)
        whole = self._for_critic(*source.own(inputs))
        size = len(whole.real.x) // drawn

        def part(first: int, end: int) -> RollOutBatch:
            return pytree.tree_map_only(Tensor, lambda x: x[first * size : end * size], whole)

        yield from (part(k, k + 1) for k in range(count))
        yield part(drawn - taken, drawn)._replace(likely=self.warm_batch(source))

    @torch.no_grad()
    def pair(self, batch: RollOutBatch) -> Pair:
        real, fake = (seen(self._generator, side) for side in (batch.real, batch.fake))
        return Pair(real, fake, batch.real.labels, batch.real.live)

    def shown(self, which: Tensor) -> Pair:
        real = take(self._data, which, None, self._model.segment_length)
        return self.pair(RollOutBatch(real, real))

    def linked(
        self, batch: RollOutBatch, pair: Pair, critic: nn.Module
    ) -> tuple[ScoreFunction, Tensor]:
        first = self._generator.first_log_prob(batch.fake).sum(0)[:, None]
        if batch.fake.offsets is not None:  # that row is real
            first = torch.zeros_like(first)
        later = [self._generator.next_log_prob(batch.fake)] if pair.fake.shape[1] > 1 else []
        values = self._rows_per_segment * self._data.spec.features
        weight = self._feedback.weight / values
        return self._feedback.linked(critic, pair, torch.cat((first, *later), 1), weight)

    def generator_loss(self, batch: RollOutBatch, adversarial: Tensor) -> tuple[Tensor, Metrics]:
        assert batch.likely is not None
        loss, metrics = self.likelihood(batch.likely)
        loss = loss + self.critic_weight * adversarial
        return loss, metrics | {"critic_lead": self._feedback.lead}

    def _inputs(self, data: Sequences, count: int, rng: torch.Generator) -> tuple[Segments, Tensor]:
        real = draw_segments(data, count, self._model.segment_length, rng)
        return real, self._noise.draw(count, real.x.shape[1], rng)

    def _for_critic(self, real: Segments, noise: Tensor) -> RollOutBatch:
        with self._shares.switched_off() if self._shares else contextlib.nullcontext():
            return self._rolled_out(real, noise)

    @torch.no_grad()
    def _rolled_out(self, real: Segments, noise: Tensor) -> RollOutBatch:
        """Segments of long sequences go on from their real first row."""
        generator, features = self._generator, self._data.spec.features
        drivers, roll_out = real.x[..., features:], self._roll_out()
        noise = torch.cat((noise[..., : NOISE_PER_COLUMN * features], drivers), -1)
        if real.offsets is None:
            x = generator(noise, real.labels, real.lengths, roll_out=roll_out, start=self.start)
        else:
            start = real._replace(x=real.x[:, :1])
            later = generator.continued(start, noise[:, 1:], roll_out=roll_out)
            x = torch.cat((start.x[..., :features], later), 1)
        return RollOutBatch(real, real._replace(x=torch.cat((x, drivers), -1)))

    def _roll_out(self) -> RollOut:
        """The kernel's copy of the weights serves until one of them changes."""
        numbers = self._generator.next.numbers
        tensors = *self._parameters, numbers.drifts, numbers.corrections
        versions = [tensor._version for tensor in tensors]
        if self._packed is None or self._packed[0] != versions:
            self._packed = versions, fastest_roll_out(self._generator)
        return self._packed[1]

    def likelihood(self, batch: SegmentBatch) -> tuple[Tensor, Metrics]:
        spec, steps = self._data.spec, batch.segments.x.shape[1]
        first = -self._generator.first_log_prob(batch.first_rows).mean()
        later = torch.zeros_like(first)
        if steps > 1:
            each = self._generator.next_log_prob(batch.segments).sum(1)
            rows = self._rows_per_segment if spec.has_lengths else steps - 1
            later = -each.mean() / (rows * spec.features)
        loss = first + later + self._prior_weight * self._prior.penalty()
        return loss, {"first_row_nll": first, "nll": later}

    @torch.no_grad()
    def end_step(self, step: int, critic: nn.Module) -> None:
        rng = torch.Generator(self._data.starts.device).manual_seed(step)
        if step > self.warm_steps and step % _REVIEW_EVERY == 0 and self._unseen is not None:
            batch = self._for_critic(*self._inputs(self._unseen, _REVIEW_BATCH, rng))
            same_rows = torch.Generator(rng.device).manual_seed(0)
            loss = self._typical_losses(self._unseen, same_rows).sum()
            self._feedback.review(critic, self.pair(batch), self._unseen_count, loss)
        if step % _ADAPT_EVERY:
            return
        if self._seasons is not None:
            self._seasons.correct(rng)
        if self._shares:
            own = torch.Generator(rng.device).manual_seed(step)
            fake = self._rolled_out(*self._inputs(self._data, ROLL_OUTS, own)).fake
            self._shares.correct(live_rows(fake.x, fake.live), step / self._steps)
        if self._held_out is not None:
            held_out, training = (
                self._typical_losses(x, rng) for x in (self._held_out, self._data)
            )
            self._prior.adapt(held_out - training)

    def _typical_losses(self, data: Sequences, rng: torch.Generator) -> Tensor:
        """Of a value in a first row and in a later one. A few odd entities have little say."""
        first_rows = draw_first_rows(data, 4 * _ADAPT_BATCH, rng)
        segments = draw_segments(data, _ADAPT_BATCH, self._model.segment_length, rng)
        first = -self._generator.first_log_prob(first_rows).mean(0)
        (count, steps, _), later = segments.x.shape, torch.zeros_like(first[:1])
        rows = first.new_full((count,), steps).long() if segments.live is None else segments.live
        if (rows > 1).any():
            later = -self._generator.next_log_prob(segments).sum(1) / (rows - 1).clamp(min=1)
            later = later.repeat_interleave(rows - 1) / self._data.spec.features
        return torch.stack([x.clamp(max=x.quantile(0.9)).mean() for x in (first, later)])

    def optimizer(self, parameters: list[nn.Parameter]) -> Adam:
        """Muon, but Adam for a few hundred entities, where Muon would learn single records."""
        spec = self._data.spec
        if spec.has_enough_entities and smallness(spec.entities) == 1:
            return super().optimizer(parameters)
        return Muon(parameters, [weight for weight in self._generator.matrices() if weight.numel()])

    def step_generator(self, optimizer: Adam) -> None:
        """The prior would shrink unused weights to denormal numbers, which slow many CPUs."""
        super().step_generator(optimizer)
        with torch.no_grad():
            for weight in self._parameters:
                torch.hardshrink(weight, _NEGLIGIBLE_WEIGHT, out=weight)

    def _for_likelihood(self, source: BatchSource) -> SegmentBatch:
        data, size, rng = self._data, source.size, source.rng
        batches = min(max(len(data) // _STARTS_PER_BATCH, _MIN_FIRST_BATCHES), _MAX_FIRST_BATCHES)
        first_rows = draw_first_rows(data, batches * size, rng)
        return SegmentBatch(first_rows, draw_segments(data, size, self._model.segment_length, rng))
