"""Generated sequences, as users get them in Python."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray

from seqwgan._errors import UserError
from seqwgan.data.inputs import InMemory
from seqwgan.data.schema import Column, Sampled, Schema
from seqwgan.data.spans import numbered_columns

if TYPE_CHECKING:
    import pandas as pd

NO_TOKENS = "This run was not trained on text. For that, train with data.layout=text."


@dataclass(frozen=True)
class Samples:
    """Generated sequences, as numpy arrays."""

    x: NDArray[np.floating[Any]]  # (N, T, F) in the data's own units; zero beyond a length
    labels: NDArray[Any] | None  # (N,) integers or strings; None if the run had no labels
    lengths: NDArray[np.int64]  # (N,)
    _table: tuple[Schema, Sampled] | None = field(
        default=None, kw_only=True, repr=False, compare=False
    )

    def to_strings(self) -> list[str]:
        """Each sequence as text, for a run that was trained on text, words or FASTA."""
        if self._table is None or not self._table[0].tokens:
            raise UserError(NO_TOKENS)
        return self._table[0].as_strings(self.x, self.lengths)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each step, with the input's columns, order and dtypes, and with new ids.

        Where the input had no column for them, as an array has none, `id`, `step` and `label`
        come first.
        """
        from seqwgan.data.schema.frames import to_frame  # noqa: PLC0415

        if self._table is not None:
            return to_frame(*self._table)
        classes, codes = np.unique([] if self.labels is None else self.labels, return_inverse=True)
        names = numbered_columns(self.x.shape[2])
        columns = [Column(name, dtype=str(self.x.dtype)) for name in names]
        schema = Schema.plain(columns, classes.tolist())
        return to_frame(schema, Sampled(self.x, self.lengths, codes, None))


def source_of(data: Any, labels: Any = None, lengths: Any = None) -> Any:
    """A path, data in memory, or None."""
    if data is None or isinstance(data, InMemory):
        return data
    if isinstance(data, Samples):
        schema = data._table and data._table[0]
        if schema and (schema.timeline or schema.has_dates):  # which `x` does not hold
            return InMemory(data.to_frame())
        return InMemory(data.x, data.labels, data.lengths)
    if isinstance(data, (str, os.PathLike)):
        if labels is not None or lengths is not None:
            raise UserError("labels and lengths are for arrays. For a file, give label_column.")
        return Path(data).expanduser().absolute()
    if isinstance(data, (list, tuple)) and data and all(hasattr(x, "columns") for x in data):
        data = _joined(data)
    if isinstance(data, torch.utils.data.Dataset):
        data, labels = _items_of(data, labels)
    if isinstance(data, (list, tuple)) and data:
        items = list(map(_without_torch, data))
        if len({np.shape(x) for x in items}) > 1:
            data, lengths = _padded(list(map(np.asarray, items)), lengths)
        elif hasattr(items[0], "shape") and not np.isscalar(items[0]):
            data = np.stack(items)
            data = data[..., None] if data.ndim == 2 else data
    if hasattr(data, "to_frame") and data.dtype.kind in "iuf" and labels is lengths is None:
        return InMemory(data.to_frame())  # a Series, whose index may hold its times
    return InMemory(*map(_without_torch, (data, labels, lengths)))


def _joined(frames: Any) -> "pd.DataFrame":
    """Each is a series, and gets an id."""
    import pandas as pd  # noqa: PLC0415

    parts = [x if "id" in x else x.assign(id=k) for k, x in enumerate(frames)]
    return pd.concat(parts, ignore_index=isinstance(parts[0].index, pd.RangeIndex))


def _items_of(dataset: Any, labels: Any) -> tuple[list[Any], Any]:
    """Each item is a sequence or a picture, or a pair of that and its label."""
    is_stream = isinstance(dataset, torch.utils.data.IterableDataset)
    items = list(dataset) if is_stream else [dataset[k] for k in range(len(dataset))]
    items = [item if isinstance(item, (tuple, list)) else (item,) for item in items]
    if not items or isinstance(items[0][0], dict) or len(items[0]) > 2:
        raise UserError(
            "Each item of a Dataset must be a sequence or a picture, or that and a label."
        )
    if len(items[0]) == 2 and labels is None:
        labels = np.array([_without_torch(label) for _, label in items])
    own = [item[0] for item in items]
    if hasattr(own[0], "convert"):  # Pillow's pictures
        own = [np.asarray(x.convert("RGB")).transpose(2, 0, 1) for x in own]
    return own, labels


def _padded(arrays: list[NDArray[Any]], lengths: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    first = arrays[0]
    for k, x in enumerate(arrays):
        can_pad = lengths is None and x.ndim in (1, 2) and x.shape[1:] == first.shape[1:]
        if x.shape != first.shape and not can_pad:
            raise UserError(
                f"Item {k} has the shape {x.shape}, and the first has {first.shape}. Sequences "
                "must be (steps, features), without lengths=, and pictures must have one size."
            )
    lengths, rows = np.array(list(map(len, arrays))), np.concatenate(arrays)
    x = np.zeros((len(arrays), lengths.max(), *(first.shape[1:] or [1])), rows.dtype)
    x[np.arange(x.shape[1]) < lengths[:, None]] = rows.reshape(-1, x.shape[2])
    return x, lengths


def _without_torch(value: Any) -> Any:
    if isinstance(value, np.ma.MaskedArray):
        return np.where(value.mask, np.nan, value.data)
    if not isinstance(value, torch.Tensor):
        return value
    return (value.float() if value.dtype is torch.bfloat16 else value).numpy(force=True)
