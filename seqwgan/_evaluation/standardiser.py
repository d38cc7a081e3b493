"""Turns sequences with blanks and categories into plain numbers, for distances and networks."""

import dataclasses
from collections.abc import Sequence

import torch
from torch import Tensor

from seqwgan._evaluation.scores.features import MAX_DEVIATIONS, MAX_LEVELS, commonest
from seqwgan._evaluation.sets import SequenceSet
from seqwgan.data.schema import Column

_VALUES_AT_ONCE = 1 << 19


class Standardiser:
    """Numbers are standardised, and a blank repeats the value before it.

    A column with blanks also gets a flag, and a category becomes a flag for each of its commonest
    levels. The flags and the time come first, so that the last channel stays the last number.
    """

    def __init__(
        self, columns: Sequence[Column], rows: Tensor | None = None, levels: int = MAX_LEVELS
    ) -> None:
        """`rows` are the training data's, (R, F). Only categories need them."""
        numbers = [k for k, column in enumerate(columns) if not column.is_category]
        self._numbers = sorted(numbers, key=lambda k: not columns[k].is_timing)
        self._gaps = [at for at, k in enumerate(self._numbers) if columns[k].kind == "gap"]
        self._blanks = [k for k, column in enumerate(columns) if column.blanks]
        self._levels = [
            (k, float(code))
            for k, column in enumerate(columns)
            if column.is_category and rows is not None
            for code in commonest(rows[:, k].numpy(), levels)
        ]
        moments = [(columns[k].mean, columns[k].deviation or 1) for k in self._numbers]
        self._center, self._scale = torch.tensor(moments, dtype=torch.float64).view(-1, 2).T
        self.width = len(self._blanks) + len(self._levels) + len(self._numbers)

    def __call__(self, sequences: SequenceSet) -> SequenceSet:
        """In float32, and zero beyond a length."""
        size = max(1, _VALUES_AT_ONCE // sequences.x[0].numel())
        x = torch.cat([self._standardised(part) for part in sequences.x.split(size)])
        return dataclasses.replace(sequences, x=x.mul_(sequences.live()[..., None]))

    def _standardised(self, x: Tensor) -> Tensor:
        z = (x[..., self._numbers] - self._center) / self._scale
        z = z.clamp(-MAX_DEVIATIONS, MAX_DEVIATIONS).float()
        z[:, 0, self._gaps] = 0  # nothing comes before a first row
        if (is_blank := z.isnan()).any():
            last_present = (torch.arange(z.shape[1])[:, None] * ~is_blank).cummax(1).values
            z = z.gather(1, last_present).nan_to_num()
        flags = [x[..., k].isnan() for k in self._blanks]
        flags += [x[..., k] == code for k, code in self._levels]
        return torch.cat((torch.stack(flags, 2), z), 2) if flags else z
