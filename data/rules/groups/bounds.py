"""What a column's description says of each value: its precision and bounds, and if it is static.

These rules are not stored. They are read off the columns, and turning one off changes its column.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Collection, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from seqwgan.data.rules.group import TOLERANCE, RuleGroup, held
from seqwgan.data.schema import Column, Rule, Schema
from seqwgan.data.spans import Floats, Mask, Rows

_ANY_PRECISION = {"decimals": None, "step": None, "offset": 0.0, "discrete": False}
# What a column no longer claims once a rule of this kind is turned off.
_RELAXED: dict[str, dict[str, Any]] = {
    "static": {"static": False},
    "whole": _ANY_PRECISION,
    "decimals": _ANY_PRECISION,
    "values": {"discrete": False},
    "positive": {"low": None, "positive": False, "discrete": False},
    "min": {"low": None, "discrete": False},
    "max": {"high": None, "discrete": False},
}


class Bounds(RuleGroup):
    texts = {
        "static": "{a} never changes within a sequence",
        "whole": "{a} is a whole number",
        "decimals": "{a} has at most {value} decimal(s)",
        "values": "{a} is one of {details}",
        "positive": "{a} is above 0",
        "min": "{a} is at least {value}",
        "max": "{a} is at most {value}",
    }
    time_texts = {
        "whole": "{a} is given in whole {unit}",
        "decimals": "{a} is given to the nearest {details} {unit}",
        "values": "{amount} is one of {details} {unit}",
        "positive": "{amount} is above 0",
        "min": "{amount} is at least {value} {unit}",
        "max": "{amount} is at most {value} {unit}",
    }
    search_rank = projection_rank = 0
    of_moves = ("static",)
    ENDS = ("positive", "min", "max")
    PRECISIONS = ("whole", "decimals")
    FORMS = ("whole", "values", "static")
    HARMLESS = "decimals"  # to break
    IMPLIED_BY_VALUES = ("whole", "decimals", "min", "max")

    @functools.cached_property
    def rules(self) -> list[Rule]:
        return [rule for position in range(len(self.columns)) for rule in self._of(position)]

    @property
    def rules_for_gaps(self) -> list[Rule]:
        return [rule for rule in self.rules if rule.kind == "static"]

    def _of(self, position: int) -> Iterator[Rule]:
        column = self.columns[position]
        if column.is_timing or column.withheld:
            return
        if column.static:
            yield Rule("static", [position])
        if column.decimals is not None:
            yield Rule("decimals" if column.decimals else "whole", [position], column.decimals)
        if column.discrete:
            yield Rule("values", [position])
        if column.low is not None:
            yield Rule("positive" if column.positive else "min", [position], column.low)
        if column.high is not None:
            yield Rule("max", [position], column.high)

    def passed(self, position: int, *, down: bool = False, up: bool = False) -> list[Rule]:
        """The rules that a column breaks by taking new values, perhaps beyond either end."""
        kinds = {"values": True, "positive": down, "min": down, "max": up}
        return [rule for rule in self._of(position) if kinds.get(rule.kind)]

    def relaxed(self, unwanted: Collection[Rule]) -> list[Column]:
        columns = list(self.columns)
        for rule in (rule for rule in unwanted if rule.kind in self.texts):
            (position,) = rule.columns
            columns[position] = dataclasses.replace(columns[position], **_RELAXED[rule.kind])
        return columns

    def broken(self, rule: Rule, cells: list[Floats], rows: Rows) -> Mask:
        (x,), masses = cells, self.columns[rule.columns[0]].masses
        slack = TOLERANCE * np.abs(x)
        match rule.kind:
            case "static":
                return rows.differs_from_first(x)
            case "whole":
                return np.abs(x - x.round()) > 1e-9
            case "decimals":
                return np.abs(x - x.round(int(rule.value))) > slack
            case "values":
                return np.min([np.abs(x - mass) for mass in masses], axis=0) > slack
            case "positive":
                return x <= 0
        return x < rule.value - slack if rule.kind == "min" else x > rule.value + slack

    def solved(
        self, rule: Rule, place: int, cells: list[Floats], is_open: Mask, rows: Rows
    ) -> Floats | None:
        return held(cells[0], is_open, rows)

    def details(self, rule: Rule) -> str:
        if rule.kind == "decimals":
            return f"0.{'1'.zfill(int(rule.value))}"
        return ", ".join(f"{mass:.12g}" for mass in self.columns[rule.columns[0]].masses)

    def nearest(self, x: Tensor) -> Tensor:
        """The projection of (B, T, F), in all columns at once."""
        facts = self._facts
        x = torch.where(facts["static"] > 0, x[:, :1], x)
        x = torch.where(facts["mirrored"] > 0, x.abs(), x)
        scale, step, offset = facts["units"]
        multiples = ((x * scale - offset) / step).round()
        result = torch.where(facts["rounded"] > 0, (multiples * step + offset) / scale, x)
        result = torch.where(result < facts["low"], facts["low"], result)
        result = torch.where(result > facts["high"], facts["high"], result)
        for mass, border in zip(facts["masses"], facts["borders"], strict=True):
            result = torch.where(x > border, mass, result)
        result = torch.where((facts["withheld"] > 0) & ~x.isnan(), facts["stand_in"], result)
        return result + 0.0  # turns -0.0 into 0.0

    @functools.cached_property
    def _facts(self) -> dict[str, Any]:
        def each(value: Callable[[Column], Any]) -> Tensor:
            return torch.from_numpy(np.array([value(column) for column in self.columns], float))

        # Row k holds each discrete column's k-th value, and the point above which it is taken.
        values = [column.masses if column.discrete else [] for column in self.columns]
        masses = np.full((max(map(len, values), default=0), len(values)), math.inf)
        for position, own in enumerate(values):
            masses[: len(own), position] = own
        lowest = np.where(np.isfinite(masses[:1]), -math.inf, math.inf)
        return {
            "static": each(lambda column: column.static),
            "mirrored": each(lambda column: column.positive and column.decimals is None),
            "rounded": each(lambda column: column.is_category or column.decimals is not None),
            "units": list(each(lambda column: column.units).T),
            "low": each(lambda column: column.lowest),
            "high": each(lambda column: column.highest),
            "withheld": each(lambda column: column.withheld),
            "stand_in": each(lambda column: column.stand_in),
            "masses": list(map(torch.from_numpy, masses)),
            "borders": list(map(torch.from_numpy, [*lowest, *(masses[1:] + masses[:-1]) / 2])),
        }


def nearest_valid(column: Column, cells: Floats) -> Floats:
    x = torch.tensor(cells, dtype=torch.float64)[:, None, None]
    return Bounds(Schema([column])).nearest(x).numpy().ravel()


def usual_value(column: Column) -> float:
    """A valid one, to fill a blank that must not be."""
    usual = column.pooled if column.is_category else column.mean
    return float(nearest_valid(column, np.array([usual]))[0])


def slacks_of(column: Column) -> list[float]:
    """How far it may be from its formula: by its rounding, or by its terms' as well."""
    if column.decimals is None:
        return [0.0]
    return [10.0**-column.decimals * units for units in ((0.5, 1) if column.decimals else (0.5,))]


def rounded(column: Column, x: Tensor) -> Tensor:
    scale = 10.0 ** (column.decimals or 0)
    return x if column.decimals is None else (x * scale).round() / scale


def rounded_up(column: Column, x: Tensor, sign: int) -> Tensor:
    """The least of the column's values, times `sign`, that is at least `x`."""
    if column.discrete:
        masses = sorted(sign * mass for mass in column.masses)
        result = torch.full_like(x, masses[-1])
        for mass in reversed(masses[:-1]):
            result = torch.where(x <= mass, mass, result)
        return result
    if column.decimals is None:
        return x
    scale, step, offset = column.units
    units = ((x * scale - sign * offset) / step).round() * step + sign * offset
    return torch.where(units / scale < x, units + step, units) / scale
