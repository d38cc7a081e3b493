""".npy and .npz. Each array's header is checked before it is read, and nothing is unpickled."""

import math
import zipfile
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from seqwgan.data._readers.gathering import Names, Rows, gather
from seqwgan.data._readers.source import MOST_BYTES, MOST_VALUES, Source, listed, quoted
from seqwgan.data._series import Series, numbered_columns

Arrays = dict[str, NDArray[Any]]
_NAMES = ("x", "labels", "lengths", "columns")


def read_npy(source: Source) -> Series:
    with source.opening_as("a .npy file"), source.path.open("rb") as file:
        x = _read_array(source, "the array", file, source.path.stat().st_size)
    return read_arrays(source, {"x": x})


def read_npz(source: Source) -> Series:
    arrays: Arrays = {}
    with source.opening_as("a .npz file"):
        source.limit_archive()
        with zipfile.ZipFile(source.path) as archive:
            for name, member in _members(source, archive).items():
                with archive.open(member) as file:
                    arrays[name] = _read_array(source, name, file, member.file_size)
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
    first = npy.read_magic(file) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(file)
    if dtype.hasobject:
        raise source.error(
            f"{name} holds Python objects, which are never loaded, as that can run code. Save "
            "plain numbers or strings; pad unequal sequences, and give their lengths."
        )
    count = math.prod(shape)
    source.limit("values", count, MOST_VALUES)
    source.limit("bytes", count * dtype.itemsize, MOST_BYTES)
    if count * dtype.itemsize > size - file.tell():
        raise source.error(f"it is cut short: {name} should have the shape {shape}.")
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)


def read_arrays(source: Source, arrays: Arrays) -> Series:
    given = arrays["x"]
    if given.dtype.kind not in "fiub" or not given.size or not 1 <= given.ndim <= 3:
        raise source.error(
            "x must hold real numbers as (sequences, steps, features), but has the shape "
            f"{given.shape} and the type {given.dtype}."
        )
    x = _with_three_axes(source, arrays)
    count, steps, features = x.shape
    source.limit_table(count * steps, features)
    lengths = _lengths(source, arrays.get("lengths"), count, steps)
    ids, step = np.nonzero(np.arange(steps) < lengths[:, None])
    columns = numbered_columns(features)
    if "columns" in arrays:
        columns = _texts(source, "columns", arrays["columns"], features)
        if len(set(columns)) < features:
            raise source.error("two of its columns have the same name. Give each its own.")
    labels = None
    if "labels" in arrays:
        by_row = count == 1 and arrays["labels"].size != 1
        codes, names = _labels(source, arrays["labels"], steps if by_row else count)
        labels = codes[step if by_row else ids], names

    def where(row: int, column: int) -> str:
        place = [ids[row], step[row], column]
        indices = {1: place[1:2], 2: place[1:] if count == 1 else place[:2], 3: place}[given.ndim]
        return f"x[{', '.join(map(str, indices))}]"

    values = x[ids, step].astype(np.float64, copy=False)
    return gather(source, Rows(values, columns, ids, labels, None, where))


def _with_three_axes(source: Source, arrays: Arrays) -> NDArray[Any]:
    x, window = arrays["x"], source.options.window
    if x.ndim != 2:
        return x if x.ndim == 3 else x[None, :, None]
    rows, columns = x.shape
    is_cut = window is not None and "labels" not in arrays
    is_table = is_cut or arrays.get("columns", x[:0]).size == columns or columns == 1
    if is_table and "lengths" not in arrays:
        source.note(f"x is taken as one series of {rows:,} steps and {columns:,} feature(s).")
        return x[None]
    if arrays.keys() == {"x"}:
        raise source.error(
            f"the shape {x.shape} may be one series of {columns:,} features, or {rows:,} sequences "
            "of one. For the first, set data.window. For the second, save x[:, :, None]."
        )
    source.note(f"x is taken as {rows:,} sequences of one feature.")
    return x[:, :, None]


def _lengths(
    source: Source, given: NDArray[Any] | None, count: int, steps: int
) -> NDArray[np.intp]:
    if given is None:
        return np.full(count, steps)
    fits = given.size == count and given.dtype.kind in "fiu"
    if not (fits and ((given >= 1) & (given <= steps) & (given == np.floor(given))).all()):
        raise source.error(f"lengths must be {count:,} whole numbers from 1 to {steps:,}.")
    return given.reshape(count).astype(np.intp)


def _labels(source: Source, given: NDArray[Any], count: int) -> Names:
    if given.dtype.kind == "f" and np.isnan(given).any():
        raise source.error(f"labels[{np.isnan(given).argmax()}] has no value.")
    names, codes = np.unique(_texts(source, "labels", given, count), return_inverse=True)
    return codes, names.tolist()


def _texts(source: Source, name: str, given: NDArray[Any], count: int) -> list[str]:
    if given.size != count or count not in (*given.shape, 1):
        raise source.error(f"{name} must have the shape ({count},), not {given.shape}.")
    items = given.reshape(count)
    return [
        item.decode(errors="replace") if isinstance(item, bytes) else str(item) for item in items
    ]
