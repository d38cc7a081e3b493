"""Writes samples to .npz, .csv or .png."""

import csv
import io
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from seqwgan._errors import UserError
from seqwgan._files import replacing
from seqwgan._pictures import grid, write_png
from seqwgan._sampling import Samples
from seqwgan.data._sequences import Description


def check_target(path: Path, *, overwrite: bool) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise UserError(f"{path} must end in one of {', '.join(_WRITERS)}.")
    if path.is_dir():
        raise UserError(f"{path} is a folder. Give the name of a file.")
    if path.exists() and not overwrite:
        raise UserError(f"{path} exists. Choose another name, or add --force to replace it.")


def export(path: Path, samples: Samples, data: Description) -> None:
    with replacing(path) as file:
        _WRITERS[path.suffix.lower()](file, samples, data)


def _write_npz(file: BinaryIO, samples: Samples, data: Description) -> None:
    arrays: dict[str, Any] = {"x": samples.x, "columns": np.asarray(data.columns)}
    if samples.labels is not None:
        arrays["labels"] = samples.labels
    np.savez(file, **arrays)


def _write_csv(file: BinaryIO, samples: Samples, data: Description) -> None:
    """Long form: a row for each step of each sequence."""
    text = io.TextIOWrapper(file, encoding="utf-8", newline="")
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["id", "step", *([] if samples.labels is None else ["label"]), *data.columns])
    for index, sequence in enumerate(samples.x):
        label = [] if samples.labels is None else [samples.labels[index]]
        writer.writerows([index, step, *label, *row] for step, row in enumerate(sequence))
    text.detach()


def _write_png(file: BinaryIO, samples: Samples, data: Description) -> None:
    if samples.x[0].size != math.prod(data.image_shape):
        raise UserError(
            f"A picture needs whole images of {data.steps} steps. "
            "Leave out --length, or write a .npz or .csv."
        )
    write_png(file, grid(samples.x, samples.labels, data.image_shape))


_WRITERS: Mapping[str, Callable[[BinaryIO, Samples, Description], None]] = {
    ".npz": _write_npz,
    ".csv": _write_csv,
    ".png": _write_png,
}
