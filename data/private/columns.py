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
from seqwgan.data.private.numbers import DECIMALS, SECONDS, draw_numbers, measure_number, on_grid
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
        levels, weights = measure_levels(
            cells, entity, declared, allowance, is_label=reading == LABEL, other=other
        )
        named = [level for level in levels if level]
        is_named = np.array(levels, object) != ""
        blank = 0.0 if tokens else float(weights[~is_named].sum())
        field = _masses(np.arange(len(named)), np.r_[weights[is_named], blank], 1.0)
        return field | {
            "reading": reading,
            "levels": named,
            "other": other,
            "is_declared": bool(declared),
        }
    if reading == TRUTH or (declared and len(declared) != 2):
        masses = np.unique(np.array(declared or [0, 1], float))
        nearest = np.where(
            np.isnan(cells), len(masses), ((masses[1:] + masses[:-1]) / 2).searchsorted(cells)
        )
        noise, weights = allowance.noise, allowance.histogram(nearest, entity, len(masses) + 1)
        known = denoised(weights[:-1])
        weights = np.r_[known.clip(known.mean() / 50), weights[-1] * (weights[-1] > 4 * noise)]
        return _masses(
            masses, weights, 10.0 ** -(decimals_of(masses) or 0) * (decimals_of(masses) is not None)
        ) | {"reading": reading}
    steps = SECONDS if reading in DATES else DECIMALS
    return measure_number(cells, entity, _range(declared, reading), steps, allowance) | {
        "reading": reading
    }


def _masses(values: NDArray[Any], weights: Floats, step: float) -> Field:
    points = values.astype(float).tolist()
    return {"step": step, "lows": points, "highs": points, "weights": weights.tolist()}


def _range(declared: list[Any] | None, reading: str) -> list[float] | None:
    if declared is None:
        return None
    try:
        low, high = (
            pd.Timestamp(str(x)).timestamp() if reading in DATES else float(x) for x in declared
        )
    except ValueError:
        low = high = np.nan
    if not -1e18 < low < high < 1e18:
        what = "dates" if reading in DATES else "numbers"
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
    return float(
        field["weights"][field["levels"].index(field["other"])] / sum(field["weights"][:-1])
    )


def as_values(cells: NDArray[Any], field: Field) -> Floats:
    """A rare level becomes `other`, or else the commonest one. A rare label becomes NaN."""
    if "levels" not in field:
        return on_grid(cells, field["step"])
    levels, codes = field["levels"], positions_in(field["levels"], cells).astype(float)
    pooled = (
        levels.index(field["other"])
        if field["other"] in levels
        else np.argmax(field["weights"][:-1] or [0])
    )
    return np.where(
        codes >= 0, codes, np.where((cells == "") | (field["reading"] == LABEL), np.nan, pooled)
    )


def as_cells(values: Floats, field: Field) -> pd.Series:
    reading, cells = field["reading"], pd.Series(values)
    if reading == TEXT:
        return pd.Series(
            np.array([*field["levels"], None], object)[np.nan_to_num(values, nan=-1).astype(int)],
            dtype=object,
        )
    if reading in DATES:
        return as_times(values, field)[1]
    if reading == TRUTH:
        return (cells > 0.5).astype("boolean").mask(cells.isna())
    return (
        cells.astype("Int64" if field["weights"][-1] or cells.hasnans else "int64")
        if field["step"] == 1
        else cells
    )


def measure_time(
    cells: Cells, rows: Rows, voters: Indices, declared: list[Any] | None, allowance: Allowance
) -> Field:
    """Its `start` and its `gap` are marginals. No row comes after the `last` time.

    Dates that are months apart count in months.
    """
    reading = cells.vote(voters, allowance.part(0.06), is_time=True)
    field, ends = {"reading": reading, "in_months": False}, _range(declared, reading)
    if reading in DATES:
        seconds, part = (
            np.nan_to_num(cells.read(reading)).astype("datetime64[s]"),
            allowance.part(0.02),
        )
        is_first = seconds.astype("datetime64[M]") == seconds
        others, firsts = part.histogram(np.where(voters < 0, -1, is_first), voters.clip(0), 2)
        field["in_months"] = bool(firsts > 10 * abs(others))
    steps = DECIMALS if reading not in DATES else [1.0] if field["in_months"] else SECONDS
    ends = ends and _counted(np.array(ends), field).tolist()
    times, for_changes = in_time_order(cells, field, rows)[1], allowance.part(0.1)
    start = measure_number(
        times[rows.starts], rows.entity[rows.starts], ends, steps, allowance.part(0.35)
    )
    lasts = np.r_[rows.starts[1:], len(times)] - 1
    last = measure_number(times[lasts], rows.entity[lasts], ends, steps, allowance.part(0.3))
    gaps, is_later = times - np.roll(times, 1), (rows.step > 0) & (voters >= 0)
    gap = measure_number(gaps[is_later], rows.entity[is_later], None, steps, allowance)
    gap |= {key: np.clip(gap[key], 0, None).tolist() for key in ("lows", "highs")}
    has_two = is_later & (rows.step > 1)
    changes = measure_changes(
        gaps[has_two], np.roll(gaps, 1)[has_two], rows.entity[has_two], for_changes
    )
    start["weights"][-1] = gap["weights"][-1] = 0.0
    field["last"] = float(draw_numbers(last, 1000)[-1])
    step = min(start["step"], gap["step"])
    return field | {
        "step": step,
        "start": start | STATIC,
        "gap": gap | changes | {"direction": 0, "counts": False},
    }


def within_the_period(
    starts: Floats, gaps: Floats, time: Field, rows: Rows
) -> tuple[Floats, Floats]:
    """For drawn series that would end too late: they swap starts, or else their gaps shrink."""
    rng, gaps = np.random.default_rng(0), gaps * (rows.step > 0)
    starts, spans = starts[rows.starts], np.bincount(rows.span, gaps)

    def excess(series: Indices, start_of: Indices) -> Floats:
        return (starts[start_of] + spans[series] > time["last"]).astype(float)

    for _ in range(_SWAPS):
        a, b = rng.permutation(len(starts) // 2 * 2).reshape(2, -1)
        gains = excess(a, b) + excess(b, a) < excess(a, a) + excess(b, b)
        starts[a[gains]], starts[b[gains]] = starts[b[gains]], starts[a[gains]]
    room = (time["last"] - starts).clip(min=0) * rng.uniform(0.7, 1, len(starts))
    factors = np.where(starts + spans > time["last"], room / np.where(spans > 0, spans, 1), 1).clip(
        max=1
    )
    least = min(time["gap"]["lows"])
    shrunk = on_grid(least + (gaps - least) * factors[rows.span], time["gap"]["step"])
    return starts[rows.span], shrunk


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
        numbers = pd.Series(values.clip(-1e18, 1e18)).astype(
            "int64" if field["step"] == 1 else float
        )
        return numbers, numbers
    if field.get("in_months"):
        values = (
            values.clip(-3000, 3000).astype("datetime64[M]").astype("datetime64[s]").astype(float)
        )
    dates = pd.Series(
        (values.clip(-_MAX_SECONDS, _MAX_SECONDS) * 1e6).round().astype("datetime64[us]")
    )
    if reading == COMPACT:
        return dates, dates.dt.strftime(reading).astype("int64")
    return dates, dates.dt.strftime(reading).astype(object) if reading != ISO else dates
