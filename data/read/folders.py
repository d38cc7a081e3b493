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
from seqwgan.data.read.source import Source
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
    x = x.reshape(len(x), -1).astype(np.float64)
    frame = pd.DataFrame(
        _at_rate(x, rate, source.sample_rate or rate), columns=numbered_columns(x.shape[1])
    )
    source.sample_rate = source.sample_rate or rate
    return arrange(source, frame, Roles(list(frame.columns)), np.zeros(len(frame), np.intp), None)


def _at_rate(x: np.ndarray, rate: int, wanted: int) -> np.ndarray:
    from scipy.signal import resample_poly  # noqa: PLC0415

    return x if rate == wanted else resample_poly(x, wanted, rate)


def read_folder(source: Source, endings: list[str], read: Callable[[Source], Table]) -> Table:
    """Sounds are brought to the first one's rate."""
    files, labels = labelled_files(source.path, endings, source.note)
    options = dataclasses.replace(source.options, window=None)
    tables, notes, rows = list[Table](), Counter[str](), 0
    for file in files:
        is_array = file.suffix.lower() in (".npy", ".npz")
        own = dataclasses.replace(options, layout="long") if is_array else options
        rate = None if source.is_private else source.sample_rate
        tables.append(table := read(Source(file, own, None, source.expected, sample_rate=rate)))
        first, source.sample_rate = tables[0], table.source.sample_rate
        layouts = (
            (each.source.sample_rate, each.roles.learned, each.roles.dates)
            for each in (first, table)
        )
        if source.is_private and next(layouts) != next(layouts):
            raise table.source.error(
                f"its sample rate or its order of columns differs from {files[0].name}'s. In a "
                "private run no one file may set those, so make them all alike."
            )
        notes.update(table.source.notes * (not is_array))
        if table.spans.entities > 1 or table.classes or table.tokens:
            raise table.source.error(
                "a file in a folder must hold one series, with no id or label."
            )
        if (
            sorted(table.roles.learned) != sorted(first.roles.learned)
            or table.roles.time != first.roles.time
        ):
            ours, theirs = (listed([*t.roles.time, *t.roles.learned]) for t in (table, first))
            raise table.source.error(
                f"its columns are {ours}, but those of {files[0].name} are {theirs}."
            )
        source.limit_table(rows := rows + len(table.frame), len(first.roles.learned))
    for note, count in notes.most_common(10):
        source.note(f"In {count:,} file(s): {note}")
    roles, lengths = first.roles, [len(table.frame) for table in tables]
    learned = roles.learned + roles.dates
    frame = pd.concat([table.frame.reindex(columns=learned) for table in tables], ignore_index=True)
    if first.times is not None:
        frame.insert(
            0, roles.time[0], pd.concat([table.times for table in tables], ignore_index=True)
        )
    id_name, _, label_name = own_header(list(frame.columns), labelled=True)[:3]
    frame.insert(
        0, id_name, np.repeat([str(file.relative_to(source.path)) for file in files], lengths)
    )
    if labels:
        frame.insert(1, label_name, np.repeat(labels, lengths))
    named: dict[str, Any] = {
        "id_column": id_name,
        "label_column": label_name if labels else None,
        "columns": learned,
    }
    named |= {
        "time_column": None if first.times is None else roles.time[0],
        "window": source.options.window,
    }
    named |= dict.fromkeys(_USED)
    source.options = dataclasses.replace(options, **named)
    return read(dataclasses.replace(source, data=frame, original=None))
