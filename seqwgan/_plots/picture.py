"""A picture, and its PNG form."""

import io
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Pixels = NDArray[np.uint8]  # (height, width) in grey, or (height, width, 3)


class Picture(NamedTuple):
    pixels: Pixels
    details: dict[
        str, Pixels
    ]  # by title: parts that can be read in a TensorBoard card, or on a phone


def png_bytes(pixels: Pixels) -> bytes:
    Image.fromarray(pixels).save(file := io.BytesIO(), format="PNG")
    return file.getvalue()
