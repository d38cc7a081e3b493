"""Reads `label=` and `where=`: the classes, and the values that static columns must have."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from seqwgan._errors import UserError, listed
from seqwgan.data.rules import Bounds, Copies
from seqwgan.data.schema import Column, Schema
from seqwgan.data.spec import DatasetSpec

Range = tuple[float, float]  # both ends are equal for one value, and NaN for a blank
Wanted = dict[int, list[Range]]  # for each position in the matrix, the choices

_BLANK = (math.nan, math.nan)
_REACH = 1.0  # standard deviations beyond the data's range, within which a value may be asked for
_TRUTHS = {"true": 1.0, "false": 0.0}


def wanted_values(spec: DatasetSpec, where: Mapping[str, object]) -> Wanted:
    columns, originals = spec.columns, Copies(spec.schema).originals
    static = {c.name: f for f, c in enumerate(columns[: len(spec.value_columns)]) if c.static}
    wanted: Wanted = {}
    for name, value in where.items():
        if (found := _find(name, list(static))) is None:
            known = f"Those are {', '.join(static)}." if static else "This run has none."
            raise UserError(
                f"{name} is not a static column, so it cannot be chosen. where takes numbers and "
                f"categories that never change within a sequence. {known}"
            )
        position = static[found]
        ranges, position = _ranges(columns[position], value), originals.get(position, position)
        wanted[position] = _common(ranges, wanted.get(position, ranges))
        if not wanted[position]:
            raise UserError(
                f"Those values contradict each other: {name} equals {columns[position].name}, or "
                "a copy of it, in all of the data."
            )
    return wanted


def wanted_classes(label: object, names: list[str], *, is_protected: bool) -> tuple[int, ...]:
    """The positions of one label, or of several."""
    if not (choices := _choices_in(label, names)):
        raise UserError("The list of labels is empty. Give at least one.")
    if not names:
        raise UserError("This run was trained without labels, so none can be asked for.")
    positions = []
    for choice in choices:
        text = str(choice.item() if torch.is_tensor(choice) else choice).strip()
        if (found := _find(text, names)) is None:
            known = ", ".join(k if k.isalnum() else repr(k) for k in names[:100])
            more = f" and {len(names) - 100} more" if len(names) > 100 else ""
            why = " Protection leaves rare ones out." * is_protected
            raise UserError(f"There is no label {text}. The labels are {known}{more}.{why}")
        positions.append(names.index(found))
    return tuple(positions)


def _choices_in(value: Any, known: list[str]) -> list[Any]:
    """The items of a list, or of text such as a,b that is not itself one of the `known` names."""
    if isinstance(value, str):
        return value.split(",") if _find(value, known) is None else [value]
    return list(value) if np.iterable(value) and not isinstance(value, tuple) else [value]


def _common(ours: list[Range], theirs: list[Range]) -> list[Range]:
    overlaps = [(max(a, c), min(b, d)) for a, b in ours for c, d in theirs if a <= d and c <= b]
    return [*dict.fromkeys(overlaps), *([_BLANK] if _BLANK in ours and _BLANK in theirs else [])]


def _find(name: str, names: list[str]) -> str | None:
    """As it is spelt, else the only one that differs just in case, by a .0 or by zeros in front."""
    spellings = {name.strip().casefold(), name.removesuffix(".0")}
    alike = [known for known in names if spellings & {known.casefold(), known.lstrip("0") or known}]
    return name if name in names else alike[0] if len(alike) == 1 else None


def _ranges(column: Column, value: object) -> list[Range]:
    if not (choices := _choices_in(value, column.levels)):
        raise UserError(f"{column.name} needs a value, and was given an empty list.")
    return [_range(column, choice) for choice in choices]


def _range(column: Column, choice: Any) -> Range:
    if isinstance(choice, str) and ".." in choice and not column.is_category:
        choice = tuple(choice.split(".."))
    if isinstance(choice, tuple):
        if column.is_category or len(choice) != 2:
            raise UserError(
                f"A tuple is a range of numbers, such as (40, 60). To give {column.name} several "
                "values, put them in a list."
            )
        low, high = (_as_text(end) for end in choice)
        return _within(
            column,
            _as_number(column, low) if low else -math.inf,
            _as_number(column, high) if high else math.inf,
        )
    text = _as_text(choice)
    if not text and column.blanks:
        return _BLANK
    if not column.is_category:
        return _within(column, number := _as_number(column, text), number)
    if (level := _find(text, column.levels)) is None:
        raise UserError(
            f"{column.name} has no category {text!r}. It has {listed(column.levels, 100)}."
        )
    return (code := column.levels.index(level)), code


def _as_text(value: Any) -> str:
    """It is empty for a blank, whether Python's, numpy's or pandas'."""
    is_blank = not isinstance(value, str) and str(value) in ("None", "nan", "NaT", "<NA>")
    return "" if is_blank else str(value)


def _as_number(column: Column, text: str) -> float:
    try:
        number = _TRUTHS[text.lower()] if text.lower() in _TRUTHS else float(text)
    except ValueError:
        number = math.nan
    if math.isnan(number):
        raise UserError(f"{column.name} must be a number, not {text!r}.")
    return number


def _within(column: Column, low: float, high: float) -> Range:
    """The least and the greatest value that the column can have in that range."""
    if low > high:
        raise UserError(f"The range of {column.name} must begin with its lower end.")
    asked = f"{low:.12g}" if low == high else f"from {low:.12g} to {high:.12g}"
    reach, step = _REACH * column.deviation, column.step or 0.0
    least, greatest = max(low, column.least - reach), min(high, column.greatest + reach)
    tried = [least, least + step, greatest - step, greatest, *column.masses]
    cells = torch.tensor(tried, dtype=torch.float64)[:, None, None]
    values = Bounds(Schema([column])).nearest(cells).flatten().tolist()
    inside = [v for v in values if low - 1e-12 * abs(v) <= v <= high + 1e-12 * abs(v)]
    if least > greatest and not (column.discrete or set(inside) & set(column.masses)):
        raise UserError(
            f"{column.name} cannot be {asked}: in the data it goes from about "
            f"{column.least:.3g} to {column.greatest:.3g}."
        )
    if not inside:
        raise UserError(
            f"{column.name} cannot be {asked}, given its precision and bounds in the data. "
            f"The nearest value is {values[0]:.12g}."
        )
    return min(inside), max(inside)
