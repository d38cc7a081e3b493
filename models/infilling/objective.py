"""Hides known cells of real windows, and has them filled for the critic and for their error."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils import _pytree as pytree

from seqwgan._config.schema import Config
from seqwgan._padding import means_and_movement
from seqwgan.data.batches import BatchSource
from seqwgan.data.sequences import Sequences
from seqwgan.data.spans import runs_of
from seqwgan.data.spec import DatasetSpec
from seqwgan.losses import Metrics
from seqwgan.models.adam import Adam
from seqwgan.models.gaps import Anchors, runs
from seqwgan.models.infilling.generator import SHARED_NOISE, InfillingGenerator, noise_of
from seqwgan.models.infilling.reading import Known, squashed
from seqwgan.models.muon import Muon
from seqwgan.models.objective import Objective, Pair, Setup

_OUTSIDE = (1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 144, 233, 377)  # rows that can anchor a long gap
_CRITIC_WEIGHT, _IMAGE_CRITIC_WEIGHT = 0.005, 0.05  # more makes a series' draws too alike
_JITTER, _WITHOUT_TIMES = 0.4, 0.15


def read_steps(config: Config, spec: DatasetSpec) -> int:
    """How many rows the networks read at once."""
    longest = config.model.segment_length
    if config.data.window is not None:
        return max(spec.steps, longest)
    return spec.steps if spec.image_shape else min(spec.steps, longest)


class Filled(NamedTuple):
    known: Known
    real: Tensor  # where it is blank too, the line
    is_hidden: Tensor
    estimate: Tensor
    draws: Tensor  # (2, B, T, channels)
    doubt: Tensor


class InfillingObjective(Objective[Filled]):
    can_replay, betas = False, [0.9, 0.99]

    _generator: InfillingGenerator

    def __init__(self, generator: InfillingGenerator, setup: Setup, data: Sequences) -> None:
        super().__init__(generator, setup, data)
        spec, config, device = data.spec, setup.config, setup.device
        self._steps, self._spec, self._channels = read_steps(config, spec), spec, generator.channels
        weight = _IMAGE_CRITIC_WEIGHT if spec.image_shape else _CRITIC_WEIGHT
        self._weight = weight * config.likelihood.critic_weight
        values = data.values if spec.image_shape else self._channels.encode(data.values)
        self._data = data.with_values(values).to(device)
        self._calendar = self._channels.calendar_of(data.ticks, len(values)).to(device)
        series = runs_of(data.spans)
        series = series.select(series.start.searchsorted(data.spans.start, "right") - 1)
        ends = np.stack((series.start, series.start + series.length))
        self._series = torch.from_numpy(ends).to(device)
        is_cut = config.data.window is not None or spec.steps > self._steps
        outside = torch.tensor(_OUTSIDE * is_cut, dtype=torch.long)
        places = -outside.flip(0), torch.arange(self._steps), self._steps - 1 + outside
        self._places = torch.cat(places).to(device)
        self._window = slice(len(outside), len(outside) + self._steps)
        kinds = [(column.known, column.is_timing) for column in spec.columns]
        self._is_given, self._is_time = torch.tensor(kinds, device=device).T
        self._is_jittered = config.data.window is not None and not self._is_given.any()

    def batch(self, source: BatchSource, *, with_real: bool) -> Filled:
        which, steps, channels = source.order.next(source.size), self._steps, self._channels
        (first, end), spare = self._series[:, which], self._data.lengths[which] - steps
        start = self._data.starts[which] + (source.uniform() * (spare + spare.sign())).long()
        start = start.minimum(end - steps).maximum(first)
        lengths, rows = (end - start).clamp(max=steps), start[:, None] + self._places
        is_outside = (rows < first[:, None]) | (rows >= end[:, None])
        x = self._data.values[rows := rows.clamp(0, len(self._calendar) - 1)]
        x = x / 127.5 - 1 if channels.is_image else x
        x = x.masked_fill(is_outside[..., None], torch.nan)
        x = self._jittered(x, source) if self._is_jittered else x
        shown = x.masked_fill(self._hidden(source, lengths)[..., channels.columns], torch.nan)
        # Users may have no times, or no labels.
        times = self._calendar[rows[:, self._window]] * (source.uniform(1, 1) > _WITHOUT_TIMES)
        clock = channels.clock(times, rows[:, self._window] - first[:, None])
        labels = self._data.labels[which]
        classes = len(self._spec.classes)
        told = labels.where(source.uniform() > 0.5, classes) * bool(classes)
        drawn = x[:, self._window], shown, clock, labels, told, lengths, self._noises(source)
        x, shown, clock, labels, told, own_lengths, noises = source.own(drawn)

        anchors = Anchors.of(shown, self._places)
        rows = self._places[self._window] + self._window.start
        rest = clock, told, None if bool((lengths == steps).all()) else own_lengths
        known = Known.cut(channels.line(shown, anchors), anchors, rows.expand(len(x), -1), *rest)
        estimate = self._generator(known)
        draws = torch.stack([self._generator.draw(known, estimate, z) for z in noises.unbind(1)])
        real, is_hidden = torch.where(x.isnan(), known.line, x), known.is_blank & ~x.isnan()
        return Filled(
            known._replace(labels=labels), real, is_hidden, estimate.x, draws, estimate.doubt
        )

    def _noises(self, source: BatchSource) -> Tensor:
        """(B, 2, T, noise size). Each window lies at a random place among three knots."""
        like: dict[str, Any] = {"generator": source.rng, "device": source.rng.device}
        width = self._generator.noise_size - SHARED_NOISE
        fresh = torch.randn(source.size, 2, self._steps, width, **like)
        knots = torch.randn(6 * source.size, SHARED_NOISE, **like)
        firsts = torch.arange(0, len(knots), 3, device=knots.device).view(-1, 2, 1)
        turns = 0.999 * source.uniform(2, 1) + self._places[self._window] / self._steps
        return noise_of(knots, fresh, firsts + turns)

    def _jittered(self, x: Tensor, source: BatchSource) -> Tensor:
        """Another size and level, so that a long series is not learned by heart. All numbers change
        alike, which keeps their linear relations."""
        channels, means = self._channels, x.nanmean(1, keepdim=True)
        size, shift = _JITTER * torch.randn(2, len(x), 1, 1, generator=source.rng, device=x.device)
        moved = means + (x - means) * size.exp() + shift * (means.roll(1, 0) - means).nan_to_num(0)
        is_fixed = channels.is_level | (x <= channels.low) | (x >= channels.high)
        return torch.where(is_fixed, x, moved.clamp(channels.low, channels.high))

    def _hidden(self, source: BatchSource, lengths: Tensor) -> Tensor:
        """(B, places, F): scattered cells, and runs of rows in one column, in some or in all."""
        places, width, count = self._places, self._spec.features, lengths[:, None, None]

        def uniform(*shape: int) -> Tensor:
            return source.uniform(*shape or (1, 1))

        def run(longest: Tensor | float) -> Tensor:
            length = 1 + (longest * uniform()).long()
            return runs(places, (uniform() * (count + length / 2) - 0.75 * length).long(), length)

        def columns() -> Tensor:
            ranks, share = uniform(1, width), (3 * uniform() - 1).clamp(0, 1) ** 2
            if self._spec.image_shape:  # side by side, so that they make a box
                ranks = (torch.arange(width, device=ranks.device) / width - uniform()).abs()
                share = 1.3 * uniform()
            return (ranks <= share) | (ranks == ranks.amin(2, keepdim=True))

        if self._spec.image_shape:
            edge = runs(places, (count * (0.25 + uniform() / 2)).long(), count) ^ (uniform() < 0.3)
            is_hidden = torch.where(uniform() < 0.5, edge, run(0.9 * count) & columns())
            return is_hidden | (uniform(len(places), width) < uniform() - 0.7)
        is_hidden = uniform(len(places), width) < 0.5 * uniform() ** 2 * (uniform() < 0.6)
        for _ in range(3):
            is_hidden |= run(count.clamp(max=100) / 2.5) & columns() & (uniform() < 0.6)
        is_hidden |= run(count * 8 ** uniform()) & columns() & (uniform() < 0.15)
        is_hidden |= ~runs(places, 0 * count, count) & (uniform() < 0.2)  # as at a series' ends
        if self._is_given.any():  # to translate those into the others
            is_hidden = torch.where(uniform() < 0.7, ~self._is_given, is_hidden)
        return is_hidden & ~self._is_time

    def batches(self, source: BatchSource, count: int, *, with_real: bool) -> Iterator[Filled]:
        """One pass of the generator serves its own update, and two of the critic's."""
        batch = self.batch(source, with_real=True)
        fixed = pytree.tree_map_only(Tensor, Tensor.detach, batch)
        for k in range(count):
            if k and not k % 2:
                with torch.no_grad():
                    fixed = self.batch(source, with_real=True)
            yield fixed._replace(draws=fixed.draws.roll(k + 1, 0))
        yield batch

    def pair(self, batch: Filled) -> Pair:
        """Both sides have the same known cells, so the penalty's points differ only in the gaps."""
        known, real, is_hidden, estimate, draws, doubt = batch
        means, _ = means_and_movement(known.line, known.lengths)

        def shown(x: Tensor) -> Tensor:
            views = [x]
            if not self._channels.is_image:
                offsets = (x - estimate.detach()) * is_hidden / doubt
                views = [squashed(x - means), self._channels.changes(x), squashed(offsets)]
            return torch.stack((*views, is_hidden.to(x.dtype)), 3).flatten(2)

        fake = torch.where(is_hidden, draws[0].clamp(self._channels.low, self._channels.high), real)
        labels = known.labels
        return Pair(shown(real), shown(fake), labels if self._spec.classes else None, known.lengths)

    def generator_loss(self, batch: Filled, adversarial: Tensor) -> tuple[Tensor, Metrics]:
        """The estimate is a number's median, and a level's chance. Draws and their changes are
        scored by the CRPS, which is lowest at the right spread. An error would collapse them."""
        _, real, is_hidden, estimate, draws, doubt = batch
        errors = self._channels.bounded(estimate) - real
        is_mean = self._channels.is_level | self._channels.is_image
        errors = torch.where(is_mean, errors.square(), errors.abs())
        misses = torch.where(is_hidden, self._channels.bounded(draws) - real, 0)
        count, weights = is_hidden.sum().clamp(min=1), is_hidden / doubt
        error, crps = ((x * weights).sum() / count for x in (errors, _crps(misses)))
        loss = error + crps + self._weight * adversarial
        if not self._channels.is_image:
            loss = loss + (_crps(misses.diff(dim=2)) / self._channels.change).sum() / count / 2
        return loss, {"fill_error": error, "fill_crps": crps}

    def optimizer(self, parameters: list[nn.Parameter]) -> Adam:
        return Muon(parameters, self._generator.matrices())

    def step_generator(self, optimizer: Adam) -> None:
        nn.utils.clip_grad_norm_(self._generator.parameters(), 1.0)
        optimizer.step()


def _crps(misses: Tensor) -> Tensor:
    """From the errors of two draws. With a factor of 0.5, a rare wild draw would cost nothing."""
    return misses.abs().mean(0) - 0.47 * (misses[0] - misses[1]).abs()
