"""Keeps the rules between levels: a lookup, pairs that never occur, flags, and blanks.

A code is a position among a category's levels or a discrete number's values. A blank's comes last.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from seqwgan.data.schema.column import Column
from seqwgan.data.schema.rules import EVENT_RULES, Rule
from seqwgan.data.spans import Mask


def allowed_pairs(rule: Rule, columns: Sequence[Column]) -> Mask:
    """(first column's codes, second's). Any other number has two codes: a value, and a blank."""
    first, second = (columns[position] for position in rule.columns)
    values = second.level_values
    allowed = np.ones((len(first.level_values) + 1, max(len(values), 1) + 1), np.bool_)
    for code, *rest in rule.table:
        row = allowed[int(code)]
        if rule.kind == "never":
            row[int(rest[0])] = False
        elif rule.kind == "present":
            row[:-1], row[-1] = bool(rest[0]), not rest[0]
        else:
            row[:] = False
            row[np.searchsorted(values, rest[0]) if rest else -1] = True
    return allowed


def nearest_best(worth: Tensor, codes: Tensor) -> Tensor:
    """Among the codes of the greatest `worth`, (..., K), the nearest to each of `codes`."""
    count = worth.shape[-1]
    away = (torch.arange(count, device=codes.device) - codes[..., None]).float()
    return (2 * count * worth - (away + 0.25).abs()).argmax(-1)


class LevelRules(nn.Module):
    """Their first columns are final by the time that a rule is applied."""

    def __init__(self, columns: list[Column], rules: list[Rule], usual: list[float]) -> None:
        """`usual` has a valid value for each column, which fills a blank that must not be."""
        super().__init__()
        self._is_static = [column.static for column in columns]
        self._flags = [rule.columns for rule in rules if rule.kind == "one_of"]
        self._alternatives = [rule for rule in rules if rule.kind == "either"]
        self._fillers = [
            x or column.step or column.mean for x, column in zip(usual, columns, strict=True)
        ]
        own = [rule for rule in rules if rule.kind in ("determines", "never", "present")]
        steps = {rule.columns[0] for rule in rules if rule.kind in EVENT_RULES}
        self.for_steps = nn.ModuleList(
            _Table(columns, rule) for rule in own if rule.columns[1] in steps
        )
        own = [rule for rule in own if rule.columns[1] not in steps]
        self.kept = nn.ModuleList(
            _Child(columns, [rule for rule in own if rule.columns[1] == child], usual[child])
            for child in dict.fromkeys(rule.columns[1] for rule in own)
        )

    def forward(self, parts: list[Tensor], raw: Tensor) -> None:
        """Changes the (B, T) `parts`. Of several flags, the greatest in `raw` is set."""
        for flags in self._flags:
            x = (raw[:, :1] if self._is_static[flags[0]] else raw)[..., flags].float().nan_to_num(0)
            for place, position in enumerate(flags):
                parts[position] = (x.argmax(-1) == place).double().expand_as(parts[position])
        for child in self.kept:
            child(parts)
        for rule in self._alternatives:  # if both or neither has a value, the greater or the first
            empty, (a, b) = 0.0 if rule.blank_is_zero else math.nan, rule.columns
            has_a, has_b = ((parts[f] != empty) & ~parts[f].isnan() for f in (a, b))
            is_b = has_b & ~(has_a & (parts[a].abs() >= parts[b].abs()))
            filled = torch.where(has_a, parts[a], parts[a].new_tensor(self._fillers[a]))
            parts[a], parts[b] = (
                torch.where(is_b, empty, filled),
                torch.where(is_b, parts[b], empty),
            )

    def preferred(self, position: int, parts: list[Tensor]) -> Tensor | None:
        """(B, levels): 1 for the steps of that process that the static columns allow."""
        tables = [t for t in self.for_steps if isinstance(t, _Table) and t.child == position]
        firsts = [part[:, 0] for part in parts] if tables else []
        return torch.stack([table(firsts) for table in tables]).amin(0) if tables else None


class _Child(nn.Module):
    """All rules that decide one column."""

    def __init__(self, columns: list[Column], rules: list[Rule], usual: float) -> None:
        super().__init__()
        self._position, self._usual = rules[0].columns[1], usual
        self._column = column = columns[self._position]
        self._kinds = [rule.kind for rule in rules]
        self.tables = nn.ModuleList(_Table(columns, rule) for rule in rules)
        values = torch.tensor(column.level_values, dtype=torch.float64)
        self.values = nn.Buffer(values, persistent=False)

    def forward(self, parts: list[Tensor]) -> None:
        cells, allowed = parts[self._position], []
        for kind, table in zip(self._kinds, self.tables, strict=True):
            found = table(parts)
            if kind == "determines":
                cells = torch.where(found == math.inf, cells, found)
            elif kind == "present":
                cells = torch.where(
                    (found == 1) & cells.isnan(), cells.new_tensor(self._usual), cells
                )
                cells = torch.where(found == 0, math.nan, cells)
            else:
                allowed.append(found)
        if allowed:
            codes = nearest_best(sum(allowed[1:], allowed[0]), _codes(self._column, cells))
            cells = torch.where(cells.isnan(), cells, self.values[codes])
        parts[self._position] = cells


class _Table(nn.Module):
    """What one rule says for each code of its first column."""

    def __init__(self, columns: list[Column], rule: Rule) -> None:
        super().__init__()
        self._position, self.child = rule.columns
        self._column = columns[self._position]
        if rule.kind == "never":
            entries = torch.from_numpy(allowed_pairs(rule, columns)[:, :-1]).float()
        else:
            entries = torch.from_numpy(rule.lookup(columns))
        self.entries = nn.Buffer(entries, persistent=False)

    def forward(self, parts: list[Tensor]) -> Tensor:
        return self.entries[_codes(self._column, parts[self._position])]


def _codes(column: Column, cells: Tensor) -> Tensor:
    codes = cells
    if not column.is_category:
        codes = sum(
            ((cells > mass).double() for mass in column.masses[:-1]), torch.zeros_like(cells)
        )
    return torch.where(cells.isnan(), len(column.level_values), codes).long()
