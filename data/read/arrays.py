""".npy and .npz. Each array's header is checked before it is read, and nothing is unpickled."""

import math
import zipfile
from typing import IO, Any

import numpy as np
import pandas as pd
from numpy.lib import format as npy
from numpy.typing import NDArray

from seqwgan._errors import listed, quoted
from seqwgan.data.read.source import MAX_VALUES, Source
from seqwgan.data.read.table import Roles, Table, arrange
from seqwgan.data.spans import numbered_columns

Arrays = dict[str, NDArray[Any]]
_NAMES = ("x", "labels", "lengths", "columns")


def read_npy(source: Source, file: IO[bytes]) -> Table:
    with source.opening_as("a .npy file"):
        x = _read_array(source, "the array", file, file.seek(0, 2))
    return read_arrays(source, {"x": x})


def read_npz(source: Source, file: IO[bytes]) -> Table:
    with source.opening_as("a .npz file"), zipfile.ZipFile(file) as archive:
        source.limit_archive(archive)
        members = _members(source, archive).items()
        arrays = {n: _read_array(source, n, archive.open(m), m.file_size) for n, m in members}
    return read_arrays(source, arrays)


def _members(source: Source, archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
    known = {name.lower(): member for name, member in members.items() if name.lower() in _NAMES}
    others = [name for name in members if name.lower() not in _NAMES]
    if "x" not in known and len(others) != 1:
        held = listed(list(members)) or "nothing"
        raise source.error(f"the sequences must be an array called x, but it holds {held}.")
    if "x" not in known:
        source.note(f"The array {quoted(others[0])} is taken as x.")
        known["x"] = members[others.pop()]
    if others:
        source.note(f"Left out: {listed(others)}. Only {', '.join(_NAMES)} are read.")
    return known


def _read_array(source: Source, name: str, file: IO[bytes], size: int) -> NDArray[Any]:
    file.seek(0)
    is_v1 = npy.read_magic(file) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if is_v1 else npy.read_array_header_2_0)(file)
    if dtype.hasobject:
        raise source.error(
            f"{name} holds Python objects, which are never loaded, as that can run code. Save "
            "plain numbers or strings; pad unequal sequences, and give their lengths."
        )
    count = math.prod(shape)
    source.limit("values", count, MAX_VALUES)
    if count * dtype.itemsize > size - file.tell():
        raise source.error(f"it is cut short: {name} should have the shape {shape}.")
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)


def read_arrays(source: Source, arrays: Arrays) -> Table:
    given = arrays["x"]
    if given.dtype.kind not in "fiub" or not given.size or not 1 <= given.ndim <= 3:
        raise source.error(
            "x must hold real numbers as (sequences, steps, features), but has the shape "
            f"{given.shape} and the type {given.dtype}."
        )
    x = _with_three_axes(source, arrays)
    count, steps, features = x.shape
    source.limit_table(count * steps, features)
    lengths = arrays.get("lengths", np.full(count, steps))
    if lengths.size != count or not np.isin(lengths, np.arange(1, steps + 1)).all():
        raise source.error(f"lengths must be {count:,} whole numbers from 1 to {steps:,}.")
    ids, step = np.nonzero(np.arange(steps) < lengths.reshape(count, 1))
    columns = _texts(source, "columns", arrays.get("columns", numbered_columns(features)), features)
    if len(set(columns)) < features:
        raise source.error("two of its columns have the same name. Give each its own.")
    labels = None
    if "labels" in arrays:
        size, which = (steps, step) if count == 1 and arrays["labels"].size != 1 else (count, ids)
        labels = pd.Categorical(_texts(source, "labels", arrays["labels"], size))[which]

    def where(row: int, column: str) -> str:
        place = [ids[row], step[row], columns.index(column)]
        indices = {1: place[1:2], 2: place[1:] if count == 1 else place[:2], 3: place}[given.ndim]
        return f"x[{', '.join(map(str, indices))}]"

    source.where = where
    dtype = np.float32 if x.dtype == np.float32 else np.float64
    frame = pd.DataFrame(x[ids, step].astype(dtype, order="F"), columns=columns, copy=False)
    return arrange(source, frame, Roles(columns), ids, labels)


def _with_three_axes(source: Source, arrays: Arrays) -> NDArray[Any]:
    x = arrays["x"]
    if x.ndim == 1:
        return x[None, :, None]
    if x.ndim == 3:
        is_said = source.expected or "columns" in arrays or "lengths" in arrays
        is_said = is_said or (source.options.layout == "long" and source.use("layout"))
        if not is_said and _has_channels_first(x):
            raise source.error(
                f"the shape {x.shape} is read as {x.shape[1]} steps of {x.shape[2]:,} columns. Are "
                "the channels first? If so, use x.transpose(0, 2, 1). If not, set data.layout=long."
            )
        return x
    (rows, columns), layout = x.shape, source.use("layout")
    is_cut = source.options.window is not None and "labels" not in arrays
    is_table = is_cut or arrays.get("columns", x[:0]).size == columns or columns == 1
    if layout == "long" or (layout is None and is_table and "lengths" not in arrays):
        source.note(f"x is taken as one series of {rows:,} steps and {columns:,} feature(s).")
        return x[None]
    if layout is None and arrays.keys() == {"x"}:
        raise source.error(
            f"the shape {x.shape} may be one series of {columns:,} features, or {rows:,} sequences "
            "of one. For the first, set data.window. For the second, set data.layout=wide, or use "
            "x[:, :, None]."
        )
    source.note(f"x is taken as {rows:,} sequences of one feature.")
    return x[:, :, None]


def _has_channels_first(x: NDArray[Any]) -> bool:
    """It has far more columns than steps, and very few steps or smooth columns."""
    (_, steps, features), some = x.shape, np.nan_to_num(x[:100].astype(np.float64))
    if features < max(2 * steps, 20):
        return False
    along, apart = (np.abs(some - np.roll(some, by, 2)).mean() for by in (1, features // 3))
    return steps <= 3 or along < apart / 2


def _texts(source: Source, name: str, given: Any, count: int) -> list[str]:
    items = np.ravel(given)
    if len(items) != count or count not in (*np.shape(given), 1):
        raise source.error(f"{name} must have the shape ({count},), not {np.shape(given)}.")
    if pd.isna(items).any():
        raise source.error(f"{name}[{pd.isna(items).argmax()}] has no value.")
    return [x.decode(errors="replace") if isinstance(x, bytes) else str(x) for x in items]
