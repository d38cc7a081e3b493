"""A user's own pictures, from a folder or from Python, as bytes of (N, height, width, channels)."""

import itertools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from seqwgan._errors import DataError
from seqwgan.data.files_in import labelled_files
from seqwgan.data.inputs import InMemory
from seqwgan.data.spec import DatasetSpec

_ENDINGS = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp")
_MAX_OWN_SIDE, USUAL_SIDE, _MAX_BYTES = 64, 32, 4 << 30


def holds_pictures(path: Path) -> bool:
    endings = [each.suffix.lower() for each in itertools.islice(path.rglob("*.*"), 100)]
    return 2 * sum(ending in Image.registered_extensions() for ending in endings) > len(endings)


def read_pictures(
    given: Path | InMemory, size: Sequence[int] | None, note: Callable[[str], None]
) -> tuple[Tensor, list[str], list[str] | None]:
    """Also returns any labels, and the files' names. Without a `size`, small pictures keep that of
    the first. Others are scaled to cover it, and cut about their middle."""
    if isinstance(given, Path):
        is_one = given.is_file()
        files, labels = ([given], []) if is_one else labelled_files(given, _ENDINGS, note)
        pictures = map(_opened, files)
        names = [str(file if is_one else file.relative_to(given)) for file in files]
    else:
        x = _checked(given.data)
        pixels = x[:, 0] if x.shape[1] == 1 else x.transpose(0, 2, 3, 1)
        pictures, names = map(Image.fromarray, pixels), None
        labels = [] if given.labels is None else [str(k) for k in np.ravel(given.labels)]
    count, found = len(names or x), list[np.ndarray]()
    if len(labels) not in (0, count):
        raise DataError(f"There are {count:,} pictures, but {len(labels):,} labels.")
    for picture in pictures:
        size = size or (picture.size[::-1] if max(picture.size) <= _MAX_OWN_SIDE else None)
        size = height, width = size or (USUAL_SIDE, USUAL_SIDE)
        if 3 * count * height * width > _MAX_BYTES:
            raise DataError(f"{count:,} pictures of that size pass the limit of 4 GB. Use a part.")
        if picture.size != (width, height):
            note(f"Pictures are scaled and cut to {height} x {width}. data.image_size sets that.")
        found.append(np.asarray(ImageOps.fit(picture.convert("RGB"), (width, height))))
    return torch.from_numpy(np.stack(found)), labels, names


def _opened(file: Path) -> Image.Image:
    """Upright, and on white where it is transparent."""
    try:
        with Image.open(file) as stored:
            picture = ImageOps.exif_transpose(stored)
            picture = picture.point(lambda x: x / 257) if picture.mode.startswith("I") else picture
            white = Image.new("RGBA", picture.size, "white")
            return Image.alpha_composite(white, picture.convert("RGBA"))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise DataError(f"{file} cannot be read as a picture ({error}).") from None


def _checked(data: Any) -> np.ndarray:
    x = np.asarray(data)
    if x.ndim != 4 or x.shape[1] not in (1, 3) or not x.size or x.dtype.kind not in "fiub":
        raise DataError(f"Pictures must be (N, 1 or 3 channels, height, width), not {x.shape}.")
    low, high = x.min(), x.max()
    if x.dtype != np.uint8 and not 0 <= low <= high <= 1:
        raise DataError(f"Pixels must be bytes or go from 0 to 1, not from {low:g} to {high:g}.")
    return x if x.dtype == np.uint8 else (255 * x.astype(np.float32)).round().astype(np.uint8)


def pixels_like(
    given: Path | InMemory, spec: DatasetSpec
) -> tuple[Tensor, list[str], list[str] | None]:
    """As `read_pictures`, in the run's size and colours. An array may be like its samples."""
    height, width, channels = [*spec.image_shape, 1][:3]
    if isinstance(given, InMemory) and (x := np.asarray(given.data)).ndim < 4:
        if not (x.size and x.ndim) or height * width * channels not in (x.size, x[0].size):
            raise DataError(f"Each picture must have {height * width * channels} values.")
        x = x.transpose(1, 2, 0) if x.shape == (channels, height, width) else x
        given = given._replace(data=x.reshape(-1, height, width, channels).transpose(0, 3, 1, 2))
    pixels, labels, names = read_pictures(given, (height, width), lambda _: None)
    return pixels if channels == 3 else pixels.float().mean(3).round().byte(), labels, names
