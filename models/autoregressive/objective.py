"""The likelihood of each real row given those before it, and a critic that judges one step ahead.

The critic compares a real sequence up to some row with the same sequence, in which the generator
has drawn that last row. So it may be any critic, and the gradient needs no roll-out.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.optim import Optimizer

from seqwgan._config.schema import Config
from seqwgan._padding import zero_padded
from seqwgan.data.batches import BatchSource
from seqwgan.data.sequences import Sequences
from seqwgan.losses import Metrics
from seqwgan.models.autoregressive.batches import (
    draw_first_rows,
    draw_runs,
    draw_segments,
    long_windows,
)
from seqwgan.models.autoregressive.generator import AutoregressiveGenerator, Segments
from seqwgan.models.autoregressive.prior import Prior, smallness
from seqwgan.models.autoregressive.regression_data import later_rows
from seqwgan.models.autoregressive.row import values_first
from seqwgan.models.autoregressive.seasons import Seasons, has_seasons
from seqwgan.models.noise import Noise
from seqwgan.models.objective import Pair, WarmStartObjective

# A sequence has one first row and many later ones, so a step takes several batches of first rows:
# the more, the more of them there are to learn.
_STARTS_PER_BATCH, _MIN_FIRST_BATCHES, _MAX_FIRST_BATCHES = 1500, 2, 16
_ADAPT_EVERY, _ADAPT_BATCH = 20, 64  # steps; sequences
_DROPOUT = 0.1
_NEGLIGIBLE_WEIGHT = 1e-12


class SegmentBatch(NamedTuple):
    first_rows: Segments
    segments: Segments
    dropout: Tensor  # (B, hidden size); a sequence keeps its mask at every step
    noise: Tensor | None = None  # (B, 2 F), for the row that the critic judges
    at: Tensor | None = None  # (B,): which row of each segment that is


class AutoregressiveObjective(WarmStartObjective[SegmentBatch]):
    can_replay = False

    def __init__(
        self,
        generator: AutoregressiveGenerator,
        noise: Noise,
        data: Sequences,
        config: Config,
        device: torch.device,
        context: int,
    ) -> None:
        """`data` is in the codecs' units, and on the CPU."""
        super().__init__(generator, config, data.spec.features)
        self._generator, self._noise, self._data = generator, noise, data.to(device)
        self._model, self._prior_weight = config.model, config.likelihood.prior / data.spec.features
        self._rows = max(int(later_rows(data).sum()), 1)  # distinct ones, after a first row
        held_out = None if data.is_split_by_time else data.held_out
        entities = 0 if held_out is None else len(held_out.owners.unique())
        self._prior = Prior(generator, (data.spec.independent, self._rows), entities)
        self._held_out = held_out.to(device) if held_out and self._prior.can_adapt else None
        self._seasons = Seasons(generator, data, device) if has_seasons(data) else None
        self._context = context
        self._runs = long_windows(data, context).to(device) if context and data.whole else None
        steps = float(data.lengths.clamp(max=config.model.segment_length).float().mean())
        self._rows_per_segment = max(steps - 1, 1)
        self._feature_order = torch.tensor(values_first(generator.codecs), device=device)

    def warm_batch(self, source: BatchSource) -> SegmentBatch:
        """Half of the time, as many rows come as a few long runs. Every process takes all those."""
        batch = self._for_likelihood(source)
        if self._runs is None or source.uniform()[0] < 0.5:
            return source.own(batch)
        count = max(source.size * batch.segments.x.shape[1] // self._context, 1)
        runs = draw_runs(self._runs, count, self._context, source.rng)
        return SegmentBatch(source.own(batch.first_rows), runs, batch.dropout[:count])

    def batch(self, source: BatchSource, *, with_real: bool) -> SegmentBatch:
        batch = self._for_likelihood(source)
        segments, noise = batch.segments, self._noise.draw(source.size, 1, source.rng)[:, 0]
        live = segments.x.shape[1] if segments.live is None else segments.live
        at = (source.uniform() * live).long()
        if segments.offsets is not None:  # from within a sequence, row 0 has no past to go by
            at = at.maximum((segments.offsets > 0).long())
        return source.own(batch._replace(noise=noise, at=at))

    def pair(self, batch: SegmentBatch) -> Pair:
        assert batch.noise is not None
        assert batch.at is not None
        sides = self._generator.one_step_ahead(batch.segments, batch.noise, batch.at)
        real, fake = (
            zero_padded(x.index_select(2, self._feature_order), batch.at + 1) for x in sides
        )
        return Pair(real, fake, batch.segments.labels, batch.at + 1)

    def likelihood(self, batch: SegmentBatch) -> tuple[Tensor, Metrics]:
        spec, steps = self._data.spec, batch.segments.x.shape[1]
        first = -self._generator.first_log_prob(batch.first_rows).mean()
        later = torch.zeros_like(first)
        if steps > 1:
            each = self._generator.next_log_prob(batch.segments, batch.dropout).sum(1)
            rows = self._rows_per_segment if spec.has_lengths else steps - 1
            later = -each.mean() / (rows * spec.features)
        loss = first + later + self._prior_weight * self._prior.penalty()
        return loss, {"first_row_nll": first, "nll": later}

    @torch.no_grad()
    def end_step(self, step: int) -> None:
        if step % _ADAPT_EVERY:
            return
        rng = torch.Generator(self._data.starts.device).manual_seed(step)
        if self._seasons is not None:
            self._seasons.correct(rng)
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

    def step_generator(self, optimizer: Optimizer) -> None:
        """The prior would shrink unused weights to denormal numbers, which slow many CPUs."""
        super().step_generator(optimizer)
        with torch.no_grad():
            for weight in self._parameters:
                torch.hardshrink(weight, _NEGLIGIBLE_WEIGHT, out=weight)

    def _for_likelihood(self, source: BatchSource) -> SegmentBatch:
        data, size, rng = self._data, source.size, source.rng
        batches = min(max(len(data) // _STARTS_PER_BATCH, _MIN_FIRST_BATCHES), _MAX_FIRST_BATCHES)
        first_rows = draw_first_rows(data, batches * size, rng)
        segments = draw_segments(data, size, self._model.segment_length, rng)
        dropout = _DROPOUT * smallness(self._rows)
        kept = source.uniform(self._model.generator.hidden_size) >= dropout
        return SegmentBatch(first_rows, segments, kept / (1 - dropout))
