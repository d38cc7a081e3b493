"""One column of a private table: its noisy statistics, its cells as numbers, and the way back."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from seqwgan._errors import UserError
from seqwgan._privacy.allowance import Allowance
from seqwgan.data.private.cells import COMPACT, DATES, ISO, TEXT, TRUTH, Cells
from seqwgan.data.private.copula import STATIC, measure_changes
from seqwgan.data.private.levels import denoised, measure_levels, positions_in
from seqwgan.data.private.numbers import (
    DECIMALS,
    SECONDS,
    clipped,
    draw_numbers,
    marginal_of,
    measure_number,
    on_grid,
)
from seqwgan.data.schema.column import OTHER, UNKNOWN, decimals_of
from seqwgan.data.spans import Floats, Indices, Rows

Field = dict[str, Any]  # a marginal, with its `reading`, and with `levels` if that is of text
LABEL = "label"  # a reading
_MAX_OTHER = 0.7  # of a column's weight. With more, it is free text or an identifier.
_MAX_SECONDS, _SWAPS = 8.5e9, 30


def measure_field(
    cells: NDArray[Any],
    entity: Indices,
    reading: str,
    declared: list[Any] | None,
    allowance: Allowance,
    tokens: str | None = None,
) -> Field:
    """Two numbers or dates that are `declared` are a range, and any other list holds levels."""
    if reading in (TEXT, LABEL):
        other = OTHER if tokens is None else UNKNOWN if tokens == "words" else ""
        pool = None if reading == LABEL else other
        levels, weights = measure_levels(cells, entity, declared, allowance, pool)
        named = [level for level in levels if level]
        is_named = np.array(levels, object) != ""
        blank = 0.0 if tokens else float(weights[~is_named].sum())
        codes = np.arange(len(named), dtype=float)
        field = marginal_of(codes, codes, np.r_[weights[is_named], blank], 1.0)
        field |= {"levels": named, "other": other, "is_declared": bool(declared)}
    elif reading == TRUTH or (declared and len(declared) != 2):
        masses = np.unique(np.array(declared or [0, 1], float))
        bins = ((masses[1:] + masses[:-1]) / 2).searchsorted(cells)
        bins[np.isnan(cells)] = len(masses)
        noise, weights = allowance.noise, allowance.histogram(bins, entity, len(masses) + 1)
        known, decimals = denoised(weights[:-1]), decimals_of(masses)
        weights = np.r_[known.clip(known.mean() / 50), weights[-1] * (weights[-1] > 4 * noise)]
        field = marginal_of(masses, masses, weights, 0.0 if decimals is None else 10.0**-decimals)
    else:
        steps = SECONDS if reading in DATES else DECIMALS
        field = measure_number(cells, entity, _range(declared, reading), steps, allowance)
    return field | {"reading": reading}


def _range(declared: list[Any] | None, reading: str) -> list[float] | None:
    if declared is None:
        return None
    is_date = reading in DATES
    try:
        low, high = (pd.Timestamp(str(x)).timestamp() if is_date else float(x) for x in declared)
    except ValueError:
        low = high = np.nan
    if not -1e18 < low < high < 1e18:
        what = "dates" if is_date else "numbers"
        raise UserError(
            f"privacy.public has {declared} for a column of {what}. Give [least,greatest]."
        )
    return [low, high]


def is_empty(field: Field) -> bool:
    *weights, blank = field["weights"]
    is_hidden = sum(weights) <= blank / 100 or share_of_other(field) > _MAX_OTHER
    return is_hidden and not field.get("is_declared")


def share_of_other(field: Field) -> float:
    if field.get("other") not in field.get("levels", ()):
        return 0.0
    return field["weights"][field["levels"].index(field["other"])] / sum(field["weights"][:-1])


def as_values(cells: NDArray[Any], field: Field) -> Floats:
    """A rare level becomes `other`, or else the commonest one. A rare label becomes NaN."""
    if "levels" not in field:
        return on_grid(cells, field["step"])
    levels, other, codes = field["levels"], field["other"], positions_in(field["levels"], cells)
    pooled = levels.index(other) if other in levels else np.argmax(field["weights"][:-1] or [0])
    is_blank = (cells == "") | (field["reading"] == LABEL)
    return np.where(codes >= 0, codes, np.where(is_blank, np.nan, pooled))


def as_cells(values: Floats, field: Field) -> pd.Series:
    reading, cells = field["reading"], pd.Series(values)
    if reading == TEXT:
        levels = np.array([*field["levels"], None], object)
        return pd.Series(levels[np.nan_to_num(values, nan=-1).astype(int)], dtype=object)
    if reading in DATES:
        return as_times(values, field)[1]
    if reading == TRUTH:
        return (cells > 0.5).astype("boolean").mask(cells.isna())
    if field["step"] == 1:
        return cells.astype("Int64" if field["weights"][-1] or cells.hasnans else "int64")
    return cells


def measure_time(
    cells: Cells, rows: Rows, voters: Indices, declared: list[Any] | None, allowance: Allowance
) -> Field:
    """Its `start` and its `gap` are marginals. No row comes after the `last` time.

    Dates that are months apart count in months.
    """
    reading = cells.vote(voters, allowance.part(0.06), is_time=True)
    field, ends = {"reading": reading, "in_months": False}, _range(declared, reading)
    if reading in DATES:
        seconds = np.nan_to_num(cells.read(reading)).astype("datetime64[s]")
        is_first = np.where(voters < 0, -1, seconds.astype("datetime64[M]") == seconds)
        others, firsts = allowance.part(0.02).histogram(is_first, voters.clip(0), 2)
        field["in_months"] = bool(firsts > 10 * abs(others))
    steps = DECIMALS if reading not in DATES else [1.0] if field["in_months"] else SECONDS
    ends = ends and _counted(np.array(ends), field).tolist()
    times, for_changes = in_time_order(cells, field, rows)[1], allowance.part(0.1)
    start, last = (
        measure_number(times[at], rows.entity[at], ends, steps, allowance.part(share))
        for at, share in ((rows.starts, 0.35), (np.r_[rows.starts[1:], len(times)] - 1, 0.3))
    )
    gaps, is_later = times - np.roll(times, 1), (rows.step > 0) & (voters >= 0)
    gap = measure_number(gaps[is_later], rows.entity[is_later], None, steps, allowance)
    start["weights"][-1] = gap["weights"][-1] = 0.0
    changes = measure_changes(gaps, is_later & (rows.step > 1), rows, for_changes)
    return field | {
        "last": float(draw_numbers(last, 1000)[-1]),
        "step": min(start["step"], gap["step"]),
        "start": start | STATIC,
        "gap": clipped(gap, 0, np.inf) | changes | {"direction": 0, "counts": False},
    }


def within_the_period(x: Floats, time: Field, rows: Rows) -> Floats:
    """For drawn starts and gaps, (R, 2). Series that would end too late swap their starts, or else
    their gaps shrink."""
    rng, gaps = np.random.default_rng(0), x[:, 1] * (rows.step > 0)
    starts, spans = x[rows.starts, 0], np.bincount(rows.span, gaps)

    def excess(series: Indices, start_of: Indices) -> Floats:
        return (starts[start_of] + spans[series] > time["last"]).astype(float)

    for _ in range(_SWAPS):
        a, b = rng.permutation(len(starts) // 2 * 2).reshape(2, -1)
        gains = excess(a, b) + excess(b, a) < excess(a, a) + excess(b, b)
        starts[a[gains]], starts[b[gains]] = starts[b[gains]], starts[a[gains]]
    room = (time["last"] - starts).clip(min=0) * rng.uniform(0.7, 1, len(starts))
    factors = np.where(starts + spans > time["last"], room / np.where(spans > 0, spans, 1), 1)
    factors, least = factors.clip(max=1), min(time["gap"]["lows"])
    shrunk = on_grid(least + (gaps - least) * factors[rows.span], time["gap"]["step"])
    return np.c_[starts[rows.span], shrunk]


def in_time_order(cells: Cells, time: Field, rows: Rows) -> tuple[Indices, Floats]:
    """Each series' rows, and their times. A row without one gets its series' last."""
    times = _counted(cells.read(time["reading"]), time)
    order = np.lexsort((times, rows.span))
    return order, np.asarray(pd.Series(times[order]).groupby(rows.span).ffill(), np.float64)


def _counted(values: Floats, time: Field) -> Floats:
    if not time["in_months"]:
        return values
    months = np.nan_to_num(values).astype("datetime64[s]").astype("datetime64[M]").astype(float)
    return np.where(np.isnan(values), np.nan, months)


def as_times(values: Floats, field: Field) -> tuple[pd.Series, pd.Series]:
    """As numbers or dates, and as the table writes them."""
    reading, values = field["reading"], on_grid(values, field["step"])
    if reading not in DATES:
        cells = pd.Series(values.clip(-1e18, 1e18)).astype("int64" if field["step"] == 1 else float)
        return cells, cells
    if field.get("in_months"):
        months = values.clip(-3000, 3000).astype("datetime64[M]")
        values = months.astype("datetime64[s]").astype(float)
    microseconds = (values.clip(-_MAX_SECONDS, _MAX_SECONDS) * 1e6).round()
    dates = pd.Series(microseconds.astype("datetime64[us]"))
    if reading == COMPACT:
        return dates, dates.dt.strftime(reading).astype("int64")
    return dates, dates.dt.strftime(reading).astype(object) if reading != ISO else dates
