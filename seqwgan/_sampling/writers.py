"""Streams samples to .npz, .csv, .parquet, .png, .wav, .txt or .fasta."""

import csv
import importlib.util
import io
import itertools
import math
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy

from seqwgan._errors import UserError
from seqwgan._plots.panels import png_bytes
from seqwgan._plots.samples import sample_picture
from seqwgan._runs.files import check_target, replacing
from seqwgan._sampling.media import check_folder, write_folder, write_sounds
from seqwgan._sampling.samples import NO_TOKENS
from seqwgan._sampling.stream import SampleStream
from seqwgan.data.schema import Sampled
from seqwgan.data.spreadsheet_text import escaped, own_header

Parts = Iterator[Sampled]
_TEXTS = (".txt", ".fasta", ".fa", ".fna", ".faa")


def check_output(path: Path, *, overwrite: bool, like_input: bool = False) -> None:
    if not path.suffix and not like_input:
        return check_folder(path, overwrite=overwrite)
    check_target(path, (".npz", ".csv", ".png", ".wav", ".parquet", *_TEXTS), overwrite=overwrite)
    ending = path.suffix.lower()
    if like_input and ending not in (".csv", ".parquet", *_TEXTS):
        raise UserError(f"--like-input writes a table, so {path} must end in .csv or .parquet.")
    if ending == ".parquet" and importlib.util.find_spec("pyarrow") is None:
        raise UserError("Writing a .parquet needs another package: pip install pyarrow")
    return None


def write_samples(path: Path, stream: SampleStream, *, overwrite: bool, like_input: bool) -> None:
    if not path.suffix:
        write_folder(path, stream)
        return
    with replacing(path) as file:
        ending = path.suffix.lower()
        if ending == ".png":
            file.write(png_bytes(sample_picture(stream.spec, None, stream.batches()).pixels))
        elif ending == ".wav":
            write_sounds(file, stream)
        elif ending in _TEXTS:
            _write_text(file, stream, is_fasta=ending != ".txt")
        elif like_input or ending == ".parquet":
            from seqwgan._sampling import tables  # noqa: PLC0415 (pandas is slow to import)

            (tables.write_csv if ending == ".csv" else tables.write_parquet)(
                file, stream, stream.parts()
            )
        else:
            (_write_csv if ending == ".csv" else _write_npz)(file, stream, stream.parts())
        check_output(path, overwrite=overwrite)  # again, as this can take long


def _write_text(file: BinaryIO, stream: SampleStream, *, is_fasta: bool) -> None:
    schema, count = stream.spec.schema, itertools.count()
    if not schema.tokens:
        raise UserError(f"{NO_TOKENS} Write a .csv or .npz instead.")
    if is_fasta and re.search(
        r"[\s>;]", "".join(schema.columns[0].levels) + " " * (schema.tokens == "words")
    ):
        raise UserError("FASTA cannot hold spaces, > or ;, which this text has. Write a .txt.")
    for x, lengths, labels, *_ in stream.parts():
        for k, line in enumerate(schema.as_strings(x, lengths)):
            label = "" if labels is None else f" label={stream.spec.classes[labels[k]]}"
            name = f">synthetic_{next(count)}{label}\n" * is_fasta
            file.write(f"{name}{line}\n".encode(errors="replace"))


def _write_npz(file: BinaryIO, stream: SampleStream, parts: Parts) -> None:
    columns = stream.spec.value_columns
    others: dict[str, Any] = {
        "columns": np.asarray(columns),
        "labels": stream.named_labels(),
        "lengths": None if stream.lengths is None else stream.lengths.numpy(),
    }
    for name, levels in stream.spec.levels.items():
        others[f"levels_{columns.index(name)}"] = np.asarray(levels)
    shape = stream.count, stream.steps, len(columns)
    kind = npy.dtype_to_descr(stream.spec.dtype)
    header = {"descr": kind, "fortran_order": False, "shape": shape}
    with zipfile.ZipFile(file, "w") as archive:
        with archive.open("x.npy", "w", force_zip64=True) as member:
            npy.write_array_header_1_0(member, header)
            for part in parts:
                member.write(part.x.tobytes())
        for name, array in others.items():
            if array is not None:
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    npy.write_array(member, array, allow_pickle=False)


def _write_csv(file: BinaryIO, stream: SampleStream, parts: Parts) -> None:
    """Long form: a row for each step of each sequence."""

    def write(rows: Any) -> None:
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(rows)
        file.write(text.getvalue().encode(errors="replace"))

    def as_cells(values: Any) -> list[Any]:
        return [
            "" if math.isnan(value) else value if names is None else names[int(value)]
            for value, names in zip(values, levels, strict=True)
        ]

    columns, known = stream.spec.value_columns, stream.spec.levels
    levels = [list(map(escaped, known[name])) if name in known else None for name in columns]
    write([own_header(columns, labelled=stream.labels is not None)])
    names, index = [escaped(name) for name in stream.spec.classes], 0
    for x, lengths, labels, *_ in parts:
        is_plain = not known and not np.isnan(x).any()
        for row, sequence in enumerate(x):
            label, steps = [] if labels is None else [names[labels[row]]], sequence[: lengths[row]]
            rows = steps if is_plain else map(as_cells, steps)
            write([index, step, *label, *values] for step, values in enumerate(rows))
            index += 1
