"""Chooses sequences by their static values, for `where=` and `--where`.

Candidates are generated as usual and the matching ones are kept, so everything else about them,
their lengths included, agrees with those values. This works with any generator.
"""

import math
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from seqwgan._errors import UserError
from seqwgan.data.schema import Column, Projection
from seqwgan.data.sequences import Batch, DatasetSpec

MAX_CANDIDATES = 200  # for each sequence that is asked for
TOLERANCE = 0.1  # a number this many standard deviations away counts as a match
_MISMATCH = 1e3  # the distance of another category
_TRUTHS = {"true": 1.0, "false": 0.0}


def wanted_values(spec: DatasetSpec, where: Mapping[object, object]) -> dict[int, float]:
    """For each position in the matrix, the value that it must have."""
    columns, rules = spec.columns, spec.schema.rules
    originals = {rule.columns[1]: rule.columns[0] for rule in rules if rule.kind == "identical"}
    static = {c.name: f for f, c in enumerate(columns[: len(spec.value_columns)]) if c.static}
    wanted = {}
    for name, value in where.items():
        if (position := _find(str(name), list(static))) is None:
            known = f"Those are {', '.join(static)}." if static else "This run has none."
            raise UserError(
                f"{name} is not a static column of numbers or categories, one that never changes "
                f"within a sequence, so it cannot be chosen. {known}"
            )
        position = list(static.values())[position]
        wanted[originals.get(position, position)] = _as_number(spec, position, value)
    return wanted


def _find(name: str, names: list[str]) -> int | None:
    """As it is spelt, else in any letter case, with a .0, or without zeros in front."""
    if name in names:
        return names.index(name)
    spellings = (name.strip().casefold(), name.removesuffix(".0"))
    unpadded = ({known.casefold(), known.lstrip("0") or known} for known in names)
    return next((k for k, known in enumerate(unpadded) if known & set(spellings)), None)


def _as_number(spec: DatasetSpec, position: int, value: object) -> float:
    column = spec.columns[position]
    text = _as_text(column, value)
    if not text and column.blanks:
        return math.nan
    if column.is_category:
        if (code := _find(text, column.levels)) is None:
            known = ", ".join(map(repr, column.levels))
            raise UserError(f"{column.name} has no category {text!r}. It has {known}.")
        return code
    try:
        number = _TRUTHS[text.lower()] if text.lower() in _TRUTHS else float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise UserError(f"{column.name} must be a number, not {text!r}.")
    return _checked(column, number)


def _as_text(column: Column, value: Any) -> str:
    """It is empty for a blank."""
    import pandas as pd  # noqa: PLC0415 (it is slow to import)

    if pd.api.types.is_list_like(value):
        if len(values := list(value)) != 1:
            raise UserError(f"{column.name} needs one value, and was given {len(values):,}.")
        value = values[0]
    return "" if pd.isna(value) else str(value)


def _checked(column: Column, number: float) -> float:
    alone = Projection([column], [])
    nearest = float(alone(torch.tensor([[[number]]], dtype=torch.float64)))
    if not math.isclose(nearest, number, rel_tol=1e-12):
        raise UserError(
            f"{column.name} cannot be {number:.12g}, given its precision and bounds in the data. "
            f"The nearest value is {nearest:.12g}."
        )
    return nearest


def choose(
    spec: DatasetSpec, wanted: dict[int, float], count: int, candidates: Iterator[Batch]
) -> Batch:
    """The first `count` candidates that match, or else the closest, with the values set exactly."""
    projection, positions = Projection(spec.columns, spec.schema.rules), list(wanted)
    values = torch.tensor(list(wanted.values()), dtype=torch.float64)
    kept, distances, tried = list[Batch](), list[Tensor](), 0
    matches = 0
    for batch in candidates:
        distance = _distance(spec, wanted, batch.x[:, 0])
        x = batch.x.clone()
        x[..., positions] = values
        x = projection(x, batch.lengths)
        survives = torch.isclose(x[:, 0, positions], values, 0, 0, equal_nan=True).all(1)
        kept.append(batch._replace(x=x))
        distances.append(distance.where(survives, math.inf))
        matches, tried = matches + int((distances[-1] == 0).sum()), tried + len(x)
        is_done = matches >= count or tried >= MAX_CANDIDATES * count
        if is_done or sum(map(len, distances)) > 2 * count:
            best = torch.cat(distances).argsort(stable=True)[:count].sort().values
            kept = [Batch.concatenate(kept).select(best.tolist())]
            distances = [torch.cat(distances)[best]]
        if is_done:
            break
    if distances[0].isinf().any():
        raise UserError("Those values break a rule of the data, which seqwgan inspect lists.")
    if matches < count:
        warnings.warn(
            f"Only {matches:,} of {tried:,} generated sequences came close to those values. They "
            "were set in the closest others, whose remaining columns may not agree with them.",
            stacklevel=4,
        )
    return kept[0]


def _distance(spec: DatasetSpec, wanted: dict[int, float], first_rows: Tensor) -> Tensor:
    """(B,), and 0 for a match."""
    total = torch.zeros(len(first_rows), dtype=torch.float64)
    for position, value in wanted.items():
        column, cells = spec.columns[position], first_rows[:, position]
        if np.isnan(value):
            total += _MISMATCH * ~cells.isnan()
        elif column.is_category or column.discrete:
            total += _MISMATCH * (cells != value)
        else:
            away = (cells - value).abs() / (column.deviation or 1.0)
            total += (away - TOLERANCE).clamp(min=0).nan_to_num(_MISMATCH)
    return total
