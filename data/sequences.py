"""A set of training sequences, and the description of it that a checkpoint keeps."""

import dataclasses
import functools
import hashlib
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from seqwgan._padding import zero_padded
from seqwgan.data.schema import Column, Schema
from seqwgan.data.sharing import is_crowd
from seqwgan.data.spans import Floats, Mask, Spans

_MEASURED_VALUES = 1 << 22


@dataclass(frozen=True)
class Series:
    """Data as it was read, before it is split and cut."""

    values: Floats  # the schema's matrix: series after series, in time order
    spans: Spans
    classes: list[str]  # empty without labels
    schema: Schema
    has_ids: bool = False
    ticks: Floats | None = None  # the time of each row

    @property
    def entities(self) -> int:
        return len(np.unique(self.spans.owner))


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
    groups: list[list[int]]  # sorted: a class's position, a length, how many sequences have both
    held_out: int  # sequences
    image_shape: list[int]  # empty for series
    entities: int  # the series in the data, held-out ones too; 0 if that is unknown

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
        return "data.root" if self.image_shape else "data.path"

    @functools.cached_property
    def sequences(self) -> int:
        return sum(count for _, _, count in self.groups)

    @property
    def independent(self) -> int:
        """How many records stand behind the sequences. A crowd's windows count once an entity."""
        return min(self.entities, self.sequences) if is_crowd(self.entities) else self.sequences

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
        """(B, T, F) to (B, 1, height, width)."""
        return x.reshape(len(x), 1, *self.image_shape)

    def steps_for(self, lengths: Tensor | None) -> int:
        """What to pad a batch to. Asking a GPU for its longest would wait for it."""
        return int(lengths.max()) if lengths is not None and lengths.is_cpu else self.steps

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


@dataclass(frozen=True)
class Sequences:
    """Each sequence is a run of rows, so windows that overlap share them."""

    values: Tensor  # (R, F): the matrix, or pixels as bytes; `with_values` gives other units
    starts: Tensor  # (N,)
    lengths: Tensor  # (N,)
    labels: Tensor  # (N,)
    owners: Tensor  # (N,): the series that each is from
    spec: DatasetSpec
    ticks: Floats | None = None  # (R,): the time of each row
    protected: Tensor | None = None  # the values as a generator may see them, if those differ
    notes: list[str] = field(default_factory=list)  # for the user: how the data was read
    held_out: "Sequences | None" = None
    is_split_by_time: bool = False
    test: "Sequences | None" = None  # an image set's own; only `evaluate` reads it
    has_ids: bool = False  # a column of the table says which entity a row is of
    whole: Spans | None = None  # the training series, before they were cut into windows

    @classmethod
    def of(
        cls, values: Tensor, spans: Spans, spec: DatasetSpec, ticks: Floats | None = None
    ) -> "Sequences":
        starts, lengths, labels, owners = (torch.from_numpy(part).long() for part in spans)
        return cls(values, starts, lengths, labels, owners, spec, ticks)

    def with_held_out(self, held_out: Spans) -> "Sequences":
        rest = Sequences.of(self.values, held_out, self.spec, self.ticks)
        return dataclasses.replace(self, held_out=rest if len(rest) else None)

    def __len__(self) -> int:
        return len(self.starts)

    def with_values(self, values: Tensor) -> "Sequences":
        """The same sequences, held-out ones too, of other rows."""
        held_out = self.held_out and dataclasses.replace(self.held_out, values=values)
        return dataclasses.replace(self, values=values, held_out=held_out)

    def learnable(self) -> "Sequences":
        """Without the values that are one entity's. Only the judges see those."""
        if self.protected is None:
            return self
        return dataclasses.replace(self.with_values(self.protected), protected=None)

    def to(self, device: torch.device) -> "Sequences":
        moved: dict[str, Any] = {
            name: part.to(device) for name, part in vars(self).items() if torch.is_tensor(part)
        }
        return dataclasses.replace(self, **moved)

    @property
    def spans(self) -> Spans:
        return Spans(*(x.numpy() for x in (self.starts, self.lengths, self.labels, self.owners)))

    def covered(self) -> Mask:
        """(R,): the rows that any of the sequences holds."""
        return self.spans.covers(len(self.values))

    def take(self, which: Tensor) -> Batch:
        """As the networks are given them: with lengths only if those differ."""
        spec = self.spec
        lengths = self.lengths[which] if spec.has_lengths else None
        x = zero_padded(self.rows(which, spec.steps_for(lengths)), lengths)
        return Batch(x, self.labels[which] if spec.classes else None, lengths)

    def padded(self, which: Tensor) -> Tensor:
        """(B, T, F), as long as the longest of them, and zero beyond a length."""
        lengths = self.lengths[which]
        return zero_padded(self.rows(which, int(lengths.max())), lengths)

    def rows(self, which: Tensor, steps: int, offsets: Tensor | None = None) -> Tensor:
        """(B, T, F) from each sequence's offset on. A sequence's last row serves as its padding."""
        at = torch.arange(steps, device=which.device) + (0 if offsets is None else offsets[:, None])
        at = self.starts[which, None] + at.minimum(self.lengths[which, None] - 1)
        x = self.values.index_select(0, at.flatten()).view(*at.shape, -1)
        return x / 255 if x.dtype is torch.uint8 else x

    def evenly_spaced(self, most: int) -> Tensor:
        """Indices of evenly spaced sequences of each class, few enough to measure quickly."""
        size = self.spec.steps * self.spec.features
        count = min(len(self), most, 1 + _MEASURED_VALUES // size)
        labels, parts = self.labels * bool(self.spec.classes), []
        for members in labels.argsort(stable=True).split(labels.bincount().tolist()):
            share = math.ceil(count * len(members) / len(self))
            parts.append(members[torch.arange(share) * len(members) // max(share, 1)])
        return torch.cat(parts).sort().values


def groups_of(spans: Spans, *, labelled: bool) -> list[list[int]]:
    base = int(spans.length.max()) + 1
    keys, counts = np.unique(spans.label * labelled * base + spans.length, return_counts=True)
    return np.stack((*np.divmod(keys, base), counts), 1).tolist()


def fingerprint(*arrays: NDArray[Any]) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:16]
