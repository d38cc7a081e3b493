"""Private images. The stand-in is a mixture of Gaussians over their cosine coefficients."""

import dataclasses
import math

import numpy as np
import torch
from scipy import fft
from torch import Tensor

from seqwgan._config.schema import IMAGE_SETS, Config
from seqwgan._errors import DataError
from seqwgan._privacy.allowance import Allowance
from seqwgan.data.images import as_sequences
from seqwgan.data.private.levels import (
    check_declared,
    denoised,
    lost_labels,
    measure_levels,
    positions_in,
)
from seqwgan.data.private.mixture import draw_mixture, fit_mixture
from seqwgan.data.private.protocol import Statistics
from seqwgan.data.read import as_level
from seqwgan.data.sequences import Sequences
from seqwgan.data.spec import DatasetSpec

_FREQUENCIES = {1: 16, 3: 10}  # along each side, by the number of channels
_TRANSFORM = {"axes": (1, 2), "norm": "ortho"}
_MIN_STAND_INS = 20_000  # so that the warm start cannot learn them by heart
_MAX_STAND_IN_BYTES = 1 << 28


class PrivateImages:
    unit = "one image"

    def __init__(self, config: Config, data: Sequences) -> None:
        """`data` has no held-out part. A user's own pictures are in colour."""
        self._config, self._data, spec = config, data, data.spec
        self.entities, self.fingerprint = len(data), spec.fingerprint
        self._images = data.values.view(len(data), *spec.image_shape[:2], -1)
        self._names = _names_of(data)
        check_declared(config, ["label"] * bool(spec.classes))

    def measure(self, allowance: Allowance, count: int) -> Statistics:
        everyone, declared = np.arange(self.entities), self._config.privacy.public or {}
        classes, counts = [""], np.array([count])
        if self._data.spec.classes:
            part = allowance.part(0.06)
            classes, counts = measure_levels(self._names, everyone, declared.get("label"), part)
        channels = self._images.shape[3]
        if channels == 3:
            has_colour = (self._images != self._images[..., :1]).flatten(1).any(1).long().numpy()
            part = allowance.part(0.02)
            channels = 3 if 2 * part.noise < part.histogram(has_colour, everyone, 2)[1] else 1
        labels, images = positions_in(classes, self._names), self._in(channels)
        side, size = _FREQUENCIES[channels], images[0].numel()
        levels = images.flatten(1)[:, :: 1 + size // 1000] // 16
        shares = torch.stack([(levels == k).float().mean(1) for k in range(16)], 1).double().numpy()
        greys = denoised(allowance.part(0.01).sums(shares)[0]).tolist()
        parts = (each.numpy() / 255 - 0.5 for each in images.split(4096))
        x = np.concatenate([fft.dctn(p, **_TRANSFORM)[:, :side, :side].copy() for p in parts])
        bound, known = math.sqrt(size) / 2, labels >= 0
        vectors = x.reshape(len(x), -1)[known]
        return {
            "count": count,
            "greys": greys,
            "labelled": float(counts.sum() / count),
            "classes": classes,
            "counts": [max(round(count * each / counts.sum()), 1) for each in counts.tolist()],
            "coefficients": list(x.shape[1:]),
            "mixture": fit_mixture(vectors, labels[known], len(classes), bound, count, allowance),
        }

    def stand_in(self, noisy: Statistics, like: DatasetSpec | None) -> Sequences:
        size, shape = self._images.shape[1:3], noisy["coefficients"]
        most = min(_MIN_STAND_INS, _MAX_STAND_IN_BYTES // (math.prod(size) * shape[2]))
        copies = math.ceil(most / noisy["count"])
        counts = [copies * each for each in noisy["counts"]]
        x = draw_mixture(noisy["mixture"], counts).view(-1, *shape)
        parts = (fft.idctn(each.numpy(), s=size, **_TRANSFORM) + 0.5 for each in x.split(4096))
        pixels = np.concatenate([(255 * p.clip(0, 1)).round().astype(np.uint8) for p in parts])
        images = _with_greys(torch.from_numpy(pixels), noisy["greys"])
        data = self._sequences(images, np.repeat(np.arange(len(counts)), counts), noisy["classes"])
        spec = dataclasses.replace(data.spec, weight=copies, entities=noisy["count"], noisy=noisy)
        return dataclasses.replace(data, spec=spec, notes=lost_labels(noisy["labelled"]))

    def real(self, stand_in: Sequences) -> Sequences:
        return dataclasses.replace(self.for_judges(stand_in.spec), spec=stand_in.spec, test=None)

    def for_judges(self, spec: DatasetSpec) -> Sequences:
        assert spec.noisy is not None
        classes = spec.noisy["classes"]
        labels, images = positions_in(classes, self._names), self._in(spec.noisy["coefficients"][2])
        if (labels < 0).all():
            raise DataError("No image has any of the labels in privacy.public.")
        data = self._sequences(images[torch.from_numpy(labels >= 0)], labels[labels >= 0], classes)
        if (test := self._data.test) is not None:
            labels = positions_in(classes, _names_of(test))
            spans = test.spans._replace(label=labels).select(labels >= 0)
            test = Sequences.of(test.values, spans, data.spec)
        return dataclasses.replace(data, test=test)

    def _in(self, channels: int) -> Tensor:
        if channels == self._images.shape[3]:
            return self._images
        return self._images.float().mean(3, True).round().byte()

    def _sequences(self, images: Tensor, labels: np.ndarray, classes: list[str]) -> Sequences:
        how, source = dataclasses.replace(self._config.data, holdout=0), self._data.spec.source
        width = how.pixels_per_step if how.name in IMAGE_SETS else images[0, 0].numel()
        classes = [name for name in classes if name]
        return as_sequences(how, source, "", images.squeeze(3), labels, classes, width)


def _names_of(data: Sequences) -> np.ndarray:
    classes = data.spec.classes
    return np.array([*map(as_level, classes)] or [""])[data.spans.label * bool(classes)]


def _with_greys(images: Tensor, shares: list[float]) -> Tensor:
    """With these shares of its bytes in each of 16 bins, in their old order. That takes a
    Gaussian's haze off a plain background."""
    counts = images.flatten().bincount(minlength=256).double().numpy()
    ranks, ends = (counts.cumsum() - counts / 2) / counts.sum(), np.r_[0, np.cumsum(shares)]
    table = np.interp(ranks, ends / ends[-1], np.r_[0, 0, np.arange(2, 16) * 16, 255])
    return torch.from_numpy(table.round().astype(np.uint8)[images.numpy()])
