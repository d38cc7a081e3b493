"""MNIST, Fashion-MNIST and a user's own pictures, read as sequences of pixels."""

import dataclasses
import logging
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from seqwgan._config.schema import IMAGE_SETS, DataConfig
from seqwgan._errors import DataError
from seqwgan.data import _idx
from seqwgan.data.download import DownloadError, cache_folder, download
from seqwgan.data.inputs import InMemory
from seqwgan.data.pictures import USUAL_SIDE, read_pictures
from seqwgan.data.schema import Column, Schema
from seqwgan.data.sequences import Sequences, fingerprint, groups_of
from seqwgan.data.spans import Floats, Indices, Spans, equal_spans, split, typed_classes
from seqwgan.data.spec import DatasetSpec

log = logging.getLogger(__name__)

BUNDLED = "bundled sample"
_SAMPLE = Path(__file__).parent / "mnist_sample"
_PIXEL = Column("", dtype="float32", low=0.0, high=1.0, mean=0.5, deviation=0.5, greatest=1.0)
_MNIST_ORIGINALS = {
    "train-images-idx3-ubyte": _idx.Original(60_000, "6bbc9ace898e44ae57da46a324031adb"),
    "train-labels-idx1-ubyte": _idx.Original(60_000, "a25bea736e30d166cdddb491f175f624"),
    "t10k-images-idx3-ubyte": _idx.Original(10_000, "2646ac647ad5339dbf082846283269ea"),
    "t10k-labels-idx1-ubyte": _idx.Original(10_000, "27ae3e4e09519cfbb04c329615203637"),
}


def locate(data: DataConfig) -> Path:
    """The folder that holds the set's files: the user's own, else the sample or the cache."""
    name, mirror, title = data.name, data.mirror, IMAGE_SETS[data.name]
    if data.root is not None:
        folder = Path(data.root) / title / "raw"
        if not folder.is_dir():
            raise DataError(
                f"data.root must be a folder that holds {title}/raw, but there is no {folder}. "
                f"Leave data.root out to download {title}."
            )
        return folder
    if data.bundled and name == "mnist":
        return _SAMPLE
    folder = cache_folder() / "data" / title / "raw"
    if mirror is not None and not _idx.is_complete(folder):  # no other run should trust its files
        folder = cache_folder() / "mirrors" / fingerprint(np.array(mirror)) / title / "raw"
    try:
        download(folder, title, mirror, data.timeout)
    except DownloadError as error:
        remedy = f"set data.root to a folder that holds {title}/raw"
        if name != "mnist":
            raise DataError(f"{error}\nTry again with a connection, or {remedy}.") from None
        log.warning("%s", error)
        log.warning("Using the bundled sample of MNIST instead. For all of it, %s.", remedy)
        return _SAMPLE
    return folder


def load_images(config: DataConfig, *, labelled: bool) -> Sequences:
    """The images in reading order, cut into steps."""
    name, folder, size = config.name, locate(config), config.image_size or _idx.SIDE
    keep_labels, pixels_per_step = config.keep_labels, config.pixels_per_step
    originals = _MNIST_ORIGINALS if name == "mnist" else {}
    images, labels = _kept(*_idx.read_split(folder, "train", originals), keep_labels, size)
    classes = labels.unique()
    if absent := sorted(set(keep_labels or ()) - set(classes.tolist())):
        raise DataError(f"data.keep_labels has {absent}, but no training image has those labels.")
    source, names = BUNDLED if folder == _SAMPLE else str(folder), list(map(str, classes.tolist()))
    parts = images, torch.bucketize(labels, classes).numpy(), names * labelled, pixels_per_step
    data = as_sequences(config, source, fingerprint(images.numpy(), labels.numpy()), *parts)
    images, labels = _kept(*_idx.read_split(folder, "test", originals), classes.tolist(), size)
    spans = equal_spans(torch.bucketize(labels, classes).numpy(), data.spec.steps)
    test = Sequences.of(images.view(-1, pixels_per_step), spans, data.spec)
    return dataclasses.replace(data, test=test if len(test) else None)


def load_pictures(
    config: DataConfig, given: Path | InMemory, source: str, *, labelled: bool, is_private: bool
) -> Sequences:
    """A row of pixels is a step. They are grey unless one of them has a colour.

    If the data `is_private`, no one picture decides that, or their size.
    """
    notes, side = dict[str, None](), config.image_size
    side = side or (USUAL_SIDE if is_private and isinstance(given, Path) else None)
    images, labels, _ = read_pictures(given, (side, side) if side else None, notes.setdefault)
    if len(images) < 2:
        raise DataError(f"{source} holds one picture, and training needs a folder of many.")
    if not is_private and (images == images[..., :1]).all():
        images = images[..., 0].contiguous()
    names = list(map(str, sorted(typed_classes([*{*labels}]))))
    places = {name: k for k, name in enumerate(names)}
    codes = np.array([places[label] for label in labels] or [0] * len(images))
    identity, width = fingerprint(images.numpy(), codes, np.array(names)), images[0, 0].numel()
    data = as_sequences(config, source, identity, images, codes, names * labelled, width)
    return dataclasses.replace(data, notes=list(notes))


def as_sequences(
    config: DataConfig,
    source: str,
    identity: str,
    images: Tensor,
    labels: Indices,
    classes: list[str],
    width: int,
) -> Sequences:
    spans = equal_spans(labels, images[0].numel() // width)
    training, held_out, _ = split(spans, config.holdout, None)
    pixels = [dataclasses.replace(_PIXEL, name=f"pixel_{k}") for k in range(width)]
    spec = DatasetSpec(
        name=config.name,
        source=source,
        fingerprint=identity,
        schema=Schema.plain(pixels, typed_classes(classes)),
        classes=classes,
        groups=groups_of(training, labelled=bool(classes)),
        held_out=len(held_out.start),
        image_shape=list(images.shape[1:]),
        entities=len(training.start),
    )
    return Sequences.of(images.view(-1, width), training, spec).with_held_out(held_out)


def as_images(
    values: Floats, spans: Spans, spec: DatasetSpec, error: Callable[[str], DataError]
) -> tuple[Floats, Spans]:
    """Another tool's pixels, cut into the run's steps."""
    if (spans.length * values.shape[1] != (pixels := spec.steps * spec.features)).any():
        raise error(f"each of its sequences must hold the {pixels} pixels of one image.")
    low, high = values.min(), values.max()
    if not -0.25 <= low <= high <= 1.25:
        raise error(f"pixels must go from 0 to 1, but go from {low:g} to {high:g}.")
    rows = values.astype(spec.dtype).reshape(-1, spec.features)
    return rows, equal_spans(spans.label, spec.steps)


def _kept(
    images: Tensor, labels: Tensor, keep_labels: Sequence[int] | None, size: int
) -> tuple[Tensor, Tensor]:
    if keep_labels is not None:
        kept = torch.isin(labels, torch.tensor(keep_labels))
        images, labels = images[kept], labels[kept]
    if (factor := _idx.SIDE // size) > 1:
        blocks = images.view(-1, size, factor, size, factor)
        images = blocks.mean((2, 4), dtype=torch.float32).round().to(torch.uint8)
    return images, labels
