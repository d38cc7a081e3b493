"""The way in: picks a reader by the ending of the file's name, or by the type of the data."""

import bz2
import gzip
import io
import lzma
import re
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

import numpy as np
import pandas as pd

from seqwgan._config.schema import ReadingConfig
from seqwgan._config.validation import keys_of
from seqwgan._errors import DataError
from seqwgan.data.inputs import InMemory
from seqwgan.data.read import archives, arff, arrays, folders, sheets, tokens
from seqwgan.data.read.delimited import read_delimited
from seqwgan.data.read.source import MAX_BYTES, Source
from seqwgan.data.read.table import Table

_READERS = {
    **dict.fromkeys((".csv", ".tsv", ".txt", ".dat", ".data"), read_delimited),
    **dict.fromkeys((".parquet", ".pq"), sheets.read_parquet),
    ".xlsx": sheets.read_xlsx,
    ".npy": arrays.read_npy,
    ".npz": arrays.read_npz,
    ".wav": folders.read_wav,
    ".ts": archives.read_ts,
    ".tsf": archives.read_tsf,
    ".arff": arff.read_arff,
    **dict.fromkeys(tokens.FASTA, tokens.read_fasta),
}
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zip": ZipFile}
_PURPOSES = {  # of the settings that do not apply to all tables
    "separator": "text tables, such as .csv",
    "encoding": "text files",
    "header_row": "text tables and .xlsx",
    "decimal": "numbers that are stored as text",
    "date_order": "a time column with dates as text, such as 01/02/2024",
    "layout": "tables, text and arrays of two axes",
}


def read_table(source: Source) -> Table:
    if source.data is None and source.path.is_dir():
        return folders.read_folder(source, list(_READERS), read_table)
    table = _read_file(source) if source.data is None else _read_memory(source)
    given = (key for key in keys_of(ReadingConfig) if getattr(source.options, key) is not None)
    for key in (key for key in given if key not in source.used and not source.expected):
        purpose = _PURPOSES.get(key, "tables")
        raise source.error(f"data.{key} is for {purpose}, and has no effect here. Leave it out.")
    return table


def _read_memory(source: Source) -> Table:
    if isinstance(source.data, InMemory):
        return tokens.read_strings(source, *source.data[:2])
    if source.options.layout in tokens.LAYOUTS and not source.expected:
        raise source.error(f"data.layout={source.options.layout} is for a text file, or strings.")
    read = sheets.read_frame if isinstance(source.data, pd.DataFrame) else arrays.read_arrays
    return read(source, source.data)


def _read_file(source: Source) -> Table:
    ending, file = open_file(source)
    with file:
        reader = _READERS.get(ending)
        is_samples = source.expected and ending != ".txt"  # of tokens, as a table
        may_be_lines = reader is None or (reader is read_delimited and not is_samples)
        if source.options.layout in tokens.LAYOUTS and may_be_lines:
            return tokens.read_lines(source, file)
        if reader is None:
            raise source.error(
                f"its name must end in one of {', '.join(_READERS)}, perhaps before "
                f"{', '.join(_OPENERS)}. For a sequence on each line, set data.layout=text."
            )
        return reader(source, file)


def open_file(source: Source) -> tuple[str, IO[bytes]]:
    """Returns the ending that names the format, and the contents, unpacked if need be."""
    if not (path := source.path).is_file():
        raise source.error("it is not a file." if path.exists() else "there is no such file.")
    source.limit("bytes", path.stat().st_size, MAX_BYTES)
    if (ending := path.suffix.lower()) not in _OPENERS:
        return ending, path.open("rb")
    inner, unpacked = path.stem, io.BytesIO()
    with source.opening_as(f"a {ending} file"), _OPENERS[ending](path) as file:
        if isinstance(file, ZipFile):
            names = [name for name in file.namelist() if not re.search(r"(^|/)\.|/$", name)]
            if len(names) != 1:
                raise source.error(f"it holds {len(names)} files. Unpack it, and name one.")
            file = file.open(inner := names[0])
        while unpacked.write(file.read(1 << 24)):
            source.limit("or more bytes when unpacked", unpacked.tell(), MAX_BYTES)
    return Path(inner).suffix.lower() or ".csv", io.BytesIO(unpacked.getvalue())


def open_source(given: Path | InMemory, options: ReadingConfig, **fields: Any) -> Source:
    """A DataFrame or an array is read as a file with the same contents would be."""
    if isinstance(given, Path):
        return Source(given, options, **fields)
    if _are_strings(given.data):
        if given.lengths is not None:
            raise DataError("Strings have their own lengths, so leave out lengths.")
        return Source(Path("The list"), options, given._replace(data=list(given.data)), **fields)
    arrays = {"x": given.data, "labels": given.labels, "lengths": given.lengths}
    if not isinstance(given.data, pd.DataFrame):
        contents = {name: np.asarray(each) for name, each in arrays.items() if each is not None}
        return Source(Path("The array"), options, contents, **fields)
    source = Source(Path("The DataFrame"), options, given.data, **fields)
    if given.labels is not None or given.lengths is not None:
        raise source.error("labels and lengths are for arrays. Set label_column or id_column.")
    return source


def _are_strings(data: Any) -> bool:
    is_flat = isinstance(data, (list, tuple)) or getattr(data, "ndim", 0) == 1
    return is_flat and len(data) > 0 and all(isinstance(each, str) for each in data)
