"""Sets of sequences to compare, real or generated."""

from dataclasses import dataclass

import torch
from torch import Tensor

from seqwgan._padding import length_mask, live_rows
from seqwgan.data._sequences import Sequences

_MOST_VALUES = 1 << 26


@dataclass(frozen=True)
class Set:
    x: Tensor  # (N, T, F), standardised as the training data is; zero beyond a length
    labels: Tensor | None  # (N,)
    lengths: Tensor  # (N,)

    @classmethod
    def of(cls, data: Sequences, which: Tensor) -> "Set":
        labels = data.labels[which] if data.spec.classes else None
        return cls(data.standardised(which), labels, data.lengths[which])

    @classmethod
    def drawn_from(cls, data: Sequences, most: int) -> "Set":
        """In a random order that never changes."""
        return cls.of(data, shuffled(len(data))[: affordable(data, most)])

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, which: Tensor | slice) -> "Set":
        labels = None if self.labels is None else self.labels[which]
        return Set(self.x[which], labels, self.lengths[which])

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
        return torch.lerp(self.x[row, before], self.x[row, after], (at - before)[..., None])


def affordable(data: Sequences, most: int) -> int:
    """How many sequences to hold at once."""
    size = int(data.lengths.max()) * data.spec.features
    return min(most, max(16, _MOST_VALUES // size))


def shuffled(count: int, seed: int = 0) -> Tensor:
    return torch.randperm(count, generator=torch.Generator().manual_seed(seed))


def joined(first: Set, second: Set) -> Set:
    steps = max(first.x.shape[1], second.x.shape[1])
    x = [torch.nn.functional.pad(s.x, (0, 0, 0, steps - s.x.shape[1])) for s in (first, second)]
    labels = None
    if first.labels is not None and second.labels is not None:
        labels = torch.cat((first.labels, second.labels))
    return Set(torch.cat(x), labels, torch.cat((first.lengths, second.lengths)))
