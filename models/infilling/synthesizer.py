"""Fills series of any length, in windows that overlap."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from seqwgan.data.spans import Floats, Rows, Spans, covering
from seqwgan.data.spec import DatasetSpec
from seqwgan.models.gaps import FAR, Anchors
from seqwgan.models.infilling import calibration
from seqwgan.models.infilling.generator import SHARED_NOISE, InfillingGenerator, noise_of
from seqwgan.models.infilling.reading import Known
from seqwgan.models.noise import Noise
from seqwgan.models.synthesizer import Filler

_ROWS_AT_ONCE, _VALUES_AT_ONCE = 1 << 12, 1 << 24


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
        places = torch.arange(len(given)) + torch.from_numpy(Rows(spans).span) * FAR
        x, drawn = channels.encode(given), [seed for seed in seeds if seed is not None]
        fit, is_blank = calibration.AS_TRAINED, x.isnan()
        hidden = None if channels.is_image else calibration.trial_gaps(is_blank, self.read_steps)
        if hidden is not None:
            shown, tried = x.masked_fill(hidden, torch.nan), range(calibration.DRAWS * bool(drawn))
            trials = self._fills(shown, hidden, places, spans, ticks, tried)
            fit = calibration.fitted(channels, x, shown, trials)
        fills = self._fills(x, is_blank, places, spans, ticks, drawn)
        estimate = (fit.shares * (estimates := next(fills))).sum(0)
        for seed in seeds:
            own = estimate
            if seed is not None:
                parts = calibration.parts(next(fills), estimates[0], is_blank)
                own = estimate + (fit.sizes * parts).sum(0)
            result = torch.where(given.isnan(), channels.decode(own), given)
            rest = result[None, :, is_left := result.isnan().any(0)]
            result[:, is_left] = Anchors.of(rest, places).nearest(rest)[0]
            yield result.numpy()

    def _fills(
        self,
        x: Tensor,
        is_wanted: Tensor,
        places: Tensor,
        spans: Spans,
        ticks: Floats | None,
        seeds: Sequence[int],
    ) -> Iterator[Tensor]:
        """First (3, R, channels): the networks' estimate, the linear model's, and the line. Then a
        draw for each seed. All are NaN far from every wanted cell."""
        turns = (places % FAR).double() / self.read_steps + 2 * (places // FAR)
        at_once = 1 + _VALUES_AT_ONCE // (len(x) * self.generator.noise_size)
        for first in range(0, max(len(seeds), 1), at_once):
            noises = [self._noise(seed, turns) for seed in seeds[first : first + at_once]]
            totals, weights = torch.zeros(3 + len(noises), *x.shape), torch.zeros(len(x), 1)
            for rows, fade, known in self._windows(x, is_wanted, places, spans, ticks):
                own, device = self.generator(known), known.line.device
                draws = (self.generator.draw(known, own, z[rows].to(device)) for z in noises)
                found = torch.stack((own.x, known.line + own.bend, known.line, *draws)).cpu()
                totals.index_add_(1, rows.flatten(), (fade * found).flatten(1, 2))
                weights.index_add_(0, rows.flatten(), fade.flatten(0, 1))
            yield from [totals[:3] / weights] * (not first)
            yield from totals[3:] / weights

    def _noise(self, seed: int, turns: Tensor) -> Tensor:
        rng = torch.Generator().manual_seed(seed)
        fresh = torch.randn(len(turns), self.generator.noise_size - SHARED_NOISE, generator=rng)
        return noise_of(
            torch.randn(int(turns.max()) + 2, SHARED_NOISE, generator=rng), fresh, turns
        )

    def _windows(
        self, x: Tensor, is_wanted: Tensor, places: Tensor, spans: Spans, ticks: Floats | None
    ) -> Iterator[tuple[Tensor, Tensor, Known]]:
        """Batches of those with a wanted cell: their rows, each row's weight, and the input."""
        channels, steps = self.generator.channels, torch.arange(self.read_steps)
        anchors = Anchors.of(x[None], places)
        line, times = channels.line(x[None], anchors), channels.calendar_of(ticks, len(x))
        (own, nth) = covering(spans, len(steps), max(len(steps) // 2, 1))
        wanted = np.r_[0, is_wanted.any(1).cumsum(0)]
        whole = torch.from_numpy(np.stack((own.start, *spans.select(nth.span)[:3])))
        whole = whole[:, wanted[own.start + own.length] > wanted[own.start]]
        fade = ((steps + 0.5) / len(steps) * torch.pi).sin() ** 8
        for start, first, length, labels in (
            whole.split(1 + _ROWS_AT_ONCE // len(steps), 1) if whole.numel() else ()
        ):
            is_live = steps < length[:, None]
            rows = (start[:, None] + steps).clamp(max=len(x) - 1)
            known = Known.cut(
                line,
                anchors,
                rows,
                channels.clock(times[rows], rows - first[:, None]),
                labels.where(labels >= 0, len(self.spec.classes)) * bool(self.spec.classes),
                None if is_live.all() else is_live.sum(1),
            )
            moved = pytree.tree_map_only(
                Tensor, lambda part: part.to(channels.columns.device), known
            )
            yield rows, (fade * is_live)[..., None], moved
