"""Picks a file's reader by the ending of its name."""

import dataclasses
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from seqwgan.data._readers.arrays import read_arrays, read_npy, read_npz
from seqwgan.data._readers.delimited import read_delimited
from seqwgan.data._readers.roles import table_series
from seqwgan.data._readers.sheets import read_frame, read_parquet, read_xlsx
from seqwgan.data._readers.source import MOST_BYTES, Options, Source
from seqwgan.data._readers.table import Table
from seqwgan.data._readers.ts import read_ts
from seqwgan.data._series import Series

_TABLES: Mapping[str, Callable[[Source], Table]] = {
    **dict.fromkeys((".csv", ".tsv", ".txt", ".dat"), read_delimited),
    **dict.fromkeys((".parquet", ".pq"), read_parquet),
    ".xlsx": read_xlsx,
}
_OTHERS: Mapping[str, Callable[[Source], Series]] = {
    ".npy": read_npy,
    ".npz": read_npz,
    ".ts": read_ts,
}
_FOR_ANY_FORMAT = ("window", "interpolate", "date_order")


def read_file(source: Source) -> Series:
    path, ending = source.path, source.path.suffix.lower()
    if not path.is_file():
        raise source.error("it is not a file." if path.exists() else "there is no such file.")
    if ending not in _TABLES and ending not in _OTHERS:
        raise source.error(f"its name must end in one of {', '.join([*_TABLES, *_OTHERS])}.")
    source.limit("bytes", path.stat().st_size, MOST_BYTES)
    if ending in _TABLES:
        return table_series(source, _TABLES[ending](source))
    for key, value in dataclasses.asdict(source.options).items():
        if value is not None and key not in _FOR_ANY_FORMAT:
            raise source.error(f"data.{key} is for tables, not for {ending} files. Leave it out.")
    return _OTHERS[ending](source)


def read_memory(
    data: Any, options: Options, labels: Any = None, lengths: Any = None
) -> tuple[Series, list[str]]:
    """Reads a DataFrame or an array as a file with the same contents. Also returns the notes."""
    if isinstance(data, pd.DataFrame):
        source = Source(Path("The DataFrame"), options)
        if labels is not None or lengths is not None:
            raise source.error("labels and lengths are for arrays. Set label_column or id_column.")
        return table_series(source, read_frame(source, data)), source.notes
    source = Source(Path("The array"), options)
    given = {"x": data, "labels": labels, "lengths": lengths}
    arrays = {name: np.asarray(array) for name, array in given.items() if array is not None}
    return read_arrays(source, arrays), source.notes
