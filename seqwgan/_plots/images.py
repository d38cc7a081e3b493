"""Lays out generated images as one picture."""

import math
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image

_BORDER = 2
_BACKGROUND = 48  # dark grey, so that black images keep their edges


def grid(
    x: NDArray[np.float32], labels: NDArray[np.int64] | None, shape: list[int]
) -> NDArray[np.uint8]:
    """Sequences of pixels from 0 to 1, to grey levels (height, width). Each class starts a row."""
    images = (np.nan_to_num(x).clip(0, 1) * 255).round().reshape(len(x), *shape)
    groups = [images] if labels is None else [images[labels == k] for k in np.unique(labels)]
    widest = math.ceil(math.sqrt(len(x)) * (1 if len(groups) == 1 else 2))
    columns = min(max(map(len, groups)), widest)
    rows = [group[i : i + columns] for group in groups for i in range(0, len(group), columns)]

    height, width = (side + _BORDER for side in shape)
    size = (len(rows) * height + _BORDER, columns * width + _BORDER)
    picture = np.full(size, _BACKGROUND, np.uint8)
    for i, row in enumerate(rows):
        for j, image in enumerate(row):
            top, left = i * height + _BORDER, j * width + _BORDER
            picture[top : top + shape[0], left : left + shape[1]] = image
    return picture


def write_png(file: BinaryIO, picture: NDArray[np.uint8]) -> None:
    Image.fromarray(picture).save(file, format="PNG")
