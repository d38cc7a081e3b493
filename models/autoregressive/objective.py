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
from seqwgan.models.autoregressive.batches import draw_first_rows, draw_segments
from seqwgan.models.autoregressive.generator import AutoregressiveGenerator, Segments
from seqwgan.models.autoregressive.regression_data import later_rows
from seqwgan.models.autoregressive.row import values_first
from seqwgan.models.noise import Noise
from seqwgan.models.objective import Pair, WarmStartObjective

# A sequence has one first row and many later ones, so a step takes several batches of first rows:
# the more, the more of them there are to learn.
_STARTS_PER_BATCH, _MIN_FIRST_BATCHES, _MAX_FIRST_BATCHES = 1500, 2, 16
_CONDITION_SHARE = 0.02
_SMALL_DATA = 2000  # rows; beyond this the prior and dropout fade, as there is more to learn
_DROPOUT = 0.1
_NEGLIGIBLE_WEIGHT = 1e-12


class SegmentBatch(NamedTuple):
    first_rows: Segments
    segments: Segments
    dropout: Tensor  # (B, hidden size); a sequence keeps its mask at every step
    noise: Tensor | None = None  # (B, 2 F), for the row that the critic judges
    at: Tensor | None = None  # (B,): which row of each segment that is


class AutoregressiveObjective(WarmStartObjective[SegmentBatch]):
    """The prior on the weights is divided by the size of the data, so it is strongest on small
    data, where a network would otherwise learn the records by heart."""

    can_replay = False

    def __init__(
        self,
        generator: AutoregressiveGenerator,
        noise: Noise,
        data: Sequences,
        config: Config,
        device: torch.device,
    ) -> None:
        """`data` is in the codecs' units, and on the CPU."""
        super().__init__(generator, config, data.spec.features)
        self._generator, self._noise, self._data = generator, noise, data.to(device)
        self._model, self._prior = config.model, config.likelihood.prior
        self._rows = max(int(later_rows(data).sum()), 1)  # distinct ones, after a first row
        steps = float(data.lengths.clamp(max=config.model.segment_length).float().mean())
        self._rows_per_segment = max(steps - 1, 1)
        self._feature_order = torch.tensor(values_first(generator.codecs), device=device)

    def warm_batch(self, source: BatchSource) -> SegmentBatch:
        return source.own(self._for_likelihood(source))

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
        generator, columns = self._generator, self._data.spec.features
        first = -generator.first_log_prob(batch.first_rows).mean()
        later = torch.zeros_like(first)
        if batch.segments.x.shape[1] > 1:
            each = generator.next_log_prob(batch.segments, batch.dropout).sum(1)
            later = -each.mean() / (self._rows_per_segment * columns)
        prior = sum(
            self._share(name) * weight.square().sum()
            for name, weight in generator.named_parameters()
            if "bias" not in name
        )
        loss = first + later + self._prior * prior / columns
        return loss, {"first_row_nll": first, "nll": later}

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
        dropout = _DROPOUT * _smallness(self._rows)
        kept = source.uniform(self._model.generator.hidden_size) >= dropout
        return SegmentBatch(first_rows, segments, kept / (1 - dropout))

    def _share(self, name: str) -> float:
        """Linear effects of the conditions, of earlier columns and of the last row are nearly free.

        They are too simple to hold records, and small data needs them as much as large data does.
        """
        is_condition = name.startswith(("embedding.", "position.")) or name.endswith("shortcut")
        rows = self._data.spec.independent if name.startswith("first.") else self._rows
        return (_CONDITION_SHARE if is_condition else 1) * _smallness(rows) / rows


def _smallness(rows: int) -> float:
    return min(_SMALL_DATA / rows, 1)
