"""How a column changes from row to row: not at all, by a fixed step, or only one way."""

import functools
import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from seqwgan.data.rules.group import TOLERANCE, Draft, RuleGroup, held, nearest_known
from seqwgan.data.rules.groups.bounds import Bounds, rounded
from seqwgan.data.rules.groups.copies import Copies
from seqwgan.data.rules.search import MIN_EVIDENCE, Search
from seqwgan.data.schema import Rule
from seqwgan.data.spans import Floats, Mask, Rows

_DIRECTIONS = {"never_falls": 1, "never_rises": -1}


class Changes(RuleGroup):
    texts = {
        "fixed": "{a} never changes within a sequence, apart from its blanks",
        "counter": "{a} changes by {value} at every step",
        "never_falls": "{a} never falls",
        "never_rises": "{a} never rises",
    }
    time_texts = {kind: text.replace("{a}", "{amount}") for kind, text in texts.items()}
    time_texts["counter"] = "{amount} changes by {value} {unit} at every step"
    search_rank, projection_rank = 20, 60
    of_moves = tuple(texts)

    @classmethod
    def find(cls, search: Search) -> Iterator[Rule]:
        copies, some = Copies(search.schema).originals, search.some_changes
        for position in np.flatnonzero(~((some > 0).any(0) & (some < 0).any(0))).tolist():
            column = search.columns[position]
            if position in copies or column.is_timing or column.static:
                continue
            if rule := cls._of(search, position):
                search.moved.add(position)
                search.settled |= {position} if rule.kind == "counter" else set()
                yield rule

    @staticmethod
    def _of(search: Search, position: int) -> Rule | None:
        column, (_, changes) = search.columns[position], search.rows.changes(search.cells(position))
        rises, falls = int((changes > 0).sum()), int((changes < 0).sum())
        if len(changes) < MIN_EVIDENCE or (rises and falls):
            return None
        if not rises and not falls:
            return Rule("fixed", [position])
        if column.is_category:
            return None
        step = float(changes[0] if column.decimals is None else changes[0].round(column.decimals))
        if not column.blanks and (np.abs(changes - step) <= 1e-9 * abs(step)).all():
            return Rule("counter", [position], step)
        if rises + falls >= math.log2(1000 * len(search.columns)):  # as many heads in a row
            return Rule("never_falls" if rises else "never_rises", [position])
        return None

    @functools.cached_property
    def counters(self) -> dict[int, float]:
        """The step of each."""
        return {rule.columns[0]: rule.value for rule in self.rules if rule.kind == "counter"}

    @functools.cached_property
    def directions(self) -> dict[int, int]:
        """1 for a column that never falls, and -1 for one that never rises."""
        return {r.columns[0]: _DIRECTIONS[r.kind] for r in self.rules if r.kind in _DIRECTIONS}

    @functools.cached_property
    def fixed(self) -> set[int]:
        """The columns that have one value in a sequence, static ones too."""
        static = {position for position, column in enumerate(self.columns) if column.static}
        return static | {rule.columns[0] for rule in self.rules if rule.kind == "fixed"}

    def overruled(self) -> Iterator[Rule]:
        """A counter goes on to new values in a longer sequence."""
        for position, step in self.counters.items():
            yield from Bounds(self.schema).passed(position, up=step > 0)

    def broken(self, rule: Rule, cells: list[Floats], rows: Rows) -> Mask:
        (later, changes), broken = rows.changes(cells[0]), np.zeros(len(cells[0]), np.bool_)
        if rule.kind == "counter":
            slack = np.minimum(TOLERANCE * np.abs(cells[0][later]), abs(rule.value) / 1000)
            broken[later] = np.abs(changes - rule.value) > slack + 1e-9 * abs(rule.value)
        else:
            broken[later] = (changes != 0) & (np.sign(changes) != _DIRECTIONS.get(rule.kind, 0))
        return broken

    def solved(
        self, rule: Rule, place: int, cells: list[Floats], is_open: Mask, rows: Rows
    ) -> Floats | None:
        if not (sign := _DIRECTIONS.get(rule.kind)):
            ramp = rule.value * rows.step
            return held(cells[0] - ramp, is_open, rows) + ramp
        low, high = nearest_known(sign * cells[0], is_open, rows)
        parts = np.split(np.fmin(np.fmax(sign * cells[0], low), high), rows.starts[1:])
        return sign * np.concatenate(list(map(np.fmax.accumulate, parts)))

    def project(self, draft: Draft) -> None:
        for (position,) in (rule.columns for rule in self.rules):
            cells = draft.parts[position]
            is_blank = cells.isnan()
            if position in self.counters:
                x = self._counted(position, cells)
            elif sign := self.directions.get(position):
                x = torch.where(is_blank, -math.inf, sign * cells)
                x = sign * _running_max(x, forwards=True) + 0.0
            else:
                is_first = ~is_blank & ((~is_blank).double().cumsum(1) == 1)
                x = torch.where(is_first, cells, 0.0).sum(1, keepdim=True).expand_as(cells)
            draft.parts[position] = torch.where(is_blank, cells, x)

    def _counted(self, position: int, cells: Tensor) -> Tensor:
        column, is_blank = self.columns[position], cells.isnan()
        x = rounded(column, cells[:, :1] + self.counters[position] * _steps(cells))
        if column.high is not None:
            excess = torch.where(is_blank, -math.inf, x).amax(1, keepdim=True) - column.highest
            x = rounded(column, x - excess.clamp(min=0))
        if column.low is not None:
            lack = column.lowest - torch.where(is_blank, math.inf, x).amin(1, keepdim=True)
            x = rounded(column, x + lack.clamp(min=0))
        return x

    def raised(self, position: int, x: Tensor, sign: int) -> Tensor:
        """Raises (B, T), a column's values times `sign`, until they change as the column does."""
        if position in self.fixed:
            return x.amax(1, keepdim=True).expand_as(x)
        if position in self.counters:
            ramp = sign * self.counters[position] * _steps(x)
            return rounded(self.columns[position], (x - ramp).amax(1, keepdim=True) + ramp)
        if direction := self.directions.get(position):
            return _running_max(x, forwards=direction == sign)
        return x


def _steps(x: Tensor) -> Tensor:
    return torch.arange(x.shape[1], dtype=x.dtype, device=x.device)


def _running_max(x: Tensor, *, forwards: bool) -> Tensor:
    """Along axis 1, in log2(T) passes, because ONNX has no operator for it."""
    shift = 1
    while shift < x.shape[1]:
        greater = torch.maximum(x[:, shift:], x[:, :-shift])
        x = torch.cat((x[:, :shift], greater) if forwards else (greater, x[:, -shift:]), 1)
        shift *= 2
    return x
