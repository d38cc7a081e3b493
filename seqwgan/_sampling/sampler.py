"""Draws sequences from a trained run."""

import copy
import dataclasses
import math
import numbers
import secrets
import sys
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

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
from seqwgan._sampling.history import History, read_history
from seqwgan._sampling.where import choose, wanted_values
from seqwgan.data._calibration import calibrated, quantiles
from seqwgan.data._sequences import Batch, DatasetSpec, typed_classes
from seqwgan.data._series import numbered_columns
from seqwgan.data._tables.blanks import with_blanks
from seqwgan.data._tables.projection import Projection
from seqwgan.data._tables.schema import Sampled, TableSchema
from seqwgan.models._noise import Noise, generate

if TYPE_CHECKING:
    import pandas as pd

# Over all sequences of one pass. It bounds the memory, and what a seed gives depends on it.
_STEPS_AT_ONCE = 1 << 15
# A roll-out holds one step's activations at a time, and its cost is mostly per operation.
_ROLLED_OUT_VALUES, _MAX_ROLLED_OUT = 1 << 22, 2048
_MEASURED_STEPS, _OWN_SEED = 1 << 19, 1 << 64  # a seed that nobody draws


@dataclass(frozen=True)
class Samples:
    """Generated sequences, as numpy arrays."""

    x: NDArray[np.floating[Any]]  # (N, T, F) in the data's own units; zero beyond a length
    labels: NDArray[Any] | None  # (N,) integers or strings; None if the run had no labels
    lengths: NDArray[np.int64]  # (N,)
    _table: tuple[TableSchema, Sampled] | None = field(
        default=None, kw_only=True, repr=False, compare=False
    )

    def to_frame(self) -> "pd.DataFrame":
        """A row for each step, with the input's columns, order and dtypes, and with new ids.

        Where the input had no column for them, as an array has none, `id`, `step` and `label`
        come first.
        """
        from seqwgan.data._frames.decoding import to_frame  # noqa: PLC0415 (pandas is slow)

        if self._table is not None:
            return to_frame(*self._table)
        classes, codes = np.unique([] if self.labels is None else self.labels, return_inverse=True)
        columns = numbered_columns(self.x.shape[2])
        schema = TableSchema.plain(columns, classes.tolist(), str(self.x.dtype))
        return to_frame(schema, Sampled(self.x, self.lengths, codes, None))


@dataclass(frozen=True)
class Draw:
    """Sequences whose labels and lengths are drawn, and whose values are made on demand, once."""

    generator: nn.Module
    noise: Noise
    data: DatasetSpec
    examples: Batch | None
    rng: torch.Generator
    count: int
    steps: int
    labels: Tensor | None
    lengths: Tensor | None
    quantiles: tuple[Tensor, Tensor] | None  # the generator's and the data's, to calibrate by
    chosen: Batch | None = None  # the finished sequences, if `where` has chosen them already
    history: History | None = None

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.count, self.steps, self.data.features

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.data.transform.dtype

    def named_labels(self) -> NDArray[Any] | None:
        names = np.asarray(typed_classes(self.data.classes))
        return None if self.labels is None else names[self.labels.numpy()]

    def batches(self) -> Iterator[Batch]:
        """In the data's units, with its rules kept, and with the columns for the time."""
        if self.chosen is not None:
            yield self.chosen
            return
        scaling, structure, transform = self.data.scaling, self.data.structure, self.data.transform
        projection = structure and Projection(structure)
        for x, labels, lengths in self._generated():
            if self.quantiles is None:
                x = transform.to_data_units(x, lengths)
            else:
                x = calibrated(transform.decode(x.double(), lengths), *self.quantiles, scaling)
                x = scaling.to_data_units(x, lengths)
            if structure and self.data.fields is None:
                x = with_blanks(structure.columns, x, self.rng)
            if projection and self.history:  # rules such as "never falls" go on from the history
                last = self.history.rows[-1:].expand(len(x), -1, -1)
                x = projection(torch.cat((last, x), 1))[:, 1:]
            elif projection:
                x = projection(x, lengths)
            yield Batch(x, labels, lengths)

    def parts(self) -> Iterator[Sampled]:
        """The batches as users get them: arrays of the value columns, and the times apart."""
        data, rng = self.data, np.random.default_rng(self.rng.initial_seed())
        for batch in self.batches():
            x, timeline = batch.x.numpy(), data.schema.timeline
            lengths = (
                np.full(len(x), self.steps) if batch.lengths is None else batch.lengths.numpy()
            )
            labels, ticks = None if batch.labels is None else batch.labels.numpy(), None
            if timeline is not None and data.structure is not None:
                after = self.history.last_tick if self.history else None
                ticks = timeline.ticks(data.structure.columns, x, lengths, rng, after)
            x, rest = np.split(x, [len(data.value_columns)], 2)
            x, began = x.astype(self.dtype, copy=False), self.history and self.history.first_tick
            yield Sampled(x, lengths, labels, ticks, rest if data.schema.dates else None, began)

    def standardised(self) -> Iterator[Batch]:
        for x, labels, lengths in self._generated():
            yield Batch(self.data.transform.decode(x.double(), lengths), labels, lengths)

    def _generated(self) -> Iterator[Batch]:
        """In the networks' units."""
        size = max(1, _STEPS_AT_ONCE // self.steps)
        if self.data.fields is not None:
            size = _ROLLED_OUT_VALUES // (self.steps * self.data.features)
            size = min(max(size, 1), _MAX_ROLLED_OUT)
        for start in range(0, self.count, size):
            given = (self.labels, self.lengths)
            labels, lengths = (
                None if all_ is None else all_[start : start + size] for all_ in given
            )
            noise = self.noise.draw(min(size, self.count - start), self.steps, self.rng)
            # A user's generator may draw from torch's global state, even in eval mode.
            with seeded_globally(self.rng.initial_seed(), Purpose.DROPOUT, start):
                if self.history is None:
                    x = generate(self.generator, noise, labels, lengths)
                else:
                    x = self.history.continued(self.generator, noise, labels)
            yield Batch(x, labels, lengths)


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
        self._generator, self._noise, self._data, self._examples = generator, noise, data, examples
        self._quantiles: tuple[Tensor, Tensor] | None = None
        if quantiles is not None:
            self._quantiles = self._own_quantiles(), quantiles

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
            size = max(1, min(_STEPS_AT_ONCE // draw.steps, 256 + 4 * draw.count))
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
        model = self._generator, self._noise, data, self._examples
        return Draw(*model, rng, n, steps, labels, lengths, self._quantiles)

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
