"""A code is a place among a category's levels or a discrete number's values. A blank's is last."""

import numpy as np
import torch
from torch import Tensor

from seqwgan.data.schema import Column, Rule
from seqwgan.data.spans import Floats, Indices, Mask, Rows

_SCREENS = (4096, 65_536)  # rows that are tried before all of them


class Coded:
    """A column's codes, with the share of the rows and the number of runs that each one has."""

    def __init__(self, codes: np.ndarray, count: int, rows: Rows) -> None:
        self.codes, self.count = codes.astype(np.int16), count
        self.shares = np.bincount(codes, minlength=count) / len(codes)
        self.runs = np.bincount(codes[rows.arrivals(codes)], minlength=count)
        self.screens = [self.codes[:: 1 + len(codes) // most] for most in _SCREENS] + [self.codes]


def codes_of(column: Column, cells: Floats) -> Indices:
    """Of each cell's nearest level or discrete value."""
    values = np.array(column.level_values)
    codes = np.searchsorted((values[1:] + values[:-1]) / 2, cells)
    return np.where(np.isnan(cells), len(values), codes)


def generated_codes(column: Column, cells: Tensor) -> Tensor:
    """The same, for cells that are at their levels already."""
    codes = cells
    if not column.is_category:
        above = ((cells > mass).double() for mass in column.masses[:-1])
        codes = sum(above, torch.zeros_like(cells))
    return torch.where(cells.isnan(), len(column.level_values), codes).long()


def nearest_best(worth: Tensor, codes: Tensor) -> Tensor:
    """Among the codes of the greatest `worth`, (..., K), the nearest to each of `codes`."""
    count = worth.shape[-1]
    away = (torch.arange(count, device=codes.device) - codes[..., None]).float()
    return (2 * count * worth - (away + 0.25).abs()).argmax(-1)


def are_listed(rule: Rule, a: Indices, b: Indices) -> Mask:
    """Whether each pair of codes is in the rule's table."""
    return np.isin((a << 16) + b, np.array(rule.table, np.intp) @ [1 << 16, 1])


def lookup_table(rule: Rule, first: Column) -> Floats:
    """The table's second entry for each code: NaN for a blank, and infinite if it has none."""
    found = np.full(len(first.level_values) + 1, np.inf)
    for code, *rest in rule.table:
        found[int(code)] = rest[0] if rest else np.nan
    return found
