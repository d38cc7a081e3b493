"""A set of training sequences, and the description of it that a checkpoint keeps."""

import dataclasses
import functools
import hashlib
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from seqwgan._errors import UserError
from seqwgan._field import Field
from seqwgan._padding import zero_padded
from seqwgan.data._scaling import Scaling
from seqwgan.data._series import Series, Spans
from seqwgan.data._tables.schema import TableSchema, count_shown
from seqwgan.data._tables.structure import Structure
from seqwgan.data._transforms import FieldTransform, ImageTransform, SeriesTransform, Transform

_MEASURED_VALUES = 1 << 22


class DataError(UserError):
    """Data is missing or cannot be read. The message is meant for the user."""


class Batch(NamedTuple):
    x: Tensor  # (B, T, F) in the networks' units, zero beyond a length
    labels: Tensor | None  # (B,) positions in DatasetSpec.classes
    lengths: Tensor | None  # (B,); None if all are as long as x

    def select(self, rows: slice | list[int]) -> "Batch":
        x, labels, lengths = (None if part is None else part[rows] for part in self)
        assert x is not None
        return Batch(x, labels, lengths)

    @classmethod
    def concatenate(cls, batches: Iterable["Batch"]) -> "Batch":
        parts = zip(*batches, strict=True)
        x, labels, lengths = (None if part[0] is None else torch.cat(part) for part in parts)
        assert x is not None
        return cls(x, labels, lengths)


