"""Reads what a request says of the future: `start=`, and the known columns in `given=`."""

import dataclasses
import os
from typing import Any

import numpy as np
import torch

from seqwgan._config.schema import DataConfig
from seqwgan._errors import UserError, listed, quoted
from seqwgan._sampling.samples import source_of
from seqwgan.data.loading import Series, read_like
from seqwgan.data.spans import Floats
from seqwgan.data.spec import DatasetSpec
from seqwgan.models.synthesizer import History, Scenario, Synthesizer


def read_scenario(
    synthesizer: Synthesizer, config: DataConfig, history: History | None, start: Any, given: Any
) -> Scenario:
    spec, scenario = synthesizer.spec, Scenario(history)
    if given is not None:
        scenario = _with_given(scenario, _read_given(spec, config, given), spec)
    if start is None:
        return scenario
    if scenario.start is not None or (history and history.last_tick is not None):
        raise UserError(
            "The given rows or the history have times of their own, so leave out start."
        )
    if spec.schema.timeline is None:
        raise UserError("This run's data has no times, so its samples cannot have a start.")
    if spec.schema.cycles and not synthesizer.is_stepwise:
        raise UserError(
            "This run's generator cannot see the calendar, so its values would not suit a start. "
            "Train one with model.generator.kind=autoregressive."
        )
    from seqwgan.data.schema.frames import tick_of  # noqa: PLC0415 (pandas is slow to import)

    return scenario._replace(start=tick_of(start, spec.schema))


def _read_given(spec: DatasetSpec, config: DataConfig, given: Any) -> Series:
    if not (known := [column for column in spec.columns if column.known]):
        raise UserError("This run has no known columns to give. Train it with data.known_columns.")
    if withheld := [column.name for column in known if column.withheld]:
        raise UserError(
            f"Protection has withheld {listed(withheld)}, so samples cannot follow what is given. "
            "Train with data.confidential=false."
        )
    if not (isinstance(given, (str, os.PathLike)) or hasattr(given, "columns")):
        raise UserError(
            f"given must be a DataFrame or a file that holds {listed([c.name for c in known])}."
        )
    # A level that the run lacks would be read as the pooled one, and is to show as -1.
    known = [dataclasses.replace(column, pooled=-1) for column in known]
    schema = dataclasses.replace(spec.schema, columns=known, rules=[])
    config = dataclasses.replace(config, interpolate=False, window=None)
    series = read_like(dataclasses.replace(spec, schema=schema), config, source_of(given))
    if len(series.spans.start) > 1:
        raise UserError("given holds several series, but must hold only one.")
    for column, cells in zip(known, series.values.T, strict=True):
        if not (is_finite := np.isfinite(cells)).all():
            raise UserError(
                f"given has a blank in {quoted(column.name)}, in row {is_finite.argmin() + 1}. "
                "Fill it in."
            )
        if column.is_category and (cells < 0).any():
            raise UserError(
                f"given's {quoted(column.name)} must be one of {listed(column.levels)}."
            )
    return series


def _with_given(scenario: Scenario, series: Series, spec: DatasetSpec) -> Scenario:
    values = np.full((len(series.values), spec.features), np.nan)
    values[:, [column.known for column in spec.columns]] = series.values
    scenario, history = scenario._replace(given=torch.from_numpy(values)), scenario.history
    if (ticks := series.ticks) is None or (timeline := spec.schema.timeline) is None:
        return scenario
    last = np.nan if history is None or history.last_tick is None else history.last_tick
    gaps = np.diff(ticks, prepend=last)
    if (scale := timeline.scale).kind == "date" and scale.unit == "second" and not scale.zone:
        from seqwgan.data.read import without_summer_time  # noqa: PLC0415 (it needs pandas)

        times = np.append(ticks[0] - (timeline.step or 0) if np.isnan(last) else last, ticks)
        steady = np.diff(without_summer_time(times, np.zeros(len(times), np.intp)))
        gaps = np.where(np.isnan(gaps), gaps, steady)
    _check_gaps(gaps, timeline.step)
    if timeline.step is None:  # the generator is told them. It draws a first one that is unknown.
        column = [column.kind for column in spec.columns].index("gap")
        values[:, column] = gaps
    return scenario._replace(start=float(ticks[0]), ticks=torch.tensor(ticks))


def _check_gaps(gaps: Floats, step: float | None) -> None:
    is_wrong = gaps < 0 if step is None else np.abs(gaps - step) > 0.05 * step
    if is_wrong[0]:
        raise UserError("given must begin one step after the history ends. Check their times.")
    if is_wrong.any():
        raise UserError(
            f"given has a gap in time before row {is_wrong.argmax() + 1}, or a repeated time. It "
            "needs one row for each of the data's steps."
        )
