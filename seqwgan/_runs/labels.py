"""The labels and lengths that `fit` was given beside an array.

The run keeps them, so that `evaluate` needs only the array again.
"""

from pathlib import Path
from typing import Any

import numpy as np

from seqwgan._runs.checkpoint import run_of
from seqwgan._runs.files import replacing
from seqwgan._runs.not_private import NOT_PRIVATE

_FILE = "labels.npz"


def write_labels(folder: Path, labels: Any, lengths: Any) -> None:
    arrays: dict[str, Any] = {}
    for name, given in (("labels", labels), ("lengths", lengths)):
        if given is not None:
            array = np.asarray(given)
            arrays[name] = array.astype(str) if array.dtype.hasobject else array
    if arrays:
        with replacing(folder / _FILE) as file:
            np.savez(file, **arrays)


def read_labels(run: Path) -> tuple[Any, Any]:
    """`run` is a run's folder, or a checkpoint in one. Either result may be None."""
    paths = run_of(run) / _FILE, run_of(run) / NOT_PRIVATE / _FILE
    if (path := next(filter(Path.is_file, paths), None)) is None:
        return None, None
    with np.load(path) as arrays:
        return arrays.get("labels"), arrays.get("lengths")
