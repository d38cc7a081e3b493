"""Picks a file's reader by the ending of its name."""

import dataclasses
from collections.abc import Callable, Mapping

from seqwgan.data._readers.arrays import read_npy, read_npz
from seqwgan.data._readers.delimited import read_delimited
from seqwgan.data._readers.roles import table_series
from seqwgan.data._readers.sheets import read_parquet, read_xlsx
from seqwgan.data._readers.source import MOST_BYTES, Source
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
