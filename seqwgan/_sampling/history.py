"""Reads the real rows that samples go on from, for `history=` and `--history`."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from seqwgan._config.schema import DataConfig
from seqwgan._errors import UserError
from seqwgan.data.inputs import InMemory
from seqwgan.data.loading import read_like
from seqwgan.data.rules import Events
from seqwgan.data.spans import Floats
from seqwgan.data.spec import DatasetSpec
from seqwgan.models.synthesizer import History, Synthesizer

MAX_READ_STEPS = 256  # of a history's last rows


class Past(NamedTuple):
    history: History
    label: str | None


def read_history(given: Any, config: DataConfig, synthesizer: Synthesizer) -> Past:
    """From a DataFrame, a file, or a (T, F) array that is laid out like one of `Samples.x`.

    Rows before a gap in time, or before a change of label, are left out.
    """
    if not synthesizer.is_stepwise:
        raise UserError(
            "This run's generator makes whole sequences, and cannot go on from a history. Train "
            "one with model.generator.kind=autoregressive, the default for data=file."
        )
    spec = synthesizer.spec
    if isinstance(given, (str, os.PathLike)):
        series = read_like(spec, config, Path(given), is_history=True)
    else:
        data = given if hasattr(given, "columns") else _one_sequence(given, len(spec.value_columns))
        series = read_like(spec, config, InMemory(data), is_history=True)
    if (count := len(np.unique(series.spans.owner))) > 1:
        raise UserError(f"The history holds {count:,} series, but must hold only one.")

    start = series.spans.start[-1]
    rows = torch.tensor(
        series.values[start:][-min(max(synthesizer.read_steps, 2), MAX_READ_STEPS) :]
    )
    for position, column in enumerate(spec.columns):
        if column.withheld:
            rows[~rows[:, position].isnan(), position] = column.stand_in
        if position >= len(spec.value_columns) and not column.blanks:  # a history may lack times
            rows[:, position].nan_to_num_(column.mean)
        elif not column.blanks:
            rows[:, position] = _without_blanks(rows[:, position])
    last, first = (None, None) if series.ticks is None else series.ticks[[-1, start]].tolist()
    synthesizer.check_history(
        history := History(rows, len(series.values) - int(start), last, first)
    )
    _check_not_ended(spec, rows[-1])
    label = series.classes[series.spans.label[-1]] if series.classes and spec.classes else None
    return Past(history, label)


def _without_blanks(cells: Tensor) -> Tensor:
    """Each takes the value before it, or at the start the first one."""
    is_given = ~cells.isnan()
    return cells[
        (torch.arange(len(cells)) * is_given).cummax(0).values.clamp(min=is_given.int().argmax())
    ]


def _check_not_ended(spec: DatasetSpec, row: Tensor) -> None:
    if rule := (events := Events(spec.schema)).ended_by(row.tolist()):
        raise UserError(
            f"The history has ended: in the data, {events.text(rule)}. Leave out its last row."
        )


def _one_sequence(given: Any, width: int) -> Floats:
    try:
        values = np.asarray(given.detach().cpu() if torch.is_tensor(given) else given, np.float64)
    except (TypeError, ValueError):
        raise UserError("history must be a DataFrame, a file, or an array of numbers.") from None
    values = values[:, None] if values.ndim == 1 and width == 1 else values
    if values.ndim != 2 or values.shape[1] != width or not len(values):
        raise UserError(
            f"history must have the shape (steps, {width}), with at least one step, not "
            f"{values.shape}. Give the rows of one sequence."
        )
    return values[None]
