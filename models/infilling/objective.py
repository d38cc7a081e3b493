"""Hides known cells of real windows, and has them filled for the critic and for their error."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Adam, Optimizer
from torch.utils import _pytree as pytree

from seqwgan._config.schema import Config
from seqwgan._padding import means_and_movement
from seqwgan.data.batches import BatchSource
from seqwgan.data.sequences import Sequences
from seqwgan.data.spec import DatasetSpec
from seqwgan.losses import Metrics
from seqwgan.models.gaps import Anchors, runs
from seqwgan.models.infilling.generator import SHARED_NOISE, InfillingGenerator, noise_of
from seqwgan.models.infilling.reading import Known, squashed
from seqwgan.models.muon import Muon
from seqwgan.models.objective import Objective, Pair, Setup

_IMAGE_WEIGHT = 0.05
_MOVES = 0.0
_OUTSIDE = (1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 144, 233, 377)  # rows that can anchor a long gap
_CRITIC_WEIGHT = 0.005
_DECAY = 0.0
_JITTER = 0.4
_SHIFT = 1.0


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
        spec, device, self._channels = data.spec, setup.device, generator.channels
        self._steps, self._spec = read_steps(setup.config, spec), spec
        self._weight = (
            _IMAGE_WEIGHT if spec.image_shape else _CRITIC_WEIGHT
        ) * setup.config.likelihood.critic_weight
        values = data.values if spec.image_shape else self._channels.encode(data.values)
        self._data = data.with_values(values).to(device)
        self._calendar = self._channels.calendar_of(data.ticks, len(values)).to(device)
        self._series = torch.from_numpy(_series_around(data)).to(device)
        outside = torch.tensor(
            _OUTSIDE if spec.steps != self._steps or setup.config.data.window else (),
            dtype=torch.long,
        )
        places = -outside.flip(0), torch.arange(self._steps), self._steps - 1 + outside
        self._places, self._outside = torch.cat(places).to(device), len(outside)
        kinds = [(column.known, column.is_timing) for column in spec.columns]
        self._is_given, self._is_time = torch.tensor(kinds, device=device).T

    def batch(self, source: BatchSource, *, with_real: bool) -> Filled:
        which, rng, steps = source.order.next(source.size), source.rng, self._steps
        shape = 2, source.size, steps, self._generator.noise_size - SHARED_NOISE
        fresh = torch.randn(shape, generator=rng, device=rng.device)
        knots = torch.randn(6 * source.size, SHARED_NOISE, generator=rng, device=rng.device)
        turns = torch.arange(0, len(knots), 3, device=rng.device).view(2, -1, 1) + source.uniform(1)
        noise = noise_of(knots, fresh, turns + torch.arange(steps, device=rng.device) / steps)
        first, end = self._series[:, which]
        start, length = self._data.starts[which], self._data.lengths[which]
        start = (
            start
            + (source.uniform() * (length - steps).sign() * ((length - steps).abs() + 1)).long()
        )
        start = start.minimum(end - steps).maximum(first)
        lengths = (end - start).clamp(max=steps)
        drawn = which, start, first, end, lengths, self._hidden(source, lengths), source.uniform(2)
        which, start, first, end, lengths, is_hidden, chances, noise = source.own(
            (*drawn, noise.transpose(0, 1))
        )

        rows = start[:, None] + self._places
        is_inside = (rows >= first[:, None]) & (rows < end[:, None])
        rows = rows.clamp(0, len(self._calendar) - 1)
        x = self._data.values[rows]
        x = x / 127.5 - 1 if x.dtype is torch.uint8 else x
        if _JITTER and not self._channels.is_image:
            free = (self._channels.change < 1) & ~self._channels.is_level
            k = torch.randn(3, len(x), 1, x.shape[2]) * _JITTER * free
            m = x.nanmean(1, keepdim=True)
            x = torch.where(
                (x <= self._channels.low) | (x >= self._channels.high),
                x,
                m
                + (x - m) * (k[2, ..., :1]).exp()
                + _SHIFT * k[1, ..., :1] * (m.roll(1, 0) - m).nan_to_num(0),
            ).clamp(self._channels.low, self._channels.high)
        x = x.masked_fill(~is_inside[..., None], torch.nan)
        shown = x.masked_fill(is_hidden[..., self._channels.columns], torch.nan)
        anchors, window = (
            Anchors.of(shown, self._places),
            slice(self._outside, self._outside + steps),
        )
        # Users may have no times, or no labels.
        times = self._calendar[rows[:, window]] * (chances[:, :1, None] > 0.15)
        labels = self._data.labels[which].where(chances[:, 1] > 0.5, len(self._spec.classes))
        known = Known.cut(
            self._channels.line(shown, anchors),
            anchors,
            (self._places[window] + self._outside).expand(len(x), -1),
            self._channels.clock(times, rows[:, window] - first[:, None]),
            labels * bool(self._spec.classes),
            None if bool((lengths == steps).all()) else lengths,
        )
        estimate, x = self._generator(known), x[:, window]
        draws = torch.stack([self._generator.draw(known, estimate, z) for z in noise.unbind(1)])
        real, is_hidden = torch.where(x.isnan(), known.line, x), known.is_blank & ~x.isnan()
        known = known._replace(labels=self._data.labels[which])
        return Filled(known, real, is_hidden, estimate.x, draws, estimate.doubt)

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

        fake, labels = (
            torch.where(is_hidden, draws[0].clamp(self._channels.low, self._channels.high), real),
            known.labels,
        )
        return Pair(shown(real), shown(fake), labels if self._spec.classes else None, known.lengths)

    def generator_loss(self, batch: Filled, adversarial: Tensor) -> tuple[Tensor, Metrics]:
        """The estimate is a number's median, and a level's chance. Draws are scored by the CRPS,
        which is lowest where their spread is right. Their plain error would collapse them."""
        _, real, is_hidden, estimate, draws, doubt = batch
        errors = self._channels.bounded(estimate) - real
        errors = torch.where(
            self._channels.is_level | self._channels.is_image, errors.square(), errors.abs()
        )
        draws = self._channels.bounded(draws)
        crps = (draws - real).abs().mean(0) - (draws[0] - draws[1]).abs() / 2
        weights = is_hidden / doubt
        error, crps = ((x * weights).sum() / is_hidden.sum().clamp(min=1) for x in (errors, crps))
        if _MOVES and not self._channels.is_image:
            d = torch.where(is_hidden, draws - real, 0).diff(dim=2)
            m = (d.abs().mean(0) - (d[0] - d[1]).abs() / 2) / self._channels.change
            crps = crps + _MOVES * m.sum() / is_hidden.sum().clamp(min=1)
        return error + crps + self._weight * adversarial, {"fill_error": error, "fill_crps": crps}

    def optimizer(self, parameters: list[nn.Parameter]) -> Adam:
        return Muon(parameters, self._generator.matrices())

    def step_generator(self, optimizer: Optimizer) -> None:
        nn.utils.clip_grad_norm_(self._generator.parameters(), 1.0)
        with torch.no_grad():
            for weight in self._generator.matrices():
                weight.mul_(1 - _DECAY * optimizer.param_groups[0]["lr"])
        optimizer.step()


def _series_around(data: Sequences) -> np.ndarray:
    """(2, N): the first row and the end of all the windows that each one overlaps with."""
    starts, ends = data.spans.start, data.spans.start + data.spans.length
    order = starts.argsort()
    is_first = np.r_[True, starts[order][1:] >= ends[order][:-1]]
    own = np.stack((starts[order][is_first], ends[order][np.roll(is_first, -1)]))
    return own[:, is_first.cumsum() - 1][:, order.argsort()]
