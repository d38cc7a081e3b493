"""Moves any generator's output to nearby values that keep every column's kind and every rule.

It uses only elementwise operations, sums, maxima, slices and lookups, so that it exports to ONNX.
"""

import dataclasses
import graphlib
import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from seqwgan.data.schema.column import Column
from seqwgan.data.schema.relations.conflicts import steps_in_order
from seqwgan.data.schema.relations.events import processes_of
from seqwgan.data.schema.relations.formulas import computed, rounded, since_first
from seqwgan.data.schema.relations.levels import LevelRules
from seqwgan.data.schema.rules import CHANGE_RULES, EVENT_RULES, LEVEL_RULES, Rule


def with_given(x: Tensor, given: Tensor | None) -> Tensor:
    return x if given is None else torch.where(given.isnan(), x, given)


class Projection(nn.Module):
    """Values that already keep the rules come out unchanged, apart from a float's last digit."""

    def __init__(self, columns: list[Column], rules: list[Rule]) -> None:
        super().__init__()
        self._columns, self.cells = columns, _Cells(columns)
        self._changes = {rule.columns[0]: rule for rule in rules if rule.kind in CHANGE_RULES}
        self._copies = {r.columns[1]: r.columns[0] for r in rules if r.kind == "identical"}
        self._steps = steps_in_order(rules)
        self._stays = [rule for rule in rules if rule.kind == "before_next"]
        self._orders = [r for r in rules if r.kind in ("order", "elapsed") and r not in self._steps]
        self._processes = processes_of(columns, rules)
        self._process_modules = nn.ModuleList(self._processes)
        usual = torch.tensor([[[c.pooled if c.is_category else c.mean for c in columns]]])
        self._levels = LevelRules(columns, rules, self.cells(usual.double()).flatten().tolist())
        self._is_by_column = any(
            len(r.columns) > 1 or r.kind in (*CHANGE_RULES, *EVENT_RULES, *LEVEL_RULES)
            for r in rules
        )
        graph = graphlib.TopologicalSorter[int]()
        for rule in self._orders:
            graph.add(rule.columns[1], rule.columns[0])
        self._ascending = list(graph.static_order())

    def forward(
        self,
        x: Tensor,
        lengths: Tensor | None = None,
        history: Tensor | None = None,
        given: Tensor | None = None,
    ) -> Tensor:
        """(B, T, F) in the data's units, with NaN for blanks, to float64. Padding becomes zero.

        Rules such as "never falls" go on from the rows of a `history`, (T, F). The values in
        `given`, (T, F), stay whatever the rules say, and other columns follow from them.
        """
        past = None if history is None else history.expand(len(x), -1, -1)
        if past is not None:
            x, lengths = torch.cat((past[:, -1:], x), 1), None if lengths is None else lengths + 1
            given = None if given is None else torch.cat((given[:1] * math.nan, given))
        raw, x = x, with_given(self.cells(x.double()), given)
        steps = torch.arange(x.shape[1], device=x.device)
        live = None if lengths is None else (steps < lengths[:, None])[..., None]
        if self._is_by_column:
            parts = list(x.unbind(2))
            self._keep_levels(parts, raw, lengths, past)
            if live is not None:
                parts = [torch.where(live[..., 0], part, math.nan) for part in parts]
            self._keep_bounds(parts)
            if given is not None:
                parts = list(map(with_given, parts, given.T))
            self._keep_formulas(parts, is_anchored=past is not None)
            x = torch.stack([parts[self._copies.get(f, f)] for f in range(len(parts))], 2)
        x = with_given(x, given)
        x = x if live is None else torch.where(live, x, 0.0)
        return x if past is None else x[:, 1:]

    def least_gaps(self, x: Tensor) -> Tensor | None:
        """(B, T): the time that must pass after each row, if stays do not overlap."""
        return self._least_gaps(x.unbind(2))

    def _least_gaps(self, parts: Sequence[Tensor]) -> Tensor | None:
        least = None
        for rule in self._stays:
            position, gap = rule.columns
            stay = parts[self._copies.get(position, position)]
            stay = torch.where(stay.isnan(), 0.0, stay) * stay.new_tensor(rule.value)
            stay = _round_up(dataclasses.replace(self._columns[gap], discrete=False), stay, 1)
            least = stay if least is None else torch.maximum(least, stay)
        return least

    def _keep_levels(
        self, parts: list[Tensor], raw: Tensor, lengths: Tensor | None, past: Tensor | None
    ) -> None:
        """A process may follow static columns, and other columns may follow the process."""
        settled = list(parts)
        if self._levels.for_steps:
            self._levels(settled, raw)
        for process in self._processes:
            cells, position = parts[process.position], process.position
            preferred = self._levels.preferred(position, settled)
            if past is None:
                parts[position] = process(cells, lengths, None, preferred)
            else:
                left = None if lengths is None else lengths - 1
                later = process(cells[:, 1:], left, past[..., position], preferred)
                parts[position] = torch.cat((cells[:, :1], later), 1)
        self._levels(parts, raw)

    def _keep_bounds(self, parts: list[Tensor]) -> None:
        for position, rule in self._changes.items():
            parts[position] = _following(rule, parts[position], self._columns[position])
        self._put_in_order(parts)
        if (least := self._least_gaps(parts)) is not None:
            gaps = parts[position := self._stays[0].columns[1]]
            later = torch.where(gaps[:, 1:] < least[:, :-1], least[:, :-1], gaps[:, 1:])
            parts[position] = torch.cat((gaps[:, :1], later), 1)
            self._put_in_order(parts)  # for what must lie beyond the last row

    def _keep_formulas(self, parts: list[Tensor], *, is_anchored: bool) -> None:
        for rule in self._steps:
            position = rule.columns[0]
            if rule.kind == "order":
                parts[position] = self._within(
                    position, parts[position], [parts[rule.columns[1]]], -1
                )
            else:
                column = self._columns[position]
                parts[position] = computed(rule, column, parts, is_anchored=is_anchored)

    def _put_in_order(self, parts: list[Tensor]) -> None:
        """Lowers what is too high for the columns above it, then raises those columns."""
        ceilings: dict[int, Tensor] = {}  # the greatest values that a column could be raised to
        for position in reversed(self._ascending):
            cells, column = parts[position], self._columns[position]
            if column.kind == "gap":
                continue
            above = [rule.columns[1] for rule in self._orders if rule.columns[0] == position]
            limits = [ceilings[other] for other in above if other in ceilings]
            if column.high is not None:
                limits.append(torch.full_like(cells, column.high))
            if limits:
                highest = torch.where(cells.isnan(), cells, math.inf)
                ceilings[position] = self._within(position, highest, limits, -1)
                limits = [ceilings[position]]
            if self._is_free(position):  # a day's low gives way, rather than its open and close
                limits += [parts[other] for other in above]
            if limits:
                parts[position] = self._within(position, cells, limits, -1)
        for position in self._ascending:
            column = self._columns[position]
            below = [
                (r.kind, parts[r.columns[0]]) for r in self._orders if r.columns[1] == position
            ]
            limits = [since_first(cells) if kind == "elapsed" else cells for kind, cells in below]
            if column.low is not None and column.kind != "gap":
                limits.append(torch.full_like(parts[position], column.lowest))
            if limits:
                parts[position] = self._within(position, parts[position], limits, 1)

    def _is_free(self, position: int) -> bool:
        is_bottom = all(rule.columns[1] != position for rule in self._orders)
        return is_bottom and position not in self._changes and not self._columns[position].static

    def _within(self, position: int, cells: Tensor, limits: list[Tensor], sign: int) -> Tensor:
        """The nearest valid (B, T) values at or above all `limits`; with a `sign` of -1, below.

        The work is done on values times the sign, so that it only ever has to raise them.
        """
        column, rule = self._columns[position], self._changes.get(position)
        is_blank, x = cells.isnan(), sign * cells
        for limit in limits:
            x = torch.where(sign * limit > x, _round_up(column, sign * limit, sign), x)
        x = torch.where(is_blank, -math.inf, x)
        kind = "fixed" if column.static else rule and rule.kind
        if kind == "fixed":
            x = x.amax(1, keepdim=True).expand_as(x)
        elif rule and kind == "counter":
            ramp = sign * rule.value * _steps(x)
            x = rounded(column, (x - ramp).amax(1, keepdim=True) + ramp)
        elif kind:
            x = _running_max(x, forwards=(kind == "never_falls") == (sign > 0))
        return torch.where(is_blank, cells, sign * x + 0.0)


