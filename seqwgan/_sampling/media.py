"""Writes samples as sounds and pictures: each to a file in a folder, or all sounds to one .wav."""

import re
import wave
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import numpy as np

from seqwgan._errors import UserError
from seqwgan._plots.panels import png_bytes
from seqwgan._runs.files import replacing
from seqwgan._sampling.stream import SampleStream
from seqwgan.data.spans import Floats
from seqwgan.data.spec import DatasetSpec

_PAUSE = 0.25  # seconds between two sounds


def write_folder(path: Path, stream: SampleStream) -> None:
    """With a sub-folder for each class, as training reads them."""
    spec = stream.spec
    if not (spec.image_shape or spec.schema.sample_rate):
        raise UserError(
            f"A folder takes pictures or sounds. For series, {path} must end in .csv or .npz."
        )
    if spec.image_shape and stream.steps != spec.steps:
        raise UserError("A picture needs whole images. Leave out --length.")
    digits, ending = len(str(stream.count - 1)), "png" if spec.image_shape else "wav"
    for number, (x, label) in enumerate(stream.sequences()):
        folder = path / re.sub(r"[^\w -]", lambda found: f"%{ord(found[0]):X}", label or "")
        with replacing(folder / f"synthetic_{number:0{digits}}.{ending}") as file:
            if spec.image_shape:
                file.write(png_bytes((255 * x.reshape(spec.image_shape)).round().astype(np.uint8)))
            else:
                write_wav(file, spec, [x])


def write_wav(file: BinaryIO, spec: DatasetSpec, sounds: Iterable[Floats]) -> None:
    if not (rate := spec.schema.sample_rate):
        raise UserError("This run was not trained on .wav files. Write a .csv or .npz instead.")
    with wave.open(file, "wb") as own:
        own.setparams((channels := len(spec.value_columns), 2, rate, 0, "NONE", ""))
        for number, x in enumerate(sounds):
            own.writeframes(bytes(2 * channels * int(_PAUSE * rate) * bool(number)))
            levels = (32768 * np.nan_to_num(x)).round().clip(-32768, 32767)
            own.writeframes(levels.astype(np.int16).tobytes())
