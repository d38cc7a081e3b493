"""Streams samples to .npz, .csv or .png."""

import csv
import io
import zipfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy
from tqdm import tqdm

from seqwgan._errors import UserError
from seqwgan._plots.picture import png_bytes
from seqwgan._plots.samples import sample_picture
from seqwgan._runs.files import replacing
from seqwgan._sampling.sampler import Draw
from seqwgan.data._sequences import Batch
from seqwgan.data._spreadsheet_text import escaped, own_header

Batches = Iterator[Batch]


def check_target(path: Path, *, overwrite: bool) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise UserError(f"{path} must end in one of {', '.join(_WRITERS)}.")
    if path.is_dir():
        raise UserError(f"{path} is a folder. Give the name of a file.")
    if path.exists() and not overwrite:
        raise UserError(f"{path} exists. Choose another name, or add --force to replace it.")


def write_samples(path: Path, draw: Draw, *, overwrite: bool) -> None:
    with replacing(path) as file, tqdm(total=draw.count, unit="sequence", disable=None) as bar:

        def batches() -> Batches:
            for batch in draw.batches():
                yield batch
                bar.update(len(batch.x))

        _WRITERS[path.suffix.lower()](file, draw, batches())
        check_target(path, overwrite=overwrite)  # again, as this can take long


def _write_npz(file: BinaryIO, draw: Draw, batches: Batches) -> None:
    others: dict[str, Any] = {
        "columns": np.asarray(draw.data.columns),
        "labels": draw.named_labels(),
        "lengths": None if draw.lengths is None else draw.lengths.numpy(),
    }
    header = {"descr": npy.dtype_to_descr(draw.dtype), "fortran_order": False, "shape": draw.shape}
    with zipfile.ZipFile(file, "w") as archive:
        with archive.open("x.npy", "w", force_zip64=True) as member:
            npy.write_array_header_1_0(member, header)
            for batch in batches:
                member.write(batch.x.numpy().astype(draw.dtype).tobytes())
        for name, array in others.items():
            if array is not None:
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    npy.write_array(member, array, allow_pickle=False)


def _write_csv(file: BinaryIO, draw: Draw, batches: Batches) -> None:
    """Long form: a row for each step of each sequence."""

    def write(rows: Any) -> None:
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(rows)
        file.write(text.getvalue().encode(errors="replace"))

    write([own_header(draw.data.columns, labelled=draw.labels is not None)])
    names, index = [escaped(name) for name in draw.data.classes], 0
    for x, labels, lengths in batches:
        for row, sequence in enumerate(x.numpy().astype(draw.dtype)):
            label = [] if labels is None else [names[labels[row]]]
            steps = sequence if lengths is None else sequence[: lengths[row]]
            write([index, step, *label, *values] for step, values in enumerate(steps))
            index += 1


def _write_png(file: BinaryIO, draw: Draw, batches: Batches) -> None:
    file.write(png_bytes(sample_picture(draw.data, draw.examples, batches)))


_WRITERS: Mapping[str, Callable[[BinaryIO, Draw, Batches], None]] = {
    ".npz": _write_npz,
    ".csv": _write_csv,
    ".png": _write_png,
}
