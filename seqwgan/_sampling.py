"""Draws sequences from a trained run."""

import dataclasses
import numbers
import os
import secrets
import sys
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from seqwgan import _checkpoint
from seqwgan._errors import UserError
from seqwgan._networks import build_generator
from seqwgan._randomness import Purpose, seeded_weights, stream
from seqwgan.data._sequences import Description
from seqwgan.models._generator import Generator

_STEPS_AT_ONCE = 1 << 15  # over all sequences; bounds the memory of one forward pass


@dataclass(frozen=True)
class Samples:
    """Generated sequences, as numpy arrays."""

    x: NDArray[np.float32]  # (N, T, F), in the data's own units
    labels: NDArray[np.int64] | None  # (N,); None if the run was trained without labels
    lengths: NDArray[np.int64]  # (N,)


class Sampler:
    """A trained generator, on the CPU. `load` makes one."""

    def __init__(self, generator: Generator, data: Description) -> None:
        self._generator, self._data = generator, data

    @property
    def classes(self) -> list[int]:
        """The labels that can be asked for."""
        return list(self._data.classes)

    def sample(
        self,
        n: int,
        label: int | str | None = None,
        *,
        length: int | None = None,
        seed: int | None = None,
    ) -> Samples:
        """Generate `n` sequences.

        Args:
            n: How many.
            label: The class of all of them. By default, classes follow the training data's shares.
            length: Their number of steps; by default the training data's.
            seed: The same seed gives the same samples. By default every call gives new ones.
        """
        data, n = self._data, _whole("n", n, least=1)
        steps = data.steps if length is None else _whole("length", length, least=1)
        seed = secrets.randbits(64) if seed is None else _whole("seed", seed, least=0)
        position = None if label is None else self._position_of(label)
        if steps > data.steps:
            warnings.warn(
                f"The generator was trained on {data.steps} steps, so the rest of these {steps} "
                "may not resemble the data.",
                stacklevel=2,
            )
        if n * steps * data.features > sys.maxsize // 8:
            raise MemoryError(f"{n:,} sequences of {steps:,} steps cannot be held")
        x = np.empty((n, steps, data.features), np.float32)
        rng = stream(seed, Purpose.SAMPLES)
        noise = self._generator.draw_noise(n, rng)
        labels = data.draw_labels(n, rng) if position is None else torch.full((n,), position)
        self._generate(x, noise, labels)
        named = None if labels is None else np.asarray(data.classes, np.int64)[labels.numpy()]
        return Samples(x, named, np.full(n, steps, np.int64))

    def _generate(self, x: NDArray[np.float32], noise: Tensor, labels: Tensor | None) -> None:
        n, steps, _ = x.shape
        batch = max(1, _STEPS_AT_ONCE // steps)
        for rows in (slice(start, start + batch) for start in range(0, n, batch)):
            made = self._generator(noise[rows], None if labels is None else labels[rows], steps)
            x[rows] = self._data.to_data_units(made).numpy()

    def _position_of(self, label: object) -> int:
        names = [str(known) for known in self._data.classes]
        name = str(label.item() if isinstance(label, Tensor) else label)
        if not names:
            raise UserError("This run was trained without labels, so none can be asked for.")
        if name not in names:
            raise UserError(f"There is no label {name}. The labels are {', '.join(names)}.")
        return names.index(name)


def load(run: str | os.PathLike[str]) -> Sampler:
    """Open a run's folder (its best checkpoint, else its last) or a checkpoint file.

    The training data is not needed. Raises ValueError if `run` is missing or damaged.
    """
    path = _checkpoint.find(Path(run).expanduser(), _checkpoint.BEST, _checkpoint.LAST)
    checkpoint = _checkpoint.read(path)
    model = dataclasses.replace(checkpoint.config.model, backend="auto")  # this may be another host
    with seeded_weights(0):  # leaves the caller's random state alone
        generator = build_generator(model, checkpoint.data)
    generator.load_state_dict(checkpoint.state["average"])
    return Sampler(generator.requires_grad_(False), checkpoint.data)


def _whole(name: str, value: object, *, least: int) -> int:
    if not isinstance(value, numbers.Integral) or int(value) < least:
        raise UserError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)
