"""A row, and the linear regression of each of its numbers on what comes before that number."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from seqwgan.models.autoregressive.grid import Grid

_MIN_RESIDUAL = 2e-5  # smaller errors would be float32's rounding
_MIN_CLASS_ROWS = 5  # a smaller class shares the others' intercept


class Row(NamedTuple):
    """One step of N sequences, or several steps side by side."""

    codes: Tensor  # (categories, 1, N); a blank is one more level
    values: Tensor  # (numbers, 1, N); a blank repeats the last value seen, or else is 0
    blank: Tensor
    change: Tensor  # since the row before
    label: Tensor  # (1, 1, N); 0 without labels
    is_first: Tensor  # (1, 1, N): there is no row before it, so its change is unknown
    drivers: Tensor  # (K, 1, N): the calendar


class Expectation(NamedTuple):
    value: Tensor  # (C, 1, N)
    errors: Tensor  # (C, 3, N) or (C, 3, 1)

    @property
    def residual(self) -> Tensor:
        """The typical size of an error."""
        return self.errors[:, :1]

    @property
    def reach(self) -> Tensor:
        """How far below and above its expected value a number may be."""
        return self.errors[:, 1:]


class Regression(nn.Module):
    """It is fitted once, and gives the networks a centre and a unit for each number.

    Without it they would have to find relations, such as that a day opens where the last one
    closed, in differences that are a hundredth of their inputs.
    """

    def __init__(self, count: int, classes: int, drivers: int, *, follows: bool) -> None:
        super().__init__()
        self.slopes = nn.Buffer(torch.zeros(count, drivers + (3 if follows else 1) * count))
        self.intercept = nn.Buffer(torch.zeros(count, max(classes, 1)))
        # The typical size of an error, and about the largest errors down and up.
        self.errors = nn.Buffer(torch.ones(count, 3, 1))

    def forward(self, row: Row, last: Row | None, which: slice = slice(None)) -> Expectation:
        """Of these columns. `row` needs only the columns before them."""
        known = _regressors(row, last)
        intercept = self.intercept[which].index_select(1, row.label[0, 0])
        found = (intercept + self.slopes[which, : known.shape[0]] @ known)[:, None]
        value = found if last is None else found + last.values[which]
        return Expectation(value, self.errors[which])

    @torch.no_grad()
    def fit(self, row: Row, last: Row | None, grid: Grid, observations: int) -> None:
        """A ridge regression, which is the weaker the more distinct `observations` there are."""
        if not row.values.numel():
            return
        count, known = len(row.values), _regressors(row, last).double()
        means = self._class_means(known, row)
        known -= means[:, row.label[0, 0]] if means.shape[1] > 1 else means
        covariance = known @ known.T / known.shape[1]
        spread = covariance.diagonal()[:, None].sqrt().clamp(min=1e-4)
        share = len(known) / observations
        ridge = max(min(10 * share**3, share**2), 1e-8) * torch.eye(len(known))
        # The inverse of a Cholesky factor holds the regression of each variable on those before it.
        root = torch.linalg.cholesky(covariance / spread / spread.T + ridge)
        slopes = -(torch.linalg.inv(root) * root.diagonal()[:, None]).tril(-1) * spread / spread.T
        self.slopes.copy_(slopes[-count:])
        self.intercept.copy_((means - slopes @ means)[-count:])

        errors = self._errors(row, last)
        typical = errors.abs().minimum(errors.abs().nanquantile(0.98, 2, keepdim=True))
        low, high = grid.cells(row.values, (grid.step * 1e-3).clamp(min=_MIN_RESIDUAL))
        finest = (high - low).mean(2, keepdim=True) / 2
        residual = typical.nanmean(2, keepdim=True).nan_to_num(1).maximum(finest)
        self.errors.copy_(torch.cat((residual, _reach(errors, 2 * residual)), 1))

    @torch.no_grad()
    def adapt(self, row: Row, last: Row) -> None:
        """After `fit`, moves the intercepts to these rows, and widens the reach to cover them."""
        if row.values.numel():
            self.intercept.add_(self._class_means(self._errors(row, last)[:, 0].nan_to_num(0), row))
            self.errors[:, 1:] = _reach(self._errors(row, last), self.errors[:, 1:] / 1.01)

    def _errors(self, row: Row, last: Row | None) -> Tensor:
        return (row.values - self(row, last).value).masked_fill(row.blank, math.nan)

    def _class_means(self, x: Tensor, row: Row) -> Tensor:
        """(D, N) to (D, classes)."""
        labels, classes = row.label[0, 0], self.intercept.shape[1]
        sizes = labels.bincount(minlength=classes)
        means = x.new_zeros(len(x), classes).index_add_(1, labels, x) / sizes
        return torch.where(sizes >= _MIN_CLASS_ROWS, means, x.mean(1, keepdim=True))


def _regressors(row: Row, last: Row | None) -> Tensor:
    if last is None:
        return torch.cat((row.drivers, row.values))[:, 0]
    change = row.values - last.values[: row.values.shape[0]]
    return torch.cat((row.drivers, last.values, last.change, change))[:, 0]


def _reach(errors: Tensor, least: Tensor) -> Tensor:
    """(C, 2, 1): on each side the third largest error, plus its lead over the tenth, rounded up.

    The two largest play no part, so one record's outlier leaves no trace here.
    """
    largest = torch.cat((-errors, errors), 1).nan_to_num(0).topk(min(10, errors.shape[2]), 2).values
    reach = 2 * largest[..., :3].amin(2, keepdim=True) - largest[..., -1:]
    return 2 ** ((16 * reach.maximum(least).log2()).ceil() / 16)
