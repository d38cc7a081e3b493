"""Keeps a roll-out's rare events as common as they are in the data.

A likelihood hardly sees that rain starts a little too seldom, or that a day closes at its high in
3% of rows where 1% do. So training compares such shares in roll-outs with the real ones, and
corrects the draws against their errors. Neither the likelihood nor the critic sees that.
"""

import contextlib
from collections.abc import Iterator

import torch
from torch import Tensor

from seqwgan.data.sequences import Sequences
from seqwgan.models.autoregressive.generator import AutoregressiveGenerator

ROLL_OUTS = 512
_MIN_EVENTS = 100  # rows away from a column's resting value
_LIFT_RATE, _DRIFT_RATE, _OVERSHOOT_RATE = 0.4, 0.6, 0.2
_LIMIT, _MAX_OVERSHOOT = 3.0, 10.0  # of a lift or a drift; in a column's typical errors


class Shares:
    def __init__(self, generator: AutoregressiveGenerator, data: Sequences) -> None:
        """`data` is in the codecs' units."""
        self._numbers = generator.next.numbers
        self._positions = generator.order[len(generator.next.categories) :].tolist()
        is_needed = any(c.masses or c.at_least != c.at_most for c in self._numbers.codecs)
        rows = data.values[torch.from_numpy(data.covered() & is_needed)]
        self._rests, self._ties = dict[int, float](), dict[int, Tensor]()
        for place, codec in enumerate(self._numbers.codecs):
            cells = rows[:, self._positions[place]]
            for mass in codec.masses * (not codec.column.static):
                if _MIN_EVENTS <= ((cells - mass).abs() > 1e-5).sum() < (~cells.isnan()).sum() / 2:
                    self._rests[place] = mass
            if codec.at_least != codec.at_most:
                self._ties[place] = self._tie_share(rows, place)
        self._events = {place: self._events_in(rows, place) for place in self._rests}

    def __bool__(self) -> bool:
        return bool(self._rests or self._ties)

    @contextlib.contextmanager
    def switched_off(self) -> Iterator[None]:
        """A critic that saw enough rain would go on to punish it, and outrun the corrections."""
        corrections, drifts = self._numbers.corrections, self._numbers.drifts
        kept = corrections.clone(), drifts.clone()
        corrections[list(self._rests)], drifts[list(self._rests)] = 0, 0
        try:
            yield
        finally:
            corrections.copy_(kept[0])
            drifts.copy_(kept[1])

    @torch.no_grad()
    def correct(self, rows: Tensor, progress: float) -> None:
        """From the rows of roll-outs, (R, F). The steps shrink as `progress` goes from 0 to 1."""
        pace = 1 - 0.7 * progress
        corrections, drifts = self._numbers.corrections, self._numbers.drifts
        for place, real in self._events.items():
            errors = pace * (1 - self._events_in(rows, place) / real).nan_to_num(0).clamp(-1, 1)
            corrections[place, 0].add_(_LIFT_RATE * errors[0]).clamp_(-_LIMIT, _LIMIT)
            drifts[place, -1].add_(_DRIFT_RATE * errors[1]).clamp_(-_LIMIT, _LIMIT)
        for place, real in self._ties.items():
            unit = float(self._numbers.regression.errors[place, 0, 0])
            error = pace * (self._tie_share(rows, place) / real).log().clamp(-1, 1)
            corrections[place, 1].add_(_OVERSHOOT_RATE * unit * error).clamp_(
                0, _MAX_OVERSHOOT * unit
            )

    def _events_in(self, rows: Tensor, place: int) -> Tensor:
        """The share of the values that are away from the rest, and their mean distance from it.

        The drift goes with the values, so the second is inverted where events lie below the rest.
        """
        codec, cells = self._numbers.codecs[place], rows[:, self._positions[place]]
        cells, rest = cells[~cells.isnan()].double(), cells.new_tensor(self._rests[place]).double()
        is_event = (cells - rest).abs() > 1e-5
        size = (codec.decode(cells[is_event]) - codec.decode(rest)).mean()
        return torch.stack((is_event.double().mean(), size if size > 0 else -1 / size))

    def _tie_share(self, rows: Tensor, place: int) -> Tensor:
        codec, own = self._numbers.codecs[place], rows[:, self._positions[place], None]
        return (own == rows[:, codec.at_least + codec.at_most]).any(1).double().mean() + 1e-4
