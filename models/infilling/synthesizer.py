"""Fills series of any length, in windows that overlap."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from seqwgan.data.spans import Floats, Rows, Spans
from seqwgan.data.spec import DatasetSpec
from seqwgan.models.gaps import FAR, Anchors
from seqwgan.models.infilling.generator import SHARED_NOISE, InfillingGenerator, noise_of
from seqwgan.models.infilling.reading import Known
from seqwgan.models.noise import Noise
from seqwgan.models.synthesizer import Filler

_ROWS_AT_ONCE, _VALUES_AT_ONCE = 1 << 12, 1 << 24
_SHARP = 8


class InfillingSynthesizer(Filler):
    """Windows share their noise and their anchors, and fade into one another. So a gap of any
    length is filled without a seam."""

    generator: InfillingGenerator

    def __init__(
        self, generator: InfillingGenerator, noise: Noise, spec: DatasetSpec, steps: int
    ) -> None:
        super().__init__(generator, noise, spec)
        self.read_steps = steps

    @torch.no_grad()
    def fill(
        self, values: Floats, spans: Spans, ticks: Floats | None, seeds: list[int | None]
    ) -> Iterator[Floats]:
        channels, given = self.generator.channels, torch.from_numpy(values)
        span = torch.from_numpy(Rows(spans).span)
        places = torch.arange(len(given)) + span * FAR
        turns = torch.arange(len(given), dtype=torch.float64) / self.read_steps + 2 * span
        at_once = 1 + _VALUES_AT_ONCE // (len(given) * self.generator.noise_size)
        for first in range(0, len(seeds), at_once):
            noises = [self._noise(seed, turns) for seed in seeds[first : first + at_once]]
            totals = torch.zeros(len(noises), len(given), len(channels.columns))
            weights = torch.zeros(len(given), 1)
            for rows, fade, known in self._windows(given, places, spans, ticks):
                estimate = self.generator(known)
                weights.index_add_(0, rows.flatten(), fade.flatten(0, 1))
                for total, noise in zip(totals, noises, strict=True):
                    x = estimate.x
                    if noise is not None:
                        x = self.generator.draw(known, estimate, noise[rows].to(x.device))
                    total.index_add_(0, rows.flatten(), (fade * x.cpu()).flatten(0, 1))
            for total in totals:
                result = torch.where(given.isnan(), channels.decode(total / weights), given)
                rest = result[None, :, is_left := result.isnan().any(0)]
                result[:, is_left] = Anchors.of(rest, places).nearest(rest)[0]
                yield result.numpy()

    def _noise(self, seed: int | None, turns: Tensor) -> Tensor | None:
        if seed is None:
            return None
        rng = torch.Generator().manual_seed(seed)
        fresh = torch.randn(len(turns), self.generator.noise_size - SHARED_NOISE, generator=rng)
        return noise_of(torch.randn(int(turns[-1]) + 2, SHARED_NOISE, generator=rng), fresh, turns)

    def _windows(
        self, given: Tensor, places: Tensor, spans: Spans, ticks: Floats | None
    ) -> Iterator[tuple[Tensor, Tensor, Known]]:
        """Batches of them: their rows, each row's weight, and what is known."""
        channels, steps = self.generator.channels, torch.arange(self.read_steps)
        anchors = Anchors.of(x := channels.encode(given)[None], places)
        line, times = channels.line(x, anchors), channels.calendar_of(ticks, len(given))
        starts, span = _starts(spans, len(steps), given.isnan().sum(1).numpy())
        whole = torch.from_numpy(np.stack((starts, *(each[span] for each in spans[:3]))))
        fade = ((steps + 0.5) / len(steps) * torch.pi).sin() ** _SHARP
        for start, first, length, labels in (
            whole.split(1 + _ROWS_AT_ONCE // len(steps), 1) if len(span) else ()
        ):
            is_live, rows = (
                steps < length[:, None],
                (start[:, None] + steps).clamp(max=len(given) - 1),
            )
            known = Known.cut(
                line,
                anchors,
                rows,
                channels.clock(times[rows], rows - first[:, None]),
                labels.where(labels >= 0, len(self.spec.classes)) * bool(self.spec.classes),
                None if is_live.all() else is_live.sum(1),
            )
            moved = pytree.tree_map_only(Tensor, lambda x: x.to(channels.columns.device), known)
            yield rows, (fade * is_live)[..., None], moved


def _starts(spans: Spans, steps: int, blanks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first row and the span of each window that has a blank. They overlap by half."""
    stride, spare = max(steps // 2, 1), np.maximum(spans.length - steps, 0)
    nth = Rows(spans._replace(length=-(-spare // stride) + 1))
    starts = spans.start[nth.span] + np.minimum(nth.step * stride, spare[nth.span])
    blanks, ends = np.r_[0, blanks.cumsum()], starts + np.minimum(spans.length[nth.span], steps)
    is_needed = blanks[ends] > blanks[starts]
    return starts[is_needed], nth.span[is_needed]