@dataclass(frozen=True)
class DatasetSpec:
    """All that sampling needs to know of the data, and all that resuming compares."""

    name: str
    source: str  # the file or folder that was read, "bundled sample", "generated" or "memory"
    fingerprint: str
    columns: list[str]
    scaling: Scaling
    classes: list[str]  # empty without labels; the networks see positions in this list
    groups: list[list[int]]  # sorted: a class's position, a length, how many sequences have both
    held_out: int  # sequences
    image_shape: list[int]  # empty for series
    structure: Structure | None = None  # kinds and rules; None for images and formats 1 and 2
    table: TableSchema | None = None  # None unless the data came from a reader
    fields: list[Field] | None = None  # only for the autoregressive generator
    is_clipped: bool = True  # whether samples keep within the training range

    @functools.cached_property
    def transform(self) -> Transform:
        if self.fields is not None:
            return FieldTransform(self.scaling, self.fields, is_clipped=self.is_clipped)
        if self.image_shape:
            return ImageTransform(self.scaling, self.image_shape)
        return SeriesTransform(self.scaling)

    @property
    def features(self) -> int:
        return len(self.columns)

    @functools.cached_property
    def value_columns(self) -> list[str]:
        """The columns of `Samples.x`: all but those for dates and times, which come last."""
        return self.columns[: count_shown(self.structure, self.table)]

    @functools.cached_property
    def levels(self) -> dict[str, list[str]]:
        kinds = self.structure.columns if self.structure else []
        return {kind.name: kind.levels for kind in kinds if kind.is_category}

    @functools.cached_property
    def schema(self) -> TableSchema:
        """The layout of `Samples.to_frame`."""
        classes, dtype = typed_classes(self.classes), str(self.transform.dtype)
        return self.table or TableSchema.plain(self.columns, classes, dtype)

    @functools.cached_property
    def sequences(self) -> int:
        return sum(count for _, _, count in self.groups)

    @functools.cached_property
    def steps(self) -> int:
        return max(length for _, length, _ in self.groups)

    @functools.cached_property
    def min_steps(self) -> int:
        return min(length for _, length, _ in self.groups)

    @property
    def has_lengths(self) -> bool:
        return self.min_steps < self.steps

    def steps_for(self, lengths: Tensor | None) -> int:
        """What to pad a batch to. Asking a GPU for its longest would wait for it."""
        return int(lengths.max()) if lengths is not None and lengths.is_cpu else self.steps

    def draw(
        self, count: int, rng: torch.Generator, label: int | None = None
    ) -> tuple[Tensor | None, Tensor | None]:
        """Labels and lengths in random order. Each class is within one of its share of `count`."""
        if not self.classes and not self.has_lengths:
            return None, None
        total, (labels, lengths, ends) = self._groups_on(rng.device, label)
        start = torch.randint(total, (), generator=rng, device=rng.device)
        places = torch.randperm(count, generator=rng, device=rng.device)
        chosen = torch.bucketize((places * total + start) // count, ends, right=True)
        labels, lengths = labels[chosen], lengths[chosen]
        return labels if self.classes else None, lengths if self.has_lengths else None

    def _groups_on(self, device: torch.device, label: int | None) -> tuple[int, Tensor]:
        """Kept, since a copy to a GPU waits for all that is queued on it."""
        if (device, label) not in self._kept:
            groups = torch.tensor([group for group in self.groups if label in (None, group[0])])
            groups[:, 2] = groups[:, 2].cumsum(0)
            self._kept[device, label] = int(groups[-1, 2]), groups.T.contiguous().to(device)
        return self._kept[device, label]

    @functools.cached_property
    def _kept(self) -> dict[tuple[torch.device, int | None], tuple[int, Tensor]]:
        return {}


@dataclass(frozen=True)
class Sequences:
    """Each sequence is a run of rows, so windows that overlap share them."""

    values: Tensor  # (R, F): standardised float32, or pixels as bytes
    starts: Tensor  # (N,)
    lengths: Tensor  # (N,)
    labels: Tensor  # (N,)
    spec: DatasetSpec
    notes: list[str] = field(default_factory=list)  # for the user: how the data was read
    held_out: "Sequences | None" = None
    is_split_by_time: bool = False
    test: "Sequences | None" = None  # an image set's own; only `evaluate` reads it
    series: Series | None = None  # as read, before any cutting or scaling; None for images
    encoded: Tensor | None = None  # (R, F) in the units of `spec.fields`, with NaN for blanks

    @classmethod
    def of(cls, values: Tensor, spans: Spans, spec: DatasetSpec) -> "Sequences":
        starts, lengths, labels = (torch.from_numpy(part).long() for part in spans[:3])
        return cls(values, starts, lengths, labels, spec)

    def with_held_out(self, held_out: Spans) -> "Sequences":
        rest = Sequences.of(self.values, held_out, self.spec)
        return dataclasses.replace(self, held_out=rest if len(rest) else None)

    def __len__(self) -> int:
        return len(self.starts)

    def to(self, device: torch.device) -> "Sequences":
        moved: dict[str, Any] = {
            name: part.to(device) for name, part in vars(self).items() if torch.is_tensor(part)
        }
        return dataclasses.replace(self, **moved)

    def take(self, which: Tensor) -> Batch:
        data = self.spec
        lengths = self.lengths[which] if data.has_lengths else None
        x = data.transform.encode(self._gather(which, data.steps_for(lengths)), lengths)
        return Batch(x, self.labels[which] if data.classes else None, lengths)

    def encoded_rows(self, which: Tensor, offsets: Tensor | None, steps: int) -> Tensor:
        """(B, T, F) from each sequence's offset on. A sequence's last row serves as its padding."""
        assert self.encoded is not None
        at = torch.arange(steps, device=which.device) + (0 if offsets is None else offsets[:, None])
        return self.encoded[self.starts[which, None] + at.minimum(self.lengths[which, None] - 1)]

    def evenly_spaced(self, most: int) -> Tensor:
        """Indices of evenly spaced sequences of each class, few enough to measure quickly."""
        size = self.spec.steps * self.spec.features
        count = min(len(self), most, 1 + _MEASURED_VALUES // size)
        labels, parts = self.labels * bool(self.spec.classes), []
        for members in labels.argsort(stable=True).split(labels.bincount().tolist()):
            share = math.ceil(count * len(members) / len(self))
            parts.append(members[torch.arange(share) * len(members) // max(share, 1)])
        return torch.cat(parts).sort().values

    def standardised(self, which: Tensor) -> Tensor:
        """(B, T, F), zero beyond a length, and not yet in the networks' units."""
        lengths = self.lengths[which]
        return zero_padded(self._gather(which, int(lengths.max())), lengths)

    def _gather(self, which: Tensor, steps: int) -> Tensor:
        rows = self.starts[which, None] + torch.arange(steps, device=which.device)
        x = self.values.index_select(0, rows.flatten().clamp(max=len(self.values) - 1))
        return (x / 127.5 - 1 if x.dtype is torch.uint8 else x).view(*rows.shape, -1)


def groups_of(spans: Spans, *, labelled: bool) -> list[list[int]]:
    base = int(spans.length.max()) + 1
    keys, counts = np.unique(spans.label * labelled * base + spans.length, return_counts=True)
    return np.stack((*np.divmod(keys, base), counts), 1).tolist()


def typed_classes(classes: list[str]) -> list[int] | list[str]:
    """As integers, if they all are written as such."""
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", name) for name in classes):
        return [int(name) for name in classes]
    return list(classes)


def fingerprint(*arrays: NDArray[Any]) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:16]
