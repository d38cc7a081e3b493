"""Sets of sequences to compare, real or generated."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from seqwgan._padding import length_mask, live_rows
from seqwgan.data.sequences import Sequences
from seqwgan.data.spans import ENOUGH_ENTITIES
from seqwgan.data.spec import Batch

# In one set. The larger limit holds all of the published data sets, whose windows are small.
MAX_VALUES, MAX_SMALL_VALUES, MAX_SMALL_SIZE = 1 << 22, 1 << 24, 1024
# Windows are dealt to folds in blocks of this many window lengths, or fewer in a short series.
BLOCK_WINDOWS, MIN_BLOCKS = 5, 8


@dataclass(frozen=True)
class SequenceSet:
    x: Tensor  # (N, T, F), zero beyond a length; in the data's units until it is standardised
    labels: Tensor | None  # (N,)
    lengths: Tensor  # (N,)
    starts: Tensor | None = None  # (N,) rows of a file; None for samples that are independent
    owners: Tensor | None = None  # (N,) the series that each is from
    ticks: Tensor | None = None  # (N, T): the time of each row

    @classmethod
    def of(cls, data: Sequences, which: Tensor) -> "SequenceSet":
        labels = data.labels[which] if data.spec.classes else None
        x, ticks = data.padded(which), None
        if data.ticks is not None:
            times = data.with_values(torch.tensor(data.ticks)[:, None])
            ticks = times.rows(which, x.shape[1])[..., 0]
        return cls(x, labels, data.lengths[which], data.starts[which], data.owners[which], ticks)

    @classmethod
    def drawn_from(
        cls, data: Sequences, count: int, max_values: int | None = None
    ) -> "SequenceSet":
        """Up to `count`, in a random order that never changes."""
        return cls.of(data, shuffled(len(data))[: affordable(data, count, max_values)])

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, which: Tensor | slice) -> "SequenceSet":
        parts: list[Any] = [None if part is None else part[which] for part in vars(self).values()]
        return SequenceSet(*parts)

    def batch(self) -> Batch:
        return Batch(self.x, self.labels, self.lengths)

    def live(self) -> Tensor:
        return length_mask(self.lengths, self.x.shape[1])

    def rows(self) -> Tensor:
        """Every step of every sequence, (R, F)."""
        return live_rows(self.x, self.lengths)

    def stretched(self, steps: int) -> Tensor:
        """Each sequence interpolated to the same number of steps."""
        if (self.lengths == steps).all():
            return self.x[:, :steps]
        at = torch.linspace(0, 1, steps) * (self.lengths[:, None] - 1)
        row, before = torch.arange(len(self))[:, None], at.long()
        after = torch.minimum(before + 1, self.lengths[:, None] - 1)
        weights = (at - before)[..., None].to(self.x)
        return torch.lerp(self.x[row, before], self.x[row, after], weights)

    def separate(self) -> float:
        """How many sequences the rows would make if none were shared."""
        if self.starts is None:
            return len(self)
        starts, order = self.starts.sort()
        ends = (starts + self.lengths[order]).cummax(0).values
        covered = (torch.minimum(ends, starts.roll(-1)) - starts)[:-1].sum() + ends[-1] - starts[-1]
        return len(self) * int(covered) / int(self.lengths.sum())

    def apart(self) -> "SequenceSet":
        """Sequences that share no row, in their present order."""
        if self.starts is None:
            return self
        is_chosen, free = torch.zeros(len(self), dtype=torch.bool), 0
        starts, lengths = self.starts.tolist(), self.lengths.tolist()
        for index in self.starts.argsort().tolist():
            if starts[index] >= free:
                is_chosen[index], free = True, starts[index] + lengths[index]
        return self[is_chosen]

    def blocks(self) -> NDArray[np.intp]:
        """A block's number for each sequence, or -1 for a window that crosses a block's border.

        Sequences in different blocks share no row. A block is five windows long, or shorter if
        there would otherwise be fewer than eight. If entities have numbers of their own, such as a
        salary, it is all of an entity's windows. Else only copies of those numbers could pass.
        """
        if self.starts is None:
            return np.arange(len(self))
        if self.owners is not None and _name_their_owners(self.x[:, 0], self.owners):
            return np.unique(self.owners.numpy(), return_inverse=True)[1]
        order = self.starts.argsort().numpy()
        first, ends = self.starts.numpy()[order], (self.starts + self.lengths).numpy()[order]
        begins_run = np.r_[True, first[1:] >= np.maximum.accumulate(ends)[:-1]]
        origin = first[begins_run][begins_run.cumsum() - 1]
        for windows in range(BLOCK_WINDOWS, 0, -1):
            size = windows * int(self.lengths.max())
            block_start = first - (first - origin) % size
            is_inside = ends <= block_start + size
            found, numbers = np.unique(block_start[is_inside], return_inverse=True)
            if len(found) >= MIN_BLOCKS:
                break
        blocks = np.full(len(self), -1)
        blocks[order[is_inside]] = numbers
        return blocks


def _name_their_owners(rows: Tensor, owners: Tensor) -> bool:
    """Whether some column is constant for each of enough entities, and differs between most."""
    _, first, whose = np.unique(owners.numpy(), return_index=True, return_inverse=True)
    cells = rows.nan_to_num(0).numpy()
    static = cells[first][:, (cells == cells[first][whose]).all(0)]
    distinct = max((len(np.unique(column)) for column in static.T), default=0)
    return len(first) >= ENOUGH_ENTITIES and 2 * distinct > len(first)


def affordable(data: Sequences, count: int, max_values: int | None = None) -> int:
    """How many of `count` sequences to hold at once."""
    size = int(data.lengths.max()) * data.values.shape[1]
    max_values = max_values or (MAX_SMALL_VALUES if size <= MAX_SMALL_SIZE else MAX_VALUES)
    return min(count, max(16, max_values // size))


def shuffled(count: int, seed: int = 0) -> Tensor:
    return torch.randperm(count, generator=torch.Generator().manual_seed(seed))


def joined(*sets: SequenceSet) -> SequenceSet:
    """As independent sequences."""
    steps = max(each.x.shape[1] for each in sets)
    x = [torch.nn.functional.pad(s.x, (0, 0, 0, steps - s.x.shape[1])) for s in sets]
    given = [each.labels for each in sets if each.labels is not None]
    labels = torch.cat(given) if len(given) == len(sets) else None
    return SequenceSet(torch.cat(x), labels, torch.cat([each.lengths for each in sets]))
