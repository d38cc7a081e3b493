"""Reads the real rows that samples go on from, for `history=` and `--history`."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from seqwgan._config.schema import DataConfig
from seqwgan._errors import UserError
from seqwgan._sampling.samples import source_of
from seqwgan.data.loading import read_like
from seqwgan.data.rules import Events, kept_by
from seqwgan.data.schema import Schema
from seqwgan.data.spans import Floats
from seqwgan.data.spec import DatasetSpec
from seqwgan.data.summary import time_of
from seqwgan.models.synthesizer import History, Synthesizer

MAX_READ_STEPS = 256  # of a history's last rows
_TICKS_IN_A_CYCLE = {"second": 86_400, "day": 7, "business_day": 5, "month": 12}
_MAX_RECENT, _MAX_CYCLE = 1 << 16, 400  # rows; the second bounds the search without dates


class Past(NamedTuple):
    history: History
    label: str | None
    schema: Schema  # with only the rules that it keeps
    recent: Floats  # its last rows, with blank ones in any gaps
    cycle: int  # the rows in a day or the like; 0 unless the run is on windows of even steps


def read_history(given: Any, config: DataConfig, synthesizer: Synthesizer) -> Past:
    """From a DataFrame, a file, or a (T, F) array that is laid out like one of `Samples.x`.

    The generator reads nothing before a gap in time, or before a change of label.
    """
    if not synthesizer.is_stepwise:
        raise UserError(
            "This run's generator makes whole sequences, and cannot go on from a history. Train "
            "one with model.generator.kind=autoregressive."
        )
    spec = synthesizer.spec
    if spec.schema.tokens and isinstance(given, str) and not Path(given[:255]).is_file():
        raise UserError(f"There is no file {given}. For a prompt, give history=[{given!r}].")
    is_prompt = spec.schema.tokens and isinstance(given, list)  # of one string
    if not (is_prompt or isinstance(given, (str, os.PathLike)) or hasattr(given, "columns")):
        given = _one_sequence(given, len(spec.value_columns))
    series = read_like(spec, config, source_of(given), is_history=True)
    if (count := len(np.unique(series.spans.owner))) > 1:
        raise UserError(f"The history holds {count:,} series, but must hold only one.")

    ticks, timeline, start = series.ticks, spec.schema.timeline, int(series.spans.start[-1])
    step = timeline.step if timeline and ticks is not None else None
    gaps = np.diff([] if ticks is None else ticks)
    if step and len(gaps) and abs(np.median(gaps) / step - 1) > 0.05:
        raise UserError(
            f"The run has a row {time_of(spec.schema)}, and the history does not. Resample it."
        )
    values = series.values[start:][-_MAX_RECENT:]
    last, first = (None, None) if ticks is None else ticks[[-1, start]].tolist()
    whole = History(torch.empty(0), len(series.values) - start, last, first)
    synthesizer.check_history(history := history_of(synthesizer, values, whole))
    _check_not_ended(spec, history.rows[-1])
    label = series.classes[series.spans.label[-1]] if series.classes and spec.classes else None
    filled = _filled(spec, values)
    schema = kept_by(spec.schema, filled, np.isnan(values) & ~np.isnan(filled))
    if step and ticks is not None:
        own = series.spans.label == series.spans.label[-1]
        since = series.spans.start[np.flatnonzero(~own).max(initial=-1) + 1]
        ago = ((ticks[-1] - ticks[since:]) / step).round().astype(np.intp)
        values = np.full((min(ago.max() + 1, _MAX_RECENT), spec.features), np.nan)
        is_recent = (ago >= 0) & (ago < len(values))
        values[-1 - ago[is_recent]] = series.values[since:][is_recent]
    return Past(history, label, schema, values, _cycle_of(spec.schema, values, config.window))


def history_of(synthesizer: Synthesizer, values: Floats, whole: History, lag: int = 0) -> History:
    """What the generator reads of these rows, which end `lag` steps before `whole` does."""
    spec, count = synthesizer.spec, min(max(synthesizer.read_steps, 2), MAX_READ_STEPS)
    rows, last = torch.from_numpy(_filled(spec, values)[-count:]), whole.last_tick
    if lag and last is not None and spec.schema.timeline is not None:
        last -= lag * (spec.schema.timeline.step or 0)
    return History(rows, max(whole.length - lag, len(rows)), last, whole.first_tick)


def _filled(spec: DatasetSpec, values: Floats) -> Floats:
    """A blank in a column that had none takes the value before it, or at the start the first."""
    values = values.copy()
    for position, (column, cells) in enumerate(zip(spec.columns, values.T, strict=True)):
        is_given = ~np.isnan(cells)
        if column.withheld:
            cells[is_given] = column.stand_in
        if position >= len(spec.value_columns) and not column.blanks:  # a history may lack times
            cells[~is_given] = column.mean
        elif not column.blanks:
            before = np.maximum.accumulate(np.arange(len(cells)) * is_given)
            cells[:] = cells[before.clip(is_given.argmax())]
    return values


def _cycle_of(schema: Schema, values: Floats, window: int | None) -> int:
    """A day, a week of days or a year of months. Without dates, what its changes repeat after."""
    timeline = schema.timeline
    if window is None or schema.gap is not None:
        return 0
    if timeline and timeline.step and timeline.scale.kind == "date":
        rows = _TICKS_IN_A_CYCLE[timeline.scale.unit] / timeline.step
        if rows >= 2 and rows % 1 == 0:
            return int(rows)
    changes = np.nan_to_num(np.diff(values[-10 * _MAX_CYCLE :], axis=0))
    changes /= np.maximum(np.linalg.norm(changes, axis=0), 1e-300) * values.shape[1] ** 0.5
    lags = range(1, min(len(changes) // 4, _MAX_CYCLE))
    fits = np.array([1, *((changes[lag:] * changes[:-lag]).sum() for lag in lags)])
    fits[: np.argmax(fits < 0) or len(fits)] = 0  # neighbours are alike in any smooth series
    is_clear = fits.max() > 4 / len(values) ** 0.5
    peaks = (fits >= 0.9 * fits.max()) & (fits >= np.roll(fits, -1))
    return int(peaks.argmax()) if is_clear else window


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