class _Cells(nn.Module):
    """What can be mended in all columns at once: precision, bounds, levels and static values."""

    def __init__(self, columns: list[Column]) -> None:
        super().__init__()

        def each(value: Callable[[Column], float]) -> Tensor:
            return torch.tensor([value(column) for column in columns], dtype=torch.float64)

        self.scale, self.step, self.offset = (
            nn.Buffer(each(lambda column, part=part: column.units[part]), persistent=False)  # type: ignore[misc]
            for part in range(3)
        )
        on_grid = each(lambda column: column.is_category or column.decimals is not None).bool()
        mirrored = each(lambda column: column.positive and column.decimals is None).bool()
        self.is_rounded = nn.Buffer(on_grid, persistent=False)
        self.is_mirrored = nn.Buffer(mirrored, persistent=False)
        self.is_static = nn.Buffer(each(lambda column: column.static).bool(), persistent=False)
        self.is_withheld = nn.Buffer(each(lambda column: column.withheld).bool(), persistent=False)
        self.stand_in = nn.Buffer(each(lambda column: column.stand_in), persistent=False)
        self.low = nn.Buffer(each(lambda column: column.lowest), persistent=False)
        self.high = nn.Buffer(each(lambda column: column.highest), persistent=False)

        # Row k holds each discrete column's k-th value, and the point above which it is taken.
        count = max((len(column.masses) for column in columns if column.discrete), default=0)
        masses = torch.zeros(count, len(columns), dtype=torch.float64)
        borders = torch.full_like(masses, math.inf)
        for position, column in enumerate(columns):
            for k, mass in enumerate(column.masses if column.discrete else ()):
                masses[k, position] = mass
                borders[k, position] = (column.masses[k - 1] + mass) / 2 if k else -math.inf
        self.masses = nn.Buffer(masses, persistent=False)
        self.borders = nn.Buffer(borders, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        x = torch.where(self.is_static, x[:, :1], x)
        x = torch.where(self.is_mirrored, x.abs(), x)
        multiples = ((x * self.scale - self.offset) / self.step).round()
        result = torch.where(self.is_rounded, (multiples * self.step + self.offset) / self.scale, x)
        result = torch.where(result < self.low, self.low, result)
        result = torch.where(result > self.high, self.high, result)
        for k in range(len(self.masses)):
            result = torch.where(x > self.borders[k], self.masses[k], result)
        result = torch.where(self.is_withheld & ~x.isnan(), self.stand_in, result)
        return result + 0.0  # turns -0.0 into 0.0


def _round_up(column: Column, x: Tensor, sign: int) -> Tensor:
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


def _following(rule: Rule, cells: Tensor, column: Column) -> Tensor:
    """(B, T) values that change from step to step as the rule says."""
    is_blank = cells.isnan()
    if rule.kind == "fixed":
        is_first = ~is_blank & ((~is_blank).double().cumsum(1) == 1)
        x = torch.where(is_first, cells, 0.0).sum(1, keepdim=True).expand_as(cells)
    elif rule.kind == "counter":
        x = rounded(column, cells[:, :1] + rule.value * _steps(cells))
        x = torch.where(is_blank, cells, x)
        if column.high is not None:
            excess = torch.where(is_blank, -math.inf, x).amax(1, keepdim=True) - column.highest
            x = rounded(column, x - excess.clamp(min=0))
        if column.low is not None:
            lack = column.lowest - torch.where(is_blank, math.inf, x).amin(1, keepdim=True)
            x = rounded(column, x + lack.clamp(min=0))
    else:
        sign = 1 if rule.kind == "never_falls" else -1
        x = sign * _running_max(torch.where(is_blank, -math.inf, sign * cells), forwards=True) + 0.0
    return torch.where(is_blank, cells, x)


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
