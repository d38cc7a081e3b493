"""From a table to its matrix, and from generated sequences back to a table.

Importing this imports pandas.
"""

import ast
import dataclasses
import math
import numbers
import re
import warnings
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from seqwgan._errors import UserError, listed, quoted
from seqwgan.data.read import COUNTS, DAY, Table, as_stored, date_readings, without_summer_time
from seqwgan.data.schema.column import TimeScale
from seqwgan.data.schema.formats.times import date_order_of, years_of
from seqwgan.data.schema.kinds import DECODERS, ENCODERS, category
from seqwgan.data.schema.kinds.sampled_rows import SampledRows
from seqwgan.data.schema.sampled import Sampled
from seqwgan.data.schema.schema import Schema
from seqwgan.data.schema.time.ticks import to_ticks
from seqwgan.data.spans import Floats, Indices, numbered_columns


def to_matrix(schema: Schema, table: Table) -> Floats:
    """(R, F). Dates and times are blank if the table has none, as a .npz of samples does."""
    table = dataclasses.replace(_with_names_of(schema, table), times=_times_like(schema, table))
    values = np.empty((len(schema.columns), len(table.frame)))
    for row, column in zip(values, schema.columns, strict=True):
        is_given = column.name in table.frame and table.frame[column.name].notna().any()
        is_derived = column.is_timing or column.kind == "marker"
        row[:] = ENCODERS[column.kind](column, table) if is_given or is_derived else np.nan
    return values.T


def check_history(schema: Schema, table: Table, fixed: Collection[int]) -> None:
    """Refuses an unknown level of a `fixed` column, since samples would have another."""
    table, source = _with_names_of(schema, table), table.source
    for position, column in enumerate(schema.columns):
        if source.is_array or column.withheld or column.name not in table.frame:
            continue
        name, cells = quoted(column.name), table.frame[column.name]
        if column.since == "first" and _times_like(schema, table) is None:
            times = listed([time.name for time in schema.of_kind("time")][:1])
            fault = f"{name} is relative to the first row's time"
            raise source.error(f"{fault}. Add the column {times}.")
        if column.is_category and (unknown := category.unknown_values(column, cells)):
            fault = f"column {name} has {listed(unknown)}, which the run has not learned"
            if position in fixed:
                raise source.error(
                    f"{fault}. Change it to one of {listed(column.levels)}. If only held-out rows "
                    "have it, train with data.holdout=0."
                )
            pooled = quoted(column.levels[column.pooled])
            warnings.warn(f"The history's {fault}. It is read as {pooled}.", stacklevel=2)


def ticks_of(schema: Schema, table: Table) -> Floats | None:
    """The table's times on the schema's timeline, if both have any."""
    times = _times_like(schema, table)
    return None if times is None or not schema.timeline else to_ticks(times, schema.timeline.scale)


def tick_of(time: Any, schema: Schema) -> float:
    """A time that the user has typed. It may be written as the data's are, and in their zone."""
    assert schema.timeline is not None
    scale, formats = schema.timeline.scale, [column.format for column in schema.of_kind("time")]
    order = next(filter(None, map(date_order_of, formats)), None)
    if scale.kind == "date" and isinstance(time, str) and re.match(r" *\d\d?[-/.]\d\d?[-/.]", time):
        cells, orders = pd.Series([time], dtype=object), (order,) if order else ("dmy", "mdy")
        if len(readings := {each.iloc[0] for each in date_readings(cells, orders)}) != 1:
            fault = f"start is {quoted(time)}, which is no clear date"
            raise UserError(f"{fault}. Write it as 2025-01-31.")
        (time,) = readings
    try:
        if scale.kind == "date":
            if formats[:1] and formats[0] in COUNTS and re.fullmatch(r"[\d.]{5,}", str(time)):
                per_day, epoch = COUNTS[str(formats[0])]
                time = pd.Timestamp(round((float(time) - epoch) / per_day * DAY * 1e6), unit="us")
            if isinstance(time, numbers.Real):
                raise ValueError("a number is no date")
            time = _writable(pd.Timestamp(time), schema)
            if time.tz is None or scale.zone is None:
                time = time.tz_localize(None).tz_localize(scale.zone, True, "shift_forward")
        else:
            time = float(time) if scale.kind == "number" else pd.Timedelta(time)
        if not math.isfinite(tick := float(to_ticks(pd.Series([time]), scale)[0])):
            raise ValueError("it is blank")
    except UserError:
        raise
    except (AttributeError, TypeError, ValueError):
        example = {"date": "2025-01-31 08:00", "duration": "08:00:00", "number": "0"}[scale.kind]
        raise UserError(
            f"start must be a {scale.kind}, such as {example}, not {quoted(time)}."
        ) from None
    return tick


