"""The real rows that samples go on from, for `history=` and `--history`."""

import dataclasses
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from seqwgan._config.data import InMemory, open_source
from seqwgan._config.schema import DataConfig
from seqwgan._errors import UserError
from seqwgan._field import Field
from seqwgan.data._fields import encode
from seqwgan.data._readers.source import Options, Source
from seqwgan.data._sequences import DataError, DatasetSpec
from seqwgan.data._tables.columns import Floats
from seqwgan.models._autoregressive.generator import AutoregressiveGenerator, Segments

if TYPE_CHECKING:
    from seqwgan.data._readers.table import Table

MAX_READ_STEPS = 256  # of a history's last rows
MAX_DISTANCE = 100  # standard deviations from the data's mean


class History(NamedTuple):
    rows: Tensor  # (T, F): its last rows, in the data's units
    length: int  # of all of it
    label: str | None = None
    last_tick: float | None = None  # the time of its last row, if it has times
    first_tick: float | None = None

    def continued(self, generator: nn.Module, noise: Tensor, labels: Tensor | None) -> Tensor:
        """(B, T, F) in the networks' units: the rows after these."""
        assert isinstance(generator, AutoregressiveGenerator)
        count, steps = noise.shape[:2]
        x = encode(generator.fields, self.rows).expand(count, -1, -1)
        # The steps of a window are all alike, so for windows only the rows that are read count.
        before = self.length - len(self.rows) if generator.conditions.positions else 0
        lengths = torch.full((count,), before + len(self.rows) + steps)
        with torch.no_grad():
            return generator.continued(
                Segments(x, labels, lengths, torch.full((count,), before)), noise
            )


def read_history(given: Any, config: DataConfig | None, spec: DatasetSpec) -> History:
    """From a DataFrame, a file, or a (T, F) array that is laid out like one of `Samples.x`."""
    if spec.fields is None or config is None:
        raise UserError(
            "This run's generator makes whole sequences, and cannot go on from a history. Train "
            "one with model.generator.kind=autoregressive, the default for data=file."
        )
    if isinstance(given, (str, os.PathLike)) or hasattr(given, "columns"):
        values, label, ticks = _from_table(given, config, spec)
    else:
        values, label, ticks = _from_array(given, spec), None, []
    rows = torch.tensor(values[-min(max(spec.steps, 2), MAX_READ_STEPS) :])
    count = len(spec.value_columns)
    for name, field, cells in zip(spec.value_columns, spec.fields, rows.T, strict=False):
        _check(name, field, cells)
    usual = rows.new_tensor(spec.scaling.center[count:])  # for a history without times
    rows[:, count:] = torch.where(rows[:, count:].isnan(), usual, rows[:, count:])
    return History(rows, len(values), label, *ticks)


def _check(name: str, field: Field, cells: Tensor) -> None:
    given = cells[~cells.isnan()]
    if len(given) < len(cells) and not field.has_blanks:
        raise UserError(
            f"The history's {name} has a blank in its last {len(cells)} row(s), and the data had "
            "none. Fill it in."
        )
    if field.levels and not field.level_values:
        if not ((given % 1 == 0) & (given >= 0) & (given < field.levels)).all():
            raise UserError(f"The history's {name} must hold positions in levels[{name!r}].")
    elif given.isinf().any() or (field.encode(given).abs() > MAX_DISTANCE).any():
        raise UserError(f"The history's {name} is far outside the data's range. Check its units.")


def _from_array(given: Any, spec: DatasetSpec) -> Floats:
    try:
        values = np.asarray(given.detach().cpu() if torch.is_tensor(given) else given, np.float64)
    except (TypeError, ValueError):
        raise UserError("history must be a DataFrame, a file, or an array of numbers.") from None
    width = len(spec.value_columns)
    values = values[:, None] if values.ndim == 1 and width == 1 else values
    if values.ndim != 2 or values.shape[1] != width or not len(values):
        raise UserError(
            f"history must have the shape (steps, {width}), with at least one step, not "
            f"{values.shape}. Give the rows of one sequence."
        )
    return np.pad(values, ((0, 0), (0, spec.features - width)), constant_values=np.nan)


def _from_table(
    given: Any, config: DataConfig, spec: DatasetSpec
) -> tuple[Floats, str | None, list[float]]:
    """Rows before a gap in time, or before a change of label, are left out.

    Also returns the label, and the last and the first time.
    """
    from seqwgan.data._frames import encoding, times  # noqa: PLC0415 (pandas is slow to import)

    source, table = _read_table(given, config, spec)
    if (count := len(np.unique(table.spans.owner))) > 1:
        raise source.error(f"it holds {count:,} series, and a history is one. Give one's rows.")
    assert spec.structure is not None
    values = encoding.encode(source, table, spec.schema, spec.structure).values
    label = table.classes[table.spans.label[-1]] if table.classes and spec.classes else None
    start, ticks, timeline = table.spans.start[-1], [], spec.schema.timeline
    if timeline and (found := encoding.times_like(source, table, spec.schema)) is not None:
        ticks = times.to_ticks(found, timeline.scale)[[-1, start]].tolist()
    return values[start:], label, ticks


def _read_table(given: Any, config: DataConfig, spec: DatasetSpec) -> tuple[Source, "Table"]:
    """With the run's settings as far as they fit: a history needs no id, label or time."""
    from seqwgan.data._readers.formats import read_table  # noqa: PLC0415 (pandas is slow)

    memory = InMemory(given) if hasattr(given, "columns") else None
    own = dataclasses.replace(config, path=None if memory else str(Path(given)))
    plain = dataclasses.asdict(Options(window=config.window, missing_values=config.missing_values))
    roles = {key: getattr(config, key) for key in ("id_column", "label_column", "time_column")}
    attempts: list[dict[str, Any]] = [{}, plain | roles, plain | roles | {"id_column": None}]
    attempts += [plain | {"time_column": config.time_column}, plain]
    errors = []
    for changes in attempts:
        source = open_source(dataclasses.replace(own, **changes), memory)
        try:
            return source, read_table(source)
        except DataError as error:
            errors.append(error)
    raise errors[-1]
