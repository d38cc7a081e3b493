"""The real sequences, as runs of rows. Only the profile, the batches and the judges read them."""

import dataclasses
import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from seqwgan._padding import zero_padded
from seqwgan.data.spans import Floats, Mask, Rows, Spans, covering
from seqwgan.data.spec import Batch, DatasetSpec
from seqwgan.data.standardising import standardised

_MEASURED_VALUES, _VALUES_AT_ONCE = 1 << 22, 1 << 16


@dataclass(frozen=True)
class Sequences:
    """Each sequence is a run of rows, so windows that overlap share them."""

    # (R, F): the matrix, whose columns are contiguous, or pixels as bytes. `with_values` gives
    # other units.
    values: Tensor
    starts: Tensor  # (N,)
    lengths: Tensor  # (N,)
    labels: Tensor  # (N,)
    owners: Tensor  # (N,): the series that each is from
    spec: DatasetSpec
    ticks: Floats | None = None  # (R,): the time of each row
    protected: Tensor | None = None  # the values as a generator may see them, if those differ
    notes: list[str] = field(default_factory=list)  # for the user: how the data was read
    question: str | None = None  # that the user must answer before training
    held_out: "Sequences | None" = None
    left_out: Spans | None = None  # by protection. Only the privacy checks read these.
    left_out_labels: list[str] = field(default_factory=list)
    is_split_by_time: bool = False
    test: "Sequences | None" = None  # an image set's own; only `evaluate` reads it
    has_ids: bool = False  # a column of the table says which entity a row is of
    whole: Spans | None = None  # the training series, before they were cut into windows
    held_out_whole: Spans | None = None  # and the held-out ones
    pixel_range: tuple[int, int] = (0, 1)  # that bytes stand for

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

    def packed(self) -> "Sequences":
        """With their own rows, one sequence after another."""
        rows = Rows(self.spans).index
        ticks = None if self.ticks is None else self.ticks[rows]
        return Sequences.of(self.values[rows], self.spans.packed(), self.spec, ticks)

    def standardised(self) -> "Sequences":
        """Pixels stay bytes, which take a quarter of the memory, until `take` scales them."""
        if self.values.dtype is torch.uint8:
            return dataclasses.replace(self, pixel_range=(-1, 1))
        return self.with_values(standardised(self.spec.columns, self.values))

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
        lengths = None if lengths is None else lengths.clamp(max=x.shape[1])  # as cut on a GPU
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
        low, high = self.pixel_range
        return (high - low) * (x / 255) + low if x.dtype is torch.uint8 else x

    def rows_as_floats(self) -> Tensor:
        return self.values.double() / (255 if self.values.dtype is torch.uint8 else 1)

    def by_row(
        self, steps: int, stride: int, measure: Callable[["Sequences", Tensor, Tensor], Tensor]
    ) -> Tensor:
        """(R, ...) for sequences that lie one after another, from the first window that has a row.

        `measure` gives (B, T, ...) of some windows. It is told which, and their sequences.
        """
        spans, nth = covering(self.spans, steps, stride)
        windows, parts = Sequences.of(self.values, spans, self.spec, self.ticks), []
        ends = windows.starts + windows.lengths
        known = (torch.cat((ends[:1] * 0, ends[:-1])) - windows.starts).clamp(min=0)
        at_once = 1 + _VALUES_AT_ONCE // (steps * self.values.shape[1])
        for which in torch.arange(len(windows)).split(at_once):
            found = measure(windows, which, torch.from_numpy(nth.span)[which])
            at = torch.arange(found.shape[1])
            parts.append(found[(at >= known[which, None]) & (at < windows.lengths[which, None])])
        return torch.cat(parts)

    def evenly_spaced(self, most: int, least: int = 1) -> Tensor:
        """Indices of evenly spaced sequences of each class, few enough to measure quickly."""
        size = self.spec.steps * self.spec.features
        count = min(len(self), most, 1 + _MEASURED_VALUES // size)
        labels, parts = self.labels * bool(self.spec.classes), []
        for members in labels.argsort(stable=True).split(labels.bincount().tolist()):
            share = max(math.ceil(count * len(members) / len(self)), min(least, len(members)))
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
