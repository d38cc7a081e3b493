"""Reads the IDX files that MNIST and Fashion-MNIST come in, unpacked or gzipped.

torchvision's reader takes no .gz and does not say which file is at fault.
"""

import gzip
import hashlib
import math
import struct
import zlib
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from seqwgan._errors import DataError

SIDE = 28
CLASSES = 10
FILES = {
    "train": ("train-images-idx3-ubyte", "train-labels-idx1-ubyte"),
    "test": ("t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte"),
}
ALL_FILES = tuple(name for pair in FILES.values() for name in pair)
_MOST_ITEMS = 2_000_000


class Original(NamedTuple):
    """A published file, unpacked. An altered pixel shows in nothing but the checksum."""

    items: int
    md5: str


def find(folder: Path, name: str) -> Path | None:
    return next((path for path in (folder / name, folder / f"{name}.gz") if path.is_file()), None)


def is_complete(folder: Path) -> bool:
    return all(find(folder, name) for name in ALL_FILES)


def read_split(folder: Path, split: str, originals: dict[str, Original]) -> tuple[Tensor, Tensor]:
    """Images (N, 28, 28) and labels (N,), as bytes."""
    paths = [path for name in FILES[split] if (path := find(folder, name))]
    for name in (name for name in FILES[split] if not find(folder, name)):
        raise DataError(f"{folder} has neither {name} nor {name}.gz.")
    images, labels = (read_file(path, originals.get(path.stem)) for path in paths)
    if len(images) != len(labels):
        raise DataError(
            f"{paths[0]} holds {len(images):,} images, but {paths[1]} holds {len(labels):,} labels."
        )
    return images, labels


def read_file(path: Path, original: Original | None = None) -> Tensor:
    try:
        return _parse(path, original)
    except (ValueError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise DataError(f"{path} is damaged: {error}. Delete it and fetch it again.") from None
    except OSError as error:
        raise DataError(f"{path} cannot be read: {error.strerror}.") from None


def _parse(path: Path, original: Original | None) -> Tensor:
    item = (SIDE, SIDE) if "images" in path.name else ()
    layout = struct.Struct(f">{2 + len(item)}I")
    with path.open("rb") as raw:
        # By content, since browsers unpack a download and keep its name.
        file = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
        header = file.read(layout.size)
        if len(header) < layout.size:
            raise ValueError("it ends within its header")
        magic, count, *sides = layout.unpack(header)
        if magic != 0x801 + len(item) or tuple(sides) != item:
            raise ValueError(f"it is not an IDX file of {'28 x 28 images' if item else 'labels'}")
        if not 0 < count <= _MOST_ITEMS:
            raise ValueError(f"it declares {count:,} items, not 1 to {_MOST_ITEMS:,}")
        size = count * math.prod(item)
        body = bytearray(file.read(size + 1))
    if len(body) != size:
        raise ValueError(f"it is {'shorter' if len(body) < size else 'longer'} than it declares")
    values = torch.frombuffer(body, dtype=torch.uint8).view(count, *item)
    if not item and values.max() >= CLASSES:
        raise ValueError(f"it holds the label {int(values.max())}")
    if original is not None and count == original.items:
        digest = hashlib.md5(header, usedforsecurity=False)
        digest.update(body)
        if digest.hexdigest() != original.md5:
            raise ValueError("its checksum is not the published file's")
    return values
