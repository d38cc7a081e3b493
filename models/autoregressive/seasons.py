"""Keeps long roll-outs at the level of their season.

A likelihood hardly sees a bias of a twentieth of a step's error, but in a roll-out it adds up until
the series' pull to its mean stops it. So training also compares long roll-outs with the real rows
of the same dates, and gives each slow number a small drift against its error. Only draws feel that.
It is in units of the drawn component's scale, so what the model is sure of, such as that the dew
point stays at the temperature in fog, holds.
"""

import torch
from torch import Tensor

from seqwgan.data.schema import calendar
from seqwgan.data.sequences import Sequences
from seqwgan.models.autoregressive.generator import AutoregressiveGenerator
from seqwgan.models.autoregressive.native.binding import fastest_roll_out

_COUNT, _STEPS = 32, 256  # roll-outs, and their rows
_SETTLING = 64  # first rows, which do not count
_RATE, _MAX_DRIFT = 0.12, 0.2  # the second is of each wave
_MAX_PULL = 0.15  # of the way to the mean, in a step. With more, no bias adds up.


def has_seasons(data: Sequences) -> bool:
    """And is cut into windows of one length, from a series that is long enough."""
    schema, whole = data.spec.schema, data.whole
    is_cut = whole is not None and whole.length.max() > data.spec.steps == data.spec.min_steps
    return is_cut and "year" in schema.cycles and schema.gap is None and len(data.values) > _STEPS


class Seasons:
    def __init__(
        self, generator: AutoregressiveGenerator, data: Sequences, device: torch.device
    ) -> None:
        """`data` is in the codecs' units, with the calendar, and on the CPU."""
        self._generator, self._data = generator, data.to(device)
        self._is_trained = torch.from_numpy(data.covered()).to(device)
        self._waves = calendar.width_of(["year"])
        terms = self._terms(self._data.values[self._is_trained])
        self._inverse = torch.linalg.inv(
            terms.T @ terms / len(terms) + 0.05 * torch.eye(terms.shape[1], device=device)
        )
        numbers = generator.next.numbers
        self._columns = generator.order[len(generator.next.categories) :]
        is_plain = [
            not (c.masses or c.column.static or c.column.period or c.direction)
            for c in numbers.codecs
        ]
        slopes, errors = numbers.regression.slopes, numbers.regression.errors
        pulls = -slopes[:, generator.drivers :].diagonal().clamp(max=0)
        is_slow = torch.tensor(is_plain, device=device) & (pulls < _MAX_PULL)
        self._gains = (_RATE * is_slow * pulls / errors[:, 0, 0])[:, None]

    @torch.no_grad()
    def correct(self, rng: torch.Generator) -> None:
        generator, data, device = self._generator, self._data, rng.device
        which = torch.randint(len(data), (_COUNT,), generator=rng, device=device)
        rows = (data.starts[which, None] - _SETTLING + torch.arange(_STEPS, device=device)) % len(
            data.values
        )
        real, features = data.values[rows], data.spec.features
        noise = torch.randn(_COUNT, _STEPS, 2 * features, generator=rng, device=device)
        labels = data.labels[which] if data.spec.classes else None
        x = generator(
            torch.cat((noise, real[..., features:]), -1),
            labels,
            None,
            roll_out=fastest_roll_out(generator),
        )
        errors = (x - real[..., :features])[..., self._columns].nan_to_num(0).clamp(-4, 4)
        errors = (errors * self._is_trained[rows, None])[:, _SETTLING:].flatten(0, 1)
        slopes = (
            errors.T @ self._terms(real[:, _SETTLING:].flatten(0, 1)) @ self._inverse / len(errors)
        )
        drifts = generator.next.numbers.drifts[:, -1 - self._waves :]
        corrected = (drifts - self._gains * slopes).clamp(-_MAX_DRIFT, _MAX_DRIFT)
        drifts.copy_(corrected.where(self._gains > 0, drifts))

    def _terms(self, rows: Tensor) -> Tensor:
        """The year's waves, which are the last drivers, and a 1."""
        return torch.cat((rows[:, -self._waves :], torch.ones_like(rows[:, :1])), 1)
