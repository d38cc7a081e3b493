"""Lays out generated images as one picture."""

import math

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch import Tensor
from torch.nn import functional

from seqwgan._plots.panels import Pixels, printable

_BORDER, _LABEL_WIDTH = 2, 16
_BACKGROUND = 48  # dark grey, so that black images keep their edges


def grid(images: Tensor, labels: Tensor | None, min_side: int = 1) -> Pixels:
    """Images from 0 to 1, (N, channels, height, width), to one. Each class starts a row."""
    images = (images.float().nan_to_num().clamp(0, 1) * 255).round()
    images = functional.interpolate(images, scale_factor=math.ceil(min_side / images.shape[-1]))
    groups = [images] if labels is None else [images[labels == k] for k in labels.unique()]
    widest = math.ceil(math.sqrt(len(images)) * (1 if len(groups) == 1 else 2))
    columns = min(max(map(len, groups)), widest)
    whole_rows = [
        functional.pad(group, (0,) * 7 + (-len(group) % columns,), value=_BACKGROUND)
        for group in groups
    ]
    tiles = functional.pad(torch.cat(whole_rows).byte(), (_BORDER, 0) * 2, value=_BACKGROUND)
    rows = tiles.unflatten(0, (-1, columns)).permute(2, 0, 3, 1, 4).flatten(3).flatten(1, 2)
    picture = functional.pad(rows, (0, _BORDER) * 2, value=_BACKGROUND)
    return picture.permute(1, 2, 0).squeeze(2).numpy()


def with_row_labels(pixels: Pixels, names: list[str]) -> Pixels:
    """To the left of a grid that has a row for each."""
    if not names:
        return pixels
    height = (len(pixels) - _BORDER) / len(names)
    names = [printable(name[:12]) for name in names]
    width = max(_LABEL_WIDTH, 6 + 7 * max(map(len, names)))
    margin = Image.new("L", (width, len(pixels)), _BACKGROUND)
    for row, name in enumerate(names):
        ImageDraw.Draw(margin).text((4, (row + 0.5) * height - 5), name, fill=255)
    return np.hstack((np.asarray(margin if pixels.ndim == 2 else margin.convert("RGB")), pixels))
