"""The picture of generated sequences: a grid of images, or series beside real ones."""

import math
from collections import Counter
from collections.abc import Iterable

import torch

from seqwgan._errors import UserError
from seqwgan._plots import series
from seqwgan._plots.images import grid, with_row_labels
from seqwgan._plots.panels import Picture
from seqwgan.data.sequences import Sequences
from seqwgan.data.spec import Batch, DatasetSpec

_GRID_ROWS, _MAX_ROWS, _GRID_COLUMNS = 10, 30, 16
_STRINGS = 32
_MIN_PREVIEW_SIDE = 28  # smaller images are enlarged


def examples_for(data: Sequences) -> Batch | None:
    """The real sequences that pictures show. A grid of images shows none."""
    return None if data.spec.image_shape else series.examples(data)


def preview_layout(spec: DatasetSpec) -> tuple[int, int]:
    """How many groups of sequences a preview shows, a class to each, and how many in a group."""
    if spec.image_shape:
        return min(len(spec.classes), _MAX_ROWS) or _GRID_ROWS, _GRID_COLUMNS
    groups = min(len(spec.classes) or 1, series.PANELS)
    return groups, max(_STRINGS // groups, 4) if spec.schema.tokens else series.LINES


def preview(spec: DatasetSpec, real: Batch | None, generated: Batch) -> Picture:
    """What training shows, of sequences in the data's units that follow `preview_layout`."""
    if spec.image_shape:
        rows = torch.arange(len(generated.x)) // _GRID_COLUMNS
        pixels = grid(spec.as_images(generated.x), rows, _MIN_PREVIEW_SIDE)
        return Picture(with_row_labels(pixels, spec.classes[:_MAX_ROWS]), {})
    return series.plot(real, generated, spec)


def sample_picture(spec: DatasetSpec, real: Batch | None, batches: Iterable[Batch]) -> Picture:
    """All of the images, or the first series of each class. They are in the data's units."""
    if spec.image_shape:
        x, labels, *_ = Batch.concatenate(batches)
        if x[0].numel() != math.prod(spec.image_shape):
            raise UserError(
                f"A picture needs whole images of {spec.steps} steps. "
                "Leave out --length, or write a .npz or .csv."
            )
        return Picture(grid(spec.as_images(x), labels), {})
    return series.plot(real, first_of_each_class(batches, series.LINES), spec)


def first_of_each_class(batches: Iterable[Batch], count: int) -> Batch:
    kept, seen = [], Counter[int]()
    for batch in batches:
        rows = []
        for row in range(len(batch.x)):
            seen[label := 0 if batch.labels is None else int(batch.labels[row])] += 1
            rows += [row] if seen[label] <= count else []
        kept.append(batch.select(rows))
    return Batch.concatenate(kept)
