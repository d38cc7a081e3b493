"""Streams samples to .npz, .csv, .parquet, .png, .wav, .txt or .fasta."""

import codecs
import csv
import importlib.util
import re
import zipfile
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy

from seqwgan._errors import UserError
from seqwgan._plots.panels import png_bytes
from seqwgan._plots.samples import sample_picture
from seqwgan._runs.files import check_target, replacing
from seqwgan._sampling.media import write_folder, write_wav
from seqwgan._sampling.samples import NO_TOKENS
from seqwgan._sampling.stream import SampleStream
from seqwgan.data.spreadsheet_text import escaped, own_header

_TEXTS = (".txt", ".fasta", ".fa", ".fna", ".faa")


def check_output(path: Path, *, overwrite: bool, like_input: bool = False) -> None:
    if not path.suffix and not like_input:
        if path.is_file() or (path.is_dir() and any(path.iterdir()) and not overwrite):
            raise UserError(f"{path} exists. Choose another name, or add --force to write into it.")
        return
    check_target(path, (".npz", ".csv", ".png", ".wav", ".parquet", *_TEXTS), overwrite=overwrite)
    ending = path.suffix.lower()
    if like_input and ending not in (".csv", ".parquet", *_TEXTS):
        raise UserError(f"--like-input writes a table, so {path} must end in .csv or .parquet.")
    if ending == ".parquet" and importlib.util.find_spec("pyarrow") is None:
        raise UserError("Writing a .parquet needs another package: pip install pyarrow")


def write_samples(path: Path, stream: SampleStream, *, overwrite: bool, like_input: bool) -> None:
    if not path.suffix:
        write_folder(path, stream)
        return
    with replacing(path) as file:
        ending = path.suffix.lower()
        if ending == ".png":
            file.write(png_bytes(sample_picture(stream.spec, None, stream.batches()).pixels))
        elif ending == ".wav":
            write_wav(file, stream.spec, (x for x, _ in stream.sequences()))
        elif ending in _TEXTS:
            _write_text(file, stream, is_fasta=ending != ".txt")
        elif ending == ".npz":
            _write_npz(file, stream)
        elif ending == ".csv" and not like_input:
            _write_csv(file, stream)
        else:
            from seqwgan._sampling import tables  # noqa: PLC0415 (pandas is slow to import)

            (tables.write_csv if ending == ".csv" else tables.write_parquet)(file, stream)
        check_output(path, overwrite=overwrite)  # again, as this can take long


def _write_text(file: BinaryIO, stream: SampleStream, *, is_fasta: bool) -> None:
    schema = stream.spec.schema
    if not schema.tokens:
        raise UserError(f"{NO_TOKENS} Write a .csv or .npz instead.")
    letters = "".join(schema.columns[0].levels)
    if is_fasta and (schema.tokens == "words" or re.search(r"[\s>;]", letters)):
        raise UserError("FASTA cannot hold spaces, > or ;, which this text has. Write a .txt.")
    for number, (x, label) in enumerate(stream.sequences()):
        name = f">synthetic_{number}" + ("" if label is None else f" label={label}")
        lines = [name] * is_fasta + schema.as_strings(x[None], None)
        file.write("".join(f"{line}\n" for line in lines).encode(errors="replace"))


def _write_npz(file: BinaryIO, stream: SampleStream) -> None:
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
            for part in stream.parts():
                member.write(part.x.tobytes())
        for name, array in others.items():
            if array is not None:
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    npy.write_array(member, array, allow_pickle=False)


def _write_csv(file: BinaryIO, stream: SampleStream) -> None:
    """Long form: a row for each step of each sequence."""
    columns, text = stream.spec.value_columns, codecs.getwriter("utf-8")(file, "replace")
    levels = {columns.index(k): list(map(escaped, v)) for k, v in stream.spec.levels.items()}
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(own_header(columns, labelled=stream.labels is not None))
    for number, (x, label) in enumerate(stream.sequences()):
        cells = x.astype(str).astype(object)
        for position, names in levels.items():
            cells[:, position] = [names[int(code)] for code in np.nan_to_num(x[:, position])]
        cells[np.isnan(x)] = ""
        labels = [] if label is None else [escaped(label)]
        writer.writerows([number, step, *labels, *row] for step, row in enumerate(cells.tolist()))
