"""A set of sequences, and the description of it that a checkpoint keeps."""

import functools
import hashlib
from dataclasses import dataclass

import torch
from torch import Tensor


class DataError(ValueError):
    """Data is missing or cannot be read. The message is meant for the user."""


@dataclass(frozen=True)
class Description:
    """All that sampling needs to know of the data, and all that resuming compares."""

    name: str
    source: str  # the folder that was read, or "bundled sample"
    fingerprint: str
    sequences: int
    steps: int
    columns: list[str]
    low: list[float]  # for each column, the values in the data's units that -1 and 1 stand for
    high: list[float]
    classes: list[int]  # empty without labels; the networks see positions in this list
    class_counts: list[int]
    image_shape: list[int]

    @property
    def features(self) -> int:
        return len(self.columns)

    def to_data_units(self, x: Tensor) -> Tensor:
        """From the networks' -1 to 1, in float64."""
        low, high = torch.tensor([self.low, self.high], dtype=torch.float64)
        return low + (x.cpu().double() + 1) / 2 * (high - low)

    def draw_labels(self, count: int, rng: torch.Generator) -> Tensor | None:
        """Labels in random order, each class within one of its share of `count`."""
        if not self.classes:
            return None
        start = torch.randint(self.sequences, (), generator=rng, device=rng.device)
        places = torch.randperm(count, generator=rng, device=rng.device)
        ends = _running_totals(tuple(self.class_counts), rng.device)
        return torch.bucketize((places * self.sequences + start) // count, ends, right=True)


@functools.lru_cache(maxsize=8)
def _running_totals(counts: tuple[int, ...], device: torch.device) -> Tensor:
    """Kept, since a copy to a GPU waits for all that is queued on it."""
    return torch.tensor(counts, device=device).cumsum(0)


@dataclass(frozen=True)
class Sequences:
    """Pixels stay as bytes until a batch is taken, which needs a quarter of the memory."""

    values: Tensor  # (N, T, F) uint8
    labels: Tensor | None  # (N,) positions in description.classes
    description: Description

    def __len__(self) -> int:
        return len(self.values)

    def to(self, device: torch.device) -> "Sequences":
        labels = None if self.labels is None else self.labels.to(device)
        return Sequences(self.values.to(device), labels, self.description)

    def take(self, rows: Tensor) -> tuple[Tensor, Tensor | None]:
        """Sequences between -1 and 1, and their labels."""
        x = self.values.index_select(0, rows) / 127.5 - 1
        return x, None if self.labels is None else self.labels[rows]


def fingerprint(*tensors: Tensor) -> str:
    digest = hashlib.sha256()
    for tensor in tensors:
        digest.update(tensor.contiguous().numpy().data)
    return digest.hexdigest()[:16]
