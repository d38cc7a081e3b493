"""A folder with a series in each file, and .wav files."""

import dataclasses
import warnings
from collections import Counter
from collections.abc import Callable
from typing import IO, Any

import numpy as np
import pandas as pd

from seqwgan._errors import listed
from seqwgan.data.files_in import labelled_files
from seqwgan.data.read.source import Original, Source
from seqwgan.data.read.table import Roles, Table, arrange
from seqwgan.data.spans import numbered_columns
from seqwgan.data.spreadsheet_text import own_header

_USED = ("drop_columns", "header_row", "separator", "decimal", "date_order", "encoding", "layout")


def read_wav(source: Source, file: IO[bytes]) -> Table:
    """From -1 to 1, with a column for each channel."""
    from scipy.io import wavfile  # noqa: PLC0415 (slow to import)

    with source.opening_as("a .wav file of plain samples"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about tags
        rate, x = wavfile.read(file)
    if not x.size:
        raise source.error("it holds no sound.")
    if x.dtype.kind != "f":
        half = 2.0 ** (8 * x.itemsize - 1)
        x = x / half - (x.dtype.kind == "u")
    x, source.sample_rate = x.reshape(len(x), -1).astype(np.float64), source.sample_rate or rate
    if rate != source.sample_rate:
        from scipy.signal import resample_poly  # noqa: PLC0415

        x = resample_poly(x, source.sample_rate, rate)
    frame = pd.DataFrame(x, columns=numbered_columns(x.shape[1]))
    return arrange(source, frame, Roles(list(frame.columns)), np.zeros(len(frame), np.intp), None)


def read_folder(source: Source, endings: list[str], read: Callable[[Source], Table]) -> Table:
    """The files are joined into one table. Sounds are brought to the first one's rate."""
    files, labels = labelled_files(source.path, endings, source.note)
    tables, notes, rows = list[Table](), Counter[str](), 0
    for file in files:
        is_array = file.suffix.lower() in (".npy", ".npz")
        layout = "long" if is_array else source.options.layout
        options = dataclasses.replace(source.options, window=None, layout=layout)
        rate = None if source.is_private else source.sample_rate
        tables.append(table := read(Source(file, options, None, source.expected, sample_rate=rate)))
        _check_alike(table, tables[0], is_private=source.is_private)
        source.sample_rate = table.source.sample_rate
        notes.update(table.source.notes * (not is_array))
        source.limit_table(rows := rows + len(table.frame), len(table.roles.learned))
    for note, count in notes.most_common(10):
        source.note(f"In {count:,} file(s): {note}")
    roles, lengths = tables[0].roles, [len(table.frame) for table in tables]
    named: dict[str, Any] = dict.fromkeys((*_USED, "time_column", "label_column"))
    named["columns"] = roles.learned + roles.dates
    frame = pd.concat([each.frame.reindex(columns=named["columns"]) for each in tables])
    if tables[0].times is not None:
        named["time_column"] = roles.time[0]
        frame.insert(0, roles.time[0], pd.concat([table.times for table in tables]).array)
    named["id_column"], _, label = own_header(list(frame.columns), labelled=True)[:3]
    ids = [str(file.relative_to(source.path)) for file in files]
    frame.insert(0, named["id_column"], np.repeat(ids, lengths))
    if labels:
        named["label_column"] = label
        frame.insert(1, label, np.repeat(labels, lengths))
    source.options, frame.index = dataclasses.replace(source.options, **named), pd.RangeIndex(rows)
    return read(dataclasses.replace(source, data=frame, original=Original(), comes_back=False))


def _check_alike(table: Table, first: Table, *, is_private: bool) -> None:
    error, name, both = table.source.error, first.source.path.name, (table, first)
    forms = [(t.source.sample_rate, t.roles.learned, t.roles.dates) for t in both]
    if is_private and forms[0] != forms[1]:
        raise error(
            f"its sample rate or its order of columns differs from {name}'s. In a private run no "
            "one file may set those, so make them all alike."
        )
    if table.spans.entities > 1 or table.classes or table.tokens:
        raise error("a file in a folder must hold one series, with no id or label.")
    if {*table.roles.learned} != {*first.roles.learned} or table.roles.time != first.roles.time:
        ours, theirs = (listed([*t.roles.time, *t.roles.learned]) for t in both)
        raise error(f"its columns are {ours}, but those of {name} are {theirs}.")
