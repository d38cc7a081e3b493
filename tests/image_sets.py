"""A tiny made-up image set, in MNIST's file format."""

import gzip
import struct

import torch

from seqwgan.data._idx import FILES

IMAGES = torch.randint(256, (12, 28, 28), generator=torch.Generator().manual_seed(0)).byte()
LABELS = torch.tensor([2, 5, 2, 9, 2, 5] * 2, dtype=torch.uint8)


def write_set(root, title="MNIST", suffix="", images=IMAGES):
    folder = root / title / "raw"
    folder.mkdir(parents=True, exist_ok=True)
    for names in FILES.values():
        for name, values in zip(names, (images, LABELS), strict=True):
            header = struct.pack(f">{1 + values.dim()}I", 0x800 + values.dim(), *values.shape)
            whole = header + values.numpy().tobytes()
            (folder / f"{name}{suffix}").write_bytes(gzip.compress(whole) if suffix else whole)
    return folder
