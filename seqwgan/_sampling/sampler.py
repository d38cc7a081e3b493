"""Draws sequences from a trained run."""

import copy
import dataclasses
import math
import numbers
import secrets
import sys
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from seqwgan._config.factories import NetworkFactory
from seqwgan._config.networks import build_generator, build_noise
from seqwgan._config.schema import DataConfig
from seqwgan._config.seeding import Purpose, seeded_globally, stream
from seqwgan._errors import UserError
from seqwgan._padding import live_rows
from seqwgan._runs.checkpoint import LAST, Checkpoint, read_best, restore
from seqwgan._sampling.draw import STEPS_AT_ONCE, Draw
from seqwgan._sampling.history import read_history
from seqwgan._sampling.model import Model
from seqwgan._sampling.redaction import with_blurred_extremes
from seqwgan._sampling.samples import Samples
from seqwgan._sampling.where import choose, wanted_values
from seqwgan.data._calibration import quantiles
from seqwgan.data._sequences import Batch, DatasetSpec, typed_classes
from seqwgan.data._tables.schema import Sampled
from seqwgan.models._noise import Noise

_MEASURED_STEPS, _OWN_SEED = 1 << 19, 1 << 64  # a seed that nobody draws


class Sampler:
    """A trained generator, on the CPU. `fit` and `load` make one."""

    run_dir: Path | None = None  # the run's folder; None for a checkpoint that has left it
    _opened_from: Path
    _factory: NetworkFactory | None
    _reading: DataConfig | None = None  # how the run read its data, and so how it reads a history

    def __init__(
        self,
        generator: nn.Module,
        noise: Noise,
        data: DatasetSpec,
        examples: Batch | None,
        quantiles: Tensor | None = None,
    ) -> None:
        self._model, self._data, self._examples = Model(generator, noise, data), data, examples
        if quantiles is not None:
            self._model.quantiles = self._own_quantiles(), quantiles

    @property
    def classes(self) -> list[int] | list[str]:
        """The labels that can be asked for."""
        return typed_classes(self._data.classes)

    @property
    def columns(self) -> list[str]:
        """The names of the features."""
        return list(self._data.value_columns)

    @property
    def levels(self) -> dict[str, list[str]]:
        """The categories of each column that has them. `Samples.x` holds positions in these."""
        return copy.deepcopy(self._data.levels)

    def sample(
        self,
        n: int,
        label: object = None,
        *,
        length: int | None = None,
        seed: int | None = None,
        where: Mapping[Any, object] | None = None,
        history: Any = None,
    ) -> Samples:
        """Generate `n` sequences.

        Args:
            n: How many.
            label: The class of all of them. By default, classes follow the training data's shares.
            length: Their number of steps. By default, lengths follow the data's, class by class.
            seed: The same seed gives the same samples. By default every call gives new ones.
            where: Values of static columns that all of them have, such as {"sex": "f"}.
            history: Real rows that all of them go on from: a DataFrame, a file, or a (T, F) array.
                The samples hold only the `length` new steps.
        """
        draw = self._draw_given(where or {}, history, n, label, length, seed)
        x = np.empty((draw.count, draw.steps, len(self.columns)), draw.dtype)
        whole = Sampled.concatenate(draw.parts(), out=x)
        return Samples(x, draw.named_labels(), whole.lengths, _table=(self._data.schema, whole))

    def from_noise(self, noise: Any, labels: Any = None, lengths: Any = None) -> NDArray[Any]:
        """What an exported ONNX graph returns as `x` for the same arguments, to check it by.

        Args:
            noise: Standard normal values, (N, T, noise size).
            labels: If the run has classes, positions in `classes`, (N,).
            lengths: If the run's sequences differ in length, (N,).
        """
        normal, size = torch.as_tensor(noise, dtype=torch.float32), self._model.noise.size
        if normal.dim() != 3 or normal.shape[2] != size:
            raise UserError(f"noise must have the shape (N, T, {size}), not {tuple(normal.shape)}.")
        given = (None if part is None else torch.as_tensor(part) for part in (labels, lengths))
        with torch.no_grad():
            x = self._model.portable()(normal, *given)[..., : len(self.columns)]
        return x.numpy().astype(self._data.transform.dtype)

    def _draw_given(
        self,
        where: Mapping[Any, object],
        history: Any,
        n: int,
        label: object,
        length: int | None,
        seed: int | None,
    ) -> Draw:
        if history is None:
            return self._draw_where(where, n, label, length, seed)
        if where:
            raise UserError("A history has its own static values, so leave out where.")
        past = read_history(history, self._reading, self._data)
        if (label := past.label if label is None else label) is None and self._data.classes:
            raise UserError("This run has labels. Give the history's, as label= or --label.")
        draw = self._draw(n, label, self._data.steps if length is None else length, seed)
        return dataclasses.replace(draw, history=past)

    def _draw_where(
        self,
        where: Mapping[Any, object],
        n: int,
        label: object,
        length: int | None,
        seed: int | None,
    ) -> Draw:
        if not isinstance(where, Mapping):
            raise UserError('where must be a dict, such as {"sex": "f"}.')
        where, data = {str(name): value for name, value in where.items()}, self._data
        for name in (f.name for f in data.schema.fields if f.source == "label" and f.name in where):
            if label is not None:
                raise UserError(f"{name} is the label, and is given twice. Leave one out.")
            label = where.pop(name)
        wanted, draw = wanted_values(data, where), self._draw(n, label, length, seed)
        if not wanted:
            return draw
        position = None if label is None else self._position_of(label)

        def candidates() -> Iterator[Batch]:
            size = max(1, min(STEPS_AT_ONCE // draw.steps, 256 + 4 * draw.count))
            while True:
                labels, lengths = data.draw(size, draw.rng, position)
                if lengths is not None and length is not None:
                    lengths = torch.full((size,), draw.steps)
                yield from dataclasses.replace(
                    draw, count=size, labels=labels, lengths=lengths
                ).batches()

        chosen = choose(data, wanted, draw.count, candidates())
        return dataclasses.replace(
            draw, labels=chosen.labels, lengths=chosen.lengths, chosen=chosen
        )

    def _draw(self, n: int, label: object, length: int | None, seed: int | None) -> Draw:
        data, n = self._data, _whole("n", n, least=1)
        steps = data.steps if length is None else _whole("length", length, least=1)
        seed = secrets.randbits(64) if seed is None else _whole("seed", seed, least=0)
        position = None if label is None else self._position_of(label)
        if steps > data.steps:
            warnings.warn(
                f"The generator was trained on {data.steps} steps, so the rest of these {steps} "
                "may not resemble the data.",
                stacklevel=3,
            )
        if n * steps * data.features > sys.maxsize // 8:
            raise MemoryError(f"{n:,} sequences of {steps:,} steps cannot be held")
        rng = stream(seed, Purpose.SAMPLES)
        labels, lengths = data.draw(n, rng, position)
        if lengths is not None and length is not None:
            lengths = torch.full((n,), steps)
        return Draw(self._model, self._examples, rng, n, steps, labels, lengths)

    def _own_quantiles(self) -> Tensor:
        """From many more sequences than the data has, if that is quick."""
        data = self._data
        affordable = _MEASURED_STEPS // (data.steps * math.ceil(data.features / 16))
        draw = self._draw(min(max(affordable, 256), 16 * data.sequences), None, None, _OWN_SEED)
        return quantiles(
            torch.cat([live_rows(b.x.float(), b.lengths) for b in draw.standardised()])
        )

    def _position_of(self, label: object) -> int:
        """The label as it is spelt, else the only one that differs just in case or by a .0."""
        names = self._data.classes
        name = str(label.item() if isinstance(label, Tensor) else label).strip()
        if not names:
            raise UserError("This run was trained without labels, so none can be asked for.")
        alike = [k for k in names if k.casefold() in (name.casefold(), name.removesuffix(".0"))]
        if name not in names and len(alike) != 1:
            known = ", ".join(k if k.isalnum() else repr(k) for k in names[:100])
            more = f" and {len(names) - 100} more" if len(names) > 100 else ""
            raise UserError(f"There is no label {name}. The labels are {known}{more}.")
        return names.index(name if name in names else alike[0])


def open_run(run: Path, factory: NetworkFactory | None = None) -> Sampler:
    path, checkpoint = read_best(run)
    sampler = sampler_of(checkpoint, factory)
    sampler._opened_from, sampler._factory = run.absolute(), factory
    if path.parent.name == LAST.parent.name:
        sampler.run_dir = path.absolute().parents[1]
    return sampler


def sampler_of(checkpoint: Checkpoint, factory: NetworkFactory | None = None) -> Sampler:
    """`factory` makes the generator, if it is the user's."""
    config, spec = checkpoint.config, checkpoint.data
    if spec.structure is not None and not checkpoint.is_export:  # older runs sample as they did
        spec = with_blurred_extremes(spec)
    if (name := config.model.generator._target_) and factory is None:
        raise UserError(
            f"This run has a generator of your own, {name}. Name it again: --generator "
            "module.Name in a command, or generator= in Python."
        )
    if factory is not None and not name:
        raise UserError("This run has the built-in generator, so it takes none of your own.")
    model = dataclasses.replace(config.model, backend="auto")  # this may be another machine
    with seeded_globally(0, Purpose.WEIGHTS):
        generator = build_generator(dataclasses.replace(config, model=model), spec, factory)
    if factory is not None:
        generator = copy.deepcopy(generator)  # the factory may have handed out the user's module
    restore(generator, checkpoint.state["average"], "generator")
    generator = generator.cpu().eval()
    noise = build_noise(config, spec)
    sampler = Sampler(generator, noise, spec, checkpoint.examples, checkpoint.quantiles)
    sampler._reading = config.data
    return sampler


def _whole(name: str, value: object, *, least: int) -> int:
    if not isinstance(value, numbers.Integral) or int(value) < least:
        raise UserError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)
