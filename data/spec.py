"""What a checkpoint keeps of the data, and a batch of sequences. Neither holds a real row."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from seqwgan._config.schema import IMAGE_SETS
from seqwgan.data.schema import Column, Schema
from seqwgan.data.spans import ENOUGH_ENTITIES

_NEARLY, _MIN_FULL_SHARE = 0.75, 0.05  # of the longest sequence; of all sequences


class Batch(NamedTuple):
    x: Tensor  # (B, T, F) zero beyond a length
    labels: Tensor | None  # (B,) positions in DatasetSpec.classes
    lengths: Tensor | None  # (B,); None if all are as long as x
    ticks: Tensor | None = None  # (B, T): the times of finished samples

    def select(self, rows: slice | list[int] | Tensor) -> "Batch":
        return Batch._make(None if part is None else part[rows] for part in self)

    @classmethod
    def concatenate(cls, batches: Iterable["Batch"]) -> "Batch":
        parts = zip(*batches, strict=True)
        return cls._make(None if part[0] is None else torch.cat(part) for part in parts)


@dataclass(frozen=True)
class DatasetSpec:
    """All that sampling needs to know of the data, and all that resuming compares."""

    name: str
    source: str  # the file or folder that was read, "bundled sample", "generated" or "memory"
    fingerprint: str
    schema: Schema
    classes: list[str]  # empty without labels; the networks see positions in this list
    groups: list[list[int]]  # sorted: a class's position, a length, and the weight of both
    held_out: int  # sequences
    image_shape: list[int]  # height, width, and 3 if in colour; empty for series
    entities: int  # the series in the data, held-out ones too; 0 if that is unknown
    is_split_by_season: bool = False  # rows are held out all through a series, not at its end
    is_open: bool = False  # the data is not confidential
    # Otherwise each series is an entity, and one that stands apart is clipped.
    is_by_person: bool = False
    weight: int = 1  # of one sequence in `groups`; more, if rare lengths are spread out there
    noisy: dict[str, Any] | None = None  # all that a private run measured, which gave the rest

    @property
    def columns(self) -> list[Column]:
        return self.schema.columns

    @property
    def features(self) -> int:
        return len(self.columns)

    @functools.cached_property
    def value_columns(self) -> list[str]:
        """The names of the columns of `Samples.x`."""
        return [column.name for column in self.schema.value_columns]

    @functools.cached_property
    def levels(self) -> dict[str, list[str]]:
        return {column.name: column.levels for column in self.columns if column.is_category}

    @property
    def dtype(self) -> np.dtype[Any]:
        """Of samples in the data's units."""
        return np.dtype(np.float32 if self.image_shape else np.float64)

    @property
    def location_key(self) -> str:
        """The config key that says where the data is."""
        return "data.root" if self.name in IMAGE_SETS else "data.path"

    @functools.cached_property
    def sequences(self) -> int:
        return sum(self.class_counts)

    @functools.cached_property
    def class_counts(self) -> list[int]:
        """Of training sequences. Data without labels has one class."""
        labels, _, weights = np.array(self.groups).T
        return (np.bincount(labels, weights) / self.weight).round().astype(int).tolist()

    @property
    def has_enough_entities(self) -> bool:
        return self.entities >= ENOUGH_ENTITIES

    @property
    def independent(self) -> int:
        """How many records stand behind the sequences. One entity's windows count once."""
        return min(self.entities, self.sequences) if self.has_enough_entities else self.sequences

    @functools.cached_property
    def steps(self) -> int:
        return max(length for _, length, _ in self.groups)

    @functools.cached_property
    def min_steps(self) -> int:
        return min(length for _, length, _ in self.groups)

    @property
    def has_lengths(self) -> bool:
        return self.min_steps < self.steps

    def as_images(self, x: Tensor) -> Tensor:
        """(B, T, F) to (B, channels, height, width)."""
        return x.reshape(len(x), *self.image_shape[:2], -1).permute(0, 3, 1, 2)

    @functools.cached_property
    def has_even_batches(self) -> bool:
        """Most batches hold a nearly full sequence, so padding all to one shape costs little."""
        _, lengths, weights = np.array(self.groups).T
        return bool(np.average(lengths >= _NEARLY * self.steps, weights=weights) >= _MIN_FULL_SHARE)

    def steps_for(self, lengths: Tensor | None) -> int:
        """What to pad a batch to. Asking a GPU for its longest would wait for it."""
        if lengths is None or not lengths.is_cpu:
            return self.steps
        return max(int(lengths.max()), self.steps * self.has_even_batches)  # held-out may be longer

    def draw(
        self, count: int, rng: torch.Generator, among: tuple[int, ...] | None = None
    ) -> tuple[Tensor | None, Tensor | None]:
        """Labels and lengths in random order. Each class is within one of its share of `count`."""
        if not self.classes and not self.has_lengths:
            return None, None
        total, (labels, lengths, ends) = self._groups_on(rng.device, among)
        start = torch.randint(total, (), generator=rng, device=rng.device)
        places = torch.randperm(count, generator=rng, device=rng.device)
        chosen = torch.bucketize((places * total + start) // count, ends, right=True)
        labels, lengths = labels[chosen], lengths[chosen]
        return labels if self.classes else None, lengths if self.has_lengths else None

    def _groups_on(self, device: torch.device, among: tuple[int, ...] | None) -> tuple[int, Tensor]:
        """Kept, since a copy to a GPU waits for all that is queued on it."""
        if (device, among) not in self._kept:
            groups = torch.tensor([g for g in self.groups if among is None or g[0] in among])
            groups[:, 2] = groups[:, 2].cumsum(0)
            self._kept[device, among] = int(groups[-1, 2]), groups.T.contiguous().to(device)
        return self._kept[device, among]

    @functools.cached_property
    def _kept(self) -> dict[tuple[torch.device, tuple[int, ...] | None], tuple[int, Tensor]]:
        return {}
