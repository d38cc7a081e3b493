"""The data and the noise of one training step of the autoregressive generator.

Long sequences are trained on in segments, so a step's time and memory do not grow with them.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from seqwgan.data._sequences import Sequences
from seqwgan.models._autoregressive.generator import Segments
from seqwgan.models._noise import Noise

# A sequence has one first row and many later ones, so a step takes several batches of first rows:
# the more, the more of them there are to learn.
_STARTS_PER_BATCH, _MIN_FIRST_BATCHES, _MAX_FIRST_BATCHES = 1500, 2, 16


class LikelihoodBatch(NamedTuple):
    first_rows: Segments
    segments: Segments
    dropout: Tensor  # (B, hidden size); a sequence keeps its mask at every step


def draw_segments(data: Sequences, count: int, max_steps: int, rng: torch.Generator) -> Segments:
    """Random sequences or, if some are longer than `max_steps`, random segments of them."""
    spec, offsets = data.spec, None
    if spec.steps <= max_steps:
        which = torch.randint(len(data), (count,), generator=rng, device=rng.device)
    else:
        ends = data.lengths.clamp(min=max_steps).cumsum(0)  # a longer sequence is drawn more often
        row = torch.randint(2**62, (count,), generator=rng, device=rng.device) % ends[-1]
        which = torch.bucketize(row, ends, right=True)
        # A segment lies around that row, so a sequence's ends are not seen much less than the rest.
        last = (data.lengths[which] - max_steps).clamp(min=0)
        offsets = (ends[which] - row - max_steps // 2).clamp(min=0).minimum(last)
    return _take(data, which, offsets, max_steps)


def draw_first_rows(data: Sequences, count: int, rng: torch.Generator) -> Segments:
    return _take(
        data, torch.randint(len(data), (count,), generator=rng, device=rng.device), None, 1
    )


def _take(data: Sequences, which: Tensor, offsets: Tensor | None, max_steps: int) -> Segments:
    spec = data.spec
    lengths = data.lengths[which] if spec.has_lengths else None
    x = data.encoded_rows(which, offsets, min(spec.steps_for(lengths), max_steps))
    return Segments(x, data.labels[which] if spec.classes else None, lengths, offsets)


@dataclass(frozen=True)
class SegmentInputs:
    """Every process draws the whole batch from the same `rng`, and keeps its own `rows`."""

    data: Sequences
    noise: Noise
    batch_size: int
    max_steps: int
    hidden_size: int
    dropout: float
    rows: slice
    rng: torch.Generator

    def for_likelihood(self) -> LikelihoodBatch:
        size, rng = self.batch_size, self.rng
        batches = max(len(self.data) // _STARTS_PER_BATCH, _MIN_FIRST_BATCHES)
        first_rows = draw_first_rows(self.data, min(batches, _MAX_FIRST_BATCHES) * size, rng)
        segments = draw_segments(self.data, size, self.max_steps, rng)
        kept = torch.rand(size, self.hidden_size, generator=rng, device=rng.device) >= self.dropout
        return LikelihoodBatch(
            self._own_segments(first_rows),
            self._own_segments(segments),
            self._own(kept) / (1 - self.dropout),
        )

    def for_critic(self) -> tuple[Segments, Tensor, Tensor]:
        """Real segments, noise for a row in place of each of theirs, and the penalty's epsilon."""
        segments, noise = self._one_step_ahead()
        epsilon = torch.rand(self.batch_size, generator=self.rng, device=self.rng.device)
        return segments, noise, self._own(epsilon)

    def for_generator(self, *, with_real: bool) -> tuple[LikelihoodBatch, Segments, Tensor]:
        """It always has real rows, since the generator goes on from them."""
        return self.for_likelihood(), *self._one_step_ahead()

    def _one_step_ahead(self) -> tuple[Segments, Tensor]:
        real = draw_segments(self.data, self.batch_size, self.max_steps, self.rng)
        noise = self.noise.draw(len(real.x), real.x.shape[1], self.rng)
        return self._own_segments(real), self._own(noise)

    def _own(self, part: Tensor) -> Tensor:
        return part.unflatten(0, (-1, self.batch_size))[:, self.rows].flatten(0, 1)

    def _own_segments(self, segments: Segments) -> Segments:
        return Segments._make(None if part is None else self._own(part) for part in segments)