def _writable(time: pd.Timestamp, schema: Schema) -> pd.Timestamp:
    for column in schema.of_kind("time"):
        if pd.notna(time) and time.year not in (years := years_of(column)):
            raise UserError(
                f"start is in the year {time.year}, and column {quoted(column.name)} holds only "
                f"{years[0]} to {years[-1]}."
            )
    return time


def to_frame(schema: Schema, sampled: Sampled, first: int = 0, total: int = 0) -> pd.DataFrame:
    """For a part of a larger draw, `first` is its first sequence's place among the `total`."""
    rows = SampledRows(schema, sampled, first, total)
    columns = schema.table_columns(labelled=sampled.labels is not None)
    cells = (as_stored(DECODERS[c.kind](c, rows), c.dtype) for c in columns)
    frame = pd.DataFrame(dict(enumerate(cells)))
    frame.columns = pd.Index([ast.literal_eval(c.literal_name or repr(c.name)) for c in columns])
    return frame


def clock_changes(table: Table) -> Indices:
    """The rows before which a clock without a zone skips an hour, for daylight saving."""
    if table.times is None or table.times.dtype.kind != "M" or table.times.dt.tz is not None:
        return np.zeros(0, np.intp)
    ticks, ids = to_ticks(table.times, TimeScale("date")), table.spans.owner[table.rows.span]
    return np.flatnonzero(np.diff(without_summer_time(ticks, ids) - ticks, prepend=0))


def names_in(schema: Schema, table: Table) -> dict[str, str]:
    """Columns are matched by name, or by position where either side has no names."""
    learned, wanted = table.roles.learned, [column.name for column in schema.value_columns]
    if len(learned) == len(wanted) and numbered_columns(len(wanted)) in (wanted, learned):
        return dict(zip(wanted, learned, strict=True))
    return {name: name for name in wanted if name in table.frame}


def _with_names_of(schema: Schema, table: Table) -> Table:
    learned, wanted = table.roles.learned, [column.name for column in schema.value_columns]
    if any(ours != theirs for ours, theirs in names_in(schema, table).items()):
        names = dict(zip(learned, wanted, strict=True))
        numbers = {names[name]: cells for name, cells in table.numbers.items()}
        frame = table.frame[learned].set_axis(wanted, axis=1)
        return dataclasses.replace(table, frame=frame, numbers=numbers)
    if learned == numbered_columns(len(learned)) and wanted == learned[: len(wanted)] != learned:
        raise table.source.error(f"its columns are {listed(learned)}, not {listed(wanted)}.")
    if absent := [name for name in wanted if name not in table.frame]:
        held = listed(list(table.frame.columns))
        raise table.source.error(f"its columns are {held}, but the run needs {listed(absent)}.")
    return table


def _times_like(schema: Schema, table: Table) -> pd.Series | None:
    """The table's times, if they come from the schema's time columns."""
    own, times = {column.name for column in schema.of_kind("time")}, table.times
    if schema.timeline is None or times is None:
        return None
    if not own & set(table.roles.time) and (own or table.roles.time):
        return None
    kind, wanted = {"M": "date", "m": "duration"}.get(times.dtype.kind), schema.timeline.scale.kind
    if wanted == "number" and kind and len(table.roles.time) == 1:  # such as Unix time
        numbers = pd.to_numeric(table.frame[table.roles.time[0]], errors="coerce")
        times, kind = (times, kind) if numbers.hasnans else (numbers, None)
    if (kind or "number") != wanted:
        raise table.source.error(f"its times must be {wanted}s, as the run's are. Convert them.")
    return times
